package infer

import (
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
)

// The kinds that are inferred but cannot be written.
const (
	KindFunction ir.TypeKind = "function"
	KindFuture   ir.TypeKind = "future"
	// kindNothing has no value yet, as the item of an empty list. It is used as any is, but adds nothing to a join.
	kindNothing ir.TypeKind = "nothing"
)

// maxSize bounds the parts of an inferred type, so that `let b = { x: a, y: a }`, repeated, stays cheap.
const maxSize = 200

// maxPresent bounds the optional fields of one record that are known to be set.
const maxPresent = 64

// Type is what is known of a value. It is never changed once it is made.
type Type struct {
	Kind     ir.TypeKind
	Optional bool
	Elem     *Type // the item of a list or a map, or the result of a future or a function

	shape   *shape   // a record's fields, a map literal's keys, an enum's variants or a function's parameters
	size    int      // how many types it is made of, besides itself
	filled  bool     // of a list or a map: the program has reason to think that a lookup finds something
	mixed   bool     // of a float: it may be an int; of an int that is wanted: a float will do
	present []string // of a record: optional fields that are known not to be null
}

// Field is a named part of a type.
type Field struct {
	Name string
	Type *Type
}

// origin says how sure it is that a shape has no other fields.
type origin uint8

const (
	fromDeclaration origin = iota
	fromResult             // of a parallel or a pack's tool
	fromLiteral            // a map, which may be asked for any key
	fromVariable           // a map that is assigned to, and so may gain keys
	fromCatch              // an error, which may be any record that is thrown
)

type shape struct {
	name     string
	origin   origin
	def      int // of a declared type, in the checker's Types
	fields   []Field
	required []int
	index    map[string]int // only once there are too many fields to search
}

func (s *shape) add(f Field, required bool) {
	const searchable = 8
	if required {
		s.required = append(s.required, len(s.fields))
	}
	s.fields = append(s.fields, f)
	if len(s.fields) <= searchable {
		return
	}
	if s.index == nil {
		s.index = map[string]int{}
		for i, earlier := range s.fields {
			s.index[earlier.Name] = i
		}
	}
	s.index[f.Name] = len(s.fields) - 1
}

// position gives -1 if there is no such field.
func (s *shape) position(name string) int {
	if s == nil {
		return -1
	}
	if s.index == nil {
		return slices.IndexFunc(s.fields, func(f Field) bool { return f.Name == name })
	}
	if i, ok := s.index[name]; ok {
		return i
	}
	return -1
}

func (s *shape) find(name string) *Type {
	if i := s.position(name); i >= 0 {
		return s.fields[i].Type
	}
	return nil
}

func (s *shape) names() (names []string) {
	if s == nil {
		return nil
	}
	for _, f := range s.fields {
		names = append(names, f.Name)
	}
	return names
}

var (
	anyType      = &Type{Kind: ir.TypeAny}
	nothing      = &Type{Kind: kindNothing}
	nullType     = &Type{Kind: ir.TypeNull}
	boolType     = &Type{Kind: ir.TypeBool}
	intType      = &Type{Kind: ir.TypeInt}
	zeroType     = &Type{Kind: ir.TypeInt} // of the literal 0, which may stand for no money or no time
	floatType    = &Type{Kind: ir.TypeFloat}
	numberType   = &Type{Kind: ir.TypeFloat, mixed: true}
	countType    = &Type{Kind: ir.TypeInt, mixed: true}
	strType      = &Type{Kind: ir.TypeStr}
	moneyType    = &Type{Kind: ir.TypeMoney}
	durationType = &Type{Kind: ir.TypeDuration}
	strList      = listOf(strType)
	csvRow       = holding(ir.TypeMap, strType).withFilled(true)
)

func basic(kind ir.TypeKind) *Type {
	switch kind {
	case ir.TypeAny, "":
		return anyType
	case ir.TypeStr, ir.TypeBytes:
		return strType
	case ir.TypeInt:
		return intType
	case ir.TypeBool:
		return boolType
	case ir.TypeList, ir.TypeMap, KindFunction, KindFuture:
		return holding(kind, anyType)
	case ir.TypeRecord, ir.TypeEnum, "never":
		return anyType
	}
	return &Type{Kind: kind}
}

