package typejson

import "github.com/orchard/orchard/internal/core/value"

// described adds a field's @description to its schema, before whatever its type says of itself.
func (n node) described(description string) node {
	if description == "" {
		return n
	}
	for i, e := range n {
		switch e.Key {
		case "description":
			n[i].Value = value.Str(description + " (" + e.Value.Str() + ")")
			return n
		case "$ref": // OpenAI refuses any keyword beside one.
			return anyOf(n.value()).described(description)
		}
	}
	return n.with("description", value.Str(description))
}
