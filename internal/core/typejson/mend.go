package typejson

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// FromMendedReply is FromReply for a model that may wrap a value in a name, or leave line breaks raw in its strings.
func FromMendedReply(p *ir.Program, t ir.Type, reply string) (value.Value, error) {
	if t.Kind == ir.TypeStr || t.Kind == ir.TypeBytes { // Any reply reads as text, so nothing would fail.
		if quoted, err := value.ParseJSON([]byte(EscapeControls(withoutThinking(reply, true)))); err == nil && quoted.Kind() == value.KindStr {
			return quoted, nil
		}
	}
	v, err := readReply(p, t, reply, coerceUnwrapped)
	if err == nil {
		return v, nil
	}
	// Mending comes second, since a stray quote in prose can mislead it.
	text := withoutThinking(reply, false)
	if mended := EscapeControls(text); mended != text {
		return readReply(p, t, mended, coerceUnwrapped)
	}
	return v, err
}

// EscapeControls escapes the line breaks and other control characters within the strings of the JSON in a text.
func EscapeControls(text string) string {
	var out strings.Builder
	depth, inString, escaped := 0, false, false
	for i := range len(text) {
		c := text[i]
		switch {
		case inString && c < ' ' && !escaped:
			fmt.Fprintf(&out, `\u%04x`, c)
			continue
		case inString:
			inString, escaped = c != '"' || escaped, c == '\\' && !escaped
		case c == '"':
			inString = depth > 0 || i == 0
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth = max(depth-1, 0)
		}
		out.WriteByte(c)
	}
	return out.String()
}

func coerceUnwrapped(p *ir.Program, t ir.Type, v value.Value) (value.Value, error) {
	v, err := unwrapped(p, t, v)
	if err != nil {
		return value.Null, err
	}
	return Coerce(p, t, v)
}

// unwrapped takes the wrappers off each record and variant in v. Where v has another shape than t, Coerce will say so.
func unwrapped(p *ir.Program, t ir.Type, v value.Value) (_ value.Value, err error) {
	switch {
	case t.Kind == ir.TypeList && v.Kind() == value.KindList:
		items := slices.Clone(v.Items())
		for i := range items {
			if items[i], err = unwrapped(p, *t.Elem, items[i]); err != nil {
				return value.Null, fmt.Errorf("item %d: %w", i, err)
			}
		}
		return value.List(items), nil
	case !v.HasFields():
	case t.Kind == ir.TypeMap:
		return unwrappedEntries(p, v, func(string) ir.Type { return *t.Elem })
	case t.Kind == ir.TypeRecord:
		return unwrappedRecord(p, p.Types[t.Def], v)
	case t.Kind == ir.TypeEnum && v.Len() == 1:
		enum, key := p.Types[t.Def], v.Keys()[0]
		at := slices.IndexFunc(enum.Variants, func(c ir.Variant) bool { return strings.EqualFold(c.Name, key) })
		if at < 0 && isWrapper(key, enum.Name) {
			return unwrapped(p, t, v.Items()[0])
		}
		if at >= 0 && v.Items()[0].HasFields() {
			payload, err := unwrappedRecord(p, ir.TypeDef{Name: key, Fields: enum.Variants[at].Payload}, v.Items()[0])
			return value.Map(value.Entry{Key: key, Value: payload}), err
		}
	}
	return v, nil
}

func unwrappedEntries(p *ir.Program, object value.Value, typeOf func(key string) ir.Type) (_ value.Value, err error) {
	entries := object.Entries()
	for i, e := range entries {
		if entries[i].Value, err = unwrapped(p, typeOf(e.Key), e.Value); err != nil {
			return value.Null, fmt.Errorf("%s: %w", value.Clip(e.Key, 60), err)
		}
	}
	return value.Map(entries...), nil
}

// unwrappedRecord refuses an object that has its data where no field would read it, which would pass as a record of defaults.
func unwrappedRecord(p *ir.Program, def ir.TypeDef, object value.Value) (value.Value, error) {
	fieldAt := func(key string) int {
		return slices.IndexFunc(def.Fields, func(f ir.Field) bool { return f.Name == key })
	}
	isField := func(key string) bool { return fieldAt(key) >= 0 }
	keys, items := object.Keys(), object.Items()
	if len(keys) == 1 && !isField(keys[0]) && isWrapper(keys[0], def.Name) && items[0].HasFields() {
		return unwrappedRecord(p, def, items[0])
	}
	// Coerce has the better words for a field that is required.
	if !slices.ContainsFunc(def.Fields, func(f ir.Field) bool { _, given := object.Lookup(f.Name); return !given && f.Required() }) {
		if len(keys) > 0 && len(def.Fields) > 0 && !slices.ContainsFunc(keys, isField) {
			return value.Null, fmt.Errorf("expected the fields of %s (%s), got %s", def.Name, namesOf(def.Fields), shown(object))
		}
		misplaced := func(key string) bool { _, given := object.Lookup(key); return isField(key) && !given }
		for i, key := range keys {
			if !isField(key) && items[i].HasFields() && slices.ContainsFunc(items[i].Keys(), misplaced) {
				return value.Null, fmt.Errorf("the fields of %s (%s) must not stand inside %q", def.Name, namesOf(def.Fields), value.Clip(key, 60))
			}
		}
	}
	return unwrappedEntries(p, object, func(key string) ir.Type {
		if at := fieldAt(key); at >= 0 {
			return def.Fields[at].Type
		}
		return ir.Type{Kind: ir.TypeAny}
	})
}

// isWrapper reports whether a key only announces the value: it is the type's name however spelt, or a word for any value.
func isWrapper(key, typeName string) bool {
	plain := strings.NewReplacer("_", "", "-", "", " ", "").Replace
	key = strings.ToLower(plain(key))
	return key == strings.ToLower(plain(typeName)) || slices.Contains([]string{"value", "result", "data", "response", "output", "properties"}, key)
}
