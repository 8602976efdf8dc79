package checker

import (
	"cmp"
	"fmt"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/internal/core/ir"
)

func (c *checker) match(e *ast.Match) facts {
	subject := c.expr(e.Subject)
	var def *Symbol
	if subject.Kind == ir.TypeEnum {
		def = c.defs[subject.Def]
	}
	result, covered, complete := of(typeNever), map[*Symbol]bool{}, false
	for _, arm := range e.Arms {
		c.scoped(func() {
			s := c.pattern(arm, subject, def)
			covered[s] = true
			// After a pattern that is wrong, a missing variant would be the same mistake again.
			complete = complete || s != nil && s.Kind != Variant
			c.payload(arm, s)
			result = either(result, c.expr(arm.Body))
		})
	}
	if def != nil && !complete {
		var missing []string
		for _, v := range def.variants {
			if !covered[v] {
				missing = append(missing, v.Name)
			}
		}
		if len(missing) > 0 {
			c.hintf(e, "add an arm for each, or `_ =>`", "match on %s is not exhaustive: it misses %s", def.Name, shortList(missing))
		}
	}
	return result
}

// pattern returns the variant that an arm tests for, the local that it binds, or nil for a literal.
func (c *checker) pattern(arm *ast.Arm, subject facts, def *Symbol) *Symbol {
	switch p := arm.Pattern.(type) {
	case *ast.Member:
		s := c.resolve(p)
		switch {
		case s != nil && s.Kind == Constant:
			return nil
		case s == nil || s.Kind != Variant && s.Kind != unresolved:
			c.errorf(p, "%q is not a variant of an enum", p.Name.Name)
		case s.Kind == Variant && def != nil && def.byName[s.Name] != s:
			c.errorf(p, "%s.%s is not a variant of %s", s.Enum, s.Name, def.Name)
		default:
			return s
		}
		return unknown
	case *ast.Ident:
		if s := c.findConstant(p); s != nil && !arm.HasPayload {
			c.Symbols[p] = s
			return nil
		}
		return c.namePattern(p, arm.HasPayload, subject, def)
	}
	c.expr(arm.Pattern)
	return nil
}

func (c *checker) namePattern(id *ast.Ident, hasPayload bool, subject facts, def *Symbol) *Symbol {
	var v *Symbol
	if def != nil {
		v = def.byName[id.Name]
	} else if hasPayload || isDynamic(subject.Type) {
		v = cmp.Or(c.findVariant(id.Name), c.importedVariant(id.Name))
	}
	switch {
	case v != nil:
		c.Symbols[id] = v
		return v
	case hasPayload && def != nil:
		c.unknownVariant(def, id)
		return unknown
	case hasPayload:
		hint := c.suggest(id.Name, func() []string { return append(keys(c.agent.names.variants), keys(c.mod.names.variants)...) })
		c.hintf(id, hint, "unknown variant %q", id.Name)
		return unknown
	case def != nil && id.Name != "_":
		hint := c.suggest(id.Name, func() []string { return keys(def.byName) })
		if hint != "" && len(id.Name) > 2 || c.findVariant(id.Name) != nil {
			c.file.Warn(id.Span, fmt.Sprintf("%q is not a variant of %s, so it matches everything", id.Name, def.Name), hint)
		}
	}
	subject.Optional = false // an earlier arm may have taken null
	return c.bind(id, subject, false)
}

// importedVariant lets a pattern name a variant of an imported enum when the subject's type is not known.
func (c *checker) importedVariant(name string) *Symbol {
	for _, m := range c.mod.Imports {
		if m.names == nil {
			continue
		}
		for _, n := range m.namespaces() {
			if n.variants[name] != nil {
				return &Symbol{Kind: Variant, Name: name, facts: dynamic}
			}
		}
	}
	return nil
}

func (c *checker) payload(arm *ast.Arm, v *Symbol) {
	if !arm.HasPayload {
		return
	}
	params := v.Params()
	if v.sig != nil && len(params) != len(arm.Bindings) {
		c.errorf(arm.Pattern, "the variant %s carries %d value(s), but the pattern binds %d", v.Name, len(params), len(arm.Bindings))
		params = nil
	}
	seen := map[string]bool{}
	for i, name := range arm.Bindings {
		f := dynamic
		if i < len(params) {
			f.Type = params[i].Type
		}
		if name.Name != "_" {
			c.once(seen, name, "binding")
		}
		c.bind(name, f, false)
	}
}
