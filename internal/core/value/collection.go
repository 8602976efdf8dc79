package value

import (
	"math"
	"slices"
)

// listBuf backs a list or a variant's payload. Several lists may view prefixes of it.
type listBuf struct {
	items    []Value
	growable bool // made by a join, so never a constant that other runs share
	sharing
	enum    string
	variant string
}

// dict backs a map or a record, in insertion order.
type dict struct {
	name    string
	keys    []string
	values  []Value
	index   map[string]int // only above indexedFrom keys
	gaps    int            // entries that are removed, but still have their place
	hadGaps bool
	content string // what WithContent added
	sharing
}

const indexedFrom = 8

func (*listBuf) object() {}
func (*dict) object()    {}

// List makes a list, which takes over items.
func List(items []Value) Value {
	v := Value{kind: KindList, depth: 1, n: int64(len(items)), ref: &listBuf{items: items}}
	for _, item := range items {
		v.weigh(item, ItemSize)
		item.Hold()
	}
	return v
}

// Strs makes a list of strings.
func Strs(texts []string) Value {
	items := make([]Value, len(texts))
	for i, s := range texts {
		items[i] = Str(s)
	}
	return List(items)
}

// Variant makes an enum's variant. An empty enum name stands for a bare
// variant that several enums declare, and equals each of theirs.
func Variant(enum, name string, payload []Value) Value {
	v := List(payload)
	v.kind = KindVariant
	buf := v.ref.(*listBuf)
	buf.enum, buf.variant = enum, name
	return v
}

// Entry is a key with its value.
type Entry struct {
	Key   string
	Value Value
}

// Map makes a map. A repeated key keeps its first place and its last value.
func Map(entries ...Entry) Value {
	d := &dict{keys: make([]string, 0, len(entries)), values: make([]Value, 0, len(entries))}
	v := Value{kind: KindMap, depth: 1, ref: d}
	for _, e := range entries {
		v.put(e.Key, e.Value)
	}
	return v
}

// Record makes a record of the named type; the name may be empty.
func Record(name string, fields ...Entry) Value {
	v := Map(fields...)
	v.kind = KindRecord
	v.ref.(*dict).name = name
	return v
}

// weigh counts a new child, and extra bytes beside it.
func (v *Value) weigh(child Value, extra int) {
	v.size = clampSize(int(v.size) + int(child.size) + extra)
	v.depth = max(v.depth, min(child.depth, math.MaxUint16-1)+1)
}

func (v *Value) put(key string, child Value) {
	d := v.ref.(*dict)
	if i := d.find(key); i >= 0 {
		v.replace(&d.values[i], child)
		return
	}
	child.Hold()
	v.weigh(child, ItemSize+len(key))
	d.keys, d.values = append(d.keys, key), append(d.values, child)
	if d.index != nil {
		d.index[key] = len(d.keys) - 1
	} else if len(d.keys) > indexedFrom {
		d.reindex()
	}
}

func (v *Value) replace(place *Value, child Value) {
	if !Same(*place, child) {
		child.Hold()
	}
	v.weigh(child, -int(place.size))
	*place = child
}

func (d *dict) reindex() {
	d.index = make(map[string]int, len(d.keys))
	for i, key := range d.keys {
		d.index[key] = i
	}
}

func (d *dict) find(key string) int {
	if d.index == nil {
		return slices.Index(d.keys, key)
	}
	if i, ok := d.index[key]; ok {
		return i
	}
	return -1
}

// Items gives a list's items, a variant's payload or a map's values. They must not be changed.
func (v Value) Items() []Value {
	switch ref := v.ref.(type) {
	case *listBuf:
		return ref.items[:v.n:v.n]
	case *dict:
		ref.closeGaps()
		return slices.Clip(ref.values)
	}
	return nil
}

// Keys gives a map's or record's keys in insertion order. They must not be changed.
func (v Value) Keys() []string {
	if d, ok := v.ref.(*dict); ok {
		d.closeGaps()
		return slices.Clip(d.keys)
	}
	return nil
}

