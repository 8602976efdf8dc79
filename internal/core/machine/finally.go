package machine

import (
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// A finally runs with two values on the stack: the one that is on its way out, and a list of ints that
// says how it was leaving. OpResume then goes on leaving in that way. At the end of the try the list is null.
const (
	leftByThrow  = iota // then the func, pc and more of each site
	leftByReturn        // then the activation that it returns from
	leftByReply
	leftByJump // then the place of the OpUnwind
)

func wayOut(numbers ...int) value.Value {
	items := make([]value.Value, len(numbers))
	for i, n := range numbers {
		items[i] = value.Int(int64(n))
	}
	return value.List(items)
}

func (e *thrown) wayOut() value.Value {
	numbers := []int{leftByThrow}
	for _, s := range e.Sites {
		numbers = append(numbers, s.Func, s.PC, s.More)
	}
	return wayOut(numbers...)
}

// resumeLeaving is the end of a finally.
func (m *Machine) resumeLeaving(t *task) error {
	way, v := t.pop().Items(), t.pop()
	if way == nil {
		t.push(v)
		return nil
	}
	number := func(i int) int { return int(way[i].Int()) }
	switch number(0) {
	case leftByThrow:
		e := &thrown{value: v}
		for i := 1; i < len(way); i += 3 {
			e.Sites = append(e.Sites, site{Func: number(i), PC: number(i + 1), More: number(i + 2)})
		}
		return e
	case leftByReturn:
		return m.escape(t, number(1), v)
	case leftByReply:
		m.reply(t, v)
	case leftByJump:
		t.top().PC = number(1)
	}
	return nil
}

// lastFinally gives the place of the innermost finally among t's blocks, or -1.
// It looks outward only as long as the blocks are among those that are being left.
func (t *task) lastFinally(left func(i int, b *block) bool) int {
	for i := len(t.Blocks) - 1; i >= 0 && left(i, &t.Blocks[i]); i-- {
		if t.Blocks[i].Finally {
			return i
		}
	}
	return -1
}

// enterFinally abandons all that lies within one of t's blocks, and runs its finally.
func (m *Machine) enterFinally(t *task, at int, v, way value.Value) {
	b := t.Blocks[at]
	m.unwind(t, b.Frame+1, nil)
	for len(t.Blocks) > at {
		m.leaveBlock(t)
	}
	t.stack = append(t.stack[:b.Height], v, way)
	t.top().PC = b.Handler
	m.wake(t.ID)
}

// finallyBeforeJump reports whether a break or a continue, which keeps this many blocks, has to run a finally first.
func (m *Machine) finallyBeforeJump(t *task, kept int) bool {
	at := t.lastFinally(func(i int, _ *block) bool { return i >= kept })
	if at >= 0 {
		m.enterFinally(t, at, value.Null, wayOut(leftByJump, t.top().PC-1))
	}
	return at >= 0
}

// jumpsOut gives the places of a function's breaks and continues, at any of which it may go on after a finally.
func jumpsOut(code []ir.Instr) (places []int) {
	for pc, in := range code {
		if in.Op == ir.OpUnwind {
			places = append(places, pc)
		}
	}
	return places
}

// finallyBeforeReturn reports whether a return from a frame of owner, which is t or a task that t maps for, has to run a finally first.
func (m *Machine) finallyBeforeReturn(t, owner *task, frame, home int, v value.Value) bool {
	for ; ; t = m.mapperOf(t) {
		if at := t.lastFinally(func(_ int, b *block) bool { return t != owner || b.Frame >= frame }); at >= 0 {
			m.enterFinally(t, at, v, wayOut(leftByReturn, home))
			return true
		}
		if t == owner {
			return false
		}
	}
}

// finallyBeforeReply looks in t, and then in each task that waits for it, as far as the reply reaches.
func (m *Machine) finallyBeforeReply(t *task, v value.Value) bool {
	call, waiting := t.Ambient.ReplyCall, t
	// Tasks can wait for each other in a ring.
	for range len(m.Tasks) {
		if at := waiting.lastFinally(func(_ int, b *block) bool { return b.Outer.ReplyCall == call }); at >= 0 {
			m.enterFinally(waiting, at, v, wayOut(leftByReply))
			if waiting != t {
				m.discard(t)
			}
			return true
		}
		if waiting = m.Tasks[waiting.Watcher]; waiting == nil {
			break
		}
	}
	return false
}

// returnFromFrame returns from the top frame.
func (m *Machine) returnFromFrame(t *task, v value.Value) error {
	if m.finallyBeforeReturn(t, t, len(t.Frames)-1, t.top().Activation, v) {
		return nil
	}
	return m.finish(t, v)
}
