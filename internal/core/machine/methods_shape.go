package machine

import (
	"slices"

	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

func indexOfItem(m *Machine, c methodCall) (value.Value, error) {
	wanted := c.args[0]
	m.chargeWalk(wanted.Kind(), c.receiver.Size())
	for i, item := range c.receiver.Items() {
		if same, err := value.Equal(item, wanted); same || err != nil {
			return value.Int(int64(i)), err
		}
	}
	return value.Int(-1), nil
}

func flatten(m *Machine, c methodCall) (value.Value, error) {
	var flat []value.Value
	for _, item := range c.receiver.Items() {
		item, err := m.asList(item)
		if err == nil {
			err = value.CheckSize(len(flat) * value.ItemSize)
		}
		if err != nil {
			return m.made(value.Null, err)
		}
		if item.Kind() == value.KindList {
			flat = append(flat, item.Items()...)
		} else {
			flat = append(flat, item)
		}
	}
	m.charge(len(flat) * value.ItemSize)
	return value.List(flat), nil
}

func unique(m *Machine, c methodCall) (value.Value, error) {
	if err := m.requireData(c); err != nil {
		return value.Null, err
	}
	var kept []value.Value
	seen, size := map[string]bool{}, 0
	for _, item := range c.receiver.Items() {
		key, err := value.Fingerprint(item)
		m.fuel -= int64(routineFuel + len(key)*printFuel)
		if size += len(key); err == nil && size > maxMemory { // Small ranges can have long texts.
			err = errMemory
		}
		if err != nil {
			return value.Null, err
		}
		if !seen[key] {
			seen[key] = true
			kept = append(kept, item)
		}
	}
	m.charge(len(kept) * value.ItemSize)
	return value.List(kept), nil
}

func chunks(m *Machine, c methodCall) (value.Value, error) {
	size := int(c.args[0].Int())
	if size < 1 {
		return value.Null, value.Errorf("argument", "chunks needs a size of at least 1, not %d", size)
	}
	var cut []value.Value
	for chunk := range slices.Chunk(c.receiver.Items(), size) {
		cut = append(cut, value.List(slices.Clone(chunk)))
	}
	m.charge((c.receiver.Len() + 3*len(cut)) * value.ItemSize)
	return value.List(cut), nil
}

func zip(m *Machine, c methodCall) (value.Value, error) {
	pairs := make([]value.Value, min(c.receiver.Len(), c.args[0].Len()))
	for i := range pairs {
		other, _ := value.Index(c.args[0], value.Int(int64(i))) // it is in range
		pairs[i] = value.List([]value.Value{c.receiver.Items()[i], other})
	}
	m.charge(len(pairs) * 5 * value.ItemSize)
	return value.List(pairs), nil
}

func least(m *Machine, items, keys []value.Value) (value.Value, error) {
	return m.extreme(-1, items, keys)
}

func greatest(m *Machine, items, keys []value.Value) (value.Value, error) {
	return m.extreme(1, items, keys)
}

// ownKeys makes a method of a walk, for when it is given no function.
func ownKeys(combine func(m *Machine, items, keys []value.Value) (value.Value, error)) method {
	return visiting(func(m *Machine, c methodCall) (value.Value, error) {
		return combine(m, c.receiver.Items(), c.receiver.Items())
	})
}

// extreme gives the first item whose key lies furthest in a direction, or null if there are none.
func (m *Machine) extreme(direction int, items, keys []value.Value) (value.Value, error) {
	if len(items) == 0 {
		return value.Null, nil
	}
	best := 0
	for i, key := range keys {
		m.fuel -= int64(4 + key.Size()/value.ItemSize)
		if key.Kind() == value.KindMoney {
			m.fuel -= decimalFuel
		}
		order, err := value.Order(key, keys[best])
		if err != nil {
			return value.Null, err
		}
		if order == direction {
			best = i
		}
	}
	return items[best], nil
}

// order compares two values for <, and the like.
func (m *Machine) order(a, b value.Value) (int, error) {
	if m.Version.Has(rules.Library) {
		return value.Order(a, b)
	}
	return value.Compare(a, b)
}

// errMixedKeys names no pair, since which one is met first is up to Go's sort.
var errMixedKeys = value.Errorf("type", "cannot order lists whose items at one place differ in type, or have no order")

func firstTrue(_ *Machine, items, results []value.Value) (value.Value, error) {
	if at := slices.IndexFunc(results, value.Value.Truthy); at >= 0 {
		return items[at], nil
	}
	return value.Null, nil
}

func groupBy(m *Machine, items, keys []value.Value) (value.Value, error) {
	var groups []value.Entry
	places, size := map[string]int{}, 0
	names := groupNames{texts: map[string]string{}}
	for i, item := range items {
		if err := value.RequireData(keys[i], ".group_by as a key"); err != nil {
			return value.Null, err
		}
		key, err := names.of(m, keys[i])
		at, known := places[key]
		if !known {
			at, places[key], size = len(groups), len(groups), size+len(key)
			groups = append(groups, entry(key, value.List(nil)))
		}
		if err == nil {
			err = value.CheckSize(size)
		}
		if err != nil {
			return m.made(value.Null, err)
		}
		groups[at].Value, _ = value.Append(groups[at].Value, item)
	}
	m.charge(size + len(items)*2*value.ItemSize)
	return value.Map(groups...), nil
}

// groupNames gives keys that are equal, such as $5 and $5.00, the text of the first of them.
type groupNames struct {
	texts map[string]string // by fingerprint
	size  int
}

func (g *groupNames) of(m *Machine, key value.Value) (string, error) {
	text, err := m.keyText(key)
	if err != nil || key.Kind() == value.KindStr {
		return text, err
	}
	fingerprint, err := value.Fingerprint(key)
	m.fuel -= int64(routineFuel + len(fingerprint)*printFuel)
	if first, known := g.texts[fingerprint]; known || err != nil {
		return first, err
	}
	g.texts[fingerprint] = text
	if g.size += len(fingerprint) + len(text); g.size > maxMemory {
		return "", errMemory
	}
	return text, nil
}

func mapEntries(m *Machine, c methodCall) (value.Value, error) {
	pairs := make([]value.Value, c.receiver.Len())
	for i, e := range c.receiver.Entries() {
		pairs[i] = value.Map(entry("key", value.Str(e.Key)), entry("value", e.Value))
		m.charge(len(e.Key) + 8*value.ItemSize)
	}
	return value.List(pairs), nil
}

// merge keeps a record's type, unless it gains a key.
func merge(m *Machine, c methodCall) (value.Value, error) {
	m.chargeEntries(c.args[0])
	if mayGrow(c) {
		return m.mergeInto(c)
	}
	m.chargeEntries(c.receiver)
	merged := value.Map(slices.Concat(c.receiver.Entries(), c.args[0].Entries())...)
	if c.receiver.Kind() == value.KindRecord && merged.Len() == c.receiver.Len() {
		return value.Record(c.receiver.Name(), merged.Entries()...), nil
	}
	return merged, nil
}

// fold is a reduce under way. Its locals are the list, the function and the value so far.
type fold struct {
	Done int `json:"done"`
}

func (f *fold) resume(m *Machine, t *task) error {
	soFar := t.pop()
	items, step := t.locals()[0].Items(), t.locals()[1]
	if f.Done == len(items) {
		return m.finish(t, soFar)
	}
	t.push(step, soFar, items[f.Done])
	f.Done++
	return m.callValue(t, 2, nil)
}
