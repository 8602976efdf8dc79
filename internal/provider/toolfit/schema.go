package toolfit

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/provider/dialect"
)

const (
	// maxDepth is how deep a schema is followed. Below that it allows anything.
	maxDepth   = 64
	defsPrefix = "#/$defs/"
)

// The keywords that hold one schema, a list of them, and a map of them.
var (
	holdsOne = []string{
		"items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "propertyNames", "contains", "not", "if", "then", "else",
	}
	holdsList = []string{"anyOf", "oneOf", "allOf", "prefixItems"}
	holdsMap  = []string{"properties", "patternProperties", "dependentSchemas", "$defs"}
)

// rewriteParts replaces each schema directly inside s.
func rewriteParts(s dialect.Object, rewrite func(json.RawMessage) json.RawMessage) {
	for i, member := range s {
		switch {
		case slices.Contains(holdsOne, member.Key) && !isBool(member.Value):
			s[i].Value = rewrite(member.Value)
		case slices.Contains(holdsList, member.Key):
			parts := s.List(member.Key)
			for j, part := range parts {
				parts[j] = rewrite(part)
			}
			s[i].Value = dialect.Array(parts)
		case slices.Contains(holdsMap, member.Key):
			parts := s.Object(member.Key)
			for j, part := range parts {
				parts[j].Value = rewrite(part.Value)
			}
			s[i].Value = parts.JSON()
		}
	}
}

func isBool(raw json.RawMessage) bool { return string(raw) == "true" || string(raw) == "false" }

// addNote ends a schema's description with a note.
func addNote(s *dialect.Object, note string) {
	s.Set("description", dialect.Quote(strings.TrimSpace(s.Text("description")+" "+note)))
}

// describe moves keywords into the description.
func describe(s *dialect.Object, keywords ...string) {
	for _, keyword := range keywords {
		value, text := s.Get(keyword), s.Text(keyword)
		if value == nil {
			continue
		}
		if text == "" {
			text = string(value)
		}
		s.Delete(keyword)
		addNote(s, "("+keyword+": "+text+")")
	}
}

// setOf encodes strings as an array that has each once.
func setOf(texts []string) json.RawMessage {
	var items []json.RawMessage
	seen := map[string]bool{}
	for _, text := range texts {
		if !seen[text] {
			items = append(items, dialect.Quote(text))
		}
		seen[text] = true
	}
	return dialect.Array(items)
}

// merge adds to s what another schema says of the same value. Where both have a keyword, that of s stays.
func merge(s *dialect.Object, other dialect.Object) {
	for _, member := range other {
		switch {
		case s.Get(member.Key) == nil:
			s.Set(member.Key, member.Value)
		case member.Key == "required":
			s.Set("required", setOf(append(s.Strings("required"), other.Strings("required")...)))
		case member.Key == "properties":
			properties := s.Object("properties")
			for _, property := range other.Object("properties") {
				own := properties.Object(property.Key)
				theirs, _ := dialect.Parse(property.Value)
				merge(&own, theirs)
				properties.Set(property.Key, own.JSON())
			}
			s.Set("properties", properties.JSON())
		}
	}
}
