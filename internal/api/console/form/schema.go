package form

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// schema is as much of JSON Schema as Orchard's types need.
type schema struct {
	Type        json.RawMessage `json:"type"`
	Description string          `json:"description"`
	Pattern     string          `json:"pattern"`
	Enum        []string        `json:"enum"`
	AnyOf       []schema        `json:"anyOf"`
	Items       *schema         `json:"items"`
	Properties  json.RawMessage `json:"properties"` // raw, since their order counts
	Required    []string        `json:"required"`
	Default     json.RawMessage `json:"default"`
}

// parseSchema gives the schema that anything fits for one that it cannot read. The run checks every value anyway.
func parseSchema(text json.RawMessage) (s schema) {
	if json.Unmarshal(text, &s) != nil {
		return schema{}
	}
	return s
}

func (s schema) is(name string) bool { return string(s.Type) == `"`+name+`"` }

// isMoney knows an amount by its pattern, which is the only one of Orchard's that has a dollar sign.
func (s schema) isMoney() bool { return strings.HasPrefix(s.Pattern, `^-?\$`) }

// withoutNull gives the schema of an optional value's other choice.
func (s schema) withoutNull() (_ schema, nullable bool) {
	others := slices.DeleteFunc(slices.Clone(s.AnyOf), func(choice schema) bool { return choice.is("null") })
	nullable = len(others) < len(s.AnyOf)
	if len(others) != 1 {
		return s, nullable
	}
	if s.Description != "" {
		others[0].Description = s.Description
	}
	return others[0], nullable
}

// member is one key of a JSON object, with its value as it was written.
type member struct {
	name  string
	value json.RawMessage
}

// membersOf keeps an object's order, and reports false for any other JSON.
func membersOf(object json.RawMessage) (members []member, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if opening, _ := decoder.Token(); opening != json.Delim('{') || !json.Valid(object) {
		return nil, false
	}
	for decoder.More() {
		var m member
		key, _ := decoder.Token() // The JSON is valid.
		m.name, _ = key.(string)
		_ = decoder.Decode(&m.value)
		members = append(members, m)
	}
	return members, true
}

func lookUp(members []member, name string) json.RawMessage {
	if at := slices.IndexFunc(members, func(m member) bool { return m.name == name }); at >= 0 {
		return members[at].value
	}
	return nil
}

func objectOf(members []member) json.RawMessage {
	var pairs []json.RawMessage
	for _, m := range members {
		pairs = append(pairs, slices.Concat(quote(m.name), []byte(":"), m.value))
	}
	return enclose("{", pairs, "}")
}

func enclose(opening string, parts []json.RawMessage, closing string) json.RawMessage {
	joined := []byte(opening)
	for i, part := range parts {
		if i > 0 {
			joined = append(joined, ',')
		}
		joined = append(joined, part...)
	}
	return append(joined, closing...)
}

func quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return quoted
}

const null = "null"

// isGiven reports whether there is a value, and it is not null.
func isGiven(value json.RawMessage) bool { return value != nil && string(value) != null }
