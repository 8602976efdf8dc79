package apicheck

import (
	"go/types"
	"iter"
	"slices"
)

// corresponds reports whether a type in a signature or a field is the one that it was.
// On the way it compares the definitions of the types that can be reached only from here.
func (c *comparison) corresponds(where string, old, current types.Type) bool {
	current = types.Unalias(current)
	switch old := types.Unalias(old).(type) {
	case *types.Basic:
		now, ok := current.(*types.Basic)
		return ok && old.Kind() == now.Kind()
	case *types.Pointer:
		now, ok := current.(*types.Pointer)
		return ok && c.corresponds(where, old.Elem(), now.Elem())
	case *types.Slice:
		now, ok := current.(*types.Slice)
		return ok && c.corresponds(where, old.Elem(), now.Elem())
	case *types.Array:
		now, ok := current.(*types.Array)
		return ok && old.Len() == now.Len() && c.corresponds(where, old.Elem(), now.Elem())
	case *types.Chan:
		now, ok := current.(*types.Chan)
		return ok && old.Dir() == now.Dir() && c.corresponds(where, old.Elem(), now.Elem())
	case *types.Map:
		now, ok := current.(*types.Map)
		return ok && c.corresponds(where, old.Key(), now.Key()) && c.corresponds(where, old.Elem(), now.Elem())
	case *types.Signature:
		now, ok := current.(*types.Signature)
		return ok && c.sameSignature(where, old, now)
	case *types.Struct:
		now, ok := current.(*types.Struct)
		return ok && pairwise(old.Fields(), now.Fields(), func(a, b *types.Var) bool { return c.sameMember(where, a, b) })
	case *types.Interface:
		now, ok := current.(*types.Interface)
		return ok && c.sameInterface(where, old, now)
	case *types.TypeParam:
		now, ok := current.(*types.TypeParam)
		return ok && old.Index() == now.Index()
	case *types.Named:
		now, ok := current.(*types.Named)
		return ok && c.sameNamed(where, old, now)
	}
	return false
}

func (c *comparison) sameSignature(where string, old, current *types.Signature) bool {
	sameType := func(a, b *types.Var) bool { return c.corresponds(where, a.Type(), b.Type()) }
	return old.Variadic() == current.Variadic() &&
		c.sameTypeParams(where, old.TypeParams(), current.TypeParams()) &&
		pairwise(old.Params().Variables(), current.Params().Variables(), sameType) &&
		pairwise(old.Results().Variables(), current.Results().Variables(), sameType)
}

func (c *comparison) sameTypeParams(where string, old, current *types.TypeParamList) bool {
	return pairwise(old.TypeParams(), current.TypeParams(), func(a, b *types.TypeParam) bool {
		return c.corresponds(where, a.Constraint(), b.Constraint())
	})
}

// sameInterface allows no new method either, since an outside type may implement the interface.
func (c *comparison) sameInterface(where string, old, current *types.Interface) bool {
	if !old.IsMethodSet() || !current.IsMethodSet() {
		return old.String() == current.String()
	}
	return pairwise(old.Methods(), current.Methods(), func(a, b *types.Func) bool { return c.sameMember(where, a, b) })
}

func (c *comparison) sameMember(where string, old, current types.Object) bool {
	return old.Name() == current.Name() && c.corresponds(where+"."+old.Name(), old.Type(), current.Type())
}

func (c *comparison) sameNamed(where string, old, current *types.Named) bool {
	sameArgument := func(a, b types.Type) bool { return c.corresponds(where, a, b) }
	if !pairwise(old.TypeArgs().Types(), current.TypeArgs().Types(), sameArgument) {
		return false
	}
	before, after := old.Obj(), current.Obj()
	if c.canBeSpelled(before) {
		return fullName(before) == fullName(after)
	}
	if c.shallow {
		return true
	}
	if successor, seen := c.successors[before]; seen {
		return successor == after
	}
	c.successors[before] = after
	c.compareDefinition(where+" > "+before.Pkg().Name()+"."+before.Name(), old.Origin(), current.Origin())
	return true
}

func (c *comparison) canBeSpelled(name *types.TypeName) bool {
	return !c.old.owns(name.Pkg()) || name.Exported() && !isInternal(name.Pkg().Path())
}

func fullName(name *types.TypeName) string {
	if name.Pkg() == nil {
		return name.Name()
	}
	return name.Pkg().Path() + "." + name.Name()
}

func pairwise[T any](old, current iter.Seq[T], same func(a, b T) bool) bool {
	return slices.EqualFunc(slices.Collect(old), slices.Collect(current), same)
}
