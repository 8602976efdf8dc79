package machine

import (
	"slices"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// reusedFrom is the length from which it is cheaper to see whether a collection is still shared than to copy it.
const reusedFrom = 32

// target is a variable that is being assigned.
type target struct {
	variable *value.Value
	isCell   bool
}

// holders is how many the variable's own value has, if it is shared with nothing.
func (g target) holders() int {
	if g.isCell {
		return 1
	}
	return 0
}

func (g target) store(v value.Value) {
	if g.isCell && !value.Same(v, *g.variable) {
		v.Hold()
	}
	*g.variable = v
}

// reuse tells an update how many of the collections along its path nothing else can reach. operands are its keys and its value.
func (m *Machine) reuse(g target, operands []value.Value) (how value.Reuse) {
	if !m.Version.Has(rules.NoNeedlessCopies) {
		return how
	}
	how.Growable = true
	var room [4]value.Value
	along, copying := room[:0], 0
	for v, path := *g.variable, operands[:len(operands)-1]; len(path) > 0 && v.IsCollection(); path = path[1:] {
		along = append(along, v)
		if !v.IsOwned() {
			copying += v.Len()
		}
		if len(path) > 1 {
			v, _ = value.Index(v, path[0]) // The update tells of a key that is wrong.
		}
	}
	if copying < reusedFrom {
		return how
	}
	holders := g.holders()
	for _, v := range along {
		if !v.IsOwned() && (v.Holders() > holders || !m.isUnreachable(v, g.variable, operands, copying)) {
			break
		}
		how.Levels, holders = how.Levels+1, 1
	}
	return how
}

// isUnreachable reports whether no stack or state variable will read v again, apart from one variable.
// It gives up where looking would cost more than a copy of some length.
func (m *Machine) isUnreachable(v value.Value, apart *value.Value, popped []value.Value, length int) bool {
	if len(m.Tasks) > length || slices.ContainsFunc(popped, func(other value.Value) bool { return value.Same(v, other) }) {
		return false
	}
	for i := range m.Variables {
		if value.Same(v, m.Variables[i]) && &m.Variables[i] != apart {
			return false
		}
	}
	patience := 4 * length
	for _, id := range sortedKeys(m.Tasks) {
		t := m.Tasks[id]
		if patience -= len(t.stack); patience < 0 {
			return false
		}
		m.fuel -= int64(routineFuel + len(t.stack)/2)
		for i := range t.stack {
			if !value.Same(v, t.stack[i]) || &t.stack[i] == apart {
				continue
			}
			if m.mayRead(t, i) {
				return false
			}
			t.stack[i] = value.Null // or a snapshot would hold the collection twice
		}
	}
	return true
}

// mayRead reports whether a task may yet read a place on its stack.
func (m *Machine) mayRead(t *task, at int) bool {
	frame := len(t.Frames) - 1
	for frame >= 0 && t.Frames[frame].Base > at {
		frame--
	}
	if frame < 0 || t.Frames[frame].Native != nil {
		return true
	}
	f := &t.Frames[frame]
	slot := at - f.Base
	if slot >= m.program.Funcs[f.Func].Slots || m.isLive(slotAt{f.Func, f.PC, slot}) {
		return true
	}
	return slices.ContainsFunc(t.Blocks, func(b block) bool {
		return b.Frame == frame && b.Handler >= 0 && m.isLive(slotAt{f.Func, b.Handler, slot})
	})
}

type slotAt struct{ fn, pc, slot int }

// isLive reports whether code that goes on from an instruction may read a slot before it writes it.
func (m *Machine) isLive(place slotAt) bool {
	live, known := m.liveness[place]
	if !known {
		live = m.program.readsFirst(place)
		if m.liveness == nil {
			m.liveness = map[slotAt]bool{}
		}
		m.liveness[place] = live
	}
	return live
}

func (p *Program) readsFirst(place slotAt) bool {
	code, slot := p.Funcs[place.fn].Code.Instrs, int32(place.slot)
	seen := make([]bool, len(code))
	for starts := []int{place.pc}; len(starts) > 0; starts = starts[1:] {
	path:
		for pc := starts[0]; pc < len(code) && !seen[pc]; pc++ {
			seen[pc] = true
			switch in := code[pc]; {
			case in.Op == ir.OpLoad && in.A == slot, in.Op == ir.OpNext && in.B == slot,
				in.Op == ir.OpUpdate && p.Places[in.A].Root == ir.RootSlot && p.Places[in.A].Index == slot:
				return true
			case in.Op == ir.OpReturn, in.A == slot && (in.Op == ir.OpStore || in.Op == ir.OpNewCell || in.Op == ir.OpIterate || in.Op == ir.OpRepeat):
				break path
			case in.Op == ir.OpJump:
				starts = append(starts, int(in.A))
				break path
			case in.Op == ir.OpResume:
				starts = append(starts, jumpsOut(code)...)
			case in.Op.Branches():
				starts = append(starts, int(in.A))
			}
		}
	}
	return false
}

// mayChange reports whether a method that cannot fail from here on may change its receiver, which it has popped, and give that.
func (m *Machine) mayChange(t *task, c methodCall) bool {
	f := t.top()
	var g target
	switch next := m.program.Funcs[f.Func].Code.Instrs[f.PC]; {
	case next.Op == ir.OpStore:
		g.variable = &t.locals()[next.A]
	case next.Op == ir.OpStoreState:
		g.variable = &m.Variables[next.A]
	case next.Op == ir.OpStoreCell && value.Same(t.locals()[next.A].Cell().Value, c.receiver):
		g.isCell = true
	}
	return c.receiver.Holders() <= g.holders() && m.isUnreachable(c.receiver, g.variable, c.args, c.receiver.Len())
}

// mayGrow reports whether a merge is of a large map, and cannot fail half done.
func mayGrow(c methodCall) bool {
	return c.receiver.Kind() == value.KindMap && c.receiver.Len() >= reusedFrom && c.receiver.Size()+2*c.args[0].Size() <= value.MaxSize
}

// mergeInto copies the receiver only if something else can reach it.
func (m *Machine) mergeInto(c methodCall) (merged value.Value, err error) {
	var how value.Reuse
	if m.mayChange(c.task, c) {
		how.Levels = 1
	}
	merged = c.receiver
	for _, e := range c.args[0].Entries() {
		var copied int
		if merged, copied, err = value.Update(merged, []value.Value{value.Str(e.Key)}, e.Value, how); err != nil {
			break
		}
		m.charge(copied * 2 * value.ItemSize)
	}
	return merged, err
}

// quickMethods keep no part of a buffer of their receiver or their arguments. Any other method may, and costs as much as a copy.
var quickMethods = []string{"length", "contains", "get", "first", "head", "last", "tail", "remove", "slice", "merge"}

func (m *Machine) lend(c methodCall) {
	if slices.Contains(quickMethods, c.name) {
		return
	}
	c.receiver.Keep()
	for _, arg := range c.args {
		arg.Keep()
	}
}

// interpolate adds to the first part in place, if that is a long text, so that s = "{s}…" costs only what it adds.
func (m *Machine) interpolate(parts []value.Value) (value.Value, error) {
	const appendedFrom = 256
	if len(parts) < 2 || parts[0].Kind() != value.KindStr || parts[0].Size() < appendedFrom || !m.Version.Has(rules.NoNeedlessCopies) {
		return m.join(parts, value.Str(""))
	}
	rest, err := m.join(parts[1:], value.Str(""))
	if err != nil {
		return rest, err
	}
	return m.arith('+', parts[0], rest)
}
