package toolfit

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/provider/dialect"
)

const (
	anyScalarOrObject = `{"type":"string"},{"type":"number"},{"type":"boolean"},{"type":"object"}`
	// anything stands for a schema without a type, which Gemini refuses.
	anything = `[` + anyScalarOrObject + `,{"type":"array","items":{"anyOf":[` + anyScalarOrObject + `]}}]`
)

// plainKeywords has what Gemini knows of each type, besides its description.
var plainKeywords = map[string][]string{
	"string": {"enum"}, "integer": {"minimum", "maximum"}, "number": {"minimum", "maximum"},
	"array": {"items", "minItems", "maxItems"}, "object": {"properties", "required"},
}

// worthTelling are the keywords that help a model to write valid arguments.
var worthTelling = []string{
	"enum", "const", "default", "format", "pattern", "minLength", "maxLength",
	"exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems", "prefixItems", "patternProperties",
}

// plain rewrites a schema in the part of OpenAPI that Gemini takes: each part has one type, or
// else nothing but alternatives, and there are no references. Those in open are being written out.
func (f *fitter) plain(raw json.RawMessage, open []string, depth int) json.RawMessage {
	s, _ := dialect.Parse(raw)
	for s.Get("$ref") != nil || s.Get("allOf") != nil {
		if reference := s.Text("$ref"); reference != "" {
			f.inline(&s, depth < maxDepth && !slices.Contains(open, reference))
			open = append(slices.Clip(open), reference)
		}
		parts := s.List("allOf")
		s.Delete("allOf")
		for _, part := range parts {
			fields, _ := dialect.Parse(part)
			f.mergePart(&s, fields, open)
		}
		if depth++; depth > maxDepth {
			s.Delete("$ref", "allOf")
		}
	}
	inner := func(part json.RawMessage) json.RawMessage { return f.plain(part, open, depth+1) }
	if choices, nullable := alternatives(s); choices != nil {
		return plainChoice(s, choices, nullable, inner)
	}
	return plainType(s, inner)
}

// mergePart merges one part of an allOf. Its reference is written out at once, since s can hold only one.
func (f *fitter) mergePart(s *dialect.Object, part dialect.Object, open []string) {
	if reference := part.Text("$ref"); reference != "" {
		f.inline(&part, !slices.Contains(open, reference))
	}
	merge(s, part)
}

// alternatives gives the choices that a schema offers, null apart, or nil if it is of one type.
func alternatives(s dialect.Object) (choices []dialect.Object, nullable bool) {
	listed := append(s.List("anyOf"), s.List("oneOf")...)
	if types := s.Strings("type"); len(listed) == 0 && len(types) > 1 {
		for _, name := range types {
			choice := slices.Clone(s)
			choice.Delete("description")
			choice.Set("type", dialect.Quote(name))
			listed = append(listed, choice.JSON())
		}
	}
	for _, raw := range listed {
		if choice, _ := dialect.Parse(raw); choice.Text("type") == "null" {
			nullable = true
		} else {
			choices = append(choices, choice)
		}
	}
	return choices, nullable
}

func plainChoice(s dialect.Object, choices []dialect.Object, nullable bool, inner func(json.RawMessage) json.RawMessage) json.RawMessage {
	if s.Text("type") == "object" && len(s.Object("properties")) > 0 {
		unite(&s, choices)
		return plainType(s, inner)
	}
	// Nothing may stand beside anyOf, so the first choice says what they share.
	shared := slices.Clone(s)
	shared.Delete("anyOf", "oneOf", "type")
	merge(&choices[0], shared)
	var written []json.RawMessage
	for _, choice := range choices {
		if s.Text("type") != "" && choice.Get("type") == nil {
			choice.Set("type", s.Get("type"))
		}
		fitted, _ := dialect.Parse(inner(choice.JSON()))
		if nested := fitted.List("anyOf"); nested != nil {
			written = append(written, nested...)
		} else {
			written = append(written, fitted.JSON())
		}
	}
	if nullable {
		first, _ := dialect.Parse(written[0])
		first.Set("nullable", json.RawMessage("true"))
		written[0] = first.JSON()
	}
	if len(written) == 1 {
		return written[0]
	}
	return dialect.Object{{Key: "anyOf", Value: dialect.Array(written)}}.JSON()
}

func plainType(s dialect.Object, inner func(json.RawMessage) json.RawMessage) json.RawMessage {
	if only := s.Get("const"); s.Text("const") != "" {
		s.Set("enum", dialect.Array([]json.RawMessage{only}))
		s.Delete("const")
	}
	choices := slices.DeleteFunc(s.List("enum"), isNull)
	allText := len(choices) > 0 && !slices.ContainsFunc(choices, func(c json.RawMessage) bool { return c[0] != '"' || string(c) == `""` })
	kind := s.Text("type")
	switch {
	case kind != "" && kind != "null":
	case allText:
		kind = "string"
	case s.Get("properties") != nil:
		kind = "object"
	case s.Get("items") != nil:
		kind = "array"
	default:
		describe(&s, worthTelling...)
		s.Delete("type")
		s.Set("anyOf", json.RawMessage(anything))
		choices, _ := alternatives(s)
		return plainChoice(s, choices, false, inner)
	}
	if values := s.Get("additionalProperties"); kind == "object" && len(values) > len("{}") && !isBool(values) && !strings.Contains(string(values), defsPrefix) {
		describe(&s, "additionalProperties")
	}
	s.Delete("enum")
	if len(choices) > 0 {
		s.Set("enum", dialect.Array(choices))
	}
	describe(&s, slices.DeleteFunc(slices.Clone(worthTelling), func(keyword string) bool { return keyword == "enum" && allText })...)
	s = slices.DeleteFunc(s, func(m dialect.Member) bool {
		return m.Key != "description" && !slices.Contains(plainKeywords[kind], m.Key)
	})
	s = slices.Insert(s, 0, dialect.Member{Key: "type", Value: dialect.Quote(kind)})
	if kind == "array" {
		s.Set("items", s.Object("items").JSON())
	}
	properties := s.Object("properties")
	required := slices.DeleteFunc(s.Strings("required"), func(key string) bool { return properties.Get(key) == nil })
	s.Delete("required")
	if len(required) > 0 {
		s.Set("required", setOf(required))
	}
	rewriteParts(s, inner)
	return s.JSON()
}
