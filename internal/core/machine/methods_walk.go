package machine

import (
	"slices"

	"github.com/orchard/orchard/internal/core/value"
)

// walk is a method that calls a function on a list's items, and so may have to pause.
type walk struct {
	// settles, if set, reports whether one result makes the others needless.
	settles func(result value.Value) bool
	combine func(m *Machine, items, results []value.Value) (value.Value, error)
	picks   bool // it gives one of the items, and so makes nothing
	folds   bool // it gives each result to the next call, and so combines nothing
}

var walks = map[string]walk{
	"map":     {combine: mapped},
	"filter":  {combine: filtered},
	"sort_by": {combine: (*Machine).sortBy},
	"any":     {combine: anyTrue, settles: value.Value.Truthy},
	"all":     {combine: allTrue, settles: isFalse},

	"find":     {combine: firstTrue, settles: value.Value.Truthy, picks: true},
	"group_by": {combine: groupBy},
	"min":      {combine: least, picks: true},
	"max":      {combine: greatest, picks: true},
	"reduce":   {folds: true},
}

func isFalse(v value.Value) bool { return !v.Truthy() }

func mapped(_ *Machine, _, results []value.Value) (value.Value, error) {
	return value.List(slices.Clone(results)), nil
}

func filtered(_ *Machine, items, results []value.Value) (value.Value, error) {
	var kept []value.Value
	for i, item := range items {
		if results[i].Truthy() {
			kept = append(kept, item)
		}
	}
	return value.List(kept), nil
}

func anyTrue(_ *Machine, _, results []value.Value) (value.Value, error) {
	return value.Bool(slices.ContainsFunc(results, value.Value.Truthy)), nil
}

func allTrue(_ *Machine, _, results []value.Value) (value.Value, error) {
	return value.Bool(!slices.ContainsFunc(results, isFalse)), nil
}

func (m *Machine) startWalk(t *task, c methodCall) error {
	list, err := m.asList(c.receiver)
	if err != nil {
		return err
	}
	if err := expect(c.name, c.args[0], value.KindFunc); err != nil {
		return err
	}
	t.push(list, c.args[0])
	if walks[c.name].folds {
		t.push(c.args[1])
		t.enter(&fold{}, 3)
		return nil
	}
	if len(c.args) < 2 || c.args[1].IsNull() {
		t.enter(&each{Method: c.name}, 2)
		return nil
	}
	width := c.args[1]
	if width.Kind() != value.KindInt || width.Int() < 1 {
		return value.Errorf("argument", "concurrency must be an int of at least 1, not %s", value.Clip(m.show(width), 80))
	}
	t.enter(&concurrentMap{Width: int(width.Int())}, 2)
	return nil
}

// each is a walk under way. Its locals are the list, the function, then the results so far.
type each struct {
	Method string `json:"method"`
}

func (e *each) resume(m *Machine, t *task) error {
	w, locals := walks[e.Method], t.locals()
	items, results := locals[0].Items(), locals[2:]
	settled := w.settles != nil && len(results) > 0 && w.settles(results[len(results)-1])
	if !settled && len(results) < len(items) {
		t.push(locals[1], items[len(results)])
		return m.callValue(t, 1, nil)
	}
	combined, err := w.combine(m, items, results)
	if err != nil {
		return err
	}
	if w.picks {
		return m.finish(t, combined)
	}
	return m.finishChecked(t, combined)
}
