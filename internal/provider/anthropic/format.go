package anthropic

import (
	"encoding/json"
	"strings"

	"github.com/orchard/orchard/internal/provider/dialect"
)

// fit gives a schema as structured output takes it. It reports false for what
// that cannot express: maps, untyped parts, and a type inside itself.
func fit(raw json.RawMessage) (dialect.Format, bool) {
	format := dialect.Fit(raw)
	if !format.Strict {
		return format, false
	}
	root, _ := dialect.Parse(format.Schema)
	links := references{}
	defs := root.Object("$defs")
	for i, def := range defs {
		defs[i].Value = links.loosen(def.Value, "#/$defs/"+def.Key)
	}
	if len(defs) > 0 {
		root.Set("$defs", defs.JSON())
	}
	format.Schema = links.loosen(root.JSON(), "#")
	return format, !links.loopFrom("#", map[string]bool{})
}

// references lists what the root and each definition refer to.
type references map[string][]string

// loosen moves the bounds that Anthropic refuses into descriptions, and notes the references of owner.
func (r references) loosen(raw json.RawMessage, owner string) json.RawMessage {
	s, _ := dialect.Parse(raw)
	if target := s.Text("$ref"); target != "" {
		r[owner] = append(r[owner], target)
	}
	describe(&s, "minimum", "maximum", "minItems", "maxItems")
	if items := s.Get("items"); items != nil {
		s.Set("items", r.loosen(items, owner))
	}
	if properties := s.Object("properties"); len(properties) > 0 {
		for i, property := range properties {
			properties[i].Value = r.loosen(property.Value, owner)
		}
		s.Set("properties", properties.JSON())
	}
	if choices := s.List("anyOf"); len(choices) > 0 {
		for i, choice := range choices {
			choices[i] = r.loosen(choice, owner)
		}
		s.Set("anyOf", dialect.Array(choices))
	}
	return s.JSON()
}

// loopFrom searches for a cycle. In open, a name is true while it is being searched, and false afterwards.
func (r references) loopFrom(name string, open map[string]bool) bool {
	if inside, seen := open[name]; seen {
		return inside
	}
	open[name] = true
	for _, target := range r[name] {
		if r.loopFrom(target, open) {
			return true
		}
	}
	open[name] = false
	return false
}

// describe moves keywords to where the model still reads them.
func describe(s *dialect.Object, keywords ...string) {
	for _, keyword := range keywords {
		if value := s.Get(keyword); value != nil {
			s.Delete(keyword)
			s.Set("description", dialect.Quote(strings.TrimSpace(s.Text("description")+" "+keyword+": "+string(value))))
		}
	}
}
