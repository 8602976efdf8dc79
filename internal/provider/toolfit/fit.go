package toolfit

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/provider/dialect"
)

// leastAllowance is how many bytes of definitions even a small schema may have written out in place.
const leastAllowance = 2048

// Fit gives a tool's schema as a provider takes it, and the new name of each property that needed one.
func Fit(raw json.RawMessage, rules Rules) (schema json.RawMessage, renamed map[string]string) {
	mended := Mend(raw)
	root, _ := dialect.Parse(mended)
	f := fitter{rules: rules, defs: root.Object("$defs"), allowance: leastAllowance + 2*len(mended), renamed: map[string]string{}}
	root.Delete("$defs")
	root = f.flatten(root, 0)
	root.Set("type", dialect.Quote("object"))
	root.Set("properties", root.Object("properties").JSON())
	describe(&root, "enum", "const", "not", "if", "then", "else")
	if rules.Plain {
		return f.fit(f.plain(root.JSON(), nil, 0)), f.renamed
	}
	if len(f.defs) > 0 {
		root.Set("$defs", f.defs.JSON())
	}
	return f.fit(root.JSON()), f.renamed
}

type fitter struct {
	rules     Rules
	defs      dialect.Object
	allowance int // in bytes; without it, references to references could grow without bound
	renamed   map[string]string
}

// inline puts what a reference stands for in its place. Past the allowance only its type is left.
func (f *fitter) inline(s *dialect.Object, whole bool) {
	name := strings.TrimPrefix(s.Text("$ref"), defsPrefix)
	s.Delete("$ref")
	definition := f.defs.Object(name)
	if size := len(f.defs.Get(name)); whole && size <= f.allowance {
		f.allowance -= size
		merge(s, definition)
		return
	}
	if kind := definition.Get("type"); kind != nil {
		s.Set("type", kind)
	}
	addNote(s, "(another "+name+")")
}

// flatten makes one object of a root with alternatives or parts, which providers refuse there.
func (f *fitter) flatten(s dialect.Object, depth int) dialect.Object {
	for hops := depth; s.Get("$ref") != nil; hops++ {
		f.inline(&s, hops < maxDepth)
	}
	flattened := func(raw json.RawMessage) dialect.Object {
		part, _ := dialect.Parse(raw)
		return f.flatten(part, depth+1)
	}
	for _, part := range s.List("allOf") {
		merge(&s, flattened(part))
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		var alternatives []dialect.Object
		for _, raw := range s.List(keyword) {
			alternatives = append(alternatives, flattened(raw))
		}
		if len(alternatives) > 0 {
			unite(&s, alternatives)
		}
	}
	s.Delete("allOf", "anyOf", "oneOf")
	return s
}

// unite gives s the properties of all its alternatives, and says which go together.
func unite(s *dialect.Object, alternatives []dialect.Object) {
	properties := s.Object("properties")
	forms := map[string][]json.RawMessage{}
	var keys, sets []string
	for _, alternative := range alternatives {
		for _, property := range alternative.Object("properties") {
			if forms[property.Key] == nil {
				keys = append(keys, property.Key)
			}
			if !slices.ContainsFunc(forms[property.Key], func(form json.RawMessage) bool { return bytes.Equal(form, property.Value) }) {
				forms[property.Key] = append(forms[property.Key], property.Value)
			}
		}
		sets = append(sets, "{"+strings.Join(alternative.Strings("required"), ", ")+"}")
	}
	for _, key := range keys {
		switch {
		case properties.Get(key) != nil:
		case len(forms[key]) == 1:
			properties.Set(key, forms[key][0])
		default:
			properties.Set(key, dialect.Object{{Key: "anyOf", Value: dialect.Array(forms[key])}}.JSON())
		}
	}
	s.Set("properties", properties.JSON())
	addNote(s, "Give the arguments of one of these sets: "+strings.Join(sets, " or ")+".")
}

// fit applies the rules that hold at every depth.
func (f *fitter) fit(raw json.RawMessage) json.RawMessage {
	s, _ := dialect.Parse(raw)
	if slices.Contains(s.Strings("type"), "array") && (s.Get("items") == nil || isBool(s.Get("items"))) {
		s.Set("items", json.RawMessage("{}"))
	}
	if strings.Contains(strings.ToLower(s.Text("pattern")), `\p{`) { // Python, in which OpenAI checks patterns, has no such classes.
		describe(&s, "pattern")
	}
	if f.rules.Keys != nil {
		f.renameProperties(&s)
	}
	rewriteParts(s, f.fit)
	return s.JSON()
}

func (f *fitter) renameProperties(s *dialect.Object) {
	rename := func(key string) string {
		if f.rules.Keys.MatchString(key) {
			return key
		}
		f.renamed[key] = safeKey(key)
		return f.renamed[key]
	}
	if properties := s.Object("properties"); len(properties) > 0 {
		for i, property := range properties {
			if properties[i].Key = rename(property.Key); properties[i].Key != property.Key {
				fields, _ := dialect.Parse(property.Value)
				addNote(&fields, "(stands for "+property.Key+")")
				properties[i].Value = fields.JSON()
			}
		}
		s.Set("properties", properties.JSON())
	}
	if required := s.Strings("required"); len(required) > 0 {
		for i, key := range required {
			required[i] = rename(key)
		}
		s.Set("required", setOf(required))
	}
}
