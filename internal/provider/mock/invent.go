package mock

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/provider/dialect"
)

// Types that refer to each other can describe a huge value. Past fullSteps the
// inventor leaves out all that it may, and at maxSteps it gives up.
const (
	fullSteps = 5_000
	maxSteps  = 50_000
)

var null = json.RawMessage("null")

type inventor struct {
	defs  dialect.Object
	open  map[string]bool // the references being expanded
	steps int
}

func invent(root json.RawMessage) (json.RawMessage, error) {
	if !json.Valid(root) {
		return nil, errors.New("the schema is not JSON")
	}
	top, _ := dialect.Parse(root)
	in := inventor{defs: top.Object("$defs"), open: map[string]bool{"#": true}}
	value := in.value(root)
	switch {
	case value != nil:
		return value, nil
	case in.steps > maxSteps:
		return nil, fmt.Errorf("the smallest value of this type has over %d parts", maxSteps)
	}
	return nil, errors.New("every value of this type would contain itself")
}

// value gives nil where the schema has no value short of recursion.
func (in *inventor) value(raw json.RawMessage) json.RawMessage {
	in.steps++
	if in.steps > maxSteps {
		return nil
	}
	s, _ := dialect.Parse(raw)
	if ref := s.Text("$ref"); ref != "" {
		return in.follow(ref)
	}
	if fixed := s.Get("const"); fixed != nil {
		return fixed
	}
	if given := append(s.List("enum"), s.List("examples")...); len(given) > 0 {
		return given[0]
	}
	if choices := append(s.List("anyOf"), s.List("oneOf")...); len(choices) > 0 {
		return in.choose(choices)
	}
	types := s.Strings("type")
	if len(types) == 0 {
		return in.ofType("string", s)
	}
	for _, name := range types {
		if name == "null" {
			continue
		}
		if value := in.ofType(name, s); value != nil {
			return value
		}
	}
	if slices.Contains(types, "null") {
		return null
	}
	return nil
}

func (in *inventor) follow(ref string) json.RawMessage {
	if in.open[ref] {
		return nil
	}
	in.open[ref] = true
	defer delete(in.open, ref)
	return in.value(in.defs.Get(strings.TrimPrefix(ref, "#/$defs/")))
}

func (in *inventor) choose(choices []json.RawMessage) json.RawMessage {
	var fallback json.RawMessage
	if slices.ContainsFunc(choices, isNullSchema) {
		fallback = null
		if in.steps > fullSteps {
			return null
		}
	}
	for _, choice := range choices {
		if isNullSchema(choice) {
			continue
		}
		if value := in.value(choice); value != nil {
			return value
		}
	}
	return fallback
}

func isNullSchema(raw json.RawMessage) bool {
	s, _ := dialect.Parse(raw)
	return s.Text("type") == "null"
}

func (in *inventor) ofType(name string, s dialect.Object) json.RawMessage {
	switch name {
	case "integer", "number":
		return json.RawMessage("0")
	case "boolean":
		return json.RawMessage("true")
	case "array":
		return in.array(s)
	case "object":
		return in.object(s)
	}
	return dialect.Quote("text")
}

func (in *inventor) array(s dialect.Object) json.RawMessage {
	var items []json.RawMessage
	for _, position := range append(s.List("prefixItems"), s.List("items")...) {
		item := in.value(position)
		if item == nil {
			return nil
		}
		items = append(items, item)
	}
	if len(items) == 0 && in.steps <= fullSteps {
		if item := in.value(s.Get("items")); item != nil {
			items = append(items, item)
		}
	}
	return dialect.Array(items)
}

func (in *inventor) object(s dialect.Object) json.RawMessage {
	var out dialect.Object
	required := s.Strings("required")
	for _, property := range s.Object("properties") {
		needed := slices.Contains(required, property.Key)
		if !needed && in.steps > fullSteps {
			continue
		}
		if value := in.value(property.Value); value != nil {
			out = append(out, dialect.Member{Key: property.Key, Value: value})
		} else if needed {
			return nil
		}
	}
	return out.JSON()
}
