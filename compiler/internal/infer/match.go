package infer

import (
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/internal/core/ir"
)

func (in *inferrer) match(e *ast.Match, g *goal) *Type {
	subject := in.expr(e.Subject)
	in.shown(e.Subject, subject.Kind == KindFuture, subject)
	present := narrowing{e: e.Subject, t: subject}
	k := in.fork()
	var covered map[string]bool
	if subject.Kind == ir.TypeEnum {
		covered = map[string]bool{}
	}
	for _, arm := range e.Arms {
		mark, takesNull := len(in.trail), false
		switch s := in.info.Symbols[arm.Pattern]; {
		case s == nil || s.Kind == checker.Constant:
			pattern := in.expr(arm.Pattern)
			in.equatable(arm.Pattern, subject, pattern)
			takesNull = pattern.Kind == ir.TypeNull
			if !takesNull && subject.Optional {
				in.narrow(present)
			}
		case s.Kind == checker.Variant:
			in.variantArm(arm, s, subject, covered)
			if subject.Optional {
				in.narrow(present)
			}
		default:
			in.bindingArm(arm.Pattern, s.Name, subject)
			covered = nil
		}
		k.leave(mark, in.value(arm.Body, g))
		if takesNull {
			subject = subject.notNull()
			in.narrow(present)
		}
	}
	t := k.close()
	if covered != nil && subject.Kind == ir.TypeEnum {
		in.exhaustive(e, subject, covered)
	}
	return t
}

func (in *inferrer) variantArm(arm *ast.Arm, variant *checker.Symbol, subject *Type, covered map[string]bool) {
	switch {
	case subject.Kind == ir.TypeEnum && subject.shape.find(variant.Name) != nil:
		if covered != nil {
			covered[variant.Name] = true
		}
	case !subject.unknown() && subject.Kind != ir.TypeNull && subject.Kind != KindFuture:
		in.warn(arm.Pattern, "", "%q is not a variant of %s, so this arm never matches", variant.Name, subject)
	}
	params := variant.Params()
	for i, name := range arm.Bindings {
		if i < len(params) {
			in.bind(name, in.declared(params[i].Type))
		}
	}
}

func (in *inferrer) bindingArm(pattern ast.Expr, name string, subject *Type) {
	in.bind(pattern, subject)
	if subject.Kind != ir.TypeEnum || len(name) <= 2 {
		return
	}
	if hint := in.suggest(name, subject.shape.names); hint != "" {
		in.warn(pattern, hint, "%q is not a variant of %s, so it matches everything", name, subject.shape.name)
	}
}

// exhaustive checks a match on an enum that has no arm for everything else.
func (in *inferrer) exhaustive(e *ast.Match, subject *Type, covered map[string]bool) {
	const most = 10
	var missing []string
	if subject.Optional {
		missing = append(missing, "null")
	}
	for _, v := range subject.shape.fields {
		if len(missing) == most {
			break
		}
		if !covered[v.Name] {
			missing = append(missing, v.Name)
		}
	}
	if len(missing) > 0 {
		in.add(e, "add an arm for each, or `_ =>`", "match on %s is not exhaustive: it misses %s", subject, strings.Join(missing, ", "))
	}
}
