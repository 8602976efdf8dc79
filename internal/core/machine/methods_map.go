package machine

import (
	"slices"

	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

var mapMethods = map[string]method{
	"length":   length,
	"contains": containsKey,
	"get":      get,
	"keys":     keys,
	"values":   values,
	"remove":   remove,
	"entries":  mapEntries,
	"merge":    merge,
	"to_json":  toJSON,
}

func (m *Machine) chargeEntries(table value.Value) { m.charge(table.Len() * 2 * value.ItemSize) }

func (m *Machine) keyText(v value.Value) (string, error) {
	key, err := value.KeyText(v)
	m.fuel -= int64(len(key) / bytesPerFuel)
	return key, err
}

func containsKey(m *Machine, c methodCall) (value.Value, error) {
	key, err := m.keyText(c.args[0])
	_, found := c.receiver.Lookup(key)
	return value.Bool(found), err
}

func get(m *Machine, c methodCall) (value.Value, error) {
	key, err := m.keyText(c.args[0])
	if found, ok := c.receiver.Lookup(key); ok {
		return found, err
	}
	return c.args[1], err
}

func keys(m *Machine, c methodCall) (value.Value, error) {
	m.chargeEntries(c.receiver)
	return value.Strs(c.receiver.Keys()), nil
}

func values(m *Machine, c methodCall) (value.Value, error) {
	m.chargeEntries(c.receiver)
	return value.List(slices.Clone(c.receiver.Items())), nil
}

func remove(m *Machine, c methodCall) (value.Value, error) {
	if m.Version.Has(rules.NoNeedlessCopies) && c.receiver.Len() >= reusedFrom {
		key, err := m.keyText(c.args[0])
		if err != nil {
			return value.Null, err
		}
		rest, copied := value.Remove(c.receiver, key, m.mayChange(c.task, c))
		m.charge(copied * 2 * value.ItemSize)
		return rest, nil
	}
	m.chargeEntries(c.receiver)
	key, err := m.keyText(c.args[0])
	return value.Map(slices.DeleteFunc(c.receiver.Entries(), func(e value.Entry) bool { return e.Key == key })...), err
}
