package toolfit

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/dialect"
)

// typeNames has JSON Schema's name for each type that servers write.
var typeNames = map[string]string{
	"string": "string", "str": "string", "integer": "integer", "int": "integer", "number": "number", "float": "number", "double": "number",
	"boolean": "boolean", "bool": "boolean", "array": "array", "list": "array", "object": "object", "dict": "object", "null": "null",
}

// shapes has the characters with which the JSON of a keyword's value may begin.
var shapes = func() map[string]string {
	shapes := map[string]string{}
	for first, keywords := range map[string][]string{
		`"`:           {"title", "description", "format", "pattern", "$ref"},
		"[":           append([]string{"enum", "examples", "required"}, holdsList...),
		"{":           holdsMap,
		"{tf":         holdsOne,
		"tf":          {"uniqueItems", "deprecated", "readOnly", "writeOnly"},
		"-0123456789": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"},
		"0123456789":  {"multipleOf", "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"},
	} {
		for _, keyword := range keywords {
			shapes[keyword] = first
		}
	}
	return shapes
}()

// Mend rewrites a schema of any draft, or of none, as one of draft 2020-12 that refers only to its own $defs.
// It allows all that the original did. A part that cannot be read allows anything.
func Mend(raw json.RawMessage) json.RawMessage {
	// The result is the same however the schema was spaced or escaped on its way through the store.
	compact, _ := json.Marshal(raw) // what is not JSON becomes nothing
	m := mender{document: compact, names: map[string]string{}}
	root, _ := dialect.Parse(m.mend(compact, 0))
	for i := 0; i < len(m.defs); i++ { // It grows as definitions refer to others.
		mended := m.mend(m.defs[i].Value, 0)
		m.defs[i].Value = mended
	}
	if len(m.defs) > 0 {
		root.Set("$defs", m.defs.JSON())
	}
	return root.JSON()
}

type mender struct {
	document json.RawMessage
	defs     dialect.Object
	names    map[string]string // in defs, by the original reference
}

func (m *mender) mend(raw json.RawMessage, depth int) json.RawMessage {
	s, isObject := dialect.Parse(raw)
	if string(raw) == "false" {
		return json.RawMessage(`{"not":{}}`)
	}
	if !isObject || depth > maxDepth {
		return json.RawMessage("{}")
	}
	s.Delete("$schema", "$id", "id", "$anchor", "$dynamicRef", "$recursiveRef", "$defs", "definitions")
	modernise(&s)
	s = slices.DeleteFunc(s, func(member dialect.Member) bool {
		first, known := shapes[member.Key]
		return known && !strings.Contains(first, string(member.Value[:1]))
	})
	for _, keyword := range append([]string{"enum"}, holdsList...) {
		if len(s.List(keyword)) == 0 {
			s.Delete(keyword)
		}
	}
	mendType(&s)
	mendRequired(&s)
	mendPatterns(&s)
	m.mendReference(&s)
	rewriteParts(s, func(part json.RawMessage) json.RawMessage { return m.mend(part, depth+1) })
	return s.JSON()
}

// modernise rewrites the keywords whose meaning has changed since draft 4.
func modernise(s *dialect.Object) {
	for _, pair := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		if bound := s.Get(pair[1]); bound != nil && string(s.Get(pair[0])) == "true" {
			s.Set(pair[0], bound)
			s.Delete(pair[1])
		}
	}
	if len(s.List("items")) > 0 {
		s.Set("prefixItems", s.Get("items"))
		s.Delete("items")
		if rest := s.Get("additionalItems"); rest != nil {
			s.Set("items", rest)
		}
	}
	s.Delete("additionalItems")
	if string(s.Get("properties")) == "[]" { // PHP writes an empty map so.
		s.Set("properties", json.RawMessage("{}"))
	}
}

func mendType(s *dialect.Object) {
	var types []string
	for _, written := range s.Strings("type") {
		types = append(types, typeNames[strings.ToLower(written)])
	}
	nullable := string(s.Get("nullable")) == "true"
	s.Delete("nullable")
	if choices := s.List("enum"); nullable && choices != nil && !slices.ContainsFunc(choices, isNull) {
		s.Set("enum", dialect.Array(append(choices, json.RawMessage("null"))))
	}
	switch {
	case len(types) == 0 || slices.Contains(types, ""):
		s.Delete("type")
	case nullable:
		s.Set("type", setOf(append(types, "null")))
	case len(types) == 1:
		s.Set("type", dialect.Quote(types[0]))
	default:
		s.Set("type", setOf(types))
	}
}

func isNull(raw json.RawMessage) bool { return string(raw) == "null" }

// mendRequired also lists the properties that call themselves required, as in draft 3.
func mendRequired(s *dialect.Object) {
	required := s.Strings("required")
	for _, property := range s.Object("properties") {
		if fields, _ := dialect.Parse(property.Value); string(fields.Get("required")) == "true" {
			required = append(required, property.Key)
		}
	}
	if s.Get("required") != nil || len(required) > 0 {
		s.Set("required", setOf(required))
	}
}

// mendPatterns describes the patterns that need backtracking, which neither Go nor OpenAI reads.
func mendPatterns(s *dialect.Object) {
	unreadable := func(pattern string) bool {
		_, err := regexp.Compile(pattern)
		return err != nil
	}
	if unreadable(s.Text("pattern")) {
		describe(s, "pattern")
	}
	if slices.ContainsFunc(s.Object("patternProperties"), func(member dialect.Member) bool { return unreadable(member.Key) }) {
		describe(s, "patternProperties", "additionalProperties")
	}
}

// mendReference points a reference at a copy of its target in $defs, or drops it if it leads nowhere.
func (m *mender) mendReference(s *dialect.Object) {
	reference := s.Text("$ref")
	name, known := m.names[reference]
	if !known {
		target := resolve(m.document, reference)
		if target == nil {
			s.Delete("$ref")
			return
		}
		name = provider.SafeName(reference[strings.LastIndex(reference, "/")+1:])
		if m.defs.Get(name) != nil {
			name += "_" + provider.Digest(reference)
		}
		m.names[reference] = name
		m.defs.Set(name, target)
	}
	s.Set("$ref", dialect.Quote(defsPrefix+name))
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// resolve follows a JSON pointer within a document. It gives nil for any other reference.
func resolve(document json.RawMessage, reference string) json.RawMessage {
	pointer, err := url.PathUnescape(reference)
	steps := strings.Split(pointer, "/")
	if err != nil || steps[0] != "#" {
		return nil
	}
	for _, step := range steps[1:] {
		var items []json.RawMessage
		index, err := strconv.Atoi(step)
		if err == nil && json.Unmarshal(document, &items) == nil && index >= 0 && index < len(items) {
			document = items[index]
			continue
		}
		object, _ := dialect.Parse(document)
		document = object.Get(pointerEscapes.Replace(step))
	}
	return document
}
