package skill

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	shape "github.com/google/jsonschema-go/jsonschema"
)

func reflected(t reflect.Type) Schema {
	if t.Kind() != reflect.Struct {
		return broken(fmt.Errorf("arguments and options must be a struct, not %s", t))
	}
	s, err := shape.ForType(t, nil)
	if err == nil {
		err = refine(s, t)
	}
	if err != nil {
		return broken(err)
	}
	text, err := json.Marshal(s)
	if err != nil {
		return broken(err)
	}
	return newSchema(text, s)
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

// refine brings the library's schema for t in line with what encoding/json
// reads, adds the defaults, and refuses what would tell a model nothing.
func refine(s *shape.Schema, t reflect.Type) (err error) {
	nullable := t.Kind() == reflect.Pointer
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kind := t.Kind(); {
	case kind == reflect.Interface:
		return fmt.Errorf("its type is any, or another interface (%s); use a precise type, or json.RawMessage for free-form JSON", t)
	case t == reflect.TypeFor[time.Time]():
		*s = shape.Schema{Description: s.Description, Type: "string", Format: "date-time"}
	case t == reflect.TypeFor[json.Number]():
		*s = shape.Schema{Description: s.Description, Type: "number"}
	case implements[json.Unmarshaler](t):
		// With no description this would be written as `true`, which not every provider takes.
		*s = shape.Schema{Description: cmp.Or(s.Description, "Any JSON value.")}
	case implements[encoding.TextUnmarshaler](t):
		*s = shape.Schema{Description: s.Description, Type: "string"}
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		*s = shape.Schema{Description: s.Description, Type: "string", ContentEncoding: "base64"}
	case kind == reflect.Slice || kind == reflect.Array:
		s.Type, s.Types = "array", nil
		err = refine(s.Items, t.Elem())
	case kind == reflect.Map:
		err = refine(s.AdditionalProperties, t.Elem())
	case kind == reflect.Struct:
		err = refineStruct(s, t)
	}
	if nullable && s.Type != "" {
		s.Type, s.Types = "", []string{"null", s.Type}
	}
	return err
}

func refineStruct(s *shape.Schema, t reflect.Type) error {
	if err := checkExported(t); err != nil {
		return err
	}
	if s.Properties == nil {
		s.Properties = map[string]*shape.Schema{} // providers insist on the key
	}
	seen := map[string]bool{}
	for _, field := range reflect.VisibleFields(t) {
		tag := field.Tag.Get("json")
		if field.Anonymous && (tag != "" || field.Type.Kind() != reflect.Struct) {
			return fmt.Errorf("field %s: only a plain struct with no json tag may be embedded", field.Name)
		}
		if field.Anonymous || !field.IsExported() || tag == "-" {
			continue
		}
		settings := strings.Split(tag, ",")
		name := cmp.Or(settings[0], field.Name)
		if seen[name] || s.Properties[name] == nil {
			return fmt.Errorf("field %s: the name %q is taken or not valid", field.Name, name)
		}
		if slices.Contains(settings[1:], "string") {
			return fmt.Errorf("field %s: the json option string is not supported", field.Name)
		}
		seen[name] = true
		property := s.Properties[name]
		if err := refineField(property, field); err != nil {
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
		if property.Default != nil || field.Type.Kind() == reflect.Pointer {
			s.Required = slices.DeleteFunc(s.Required, func(required string) bool { return required == name })
		}
	}
	return nil
}

func refineField(s *shape.Schema, field reflect.StructField) (err error) {
	if err := refine(s, field.Type); err != nil {
		return err
	}
	text, ok := field.Tag.Lookup("default")
	if !ok {
		return nil
	}
	s.Default = json.RawMessage(strings.TrimSpace(text))
	if hasType(s, "string") {
		if s.Default, err = encode(text); err != nil {
			return err
		}
	}
	if err := json.Unmarshal(s.Default, reflect.New(field.Type).Interface()); err != nil {
		return fmt.Errorf("the default %q does not fit: %w", text, err)
	}
	return nil
}

// checkExported refuses a struct whose fields would all be dropped in silence.
func checkExported(t reflect.Type) error {
	if t.NumField() > 0 && !slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported) {
		return fmt.Errorf("%s has no exported field", t)
	}
	return nil
}

// checkResult refuses a type that encoding/json cannot write. What an interface holds is known only at the call.
func checkResult(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] || implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t) {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("it holds a %s", t)
	case reflect.Map:
		key := reflect.Zero(t.Key())
		if key.Kind() != reflect.String && !key.CanInt() && !key.CanUint() && !t.Key().Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
			return fmt.Errorf("it holds a map with keys of type %s", t.Key())
		}
		return checkResult(t.Elem(), seen)
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return checkResult(t.Elem(), seen)
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			if !field.IsExported() || field.Tag.Get("json") == "-" {
				continue
			}
			if err := checkResult(field.Type, seen); err != nil {
				return fmt.Errorf("field %s: %w", field.Name, err)
			}
		}
		return checkExported(t)
	}
	return nil
}
