// Package dialect reads JSON Schemas and fits them to what providers accept.
package dialect

import (
	"bytes"
	"encoding/json"
	"slices"
)

// Object is a JSON object that keeps its order, which is the order in which a model writes fields.
type Object []Member

// Member is one key of an Object.
type Member struct {
	Key   string
	Value json.RawMessage
}

// Parse reads a JSON object. It reports false for anything else.
func Parse(raw json.RawMessage) (Object, bool) {
	dec := json.NewDecoder(bytes.NewReader(raw))
	if open, err := dec.Token(); err != nil || open != json.Delim('{') {
		return nil, false
	}
	var object Object
	for dec.More() {
		token, err := dec.Token()
		key, isKey := token.(string)
		var value json.RawMessage
		if err != nil || !isKey || dec.Decode(&value) != nil {
			return nil, false
		}
		object = append(object, Member{key, value})
	}
	if _, err := dec.Token(); err != nil {
		return nil, false
	}
	return object, true
}

// Get gives a key's value, or nil.
func (o Object) Get(key string) json.RawMessage {
	for _, m := range o {
		if m.Key == key {
			return m.Value
		}
	}
	return nil
}

// Text gives a key's value if it is a string.
func (o Object) Text(key string) string {
	var text string
	if json.Unmarshal(o.Get(key), &text) != nil {
		return ""
	}
	return text
}

// List gives a key's items if it is an array.
func (o Object) List(key string) []json.RawMessage {
	var items []json.RawMessage
	if json.Unmarshal(o.Get(key), &items) != nil {
		return nil
	}
	return items
}

// Object gives a key's members if it is an object.
func (o Object) Object(key string) Object {
	members, _ := Parse(o.Get(key))
	return members
}

// Strings gives a key's value as a list, whether it is one string or several.
func (o Object) Strings(key string) []string {
	var several []string
	if json.Unmarshal(o.Get(key), &several) == nil {
		return several
	}
	if one := o.Text(key); one != "" {
		return []string{one}
	}
	return nil
}

// Set replaces a key's value in place, or adds the key.
func (o *Object) Set(key string, value json.RawMessage) {
	if i := slices.IndexFunc(*o, func(m Member) bool { return m.Key == key }); i >= 0 {
		(*o)[i].Value = value
		return
	}
	*o = append(*o, Member{key, value})
}

// Delete removes keys.
func (o *Object) Delete(keys ...string) {
	*o = slices.DeleteFunc(*o, func(m Member) bool { return slices.Contains(keys, m.Key) })
}

// JSON encodes the object.
func (o Object) JSON() json.RawMessage {
	out := []byte{'{'}
	for i, m := range o {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, Quote(m.Key)...), ':'), m.Value...)
	}
	return append(out, '}')
}

// Array encodes items as an array.
func Array(items []json.RawMessage) json.RawMessage {
	out := []byte{'['}
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(out, item...)
	}
	return append(out, ']')
}

// Quote encodes a string, leaving <, > and & as they are.
func Quote(text string) json.RawMessage {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(text) // a string always encodes
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
