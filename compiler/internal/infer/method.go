package infer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

var receiverKinds = map[ir.TypeKind]value.Kind{
	ir.TypeStr: value.KindStr, ir.TypeList: value.KindList, ir.TypeMap: value.KindMap, ir.TypeRecord: value.KindMap,
	ir.TypeInt: value.KindInt, ir.TypeFloat: value.KindFloat, ir.TypeMoney: value.KindMoney, ir.TypeDuration: value.KindDuration,
	ir.TypeBool: value.KindBool, ir.TypeEnum: value.KindVariant, ir.TypeTime: value.KindTime,
}

func (t *Type) methods() map[string]ir.Method {
	if kind, ok := receiverKinds[t.Kind]; ok {
		return ir.Methods[kind]
	}
	return nil
}

// Method finds a built-in method of the type's values.
func (t *Type) Method(name string) (ir.Method, bool) {
	m, ok := t.methods()[name]
	return m, ok
}

// MethodNames lists the type's methods, in order.
func (t *Type) MethodNames() []string { return slices.Sorted(maps.Keys(t.methods())) }

// methodCall is a call of a built-in method.
type methodCall struct {
	*ast.Call
	name     *ast.Ident
	receiver *Type
	args     []*Type // by parameter; nil if it is not given
	passed   *Type   // an item for which the function holds
}

// arg gives any for an argument that is missing.
func (c *methodCall) arg(i int) *Type { return cmp.Or(c.args[i], anyType) }

func (in *inferrer) callMethod(e *ast.Call, member *ast.Member) *Type {
	if _, ofNull := ir.Methods[value.KindNull][member.Name.Name]; ofNull {
		lenient := *member // null has this method too, so it needs no test
		lenient.Optional = true
		receiver, skipped := in.receiver(&lenient)
		return in.methodOf(e, member, receiver, skipped && member.Optional)
	}
	receiver, skipped := in.receiver(member)
	return in.methodOf(e, member, receiver, skipped)
}

func (in *inferrer) methodOf(e *ast.Call, member *ast.Member, receiver *Type, skipped bool) *Type {
	var t *Type
	own := in.knownField(receiver, member.Name.Name)
	if m, ok := receiver.Method(member.Name.Name); ok && (own == nil || own.Kind != KindFunction && !own.unknown()) {
		t = in.builtinMethod(&methodCall{Call: e, name: member.Name, receiver: receiver}, m)
	} else if own != nil {
		t = in.callValue(e, in.used(member, in.narrowed(member, own)), member.Name.Name)
	} else {
		in.unknownMethod(receiver, member.Name)
		if m, ok := strType.Method(member.Name.Name); ok && receiver.unknown() && len(e.Args) > 0 && slices.Contains(m.Params, "pattern") {
			in.swallowedCount(e.Args[0].Value)
		}
		t = in.callValue(e, anyType, member.Name.Name)
	}
	if skipped {
		return t.orNull()
	}
	return t
}

func (in *inferrer) unknownMethod(receiver *Type, id *ast.Ident) {
	if receiver.unknown() {
		return
	}
	hint := checker.MemberHint(id.Name)
	// A map's value may be a function.
	open := receiver.Kind == ir.TypeMap && (receiver.shape == nil || receiver.shape.origin == fromVariable)
	if open && hint == "" && (receiver.Elem.unknown() || receiver.Elem.Kind == KindFunction) {
		return
	}
	hint = cmp.Or(hint, in.suggest(id.Name, func() []string {
		names := receiver.MethodNames()
		for _, f := range receiver.Fields() {
			names = append(names, f.Name)
		}
		return names
	}))
	in.warn(id, hint, "unknown method %q of %s", id.Name, receiver)
}

func (in *inferrer) builtinMethod(c *methodCall, m ir.Method) *Type {
	params := in.methodParams(c.receiver.Kind, c.name.Name, m)
	positions := in.positions(c.Call, c.name.Name, params)
	c.args = make([]*Type, len(m.Params))
	// A function comes last, since what it is given may depend on the other arguments.
	function := -1
	for i, arg := range c.Args {
		at := positions[i]
		switch {
		case at < 0:
			in.expr(arg.Value)
		case m.Params[at] == "f" && function < 0:
			function = i
		default:
			p := params.fields[at]
			c.args[at] = in.value(arg.Value, &goal{want: p.Type, subject: "the argument %q of %s", name: p.Name, owner: c.name.Name})
			in.literalArgument(c.receiver, p.Name, arg.Value)
		}
	}
	if function >= 0 {
		c.args[positions[function]] = in.callback(c, c.Args[function].Value)
	}
	if t := in.methodResult(c); t != nil {
		return t
	}
	if m.Elem != "" {
		return listOf(basic(m.Elem))
	}
	if m.Optional {
		return basic(m.Result).orNull()
	}
	return basic(m.Result)
}

type methodKey struct {
	receiver ir.TypeKind
	name     string
}

func (in *inferrer) methodParams(receiver ir.TypeKind, name string, m ir.Method) *shape {
	key := methodKey{receiver, name}
	if in.signatures[key] == nil {
		params := &shape{}
		for i, param := range m.Params {
			t := basic(m.Takes[i])
			if t == intType {
				t = countType
			}
			if i >= m.Required {
				t = t.orNull()
			}
			params.add(Field{param, t}, i < m.Required)
		}
		in.signatures[key] = params
	}
	return in.signatures[key]
}

// callback visits the function that a method calls on each item, and gives the type of its result.
func (in *inferrer) callback(c *methodCall, e ast.Expr) *Type {
	given := callbackArgs(c)
	var f *Type
	if lambda, ok := e.(*ast.Lambda); ok {
		var o outcome
		f, o = in.lambda(lambda, given)
		if len(lambda.Params) > 0 {
			c.passed = in.passing(c.receiver.item(), lambda.Params[0].Name, o)
		}
	} else {
		f = in.expr(e)
		if s := in.info.Symbols[e]; s == nil || s.Kind != checker.Procedure || s.Proc.Func.Kind != ir.FuncFn || f.Elem.unknown() {
			in.effects++
		}
	}
	if f.Kind != KindFunction {
		if !f.unknown() && f.Kind != ir.TypeNull {
			in.warn(e, "write one as (x) => ...", "%s takes a function, not %s", c.name.Name, f)
		}
		return anyType
	}
	if f.shape == nil {
		return f.Elem
	}
	if required := f.shape.required; len(f.shape.fields) < len(given) || len(required) > 0 && required[len(required)-1] >= len(given) {
		in.warn(e, "", "%s calls its function with %d argument(s), but this takes %d", c.name.Name, len(given), len(f.shape.fields))
		return f.Elem
	}
	for i, got := range given {
		p := f.shape.fields[i]
		in.meet(e, got, &goal{want: p.Type, subject: "the argument %q that %s passes", name: p.Name, owner: c.name.Name})
	}
	return f.Elem
}
