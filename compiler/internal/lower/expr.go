package lower

import (
	"fmt"
	"slices"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// The B operand of a load or a read.
const (
	owned    int32 = 0
	borrowed int32 = 1
)

func (f *function) expr(e ast.Expr) { f.read(e, owned) }

// read pushes e's value. If e is a variable, a field or an item, it may be borrowed.
func (f *function) read(e ast.Expr, mode int32) {
	if s := f.Symbols[e]; s != nil {
		f.symbol(e, s, mode)
		return
	}
	switch e := e.(type) {
	case *ast.Literal:
		v, _ := checker.LiteralValue(e) // the checker has refused any that has no value
		f.emitValue(e, v)
	case *ast.String:
		f.interpolate(e)
	case *ast.List:
		f.listLiteral(e)
	case *ast.Map:
		f.mapOf(e, e.Fields)
	case *ast.Record:
		f.record(e)
	case *ast.Unary:
		f.unary(e)
	case *ast.Binary:
		f.binary(e)
	case *ast.Member:
		f.receiver(e, borrowed, func() { f.emit(e.Name, ir.OpField, f.text(e.Name.Name), mode) })
	case *ast.Index:
		f.read(e.X, borrowIfQuiet(e.Key))
		f.expr(e.Key)
		f.emit(e.Key, ir.OpIndex, 0, mode)
	case *ast.Call:
		f.call(e)
	case *ast.Lambda:
		f.closure(e, "lambda", ir.FuncLambda, e.Params, e.Body, false)
	case *ast.Block, *ast.If:
		f.stmt(e, true)
	case *ast.Match:
		f.match(e)
	case *ast.Ask:
		f.ask(e)
	case *ast.Wait:
		f.wait(e)
	case *ast.Parallel:
		f.parallel(e)
	case *ast.Budget:
		f.budget(e)
	case *ast.Retry:
		f.retry(e)
	default:
		panic(fmt.Sprintf("lower: unexpected %T", e))
	}
}

// receiver pushes the left side of a dot and emits access, which `?.` skips for null.
func (f *function) receiver(e *ast.Member, mode int32, access func()) {
	f.read(e.X, mode)
	if e.Optional {
		defer f.land(f.emit(e.Name, ir.OpJumpIfNull))
	}
	access()
}

// borrowIfQuiet allows a borrow across e if e is small and can neither assign nor pause.
func borrowIfQuiet(e ast.Expr) int32 {
	if quiet(e, 4) {
		return borrowed
	}
	return owned
}

func quiet(e ast.Expr, depth int) bool {
	if depth == 0 {
		return false
	}
	switch e := e.(type) {
	case *ast.Literal, *ast.Ident, *ast.Self:
		return true
	case *ast.String:
		return !slices.ContainsFunc(e.Holes, func(hole ast.Expr) bool { return !quiet(hole, depth-1) })
	case *ast.Member:
		return quiet(e.X, depth-1)
	case *ast.Index:
		return quiet(e.X, depth-1) && quiet(e.Key, depth-1)
	case *ast.Binary:
		// Comparing a secret pauses.
		return e.Op != token.Eq && e.Op != token.NotEq && quiet(e.X, depth-1) && quiet(e.Y, depth-1)
	}
	return false
}

func (f *function) symbol(at ast.Node, s *checker.Symbol, mode int32) {
	switch {
	case s.Kind == checker.Local && s.Captured:
		f.emit(at, ir.OpLoadCell, f.slots[s], mode)
	case s.Kind == checker.Local:
		f.emit(at, ir.OpLoad, f.slots[s], mode)
	case s.Kind == checker.State:
		f.emit(at, ir.OpLoadState, f.states[s], mode)
	case s.Kind == checker.AllState:
		for _, state := range f.proc.Agent.States {
			f.emitValue(at, value.Str(state.Name))
			f.emit(at, ir.OpLoadState, f.states[state])
		}
		f.emit(at, ir.OpMap, count(f.proc.Agent.States))
	case s.Kind == checker.Constant:
		f.emit(at, ir.OpConst, f.namedConstant(s))
	case s.Kind == checker.EnvVar:
		f.program.Env = append(f.program.Env, s.Name)
		f.emit(at, ir.OpEnv, f.text(s.Name))
	case s.Kind == checker.Procedure:
		f.emit(at, ir.OpClosure, f.lowering.proc(s.Proc))
	case s.IsFunction():
		f.wrap(at, s)
	case s.Kind == checker.Variant:
		f.emit(at, ir.OpConst, f.variant(s))
	default:
		f.emit(at, ir.OpBuiltin, int32(s.Builtin), 0)
	}
}

func (f *function) variant(s *checker.Symbol) int32 {
	return f.constant(value.Variant(s.Enum, s.Name, nil))
}

func (f *function) interpolate(e *ast.String) {
	if len(e.Holes) == 0 {
		f.emitValue(e, value.Str(e.Texts[0]))
		return
	}
	t, escaped := f.Templates[e]
	if !escaped {
		t.Texts = e.Texts
	}
	var parts, first int32 // first is the place of the first hole among the parts
	for i, text := range t.Texts {
		if text != "" {
			f.emitValue(e, value.Str(text))
			parts++
		}
		if i == len(e.Holes) {
			break
		}
		f.expr(e.Holes[i])
		if i == 0 {
			first = parts
		}
		if escaped && t.Escapes[i] != value.EscapeNone {
			before := int32(0)
			if t.Escapes[0] == value.EscapeNone && t.Escapes[i] != value.EscapeQuery { // the leading value may reach further into the URL
				before = parts - first
			}
			f.emit(e.Holes[i], ir.OpEscape, int32(t.Escapes[i]), before)
		}
		parts++
	}
	f.emit(e, ir.OpInterpolate, parts)
}

// borrow makes s one of the agent's tools if it is another agent's skill.
func (f *function) borrow(name string, s *checker.Symbol) {
	if s == nil || s.Kind != checker.Procedure || s.Proc.Agent == f.proc.Agent {
		return
	}
	skill, agent := ir.Borrowed{Name: name, Func: int(f.lowering.proc(s.Proc))}, &f.program.Agents[f.Agent]
	if !slices.Contains(agent.Borrowed, skill) {
		agent.Borrowed = append(agent.Borrowed, skill)
	}
}

func (f *function) listLiteral(e *ast.List) {
	for _, item := range e.Items {
		if name, isTool := f.ToolNames[item]; isTool {
			f.borrow(name, f.Symbols[item])
			f.emitValue(item, value.Str(name))
		} else {
			f.expr(item)
		}
	}
	f.emit(e, ir.OpList, count(e.Items))
}

func (f *function) mapOf(at ast.Node, fields []*ast.Field) {
	for _, field := range fields {
		if field.Name != nil {
			f.emitValue(field.Name, value.Str(field.Name.Name))
		} else {
			f.expr(field.Key)
		}
		if word, isWord := f.Words[field.Value]; isWord {
			f.emitValue(field.Value, value.Str(word))
		} else {
			f.expr(field.Value)
		}
	}
	f.emit(at, ir.OpMap, count(fields))
}

func (f *function) record(e *ast.Record) {
	def := f.Symbols[e.Type]
	fields := def.Params()
	var names []string
	f.inOrder(e.Fields, len(fields), func(i int, given bool) {
		if given || fields[i].HasDefault {
			names = append(names, fields[i].Name)
		}
		if !given && fields[i].HasDefault {
			f.emitValue(e, fields[i].Default)
		}
	})
	f.emit(e, ir.OpRecord, f.list(names), int32(def.Def))
}

func (f *function) unary(e *ast.Unary) {
	if e.Op == token.Spawn {
		f.closure(e, "spawn", ir.FuncThunk, nil, e.X, true)
	} else {
		f.expr(e.X)
	}
	f.emit(e, unaryOps[e.Op])
}

var (
	unaryOps  = map[token.Kind]ir.Op{token.Minus: ir.OpNegate, token.Not: ir.OpNot, token.Spawn: ir.OpSpawn, token.Await: ir.OpAwait}
	lazyOps   = map[token.Kind]ir.Op{token.And: ir.OpAnd, token.Or: ir.OpOr, token.Coalesce: ir.OpCoalesce}
	binaryOps = map[token.Kind]ir.Op{
		token.Plus: ir.OpAdd, token.Minus: ir.OpSub, token.Star: ir.OpMul, token.Slash: ir.OpDiv, token.Percent: ir.OpMod,
		token.Eq: ir.OpEqual, token.NotEq: ir.OpNotEqual, token.Less: ir.OpLess, token.LessEq: ir.OpLessEqual,
		token.Greater: ir.OpGreater, token.GreaterEq: ir.OpGreaterEqual, token.Range: ir.OpRange,
	}
)

func (f *function) binary(e *ast.Binary) {
	f.expr(e.X)
	if op, lazy := lazyOps[e.Op]; lazy {
		skip := f.emit(e.OpAt, op)
		f.expr(e.Y)
		f.land(skip)
		return
	}
	f.expr(e.Y)
	if e.Op == token.RangeEq {
		f.emit(e.OpAt, ir.OpRange, 1)
	} else {
		f.emit(e.OpAt, binaryOps[e.Op])
	}
}