func holding(kind ir.TypeKind, elem *Type) *Type {
	if elem.size >= maxSize {
		elem = anyType
	}
	return &Type{Kind: kind, Elem: elem, size: elem.size + 1}
}

func listOf(item *Type) *Type { return holding(ir.TypeList, item) }

// shaped gives a map or a record that has these fields, or forgets them if they are too many.
func shaped(kind ir.TypeKind, s *shape) *Type {
	item, size := nothing, 0
	for _, f := range s.fields {
		item, size = join(item, f.Type), size+f.Type.size+1
	}
	t := holding(ir.TypeMap, item)
	t.filled = len(s.fields) > 0
	if t.size+size <= maxSize {
		t.Kind, t.shape, t.size = kind, s, t.size+size
	}
	return t
}

func (t *Type) unknown() bool {
	return t.Kind == ir.TypeAny || t.Kind == ir.TypeJSON || t.Kind == kindNothing
}

func (t *Type) isNumber() bool  { return t.Kind == ir.TypeInt || t.Kind == ir.TypeFloat }
func (t *Type) hasFields() bool { return t.Kind == ir.TypeMap || t.Kind == ir.TypeRecord }
func (t *Type) mayBeNull() bool { return t.Optional || t.Kind == ir.TypeNull }

// item is the type of any one item of a list, or value of a map or a record.
func (t *Type) item() *Type {
	if t.Elem == nil {
		return anyType
	}
	return t.Elem
}

func (t *Type) copy() *Type {
	copied := *t
	return &copied
}

func (t *Type) orNull() *Type {
	if t.mayBeNull() || t.unknown() {
		return t
	}
	t = t.copy()
	t.Optional = true
	return t
}

func (t *Type) notNull() *Type {
	if t.Kind == ir.TypeNull {
		return nothing
	}
	if t.Optional {
		t = t.copy()
		t.Optional = false
	}
	return t
}

func (t *Type) withFilled(filled bool) *Type {
	if t.filled != filled && (t.Kind == ir.TypeList || t.Kind == ir.TypeMap) {
		t = t.copy()
		t.filled = filled
	}
	return t
}

// withPresent notes whether a record's field is known not to be null.
func (t *Type) withPresent(name string, present bool) *Type {
	if t.Kind != ir.TypeRecord || slices.Contains(t.present, name) == present || present && len(t.present) >= maxPresent {
		return t
	}
	t = t.copy()
	t.present = slices.DeleteFunc(slices.Clone(t.present), func(other string) bool { return other == name })
	if present {
		t.present = append(t.present, name)
	}
	return t
}

// Fields gives the fields of a record, or the keys of a map that are known.
func (t *Type) Fields() []Field {
	if t.shape == nil || !t.hasFields() {
		return nil
	}
	return t.shape.fields
}

// Record gives the index of a declared record type among the checker's Types.
func (t *Type) Record() (def int, ok bool) {
	if t.Kind != ir.TypeRecord || t.shape == nil || t.shape.origin != fromDeclaration {
		return 0, false
	}
	return t.shape.def, true
}

// String writes t as source does, where source can.
func (t *Type) String() string {
	name := string(t.Kind)
	switch {
	case t.Kind == kindNothing:
		name = "any"
	case t.Kind == ir.TypeList, t.Kind == KindFuture:
		name += "<" + t.Elem.String() + ">"
	case t.Kind == ir.TypeMap:
		name += "<str, " + t.Elem.String() + ">"
	case t.shape == nil:
	case t.Kind == KindFunction:
		name = "(" + t.shape.String() + ") -> " + t.Elem.String()
	case t.shape.name != "":
		name = t.shape.name
	default:
		name = "{ " + t.shape.String() + " }"
	}
	if t.Optional {
		name += "?"
	}
	return name
}

func (s *shape) String() string {
	const most = 12
	var parts []string
	for _, f := range s.fields[:min(len(s.fields), most)] {
		parts = append(parts, f.Name+": "+f.Type.String())
	}
	if len(s.fields) > most {
		parts = append(parts, "...")
	}
	return strings.Join(parts, ", ")
}
