package machine

import (
	"slices"
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// This file has what Orchard 3.1 forgives, for runs that follow rules.Lenient.

// maxIntText is longer than any int.
const maxIntText = 40

// asInt reads an index, a bound or a count: a float loses its fraction, and text may spell an int.
// Any other value stays as it is, for its user to refuse.
func (m *Machine) asInt(v value.Value) value.Value {
	switch {
	case v.Kind() == value.KindInt || !m.Version.Has(rules.Lenient):
	case v.Kind() == value.KindFloat && v.Float() >= -1<<63 && v.Float() < 1<<63:
		return value.Int(int64(v.Float()))
	case v.Kind() == value.KindStr && v.Size() <= maxIntText:
		if n, err := strconv.ParseInt(strings.TrimSpace(v.Str()), 10, 64); err == nil {
			return value.Int(n)
		}
	}
	return v
}

// readCount reads the count that an OpRepeat is about to take. A retry has just stored a copy, by which it knows its last attempt.
func (m *Machine) readCount(t *task) {
	count, f := m.asInt(t.pop()), t.top()
	if before := m.program.Funcs[f.Func].Code.Instrs[f.PC-2]; before.Op == ir.OpStore {
		t.locals()[before.A] = count
	}
	t.push(count)
}

// keyOf reads a key as the value that it indexes needs it.
func (m *Machine) keyOf(indexed, key value.Value) value.Value {
	if key.Kind() == value.KindInt || indexed.HasFields() {
		return key
	}
	return m.asInt(key)
}

// reach gives the path and the leaf with which an assignment succeeds where it can. Unless
// it is compound, it makes the maps that are missing on the way, as in m.a.b = 1.
func (m *Machine) reach(at value.Value, path []value.Value, leaf value.Value, compound bool) ([]value.Value, value.Value) {
	if !m.Version.Has(rules.Lenient) {
		return path, leaf
	}
	isNoName := func(key value.Value) bool { return key.Kind() != value.KindStr }
	for i := range path {
		path[i] = m.keyOf(at, path[i])
		rest := path[i+1:]
		if len(rest) == 0 {
			break
		}
		inner, err := value.Index(at, path[i])
		if err != nil {
			break
		}
		if inner.IsNull() && at.Kind() == value.KindMap && !compound && !slices.ContainsFunc(rest, isNoName) {
			for _, key := range slices.Backward(rest) {
				leaf = value.Map(entry(key.Str(), leaf))
			}
			return path[:i+1], leaf
		}
		at = inner
	}
	return path, leaf
}

// limitsOf takes a number as dollars.
func (m *Machine) limitsOf(spend, steps, toolCalls value.Value) (_ []policy.Limit, err error) {
	if spend.IsNumber() && m.Version.Has(rules.Lenient) {
		if spend, err = value.Money(spend.Rat(), centDecimals); err != nil {
			return nil, err
		}
	}
	return limitsOf(spend, m.asInt(steps), m.asInt(toolCalls))
}