// Entries copies out a map's or record's entries.
func (v Value) Entries() []Entry {
	entries, values := make([]Entry, len(v.Keys())), v.Items()
	for i, key := range v.Keys() {
		entries[i] = Entry{key, values[i]}
	}
	return entries
}

// Lookup finds a key in a map or record.
func (v Value) Lookup(key string) (Value, bool) {
	if d, ok := v.ref.(*dict); ok {
		if i := d.find(key); i >= 0 {
			return d.values[i], true
		}
	}
	return Null, false
}

// Get gives the value at a key, or null.
func (v Value) Get(key string) Value {
	found, _ := v.Lookup(key)
	return found
}

// Name gives a record's type or a variant's enum.
func (v Value) Name() string {
	switch ref := v.ref.(type) {
	case *listBuf:
		return ref.enum
	case *dict:
		return ref.name
	}
	return ""
}

// Tag gives a variant's own name.
func (v Value) Tag() string { return v.ref.(*listBuf).variant }

// AsList gives a range as a list, and any other value as it is.
func (v Value) AsList() (Value, error) {
	if v.kind != KindRange {
		return v, nil
	}
	if err := CheckSize(min(v.Len(), MaxSize) * ItemSize); err != nil {
		return Null, err
	}
	items := make([]Value, v.Len())
	for i := range items {
		items[i] = Int(v.n + int64(i))
	}
	return List(items), nil
}

// Fits reports whether a list with one more item is still within the limits.
func Fits(list, item Value) bool {
	return int(list.size)+int(item.size)+ItemSize <= MaxSize && item.depth < MaxDepth
}

// Append gives list with more items after it, and how many items it had to copy.
func Append(list Value, more ...Value) (Value, int) {
	buf, copied := list.ref.(*listBuf), len(more)
	if !buf.growable || len(buf.items) != int(list.n) {
		items := make([]Value, list.n, int(list.n)+len(more))
		copied += copy(items, buf.items)
		holdAll(items)
		buf = &listBuf{items: items, growable: true, sharing: sharing{counted: true}}
	}
	if len(buf.items)+len(more) > cap(buf.items) { // doubling copies less than append's slower growth would
		buf.items = slices.Grow(buf.items, max(len(more), len(buf.items)))
	}
	buf.items = append(buf.items, more...)
	list.ref, list.n = buf, int64(len(buf.items))
	for _, item := range more {
		list.weigh(item, ItemSize)
		item.Hold()
	}
	return list, copied
}

// bufferedFrom is the length from which a joined string keeps room to grow.
const bufferedFrom = 256

// joinStrs gives a followed by b, and how many bytes it had to copy.
func joinStrs(a, b Value) (Value, int) {
	joined := Value{kind: KindStr, size: a.size + b.size, n: a.n + b.n}
	if joined.size < bufferedFrom {
		joined.ref = text(a.Str() + b.Str())
		return joined, int(joined.size)
	}
	buf, ok := a.ref.(*textBuf)
	copied := int(b.size)
	if !ok || len(buf.bytes) != int(a.size) {
		buf = &textBuf{bytes: append(make([]byte, 0, joined.size), a.Str()...)}
		copied += int(a.size)
	}
	buf.bytes = append(buf.bytes, b.Str()...)
	joined.ref = buf
	return joined, copied
}

// Share must be called when v is about to be reachable from a second place.
// After it, an update copies v and leaves it as it was.
func (v Value) Share() {
	if v.IsCollection() {
		v.disown()
	}
}

func (v Value) disown() {
	if s := v.sharing(); s.owned {
		s.owned = false
		for _, item := range v.Items() {
			item.Share()
		}
	}
}

// copy gives a collection that may be changed in place, and how many items it had to copy.
func (v Value) copy(growable bool) (Value, int) {
	items, alone := slices.Clone(v.Items()), sharing{owned: true, counted: true}
	holdAll(items)
	if v.kind == KindList {
		v.ref = &listBuf{items: items, growable: growable, sharing: alone}
		return v, len(items)
	}
	d := &dict{name: v.Name(), keys: slices.Clone(v.Keys()), values: items, content: v.ref.(*dict).content, sharing: alone}
	if len(items) > indexedFrom {
		d.reindex()
	}
	v.ref = d
	return v, len(items)
}
