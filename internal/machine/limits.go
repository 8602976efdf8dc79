package machine

import (
	"slices"

	"github.com/orchard/orchard/internal/value"
)

// Bounds on computation. Fuel is one unit for an instruction, or for bytesPerFuel bytes handled.
const (
	maxPasses    = 1_000_000
	maxCallDepth = 10_000
	maxTasks     = 100_000
	maxMemory    = 512 << 20
	measureEvery = 128 << 20
	idleFuel     = 1_000_000_000
	idleGrace    = 50_000_000 // for a catch to wind up in, after which the run fails
	bytesPerFuel = 4
	routineFuel  = 20
	recordFuel   = 10_000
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
	size := value.Footprint(m.roots(), maxMemory)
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
