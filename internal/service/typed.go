package service

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/runs"
)

// schema is as much of a JSON Schema as decides how typed text is read.
type schema struct {
	Type       json.RawMessage   `json:"type"`
	AnyOf      []schema          `json:"anyOf"`
	Properties map[string]schema `json:"properties"`
}

func parseSchema(text effect.JSON) (s schema) {
	_ = json.Unmarshal([]byte(text), &s) // With no schema, text is read by its looks.
	return s
}

// types names the JSON types that fit. An empty name stands for any.
func (s schema) types() (names []string) {
	for _, choice := range s.AnyOf {
		names = append(names, choice.types()...)
	}
	if names != nil || json.Unmarshal(s.Type, &names) == nil {
		return names
	}
	var name string
	_ = json.Unmarshal(s.Type, &name)
	return []string{name}
}

// read takes text as it is where a string is wanted. Elsewhere it is JSON if it parses, and else a string.
func (s schema) read(text string) effect.JSON {
	types := s.types()
	wantsString := !slices.ContainsFunc(types, func(name string) bool { return name != "string" && name != "null" })
	isNull := text == "null" && slices.Contains(types, "null")
	var compact bytes.Buffer
	if (!wantsString || isNull) && json.Compact(&compact, []byte(text)) == nil {
		return effect.JSON(compact.String())
	}
	quoted, _ := json.Marshal(text) // A string always encodes.
	return effect.JSON(quoted)
}

func splitEdits(edits []string) (map[string]string, error) {
	split := map[string]string{}
	for _, edit := range edits {
		name, text, ok := strings.Cut(edit, "=")
		if !ok || name == "" {
			return nil, refuse(Invalid, "write the edit %q as name=value", edit)
		}
		if _, twice := split[name]; twice {
			return nil, refuse(Invalid, "the argument %q is set twice", name)
		}
		split[name] = text
	}
	return split, nil
}

// letterFor reads what was typed.
func (d Draft) letterFor(inbox *runs.Inbox) (effect.Letter, error) {
	letter := d.Letter
	if d.Typed == nil && len(d.Edits) == 0 {
		return letter, nil
	}
	wanted := d.schemaIn(inbox)
	if d.Typed != nil {
		letter.Value = wanted.read(*d.Typed)
		return letter, nil
	}
	edits, err := splitEdits(d.Edits)
	if err != nil {
		return letter, err
	}
	set := map[string]effect.JSON{}
	for name, text := range edits {
		set[name] = wanted.Properties[name].read(text)
	}
	encoded, err := json.Marshal(set)
	letter.Set = effect.JSON(encoded)
	return letter, err
}

func (d Draft) schemaIn(inbox *runs.Inbox) schema {
	if !inbox.State.Open() {
		return schema{}
	}
	if d.Kind != effect.EventLetter {
		for _, request := range inbox.Approvals {
			if request.ID == d.ID {
				return parseSchema(request.Schema)
			}
		}
		return schema{}
	}
	for _, event := range inbox.Events {
		if event.Name == d.Name {
			return parseSchema(event.Schema)
		}
	}
	return earlySchema(inbox.Program(), d.Name)
}

// earlySchema is that of an event for which nothing waits yet: any that a receive of its name has.
func earlySchema(encoded []byte, name string) (either schema) {
	p, err := ir.Decode(encoded)
	if err != nil { // The run has not begun.
		return either
	}
	for _, f := range p.Funcs {
		for _, in := range f.Code.Instrs {
			if in.Op != ir.OpReceive || in.B < 0 || p.Consts[in.B].Str() != name {
				continue
			}
			wanted := effect.JSON(`{"type": "string"}`)
			if in.A >= 0 {
				wanted = effect.JSON(typejson.OfType(p, p.GenTypes[in.A]))
			}
			either.AnyOf = append(either.AnyOf, parseSchema(wanted))
		}
	}
	return either
}
