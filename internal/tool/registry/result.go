package registry

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/packs/skill"
)

// resultOf gives the shape of a skill's result, which is known of one made by skill.Func.
func resultOf(s skill.Skill) *ir.Shape {
	if m, ok := s.(marked); ok {
		s = m.Skill
	}
	if typed, ok := s.(interface{ ResultType() reflect.Type }); ok {
		return shapeOf(typed.ResultType(), map[reflect.Type]*ir.Shape{})
	}
	return nil
}

// shapeOf describes what encoding/json writes for t. Where a type contains itself, the inner one is left open.
func shapeOf(t reflect.Type, known map[reflect.Type]*ir.Shape) *ir.Shape {
	if s, met := known[t]; met {
		return s
	}
	known[t] = nil
	known[t] = newShape(t, known)
	return known[t]
}

func newShape(t reflect.Type, known map[reflect.Type]*ir.Shape) *ir.Shape {
	pointer, zero := reflect.PointerTo(t), reflect.Zero(t)
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[json.Number](), pointer.Implements(reflect.TypeFor[json.Marshaler]()):
		return nil
	case kind == reflect.String, pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()),
		kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return &ir.Shape{Kind: ir.TypeStr}
	case kind == reflect.Bool:
		return &ir.Shape{Kind: ir.TypeBool}
	case zero.CanInt(), zero.CanUint():
		return &ir.Shape{Kind: ir.TypeInt}
	case zero.CanFloat():
		return &ir.Shape{Kind: ir.TypeFloat}
	case kind == reflect.Pointer:
		return shapeOf(t.Elem(), known)
	case kind == reflect.Slice, kind == reflect.Array:
		return &ir.Shape{Kind: ir.TypeList, Elem: shapeOf(t.Elem(), known)}
	case kind == reflect.Map:
		return &ir.Shape{Kind: ir.TypeMap, Elem: shapeOf(t.Elem(), known)}
	case kind == reflect.Struct:
		return recordShape(t, known)
	}
	return nil
}

func recordShape(t reflect.Type, known map[reflect.Type]*ir.Shape) *ir.Shape {
	record := &ir.Shape{Kind: ir.TypeRecord}
	for _, field := range reflect.VisibleFields(t) {
		tag := field.Tag.Get("json")
		if field.Anonymous && (tag != "" || field.Type.Kind() != reflect.Struct) {
			return nil // encoding/json has rules of its own for these
		}
		if field.Anonymous || !field.IsExported() || tag == "-" {
			continue
		}
		settings := strings.Split(tag, ",")
		described := ir.ShapeField{Name: cmp.Or(settings[0], field.Name)}
		if !slices.Contains(settings[1:], "string") {
			described.Shape = shapeOf(field.Type, known)
		}
		record.Fields = append(record.Fields, described)
	}
	return record
}
