package dialect

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

const (
	wrapperKey = "value"
	defsPrefix = "#/$defs/"
	rootDef    = "orchard.root" // no type has a dot in its name
)

// Format is a schema in the form that native schema modes take.
type Format struct {
	Schema  json.RawMessage // its root is an object
	Strict  bool            // every object is closed, and requires all its properties
	Wrapped bool            // the reply will need Unwrap
}

// Fit gives a schema an object for its root, and makes it strict if that leaves
// every value expressible. Maps and untyped parts cannot be strict.
func Fit(raw json.RawMessage) Format {
	root, _ := Parse(raw)
	defs := root.Object("$defs")
	root.Delete("$defs", "$schema")
	if name, isDef := strings.CutPrefix(root.Text("$ref"), defsPrefix); isDef && defs.Object(name).Text("type") == "object" {
		root = defs.Object(name)
	}
	wrapped := root.Text("type") != "object"
	if wrapped {
		root = wrap(root, &defs)
	}
	if len(defs) > 0 {
		root.Set("$defs", defs.JSON())
	}
	if strict, ok := tighten(root.JSON()); ok {
		return Format{Schema: strict, Strict: true, Wrapped: wrapped}
	}
	return Format{Schema: root.JSON(), Wrapped: wrapped}
}

// wrap makes root the one property of an object. References to the old root go to a copy in defs.
func wrap(root Object, defs *Object) Object {
	recursive := false
	var repoint func(json.RawMessage) (json.RawMessage, bool)
	repoint = func(raw json.RawMessage) (json.RawMessage, bool) {
		s, isObject := Parse(raw)
		if !isObject {
			return raw, true
		}
		if s.Text("$ref") == "#" {
			recursive = true
			s.Set("$ref", Quote(defsPrefix+rootDef))
		}
		s.rewriteParts(repoint)
		return s.JSON(), true
	}
	inner, _ := repoint(root.JSON())
	for i, def := range *defs {
		(*defs)[i].Value, _ = repoint(def.Value)
	}
	if recursive {
		defs.Set(rootDef, inner)
	}
	return Object{
		{"type", Quote("object")},
		{"properties", Object{{wrapperKey, inner}}.JSON()},
		{"required", Array([]json.RawMessage{Quote(wrapperKey)})},
		{"additionalProperties", json.RawMessage("false")},
	}
}

// rewriteParts replaces each schema directly inside this one, and tells whether all could be.
func (o Object) rewriteParts(rewrite func(json.RawMessage) (json.RawMessage, bool)) bool {
	all := true
	apply := func(part *json.RawMessage) {
		var ok bool
		*part, ok = rewrite(*part)
		all = all && ok
	}
	for i, m := range o {
		switch m.Key {
		case "properties", "$defs":
			parts := o.Object(m.Key)
			for j := range parts {
				apply(&parts[j].Value)
			}
			o[i].Value = parts.JSON()
		case "anyOf", "oneOf", "allOf", "prefixItems":
			parts := o.List(m.Key)
			for j := range parts {
				apply(&parts[j])
			}
			o[i].Value = Array(parts)
		case "items", "additionalProperties":
			if string(m.Value) != "false" {
				apply(&o[i].Value)
			}
		}
	}
	return all
}

var strictKeywords = []string{
	"type", "enum", "const", "anyOf", "$ref", "$defs", "properties", "required", "additionalProperties", "items",
	"title", "description", "pattern", "minimum", "maximum", "minItems", "maxItems",
}

func tighten(raw json.RawMessage) (json.RawMessage, bool) {
	s, _ := Parse(raw)
	s.Delete("examples") // they are the mock's zero values, and would only sway a model
	s.describeDefault()
	if slices.ContainsFunc(s, func(m Member) bool { return !slices.Contains(strictKeywords, m.Key) }) {
		return nil, false
	}
	if s.Get("type") == nil && (len(s.Strings("enum")) > 0 || s.Text("const") != "") {
		s.Set("type", Quote("string"))
	}
	types := s.Strings("type")
	switch {
	case len(types) == 0 && s.Get("anyOf") == nil && s.Get("$ref") == nil:
		return nil, false
	case slices.Contains(types, "array") && s.Get("items") == nil:
		return nil, false
	case slices.Contains(types, "object") && !s.close():
		return nil, false
	}
	if ref := s.Get("$ref"); ref != nil && len(s) > 1 { // a reference may have nothing beside it
		s.Delete("$ref")
		s.Set("anyOf", Array([]json.RawMessage{Object{{"$ref", ref}}.JSON()}))
	}
	if !s.rewriteParts(tighten) {
		return nil, false
	}
	return s.JSON(), true
}

// describeDefault moves a default, which strict mode refuses, to where the model still reads it.
func (o *Object) describeDefault() {
	if value := o.Get("default"); value != nil {
		o.Delete("default")
		o.Set("description", Quote(strings.TrimSpace(o.Text("description")+" Default: "+string(value))))
	}
}

// close requires all of a record's properties and forbids others. Optionals
// admit null already. It reports false for a map.
func (o *Object) close() bool {
	others := o.Get("additionalProperties")
	if string(others) != "false" && (others != nil || o.Get("properties") == nil) {
		return false
	}
	properties := o.Object("properties")
	names := make([]json.RawMessage, len(properties))
	for i, property := range properties {
		names[i] = Quote(property.Key)
	}
	o.Set("properties", properties.JSON())
	o.Set("required", Array(names))
	o.Set("additionalProperties", json.RawMessage("false"))
	return true
}

// Unwrap takes the value out of a reply to a Wrapped format, looking past a
// think block, a fence or prose. A reply with no wrapper comes back as it is.
func Unwrap(reply string) string {
	rest := reply
	if trimmed := strings.TrimSpace(reply); strings.HasPrefix(trimmed, "<think") {
		_, rest, _ = strings.Cut(trimmed, "</think")
	}
	for {
		start := strings.IndexAny(rest, "{[")
		if start < 0 {
			return reply
		}
		rest = rest[start:]
		var found json.RawMessage
		var syntax *json.SyntaxError
		err := json.NewDecoder(strings.NewReader(rest)).Decode(&found)
		switch {
		case errors.As(err, &syntax):
			rest = rest[max(1, syntax.Offset-1):]
		case err != nil:
			return reply
		default:
			if object, _ := Parse(found); len(object) == 1 && object[0].Key == wrapperKey {
				return string(object[0].Value)
			}
			rest = rest[len(found):]
		}
	}
}
