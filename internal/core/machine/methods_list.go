package machine

import (
	"math/bits"
	"slices"

	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// listMethods serve a range too, which is made into a list only where it must be.
var listMethods = map[string]method{
	"length":   length,
	"first":    itemAt(0),
	"head":     itemAt(0),
	"last":     itemAt(-1),
	"tail":     itemAt(-1),
	"slice":    slice,
	"contains": containsItem,
	"join":     visiting(joinItems),
	"reverse":  visiting(reverse),
	"reversed": visiting(reverse),
	"sum":      visiting(sum),
	"sort": visiting(func(m *Machine, c methodCall) (value.Value, error) {
		return m.sortBy(c.receiver.Items(), c.receiver.Items())
	}),
	"any": visiting(func(m *Machine, c methodCall) (value.Value, error) { return anyTrue(m, nil, c.receiver.Items()) }),
	"all": visiting(func(m *Machine, c methodCall) (value.Value, error) { return allTrue(m, nil, c.receiver.Items()) }),

	"index_of": visiting(indexOfItem),
	"flatten":  visiting(flatten),
	"unique":   visiting(unique),
	"chunks":   visiting(chunks),
	"zip":      visiting(zip),
	"min":      ownKeys(least),
	"max":      ownKeys(greatest),
	"to_csv":   visiting(toCSV),
	"to_json":  toJSON,
}

func (m *Machine) asList(v value.Value) (value.Value, error) {
	if v.Kind() == value.KindRange {
		return m.made(v.AsList())
	}
	return v, nil
}

// visiting charges for a method that looks at every item, and gives it a list in place of a range.
func visiting(f method) method {
	return func(m *Machine, c methodCall) (_ value.Value, err error) {
		if c.receiver, err = m.asList(c.receiver); err != nil {
			return value.Null, err
		}
		m.fuel -= int64(c.receiver.Size() / value.ItemSize)
		return f(m, c)
	}
}

func itemAt(index int64) method {
	return func(_ *Machine, c methodCall) (value.Value, error) {
		if c.receiver.Len() == 0 {
			return value.Null, nil
		}
		return value.Index(c.receiver, value.Int(index))
	}
}

func slice(m *Machine, c methodCall) (value.Value, error) {
	list, err := m.asList(c.receiver)
	if err != nil {
		return value.Null, err
	}
	start, end, err := c.bounds()
	if err == nil && m.Version.Has(rules.NoNeedlessCopies) {
		part, looked := value.Slice(list, start, end)
		m.charge(looked * value.ItemSize)
		return part, nil
	}
	m.charge((end - start) * value.ItemSize)
	return value.List(slices.Clone(list.Items()[start:end])), err
}

func containsItem(m *Machine, c methodCall) (value.Value, error) {
	if wanted := c.args[0]; c.receiver.Kind() == value.KindRange && wanted.Kind() == value.KindInt {
		lo, hi := c.receiver.Bounds()
		return value.Bool(lo <= wanted.Int() && wanted.Int() < hi), nil
	}
	return visiting(search)(m, c)
}

func search(m *Machine, c methodCall) (value.Value, error) {
	wanted := c.args[0]
	if wanted.Size() > 0 {
		m.chargeWalk(wanted.Kind(), c.receiver.Size())
	}
	for _, item := range c.receiver.Items() {
		if same, err := value.Equal(item, wanted); same || err != nil {
			return value.Bool(same), err
		}
	}
	return value.Bool(false), nil
}

func joinItems(m *Machine, c methodCall) (value.Value, error) {
	separator := c.args[0]
	if separator.IsNull() {
		separator = value.Str("")
	}
	if !separator.IsText() {
		return value.Null, expect(c.name, separator, value.KindStr)
	}
	return m.join(c.receiver.Items(), separator)
}

func reverse(m *Machine, c methodCall) (value.Value, error) {
	reversed := slices.Clone(c.receiver.Items())
	m.charge(len(reversed) * value.ItemSize)
	slices.Reverse(reversed)
	return value.List(reversed), nil
}

func sum(m *Machine, c methodCall) (total value.Value, err error) {
	total = value.Int(0)
	m.fuel -= int64(3 * c.receiver.Len())
	items := c.receiver.Items()
	if len(c.args) > 0 && !c.args[0].IsNull() {
		items = slices.Concat(c.args, items)
	}
	for i, item := range items {
		if !item.IsNumber() && item.Kind() != value.KindMoney && item.Kind() != value.KindDuration {
			return value.Null, value.Errorf("type", "sum cannot add %s", item.TypeName())
		}
		if i == 0 {
			total = item
		} else if total, err = m.arith('+', total, item); err != nil {
			return value.Null, err
		}
	}
	return total, nil
}

// sortBy orders items by their keys, keeping equal ones in place.
func (m *Machine) sortBy(items, keys []value.Value) (value.Value, error) {
	order, keyBytes := make([]int, len(items)), 0
	model := 0
	for i := range order {
		// Lists and 0 apart, whatever can be ordered beside one key can be beside any other.
		if _, err := m.order(keys[model], keys[i]); err != nil {
			return value.Null, err
		}
		if keys[model].IsZeroInt() && m.Version.Has(rules.Library) {
			model = i
		}
		order[i], keyBytes = i, keyBytes+keys[i].Size()
	}
	m.charge(len(items) * value.ItemSize)
	m.fuel -= int64((4*len(items) + keyBytes/(8*value.ItemSize)) * bits.Len(uint(len(items))))
	mixed := false
	slices.SortFunc(order, func(a, b int) int {
		byKey, err := value.Order(keys[a], keys[b])
		mixed = mixed || err != nil
		if byKey != 0 {
			return byKey
		}
		return a - b
	})
	if mixed {
		return value.Null, errMixedKeys
	}
	sorted := make([]value.Value, len(items))
	for i, at := range order {
		sorted[i] = items[at]
	}
	return value.List(sorted), nil
}
