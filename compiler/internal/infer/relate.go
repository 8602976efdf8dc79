package infer

import (
	"fmt"
	"slices"

	"github.com/orchard/orchard/internal/core/ir"
)

// join gives a type that covers a and b.
func join(a, b *Type) *Type {
	switch {
	case a == b || b.Kind == kindNothing:
		return a
	case a.Kind == kindNothing:
		return b
	case a.unknown() || b.unknown():
		return anyType
	case a.Kind == ir.TypeNull:
		return b.orNull()
	case b.Kind == ir.TypeNull:
		return a.orNull()
	}
	t := joinValues(a, b)
	if a.Optional || b.Optional {
		return t.orNull()
	}
	return t
}

// oneOf is join for a value that some run gives as a, and some as b. Unlike
// an item that is picked from among ints and floats, it cannot count as an int.
func oneOf(a, b *Type) *Type {
	t := join(a, b)
	if t.mixed && !a.mixed && !b.mixed {
		t = t.copy()
		t.mixed = false
	}
	return t
}

func joinValues(a, b *Type) *Type {
	switch {
	case a.isNumber() && b.isNumber() && (a.Kind != b.Kind || b.mixed):
		return numberType
	case a.Kind != b.Kind:
		return anyType
	case a == zeroType:
		return b
	case a.shape != nil && a.shape == b.shape && a.Kind != KindFunction:
		t := a.withFilled(a.filled && b.filled)
		for _, name := range a.present {
			t = t.withPresent(name, slices.Contains(b.present, name))
		}
		return t
	case a.hasFields() && sameKeys(a.shape, b.shape):
		both := &shape{origin: max(a.shape.origin, b.shape.origin)}
		for _, f := range a.shape.fields {
			both.add(Field{f.Name, join(f.Type, b.shape.find(f.Name))}, false)
		}
		return shaped(a.Kind, both)
	case a.Kind == ir.TypeRecord || a.Kind == ir.TypeEnum:
		return anyType
	case a.Elem != nil:
		return holding(a.Kind, join(a.Elem, b.Elem)).withFilled(a.filled && b.filled)
	}
	return a
}

func sameKeys(a, b *shape) bool {
	if a == nil || b == nil || a.name != "" || b.name != "" || len(a.fields) != len(b.fields) {
		return false
	}
	return !slices.ContainsFunc(a.fields, func(f Field) bool { return b.find(f.Name) == nil })
}

// fits reports whether every value of got may stand for want.
func fits(got, want *Type) bool {
	switch {
	case got == want || got.unknown() || want.unknown():
		return true
	case got.Kind == ir.TypeNull:
		return want.mayBeNull()
	case got.Optional && !want.Optional:
		return false
	case want.Kind == kindText:
		return writtenAsText(got)
	case got.isNumber() && want.isNumber():
		return want.Kind == ir.TypeFloat || got.Kind == ir.TypeInt || got.mixed || want.mixed
	case got.hasFields() && want.Kind == ir.TypeRecord:
		return misfitField(got, want) == ""
	case got.hasFields() && want.Kind == ir.TypeMap:
		if got.shape == nil || got.shape.name != "" {
			return fits(got.item(), want.Elem)
		}
		return !slices.ContainsFunc(got.shape.fields, func(f Field) bool { return !fits(f.Type, want.Elem) })
	case got.Kind != want.Kind:
		return false
	case got.Kind == ir.TypeEnum:
		return got.shape == want.shape
	}
	return got.Elem == nil || fits(got.Elem, want.Elem)
}

// misfitField says why a map or a record cannot stand for the record want, or gives "".
func misfitField(got, want *Type) string {
	switch {
	case got == csvRow:
		return misfitCell(want)
	case got.shape == nil || got.shape == want.shape || got.shape.origin >= fromVariable:
		return ""
	case got.shape.origin == fromDeclaration:
		return "they are different types"
	}
	for _, f := range got.shape.fields {
		if wanted := want.shape.find(f.Name); wanted != nil && !fits(f.Type, wanted) {
			return fmt.Sprintf("its field %q is %s, not %s", f.Name, f.Type, wanted)
		}
	}
	for _, i := range want.shape.required {
		if name := want.shape.fields[i].Name; got.shape.find(name) == nil {
			return fmt.Sprintf("it lacks the field %q", name)
		}
	}
	return ""
}

func misfitCell(want *Type) string {
	for _, f := range want.shape.fields {
		if !fits(strType, f.Type) {
			return fmt.Sprintf("every cell is str and a declared type converts nothing, but %q is %s; build each record with map", f.Name, f.Type)
		}
	}
	return ""
}

// mayEqual reports whether some value of a equals some value of b. A test for null is always fair.
func mayEqual(a, b *Type) bool {
	switch {
	case a.unknown() || b.unknown() || a.Kind == ir.TypeNull || b.Kind == ir.TypeNull:
		return true
	case a.isNumber() && b.isNumber(), a.hasFields() && b.hasFields():
		return true
	case a.Kind != b.Kind:
		return false
	case a.Kind == ir.TypeEnum:
		return a.shape.name == b.shape.name
	case a.Kind == ir.TypeList:
		return mayEqual(a.Elem, b.Elem)
	}
	return true
}

// ordered reports whether a and b can be compared with <.
func ordered(a, b *Type) bool {
	switch {
	case a.unknown() && b.unknown(), a.isNumber() && b.isNumber():
		return true
	case a == zeroType && isAmount(b), b == zeroType && isAmount(a):
		return true
	case a.unknown():
		return ordered(b, b)
	case b.unknown():
		return ordered(a, a)
	case a.Kind != b.Kind:
		return false
	}
	switch a.Kind {
	case ir.TypeList:
		return ordered(a.Elem, b.Elem)
	case ir.TypeBool, ir.TypeNull, ir.TypeMap, ir.TypeRecord, ir.TypeEnum, KindFunction, KindFuture:
		return false
	}
	return true
}

// holdsFuture reports whether t is a future, or a collection of them.
func holdsFuture(t *Type) bool {
	for t.Kind == ir.TypeList || t.Kind == ir.TypeMap {
		t = t.Elem
	}
	return t.Kind == KindFuture
}
