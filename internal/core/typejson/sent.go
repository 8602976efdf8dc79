package typejson

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// CoerceWhole is Coerce for what a person wrote, of which nothing may be dropped: it refuses a field that the type lacks.
func CoerceWhole(p *ir.Program, t ir.Type, v value.Value) (value.Value, error) {
	coerced, err := Coerce(p, t, v)
	if err != nil {
		return value.Null, err
	}
	return coerced, nothingDropped(p, t, v, coerced)
}

func nothingDropped(p *ir.Program, t ir.Type, given, coerced value.Value) error {
	switch {
	case coerced.IsNull():
	case t.Kind == ir.TypeRecord:
		return fieldsKept(p, p.Types[t.Def].Fields, given)
	case t.Kind == ir.TypeEnum && given.HasFields() && given.Items()[0].HasFields():
		variants := p.Types[t.Def].Variants
		at := slices.IndexFunc(variants, func(v ir.Variant) bool { return v.Name == coerced.Tag() })
		return fieldsKept(p, variants[at].Payload, given.Items()[0])
	case t.Kind == ir.TypeList || t.Kind == ir.TypeMap:
		items := coerced.Items()
		for i, item := range given.Items() {
			if err := nothingDropped(p, *t.Elem, item, items[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func fieldsKept(p *ir.Program, fields []ir.Field, given value.Value) error {
	_, err := Edit(p, fields, make([]value.Value, len(fields)), given)
	return err
}

// Edit gives the values of fields, with those that an object names replaced. A null stands for the field's default.
func Edit(p *ir.Program, fields []ir.Field, values []value.Value, edits value.Value) ([]value.Value, error) {
	edited := slices.Clone(values)
	for _, e := range edits.Entries() {
		at := slices.IndexFunc(fields, func(f ir.Field) bool { return f.Name == e.Key })
		if at < 0 {
			return nil, fmt.Errorf("there is no %q among (%s)", value.Clip(e.Key, 60), namesOf(fields))
		}
		if f := fields[at]; e.Value.IsNull() && f.HasDefault && !f.Type.Optional {
			edited[at] = f.Default
			continue
		}
		var err error
		if edited[at], err = CoerceWhole(p, fields[at].Type, e.Value); err != nil {
			return nil, fmt.Errorf("%s: %w", e.Key, err)
		}
	}
	return edited, nil
}

func namesOf(fields []ir.Field) string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return strings.Join(names, ", ")
}
