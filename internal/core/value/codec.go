package value

import (
	"encoding/json"
	"errors"
	"fmt"
	"unsafe"
)

// The stored form of a value is JSON. Null, bools, numbers, strings and lists
// stand for themselves; every other kind is an object with one key, its kind,
// such as {"money":["$1.50"]} or {"map":["key",1]}.

// MarshalJSON writes v's stored form, which keeps its type. It refuses functions and futures.
func (v Value) MarshalJSON() ([]byte, error) {
	var e encoder
	stored := e.encode(v)
	if e.transient {
		return nil, Errorf("type", "a function or a future cannot be stored")
	}
	return storedJSON(stored), nil
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (v *Value) UnmarshalJSON(data []byte) error {
	stored, err := parseJSON(data)
	if err != nil {
		return err
	}
	var d decoder
	*v = d.decode(stored)
	return d.err
}

func storedJSON(v Value) []byte {
	p := printer{unlimited: true}
	p.json(v)
	return p.out
}

// Pack stores values together with all that they refer to. Cells keep their
// identity, and a large value that appears many times is written once.
func Pack(roots []Value) json.RawMessage {
	e := encoder{sharedAt: map[identity]int{}, cellAt: map[*Cell]int{}}
	encoded := List(e.all(nil, roots))
	var cells []Value
	for i := 0; i < len(e.cells); i++ { // grows as cells lead to cells
		cells = append(cells, e.encode(e.cells[i].Value))
	}
	return storedJSON(List([]Value{List(e.shared), List(cells), encoded}))
}

// Unpack reads what Pack wrote.
func Unpack(data json.RawMessage) ([]Value, error) {
	stored, err := parseJSON(data)
	if err != nil {
		return nil, err
	}
	sections := stored.Items()
	if len(sections) != 3 {
		return nil, errDamaged
	}
	d := decoder{cells: make([]*Cell, len(sections[1].Items()))}
	for i := range d.cells {
		d.cells[i] = new(Cell)
	}
	for _, v := range sections[0].Items() {
		d.shared = append(d.shared, d.decode(v))
	}
	for i, v := range sections[1].Items() {
		d.cells[i].Value = d.decode(v)
	}
	return d.all(sections[2].Items()), d.err
}

// sharedFrom is the size from which a value is told apart by its identity.
const sharedFrom = 256

type identity struct {
	ref  object
	data *byte
	size uint32
	n    int64
}

func (v Value) identity() identity {
	if _, grows := v.ref.(*textBuf); v.kind == KindStr && !grows {
		return identity{data: unsafe.StringData(v.Str()), size: v.size, n: int64(v.aux)}
	}
	return identity{ref: v.ref, size: v.size, n: v.n}
}

// Footprint estimates the bytes that roots keep alive, and stops counting past limit.
func Footprint(roots []Value, limit int) (bytes int) {
	seen := map[identity]bool{}
	for work := [][]Value{roots}; len(work) > 0 && bytes <= limit; {
		values := work[len(work)-1]
		work = work[:len(work)-1]
		for _, v := range values {
			bytes += ItemSize
			if v.size >= sharedFrom || v.kind == KindCell {
				if seen[v.identity()] {
					continue
				}
				seen[v.identity()] = true
			}
			switch v.kind {
			case KindStr, KindSecret:
				bytes += v.Size()
			case KindCell:
				work = append(work, []Value{v.Cell().Value})
			case KindFunc:
				work = append(work, boxes(v.Closure().Cells))
			case KindList, KindMap, KindRecord, KindVariant:
				for _, key := range v.Keys() {
					bytes += len(key)
				}
				work = append(work, v.Items())
			}
		}
	}
	return bytes
}

func boxes(cells []*Cell) []Value {
	boxed := make([]Value, len(cells))
	for i, c := range cells {
		boxed[i] = Box(c)
	}
	return boxed
}

type encoder struct {
	sharedAt  map[identity]int // nil outside Pack
	shared    []Value
	cellAt    map[*Cell]int
	cells     []*Cell
	transient bool
}

func tagged(tag string, parts ...Value) Value { return Map(Entry{tag, List(parts)}) }

func (e *encoder) all(out, values []Value) []Value {
	for _, v := range values {
		out = append(out, e.encode(v))
	}
	return out
}

func (e *encoder) encode(v Value) Value {
	if e.sharedAt == nil || v.size < sharedFrom {
		return e.inline(v)
	}
	at, ok := e.sharedAt[v.identity()]
	if !ok {
		encoded := e.inline(v)
		at = len(e.shared)
		e.sharedAt[v.identity()], e.shared = at, append(e.shared, encoded)
	}
	return tagged("shared", Int(int64(at)))
}

func (e *encoder) inline(v Value) Value {
	if content, ok := v.contentAt(ContentField); ok {
		return e.encodeWithContent(v, content)
	}
	tag := v.kind.String()
	switch v.kind {
	case KindMoney, KindDuration:
		return tagged(tag, Str(v.String()))
	case KindTime:
		return tagged(tag, Int(v.n))
	case KindList:
		return List(e.all(nil, v.Items()))
	case KindMap, KindRecord:
		var parts []Value
		if v.kind == KindRecord {
			parts = append(parts, Str(v.Name()))
		}
		for _, entry := range v.Entries() {
			parts = append(parts, Str(entry.Key), e.encode(entry.Value))
		}
		return tagged(tag, parts...)
	case KindVariant:
		return tagged(tag, e.all([]Value{Str(v.Name()), Str(v.Tag())}, v.Items())...)
	case KindRange:
		lo, hi := v.Bounds()
		return tagged(tag, Int(lo), Int(hi))
	case KindSecret:
		var parts []Value
		for _, p := range v.Parts() {
			parts = append(parts, Str(p.Text), Str(p.Env), Int(int64(p.Escape)))
		}
		return tagged(tag, parts...)
	case KindFunc, KindFuture, KindCell:
		e.transient = true
		if e.cellAt != nil {
			return tagged(tag, e.reference(v)...)
		}
	}
	return v
}

func (e *encoder) reference(v Value) []Value {
	switch v.kind {
	case KindFunc:
		c := v.Closure()
		return e.all([]Value{Int(int64(c.Func)), Int(int64(c.Home))}, boxes(c.Cells))
	case KindCell:
		at, ok := e.cellAt[v.Cell()]
		if !ok {
			at = len(e.cells)
			e.cellAt[v.Cell()], e.cells = at, append(e.cells, v.Cell())
		}
		return []Value{Int(int64(at))}
	}
	return []Value{Int(v.n)}
}

var errDamaged = errors.New("a stored value is damaged")

type decoder struct {
	shared []Value
	cells  []*Cell
	err    error
}

func (d *decoder) all(stored []Value) []Value {
	values := make([]Value, len(stored))
	for i, v := range stored {
		values[i] = d.decode(v)
	}
	return values
}

func (d *decoder) decode(stored Value) Value {
	switch {
	case stored.kind == KindList:
		return List(d.all(stored.Items()))
	case stored.kind != KindMap:
		return stored
	case stored.Len() != 1:
		d.err = errDamaged
		return Null
	}
	v, err := d.untag(stored.Keys()[0], d.all(stored.Items()[0].Items()))
	if err != nil {
		d.err = err
	}
	return v
}

func (d *decoder) untag(tag string, parts []Value) (Value, error) {
	n := len(parts)
	switch {
	case tag == "money" && n == 1:
		return ParseMoney(parts[0].Str())
	case tag == "duration" && n == 1:
		return ParseDuration(parts[0].Str())
	case tag == "time" && n == 1:
		return Time(parts[0].n)
	case tag == "map" && n%2 == 0:
		return Map(pairs(parts)...), nil
	case tag == "record" && n%2 == 1:
		return Record(parts[0].Str(), pairs(parts[1:])...), nil
	case tag == "variant" && n >= 2:
		return Variant(parts[0].Str(), parts[1].Str(), parts[2:]), nil
	case tag == ContentField && n == 2:
		return WithContent(parts[0], parts[1].Str()), nil
	case tag == "range" && n == 2:
		return Range(parts[0].n, parts[1].n), nil
	case tag == "secret" && n%3 == 0:
		var pieces []Part
		for i := 0; i < n; i += 3 {
			pieces = append(pieces, Part{parts[i].Str(), parts[i+1].Str(), Escape(parts[i+2].n)})
		}
		return FromParts(pieces), nil
	case tag == "future" && n == 1:
		return Future(int(parts[0].n)), nil
	case tag == "shared" && n == 1 && uint64(parts[0].n) < uint64(len(d.shared)):
		return d.shared[parts[0].n], nil
	case tag == "cell" && n == 1 && uint64(parts[0].n) < uint64(len(d.cells)):
		return Box(d.cells[parts[0].n]), nil
	case tag == "function" && n >= 2:
		c := &Closure{Func: int(parts[0].n), Home: int(parts[1].n)}
		for _, boxed := range parts[2:] {
			if boxed.kind != KindCell {
				return Null, errDamaged
			}
			c.Cells = append(c.Cells, boxed.Cell())
		}
		return Func(c), nil
	}
	return Null, fmt.Errorf("%w: %q with %d parts", errDamaged, tag, n)
}

func pairs(parts []Value) []Entry {
	entries := make([]Entry, len(parts)/2)
	for i := range entries {
		entries[i] = Entry{parts[2*i].Str(), parts[2*i+1]}
	}
	return entries
}
