package lower

import (
	"slices"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

func (f *function) call(e *ast.Call) {
	s := f.Symbols[e.Callee]
	member, isMember := e.Callee.(*ast.Member)
	switch {
	case s == nil && isMember:
		f.method(e, member)
	case s == nil || !s.IsFunction() && s.Kind != checker.Variant:
		f.expr(e.Callee)
		labels, index := f.arguments(e.Args), int32(-1)
		if slices.ContainsFunc(labels, func(label string) bool { return label != "" }) {
			index = f.list(labels)
		}
		f.emit(e.Callee, ir.OpCallValue, count(e.Args), index)
	case s.Kind == checker.MCPTool:
		f.mapOf(e, e.Args)
		f.emit(e.Callee, ir.OpTool, f.text(s.Name))
	case s.Kind == checker.PackTool:
		for _, arg := range e.Args {
			f.emitValue(arg.Value, value.Str(s.Params()[f.Positions[arg]].Name))
			f.expr(arg.Value)
		}
		f.emit(e, ir.OpMap, count(e.Args))
		f.emit(e.Callee, ir.OpTool, f.text(s.Name))
	case s.Kind == checker.Variant && s.Enum == "":
		f.arguments(e.Args)
		f.emit(e.Callee, ir.OpVariant, count(e.Args), f.variant(s))
	default:
		params := f.passedParams(s, e.Args)
		f.apply(e.Callee, s, count(params), func() {
			f.inOrder(e.Args, len(params), func(i int, given bool) {
				if !given {
					f.emitValue(e, params[i].Default)
				}
			})
		})
	}
}

// firstHTTPParams counts the parameters that http.* had in release 1.
const firstHTTPParams = 4

// passedParams leaves out the later parameters of http.* unless one is given, so that older sources compile as they did.
func (f *function) passedParams(s *checker.Symbol, args []*ast.Field) []*checker.Param {
	isLater := func(arg *ast.Field) bool { return f.Positions[arg] >= firstHTTPParams }
	if s.Kind == checker.Builtin && s.Builtin == ir.BuiltinHTTP && !slices.ContainsFunc(args, isLater) {
		return s.Params()[:firstHTTPParams]
	}
	return s.Params()
}

// apply calls a procedure, a variant or a builtin with the n values that pushArgs leaves, one for each parameter.
func (f *function) apply(at ast.Node, s *checker.Symbol, n int32, pushArgs func()) {
	if s.Kind == checker.Builtin && s.Builtin == ir.BuiltinHTTP {
		f.emitValue(at, value.Str(strings.ToUpper(strings.TrimPrefix(s.Name, "http."))))
		n++
	}
	pushArgs()
	switch s.Kind {
	case checker.Procedure:
		f.emit(at, ir.OpCall, f.lowering.proc(s.Proc))
	case checker.Variant:
		f.emit(at, ir.OpVariant, n, f.variant(s))
	default:
		f.emit(at, ir.OpBuiltin, int32(s.Builtin), n)
	}
}

// arguments pushes args as they are written and returns their labels.
func (f *function) arguments(args []*ast.Field) []string {
	labels := make([]string, len(args))
	for i, arg := range args {
		f.expr(arg.Value)
		if arg.Name != nil {
			labels[i] = arg.Name.Name
		}
	}
	return labels
}

// inOrder evaluates args as they are written, but pushes them in the order of their
// n parameters. It calls visit at each parameter, which may push a value for one not given.
func (f *function) inOrder(args []*ast.Field, n int, visit func(i int, given bool)) {
	defer f.release(f.free)
	sorted := slices.IsSortedFunc(args, func(a, b *ast.Field) int { return f.Positions[a] - f.Positions[b] })
	given, slots := make([]ast.Expr, n), make([]int32, n)
	for _, arg := range args {
		i := f.Positions[arg]
		given[i] = arg.Value
		if !sorted {
			f.expr(arg.Value)
			slots[i] = f.stash(arg.Value)
		}
	}
	for i, e := range given {
		switch {
		case e == nil:
		case sorted:
			f.expr(e)
		default:
			f.emit(e, ir.OpLoad, slots[i])
		}
		visit(i, e != nil)
	}
}

// glancingMethods keep no hold on their receiver, which may then still be updated in place.
var glancingMethods = []string{"length", "contains", "get", "first", "head", "last", "tail"}

func (f *function) method(e *ast.Call, member *ast.Member) {
	name, mode := member.Name.Name, owned
	if slices.Contains(glancingMethods, name) {
		mode = borrowed
		for _, arg := range e.Args {
			mode = min(mode, borrowIfQuiet(arg.Value))
		}
	}
	f.receiver(member, mode, func() {
		labels := f.arguments(e.Args)
		f.emit(member.Name, ir.OpMethod, count(e.Args), f.list(append([]string{name}, labels...)))
	})
}

// wrap pushes a lambda that calls a pack tool, a builtin or a variant.
func (f *function) wrap(at ast.Node, s *checker.Symbol) {
	f.inner(at, s.Name, ir.FuncLambda, func(g *function) {
		g.Params = checker.Fields(f.passedParams(s, nil))
		n := count(g.Params)
		g.reserve(n)
		if s.Kind == checker.PackTool {
			g.callToolWithParams(at, s.Name)
			return
		}
		g.apply(at, s, n, func() {
			for slot := range n {
				g.emit(at, ir.OpLoad, slot)
			}
		})
	})
}

// callToolWithParams passes f's parameters to a tool, leaving out those that are null.
func (f *function) callToolWithParams(at ast.Node, tool string) {
	f.emit(at, ir.OpMap, 0)
	args := f.stash(at)
	place := push(&f.program.Places, ir.Place{Root: ir.RootSlot, Index: args, Keys: 1})
	for slot, p := range f.Params {
		f.emit(at, ir.OpLoad, int32(slot))
		absent := f.emit(at, ir.OpJumpIfNull)
		f.emitValue(at, value.Str(p.Name))
		f.emit(at, ir.OpLoad, int32(slot))
		f.emit(at, ir.OpUpdate, place)
		f.land(absent)
		f.emit(at, ir.OpPop)
	}
	f.emit(at, ir.OpLoad, args)
	f.emit(at, ir.OpTool, f.text(tool))
}
