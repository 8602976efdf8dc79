package value

import (
	"math/bits"
	"slices"
)

// A collection that has been shared is often no longer so: the function that was passed it has returned. To
// see that, the machine looks through its stacks, and the collection counts the other places that it was put in.

// sharing is what a list or a map knows of who can reach it.
type sharing struct {
	owned bool // reachable from one variable only
	// counted is set on what a run has made by an update or a join. Other runs may share the rest, so they never change.
	counted bool
	holders uint8 // the collections and cells that have ever held it, up to manyHolders
}

const manyHolders = 2

// IsCollection reports whether v is a list, a map or a record.
func (v Value) IsCollection() bool { return v.kind-KindList <= KindRecord-KindList }

func (v Value) sharing() *sharing {
	if buf, ok := v.ref.(*listBuf); ok {
		return &buf.sharing
	}
	return &v.ref.(*dict).sharing
}

// IsOwned reports whether a collection is known to be reachable from one variable only.
func (v Value) IsOwned() bool { return v.sharing().owned }

// Holders tells how many collections and cells may hold a collection: 0, 1, or more.
func (v Value) Holders() int {
	if s := v.sharing(); s.counted {
		return int(s.holders)
	}
	return manyHolders
}

// Hold must be called when v is put in a collection or a cell.
func (v Value) Hold() {
	if v.IsCollection() {
		v.addHolders(1)
	}
}

// Keep is Share for a value that goes where the machine cannot see it, such as into an effect. It is never again changed in place.
func (v Value) Keep() {
	if v.IsCollection() {
		v.disown()
		v.addHolders(manyHolders)
	}
}

func (v Value) addHolders(n uint8) {
	if s := v.sharing(); s.counted {
		s.holders = min(s.holders+n, manyHolders)
	}
}

func holdAll(items []Value) {
	for i := range items {
		items[i].Hold()
	}
}

// Same reports whether two collections are one, or views of one buffer.
func Same(a, b Value) bool { return a.IsCollection() && a.kind == b.kind && a.ref == b.ref }

// Slice gives a list's items from start up to end, and how many it had to look at.
func Slice(list Value, start, end int) (Value, int) {
	items := list.Items()
	// A view keeps the whole buffer alive, so one is copied whenever its length falls below a power of two.
	if bits.Len(uint(end-start)) < bits.Len(uint(len(items))) || end-start < indexedFrom {
		return List(slices.Clone(items[start:end])), end - start
	}
	list.Keep()
	buf, view := list.ref.(*listBuf), &listBuf{items: items[start:end:end]}
	if buf.growable && end == len(buf.items) { // A queue goes on growing in the same buffer.
		view.items, view.growable, buf.growable = buf.items[start:], true, false
	}
	for _, dropped := range [][]Value{items[:start], items[end:]} {
		for _, item := range dropped {
			list.size -= item.size + ItemSize
		}
	}
	list.ref, list.n = view, int64(end-start)
	return list, len(items) - (end - start)
}

// Remove gives a map without a key, and how many entries it had to copy. With inPlace, nothing else may reach table.
func Remove(table Value, key string, inPlace bool) (Value, int) {
	copied := 0
	if !inPlace {
		table, copied = table.copy(false)
	}
	table.kind = KindMap
	d := table.ref.(*dict)
	d.name = ""
	at := d.find(key)
	if at < 0 {
		return table, copied
	}
	table.size -= d.values[at].size + ItemSize + uint32(len(key))
	delete(d.index, key)
	d.keys[at], d.values[at] = "", Value{kind: KindCell}
	d.gaps, d.hadGaps = d.gaps+1, true
	if d.index == nil || d.gaps > len(d.keys)/2 {
		d.closeGaps()
	}
	return table, copied
}

// HadGaps reports whether keys were ever removed from this very map, so that listing them may take a pass over it.
func (v Value) HadGaps() bool {
	d, ok := v.ref.(*dict)
	return ok && d.hadGaps
}

// closeGaps takes out the places of removed entries, each of which holds an empty cell.
func (d *dict) closeGaps() {
	if d.gaps == 0 {
		return
	}
	kept := 0
	for i, v := range d.values {
		if v.kind == KindCell {
			continue
		}
		if d.index != nil && kept != i {
			d.index[d.keys[i]] = kept
		}
		d.keys[kept], d.values[kept] = d.keys[i], v
		kept++
	}
	clear(d.keys[kept:])
	clear(d.values[kept:])
	d.keys, d.values, d.gaps = d.keys[:kept], d.values[:kept], 0
}
