package infer

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
)

func (in *inferrer) assign(s *ast.Assign) {
	in.effects++
	path := ast.Path(s.Place)
	if _, isState := path[0].(*ast.Self); isState && len(path) > 1 {
		path = path[1:]
	}
	symbol := in.info.Symbols[path[0]]
	if symbol == nil {
		in.expr(s.Value)
		return
	}
	root := in.variable(symbol)
	owners, old, declared := in.target(root, path)
	got := in.assignedValue(s, old, declared, symbol.Name)
	if declared != nil {
		got = within(declared, got)
	}
	root.escaped = root.escaped || root.lambdas < in.kept
	if len(path) == 1 {
		in.write(root, in.fresh(growing(got)))
		return
	}
	whole := got
	for i := len(owners) - 1; i >= 0; i-- {
		whole = withPart(owners[i], path[i+1], whole)
	}
	if root.declared != nil {
		whole = within(root.declared, whole)
	}
	in.write(root, fact{whole, root.version})
	if p := in.placeOf(s.Place, true, 0); p != nil {
		in.write(p, in.fresh(got))
	}
}

// target follows the path of an assignment. It gives the type of each owner
// on it, that of the old value, and the one that is declared for it, if any.
func (in *inferrer) target(root *place, path []ast.Expr) (owners []*Type, old, declared *Type) {
	old, declared = in.note(path[0], in.current(root)), root.declared
	for i, step := range path[1:] {
		// Assigning into a key that is null makes a map there.
		if old.Kind == ir.TypeNull {
			old = anyType
		}
		owner := in.used(path[i], old)
		owners = append(owners, owner)
		if !owner.unknown() && !owner.hasFields() && owner.Kind != ir.TypeList {
			in.warn(step, "", "cannot assign into %s", owner)
			owner = anyType
		}
		switch step := step.(type) {
		case *ast.Member:
			old = in.field(owner, step.Name)
		case *ast.Index:
			old = in.indexed(owner, step)
		}
		old = in.note(step, in.narrowed(step, old))
		switch {
		case owner.Kind == ir.TypeRecord && owner.shape.origin == fromDeclaration:
			declared = owner.shape.find(keyOf(step))
		case declared != nil:
			declared = declared.Elem
		}
	}
	return owners, old, declared
}

func (in *inferrer) assignedValue(s *ast.Assign, old, declared *Type, name string) *Type {
	var g *goal
	if declared != nil {
		g = &goal{want: declared, subject: "the value assigned to %[1]q", name: name}
		if member, ok := s.Place.(*ast.Member); ok {
			g.name = member.Name.Name
		}
	}
	if s.Op == token.Assign {
		return in.value(s.Value, g)
	}
	old = in.used(s.Place, old)
	if s.Op == token.Plus && g.wants(ir.TypeList) {
		g.want = g.want.notNull()
		return concatenated(old, in.value(s.Value, g))
	}
	got := in.arithmetic(s, s.Op, old, in.used(s.Value, in.expr(s.Value)))
	if g != nil {
		in.meet(s.Value, got, g)
	}
	return got
}

// keyOf gives the name in a.name or a["name"], or "".
func keyOf(step ast.Expr) (name string) {
	switch step := step.(type) {
	case *ast.Member:
		name = step.Name.Name
	case *ast.Index:
		name, _ = ast.Plain(step.Key)
	}
	return name
}

// withPart gives the type of owner once the part at step has been replaced.
func withPart(owner *Type, step ast.Expr, part *Type) *Type {
	name := keyOf(step)
	switch {
	case owner.Kind == ir.TypeRecord && owner.shape.origin == fromDeclaration:
		return owner.withPresent(name, name != "" && !part.mayBeNull())
	case owner.hasFields() && owner.shape != nil && name != "":
		changed := &shape{origin: fromVariable}
		for _, f := range owner.shape.fields {
			if f.Name != name {
				changed.add(f, false)
			}
		}
		changed.add(Field{name, part}, false)
		return shaped(ir.TypeMap, changed)
	case owner.hasFields():
		return holding(ir.TypeMap, join(owner.item(), part)).withFilled(true)
	case owner.Kind == ir.TypeList:
		// Nulls in a list that is assigned into are most likely its blanks.
		return listOf(join(owner.Elem.notNull(), part)).withFilled(true)
	}
	return anyType
}
