package infer

import (
	"slices"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
)

// symbolType gives the type of a name that is declared outside any procedure.
func (in *inferrer) symbolType(s *checker.Symbol) *Type {
	if s.Kind == checker.Local {
		return anyType
	}
	t := in.symbols[s]
	switch {
	case t != nil:
		return t
	case s.Kind == checker.Constant:
		return anyType // it is declared further down
	case !s.IsFunction():
		return in.declared(s.Type())
	}
	params := &shape{}
	in.addFields(params, checker.Fields(s.Params()))
	result := in.declared(s.Type())
	switch {
	case s.Kind == checker.Procedure:
		result = in.declared(s.Proc.Func.Result)
	case s.Kind == checker.MCPTool:
		params = nil
	case s.Kind == checker.PackTool:
		result = ofShape(s.Tool.Result)
		typeToolParams(params, s.Tool)
	case s.Kind == checker.Builtin && s.Builtin == ir.BuiltinRecall:
		result = holding(ir.TypeMap, strType)
	case s.Kind == checker.Builtin && s.Builtin == ir.BuiltinRecallOne:
		result = strType.orNull()
	}
	t = holding(KindFunction, result)
	t.shape, in.symbols[s] = params, t
	return t
}

func (in *inferrer) call(e *ast.Call) *Type {
	var s *checker.Symbol
	switch callee := e.Callee.(type) {
	case *ast.Ident:
		s = in.info.Symbols[callee]
	case *ast.Member:
		if s = in.info.Symbols[callee]; s == nil {
			return in.callMethod(e, callee)
		}
	}
	if s == nil {
		return in.callValue(e, in.used(e.Callee, in.expr(e.Callee)), "the function")
	}
	f := in.note(e.Callee, in.read(s))
	if s.Kind == checker.Variant && !s.IsFunction() {
		in.arguments(e, s.Name, nil)
		return f
	}
	if s.Kind == checker.Builtin {
		return in.callBuiltin(e, s, f)
	}
	if s.Kind != checker.Procedure {
		return in.callValue(e, in.used(e.Callee, f), s.Name)
	}
	in.callProcedure(e, s.Proc, f)
	return f.Elem
}

var fullResponse = shaped(ir.TypeRecord, &shape{origin: fromResult, fields: []Field{
	{"status", intType}, {"headers", holding(ir.TypeMap, strType)}, {"body", anyType},
}})

func (in *inferrer) callBuiltin(e *ast.Call, s *checker.Symbol, f *Type) *Type {
	if (s.Builtin == ir.BuiltinMin || s.Builtin == ir.BuiltinMax) && len(e.Args) == 2 {
		name := &ast.Ident{Span: e.Callee.Range(), Name: s.Name}
		return in.extreme(name, in.expr(e.Args[0].Value), in.expr(e.Args[1].Value))
	}
	t := in.callValue(e, f, s.Name)
	if s.Builtin == ir.BuiltinHTTP && slices.ContainsFunc(e.Args, asksForFull) {
		return fullResponse
	}
	return t
}

func asksForFull(arg *ast.Field) bool {
	literal, ok := arg.Value.(*ast.Literal)
	return ok && literal.Kind == token.True && arg.Name != nil && arg.Name.Name == "full"
}

func (in *inferrer) callProcedure(e *ast.Call, p *checker.Proc, f *Type) {
	// A fn with no declared result may be there to throw, and one that is given a function may call it.
	handed := in.arguments(e, p.Func.Name, f.shape)
	if p.Func.Kind != ir.FuncFn || f.Elem.unknown() || handed {
		in.effects++
	}
	if p.Func.Kind == ir.FuncSkill {
		in.assume(in.unset)
		in.unset = nil
	}
	if in.alwaysQuits(p) {
		in.effects++
		in.dead = true
	}
}

// alwaysQuits reports whether p goes straight to a throw, a halt or a reply.
func (in *inferrer) alwaysQuits(p *checker.Proc) bool {
	if p.Decl.Body == nil || len(p.Decl.Body.Stmts) == 0 {
		return false
	}
	stmts := p.Decl.Body.Stmts
	last, ok := stmts[len(stmts)-1].(*ast.Command)
	if !ok || last.Kind != token.Throw && last.Kind != token.Halt && last.Kind != token.Reply {
		return false
	}
	quits, known := in.quitter[p]
	if !known {
		quits = !slices.ContainsFunc(stmts, mayBranch)
		in.quitter[p] = quits
	}
	return quits
}

func mayBranch(s ast.Stmt) bool {
	switch s.(type) {
	case *ast.Let, *ast.Assign, *ast.Command, *ast.Remember, *ast.Call:
		return false
	}
	return true
}

func (in *inferrer) callValue(e *ast.Call, f *Type, name string) *Type {
	in.effects++
	if f.Kind == KindFunction {
		in.arguments(e, name, f.shape)
		return f.Elem
	}
	if !f.unknown() {
		in.warn(e.Callee, "", "%s is %s, which cannot be called", in.quote(e.Callee), f)
	}
	in.arguments(e, name, nil)
	return anyType
}

// arguments visits a call's arguments, and holds them to params unless that is nil.
// It reports whether one of them may be a function.
func (in *inferrer) arguments(e *ast.Call, callee string, params *shape) (handed bool) {
	positions := in.positions(e, callee, params)
	for i, arg := range e.Args {
		var t *Type
		if positions == nil || positions[i] < 0 {
			t = in.expr(arg.Value)
		} else {
			p := params.fields[positions[i]]
			t = in.value(arg.Value, &goal{want: p.Type, subject: "the argument %q of %s", name: p.Name, owner: callee})
		}
		for t.Kind != KindFunction && t.Elem != nil {
			t = t.Elem
		}
		handed = handed || t.Kind == KindFunction || t.Kind == ir.TypeAny
	}
	return handed
}

// positions gives the parameter of each argument, or -1, and warns of those that are too many or too few.
func (in *inferrer) positions(e *ast.Call, callee string, params *shape) []int {
	if params == nil {
		return nil
	}
	positions := make([]int, len(e.Args))
	var labelled map[int]bool
	unlabelled, confused := 0, false
	for i, arg := range e.Args {
		at := unlabelled
		if arg.Name == nil {
			unlabelled++
		} else {
			at = params.position(arg.Name.Name)
		}
		switch {
		case at >= 0 && at < len(params.fields):
		case confused:
			at = -1
		case at < 0:
			in.warn(arg.Name, in.suggest(arg.Name.Name, params.names), "%s has no parameter %q", callee, arg.Name.Name)
		default:
			in.warn(arg.Value, "", "too many arguments: %s takes %d, but is given %d", callee, len(params.fields), len(e.Args))
			at = -1
		}
		if arg.Name != nil {
			if labelled == nil {
				labelled = map[int]bool{}
			}
			labelled[at] = true
		}
		positions[i], confused = at, confused || at < 0
	}
	for _, at := range params.required {
		if at >= unlabelled && !labelled[at] {
			if !confused {
				in.warn(e.Callee, "", "missing argument %q in the call of %s", params.fields[at].Name, callee)
			}
			break
		}
	}
	return positions
}
