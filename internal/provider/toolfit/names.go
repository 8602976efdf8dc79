package toolfit

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/dialect"
)

const maxKeyStem = 48

var unsafeInKey = regexp.MustCompile(`^[0-9]|[^a-zA-Z0-9_]`)

// safeKey gives a name that every provider takes for a property. Its hash keeps it apart from
// every other key, so that it can be mapped back wherever it stands in the arguments.
func safeKey(key string) string {
	stem := unsafeInKey.ReplaceAllString(key, "_")
	return stem[:min(len(stem), maxKeyStem)] + "_" + provider.Digest(key)
}

// renaming has the new names of properties, by tool and by old name.
type renaming map[string]map[string]string

func inverse(names map[string]string) map[string]string {
	inverted := make(map[string]string, len(names))
	for from, to := range names {
		inverted[to] = from
	}
	return inverted
}

func (r renaming) calls(calls []effect.Call) []effect.Call {
	calls = slices.Clone(calls)
	for i, call := range calls {
		if names := r[call.Name]; names != nil && json.Valid([]byte(call.Args)) {
			calls[i].Args = string(renameKeys(json.RawMessage(call.Args), names, 0))
		}
	}
	return calls
}

// renameKeys leaves all values as they are written, so that no number loses a digit.
func renameKeys(raw json.RawMessage, names map[string]string, depth int) json.RawMessage {
	if depth > maxDepth {
		return raw
	}
	if object, isObject := dialect.Parse(raw); isObject {
		for i, member := range object {
			if name, renamed := names[member.Key]; renamed {
				object[i].Key = name
			}
			object[i].Value = renameKeys(member.Value, names, depth+1)
		}
		return object.JSON()
	}
	var items []json.RawMessage
	if json.Unmarshal(raw, &items) != nil || len(items) == 0 {
		return raw
	}
	for i, item := range items {
		items[i] = renameKeys(item, names, depth+1)
	}
	return dialect.Array(items)
}
