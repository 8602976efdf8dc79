package infer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/internal/core/ir"
)

func (in *inferrer) member(e *ast.Member) *Type {
	if s := in.info.Symbols[e]; s != nil {
		return in.read(s)
	}
	owner, skipped := in.receiver(e)
	t := in.field(owner, e.Name)
	if skipped {
		t = t.orNull()
	}
	return in.narrowed(e, t)
}

// receiver visits the left side of a dot, and reports whether ?. may skip the right.
func (in *inferrer) receiver(e *ast.Member) (t *Type, skipped bool) {
	t = in.expr(e.X)
	if e.Optional {
		return in.used(e.X, t.notNull()), t.mayBeNull()
	}
	return in.used(e.X, t), false
}

func (in *inferrer) field(owner *Type, id *ast.Ident) *Type {
	name := id.Name
	if t := in.knownField(owner, name); t != nil {
		return t
	}
	_, isMethod := owner.Method(name)
	switch {
	case owner.unknown():
	case name == "length" && owner.Kind == ir.TypeMap && owner.shape == nil:
		return join(owner.Elem, intType) // its own key comes first
	case name == "length" && isMethod && owner.Kind != ir.TypeRecord:
		return intType
	case isMethod && (owner.Kind != ir.TypeMap || owner.shape != nil && owner.shape.origin == fromLiteral):
		in.warn(id, fmt.Sprintf("call it: %s()", name), "the method %s of %s is not called", name, owner)
	case owner.hasFields():
		return in.missingKey(owner, id, name)
	default:
		hint := cmp.Or(checker.MemberHint(name), in.suggest(name, owner.MethodNames))
		in.warn(id, hint, "unknown field %q of %s", name, owner)
	}
	return anyType
}

func (in *inferrer) knownField(owner *Type, name string) *Type {
	if !owner.hasFields() {
		return nil
	}
	t := owner.shape.find(name)
	switch {
	case t == nil:
	case t.Optional && slices.Contains(owner.present, name):
		return t.notNull()
	case t.Kind == ir.TypeNull && owner.shape.origin == fromVariable:
		return anyType // a blank, to be filled in
	}
	return t
}

// missingKey gives the type of a key that is not among those known of a map or a record.
func (in *inferrer) missingKey(owner *Type, at ast.Node, name string) *Type {
	if owner.shape == nil {
		return owner.Elem
	}
	switch owner.shape.origin {
	case fromDeclaration, fromResult:
		in.warn(at, in.fieldHint(owner.shape, name), "unknown field %q of %s", name, owner)
	case fromLiteral:
		// Asking a map for a key that it lacks is fair, unless it has one that is much alike.
		if hint := in.suggest(name, owner.shape.names); hint != "" && len(name) > 2 {
			in.warn(at, hint, "the map has no key %q", name)
		}
	case fromCatch:
		in.thrown.reads = append(in.thrown.reads, errorRead{in.report, at, name})
	}
	return anyType
}

// misspeltKeys checks a map that stands for a record. It may have more keys, but hardly one that is much like a field.
func (in *inferrer) misspeltKeys(e *ast.Map, record *Type) {
	for _, f := range e.Fields {
		if f.Name == nil || len(f.Name.Name) <= 2 || record.shape.find(f.Name.Name) != nil {
			continue
		}
		if hint := in.suggest(f.Name.Name, record.shape.names); hint != "" {
			in.warn(f.Name, hint, "unknown field %q of %s", f.Name.Name, record.notNull())
		}
	}
}

func (r *report) fieldHint(s *shape, name string) string {
	const listed = 12
	hint := r.suggest(name, s.names)
	if hint == "" && len(s.fields) > 0 && len(s.fields) <= listed {
		hint = "its fields are " + strings.Join(s.names(), ", ")
	}
	return hint
}

func (in *inferrer) indexed(owner *Type, e *ast.Index) *Type {
	if owner.Kind == ir.TypeList || owner.Kind == ir.TypeStr {
		if key := in.used(e.Key, in.expr(e.Key)); !key.unknown() && !key.isNumber() {
			in.warn(e.Key, "", "the index of a %s must be int, not %s", owner.Kind, key)
		}
		if owner.Kind == ir.TypeStr {
			return strType
		}
		if owner.Elem.Kind == ir.TypeNull {
			return anyType // a list of blanks, to be filled in
		}
		return owner.Elem
	}
	in.output(e.Key)
	name, plain := ast.Plain(e.Key)
	switch {
	case owner.unknown():
	case !owner.hasFields():
		in.warn(e, "", "%s cannot be indexed", owner)
	case !plain:
		return owner.item()
	default:
		if t := in.knownField(owner, name); t != nil {
			return t
		}
		return in.missingKey(owner, e.Key, name)
	}
	return anyType
}

var errorType = &Type{Kind: ir.TypeRecord, shape: &shape{name: "Error", origin: fromCatch, fields: []Field{
	{"message", strType}, {"kind", strType}, {"detail", anyType},
}}}

// thrownFields checks the fields that are read from caught errors. A record
// with a message is caught as it was thrown, so all throws must be seen first.
type thrownFields struct {
	shapes  map[*shape]bool
	names   map[string]bool
	unknown bool // something is thrown that may have any field
	reads   []errorRead
}

type errorRead struct {
	report *report
	at     ast.Node
	name   string
}

func (f *thrownFields) add(t *Type) {
	if t.unknown() || t.Kind == ir.TypeMap && t.shape == nil {
		f.unknown = true
	}
	if !t.hasFields() || t.shape.find("message") == nil || f.shapes[t.shape] {
		return
	}
	if f.shapes == nil {
		f.shapes, f.names = map[*shape]bool{}, map[string]bool{}
	}
	f.shapes[t.shape] = true
	for _, field := range t.shape.fields {
		f.names[field.Name] = true
	}
}

func (f *thrownFields) checkReads() {
	for _, read := range f.reads {
		if !f.names[read.name] && (!f.unknown || read.report.suggest(read.name, errorType.shape.names) != "") {
			read.report.add(read.at, read.report.fieldHint(errorType.shape, read.name), "unknown field %q of a caught error", read.name)
		}
	}
}
