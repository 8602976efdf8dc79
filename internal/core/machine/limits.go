package machine

import (
	"slices"

	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// Bounds on computation. Fuel is one unit for an instruction, or for bytesPerFuel bytes handled.
const (
	maxPasses    = 1_000_000
	maxCallDepth = 10_000
	maxTasks     = 100_000
	maxMemory    = 256 << 20
	measureEvery = 64 << 20
	idleFuel     = 1_000_000_000
	idleGrace    = 50_000_000 // for a catch to wind up in, after which the run fails
	bytesPerFuel = 4
	seekPerFuel  = 64
	routineFuel  = 20
	recordFuel   = 10_000
	effectFuel   = 1000
	reserveFuel  = 100
	throwFuel    = 150
	parseFuel    = 3 // for each byte of JSON
	printFuel    = 2 // for each byte of a collection's text
	frameSize    = 64
	taskSize     = 16 * value.ItemSize
)

var (
	errNoFuel = value.Errorf("runtime", "the program computed %d instructions without a model call, a tool or a wait", idleFuel)
	errPasses = value.Errorf("runtime", "a while loop made %d passes without a model call, a tool or a wait", maxPasses)
	errDepth  = value.Errorf("runtime", "calls nest more than %d deep", maxCallDepth)
	errTasks  = value.Errorf("runtime", "more than %d tasks are running or were never awaited", maxTasks)
	errMemory = value.Errorf("runtime", "the program's values take more than %d MiB", maxMemory>>20)
)

// charge accounts for bytes that were read or made.
func (m *Machine) charge(bytes int) {
	m.fuel -= int64(bytes / bytesPerFuel)
	m.Allocated += bytes
}

// chargeWalk accounts for comparing values of this kind and size; a collection's keys must be looked up.
func (m *Machine) chargeWalk(kind value.Kind, size int) {
	if kind == value.KindStr {
		size /= value.ItemSize
	}
	m.fuel -= int64(size / bytesPerFuel)
}

// chargeSeek accounts for finding a code point, which takes a search unless the text is ASCII.
func (m *Machine) chargeSeek(s value.Value) {
	switch {
	case s.Kind() != value.KindStr || s.Len() == s.Size():
	case m.Version.Has(rules.NoNeedlessCopies):
		m.fuel -= routineFuel
	default:
		m.fuel -= int64(s.Size() / seekPerFuel)
	}
}

func (m *Machine) checkResources() error {
	if m.Ending != nil {
		return nil
	}
	if m.Idle > idleFuel && !m.OutOfFuel {
		m.OutOfFuel = true
		return errNoFuel
	}
	if m.Allocated < measureEvery {
		return nil
	}
	m.Allocated = 0
	size := m.Footprint()
	m.fuel -= int64(size / value.ItemSize)
	if size <= maxMemory {
		return nil
	}
	if m.OutOfMemory { // catching the error again and again must not let it grow for ever
		m.end(&Outcome{Status: Failed, Kind: "runtime", Text: errMemory.Error()})
		return nil
	}
	m.OutOfMemory = true
	return errMemory
}

// weigher is a routine that holds text outside its task's stack.
type weigher interface{ weight() int }

func (g *generation) weight() int { return g.Conversation.weight() }
func (d *delegation) weight() int { return d.Conversation.weight() }
func (c *workerCall) weight() int { return len(c.Call.Args) + len(c.Shown) }
func (c *consent) weight() int    { return len(c.Summary) }

func (c *conversation) weight() int {
	size := len(c.System)
	for _, message := range c.Messages {
		size += int(message.Size())
	}
	return size
}

// Footprint estimates the bytes that the run keeps alive, and so the work of saving it.
func (m *Machine) Footprint() int {
	size := value.Footprint(m.roots(), maxMemory)
	for _, id := range sortedKeys(m.Tasks) {
		size += taskSize + len(m.Tasks[id].Frames)*frameSize
		for _, f := range m.Tasks[id].Frames {
			if f.Native == nil {
				continue
			}
			if r, ok := f.Native.routine.(weigher); ok {
				size += r.weight()
			}
		}
	}
	for _, e := range m.Exchanges {
		size += len(e.Goal) + len(e.Answer)
	}
	return size
}

// shelve accounts for the stacks of a task that has to wait, and frees the room that deeper calls left in them.
func (m *Machine) shelve(t *task) {
	m.Allocated += len(t.Frames)*frameSize + len(t.stack)*value.ItemSize
	t.stack, t.Frames = trimmed(t.stack), trimmed(t.Frames)
}

func trimmed[T any](items []T) []T {
	if cap(items) > 4*len(items)+32 {
		return slices.Clone(items)
	}
	return items
}

// roots lists the state variables, then each task's stack in order of task.
func (m *Machine) roots() []value.Value {
	roots := slices.Clone(m.Variables)
	for _, id := range sortedKeys(m.Tasks) {
		roots = append(roots, m.Tasks[id].stack...)
	}
	return roots
}

func sortedKeys[V any](table map[int]V) []int {
	keys := make([]int, 0, len(table))
	//workflowcheck:ignore the keys are sorted before use
	for key := range table {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}
