package typejson

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/value"
)

// maxNullSteps bounds the walk through a schema, whose references may go round in a circle.
const maxNullSteps = 1000

// NullableProperties names the properties of an object's schema for which null is a value.
// It reads schemas that no validator would compile, since servers send such.
func NullableProperties(schema json.RawMessage) (names []string) {
	root, _ := value.ParseJSON(schema) // what cannot be read has no properties
	w := nullWalk{root: root, steps: maxNullSteps}
	for _, property := range w.properties(root) {
		w.steps = maxNullSteps
		if w.allowsNull(property.Value) {
			names = append(names, property.Key)
		}
	}
	return names
}

type nullWalk struct {
	root  value.Value
	steps int
}

// properties includes those of the schemas that this one is made of.
func (w *nullWalk) properties(schema value.Value) []value.Entry {
	w.steps--
	if w.steps < 0 || !schema.HasFields() {
		return nil
	}
	all := schema.Get("properties").Entries()
	for _, part := range slices.Concat(w.referred(schema), schema.Get("allOf").Items(), schema.Get("anyOf").Items(), schema.Get("oneOf").Items()) {
		all = append(all, w.properties(part)...)
	}
	return all
}

func (w *nullWalk) allowsNull(schema value.Value) bool {
	w.steps--
	if w.steps < 0 || !schema.HasFields() {
		return w.steps >= 0 && schema.Truthy() // true is the schema that allows all
	}
	if schema.Get("nullable").Truthy() { // as OpenAPI 3.0 says it
		return true
	}
	namesNull := func(name value.Value) bool { return name.Str() == "null" }
	refuses := func(part value.Value) bool { return !w.allowsNull(part) }
	for _, keyword := range schema.Entries() {
		allowed, setting := true, keyword.Value
		switch keyword.Key {
		case "type":
			allowed = namesNull(setting) || slices.ContainsFunc(setting.Items(), namesNull)
		case "const":
			allowed = setting.IsNull()
		case "enum":
			allowed = slices.ContainsFunc(setting.Items(), value.Value.IsNull)
		case "anyOf", "oneOf":
			allowed = slices.ContainsFunc(setting.Items(), w.allowsNull)
		case "allOf":
			allowed = !slices.ContainsFunc(setting.Items(), refuses)
		case "not":
			allowed = refuses(setting)
		case "$ref":
			allowed = slices.ContainsFunc(w.referred(schema), w.allowsNull)
		}
		if !allowed {
			return false
		}
	}
	return true
}

// referred gives what a schema's $ref points at in the same document, or nothing.
func (w *nullWalk) referred(schema value.Value) []value.Value {
	pointer, local := strings.CutPrefix(schema.Get("$ref").Str(), "#/")
	if !local {
		return nil
	}
	at := w.root
	for name := range strings.SplitSeq(pointer, "/") {
		at = at.Get(pointerEscapes.Replace(name))
	}
	return []value.Value{at}
}
