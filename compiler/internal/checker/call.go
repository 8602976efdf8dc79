package checker

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

func (c *checker) call(e *ast.Call) facts {
	s := c.resolve(e.Callee)
	if s != nil && (s.IsFunction() || s.Kind == Variant) {
		return c.callSymbol(e, s)
	}
	if member, ok := e.Callee.(*ast.Member); ok && s == nil {
		return c.callMethod(e, member)
	}
	f := c.expr(e.Callee)
	if f.Kind != typeFunction && !isDynamic(f.Type) && s != nil {
		c.errorf(e.Callee, "%q is %s, which cannot be called", s.Name, c.typeName(f.Type))
	}
	c.invoke(f)
	c.values(e.Args)
	return dynamic
}

func (c *checker) callSymbol(e *ast.Call, s *Symbol) facts {
	c.use(e.Callee, s)
	if s.sig == nil {
		for _, arg := range e.Args {
			c.expr(arg.Value)
			if s.Kind == MCPTool && arg.Name == nil {
				c.errorf(arg.Value, "the arguments of the MCP tool %s need labels, as name: value", s.Name)
			} else if s.Kind == Variant && arg.Name != nil {
				c.errorf(arg.Name, "several enums have the variant %s; write its enum before it to use labels", s.Name)
			}
		}
		return dynamic
	}
	c.arguments(e, s.Name, s.sig, func(arg ast.Expr, f facts, p *Param) {
		switch {
		case s.Kind == Procedure:
			c.handOff(arg, f, p)
		case s.Kind != Builtin || p.labelOnly:
		case s.Builtin == ir.BuiltinShell:
			eachOutcome(arg, c.shellCommand)
		case s.Builtin == ir.BuiltinHTTP:
			eachOutcome(arg, c.url)
		}
	})
	if s.Kind == Procedure {
		return facts{Type: s.Proc.Func.Result}
	}
	return s.facts
}

// arguments matches a call's arguments to parameters, checks them, and gives each pair to visit.
func (c *checker) arguments(e *ast.Call, callee string, sig *signature, visit func(ast.Expr, facts, *Param)) {
	given := make(map[int]bool, len(e.Args))
	next, supplied, confused := 0, 0, false
	for _, arg := range e.Args {
		f := c.expr(arg.Value)
		i, ok := next, true
		if arg.Name == nil {
			next++
		} else {
			i, ok = sig.index[arg.Name.Name]
		}
		switch {
		case !ok:
			c.hintf(arg.Name, c.suggest(arg.Name.Name, sig.names), "%s has no parameter %q", callee, arg.Name.Name)
		case i >= len(sig.params):
			if !confused {
				c.errorf(arg.Value, "too many arguments: %s takes %d, but is given %d", callee, len(sig.params), len(e.Args))
			}
		case arg.Name == nil && sig.params[i].labelOnly:
			if !confused {
				c.hintf(arg.Value, "its parameters are "+strings.Join(sig.names(), ", "), "this argument of %s needs a label", callee)
			}
		case given[i]:
			c.errorf(arg.Value, "the argument %q of %s is given twice", sig.params[i].Name, callee)
		default:
			p := sig.params[i]
			given[i], c.Positions[arg] = true, i
			if p.Required() {
				supplied++
			}
			c.requireLoosely(arg.Value, f.Type, p.Type, "the argument %q of %s", p.Name, callee)
			visit(arg.Value, f, p)
			continue
		}
		confused = true
	}
	if confused || supplied == sig.required {
		return
	}
	var missing []string
	for i, p := range sig.params {
		if p.Required() && !given[i] {
			missing = append(missing, strconv.Quote(p.Name))
		}
	}
	c.errorf(e.Callee, "missing argument %s in the call of %s", shortList(missing), callee)
}

func shortList(items []string) string {
	const most = 10
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}

// isMethod reports whether the name was always a method. One that came later may be a field of the program's own.
func isMethod(name string) bool {
	return slices.ContainsFunc([]value.Kind{value.KindStr, value.KindList, value.KindMap}, func(kind value.Kind) bool {
		m, ok := ir.Methods[kind][name]
		return ok && m.Rule == rules.Always
	})
}

func methodsOf(t ir.Type) map[string]ir.Method {
	switch t.Kind {
	case ir.TypeStr:
		return ir.Methods[value.KindStr]
	case ir.TypeList:
		return ir.Methods[value.KindList]
	case ir.TypeMap, ir.TypeRecord:
		return ir.Methods[value.KindMap]
	}
	return nil
}

func (c *checker) callMethod(e *ast.Call, member *ast.Member) facts {
	x, name := c.expr(member.X), member.Name.Name
	methods := methodsOf(x.Type)
	m, found := methods[name]
	if len(e.Args) > 0 && (x.effect != nil || x.param != nil) {
		if lambda, ok := e.Args[0].Value.(*ast.Lambda); ok {
			c.walked[lambda] = facts{effect: x.effect, param: x.param}
		}
	}
	if x.Kind == ir.TypeRecord {
		def := c.defs[x.Def]
		if _, isField := def.sig.index[name]; !isField && !found {
			c.unknownField(def, member.Name)
		}
		methods, found = nil, false
	}
	// A map's value may be a function, and then comes before a later method.
	callable := x.Kind == ir.TypeMap && (isDynamic(*x.Elem) || x.Elem.Kind == typeFunction)
	if !found || callable && !isMethod(name) {
		if methods != nil && !callable {
			hint := cmp.Or(MemberHint(name), c.suggest(name, func() []string { return keys(methods) }))
			c.hintf(member.Name, hint, "unknown method %q of %s", name, x.Kind)
		}
		if !isMethod(name) { // so it is a function in a field
			c.invoke(x)
		}
		calls := ir.Methods[value.KindList][name].CallsBack() && (isMethod(name) || isDynamic(x.Type))
		for _, arg := range e.Args {
			f := c.expr(arg.Value)
			if calls {
				c.invoke(f)
			}
		}
		if slices.Contains(pickingMethods, name) {
			return x.part(anyType)
		}
		return dynamic
	}
	params := make([]*Param, len(m.Params))
	for i, param := range m.Params {
		params[i] = required(param, ir.TypeAny)
		params[i].HasDefault = i >= m.Required
	}
	c.arguments(e, name, newSignature(params), func(_ ast.Expr, f facts, p *Param) {
		if p.Name == "f" {
			c.invoke(f)
		}
	})
	if slices.Contains(pickingMethods, name) {
		return x.part(methodResult(x.Type, name, m))
	}
	return facts{Type: methodResult(x.Type, name, m)}
}

// pickingMethods give some of their receiver's own items.
var pickingMethods = []string{"first", "head", "last", "tail", "values", "filter", "reverse", "reversed", "slice", "sort", "sort_by", "remove"}

func methodResult(receiver ir.Type, name string, m ir.Method) ir.Type {
	receiver.Optional = false
	switch name {
	case "values":
		return holding(ir.TypeList, *receiver.Elem)
	case "filter": // it may be what drops the nulls
		kept := *receiver.Elem
		kept.Optional = false
		return holding(ir.TypeList, kept)
	case "reverse", "reversed", "sort", "sort_by", "slice", "remove":
		return receiver
	}
	if m.Elem != "" {
		return holding(ir.TypeList, typeOf(m.Elem))
	}
	return typeOf(m.Result)
}
