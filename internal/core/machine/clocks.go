package machine

import (
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
)

// IdleDeadlines gives the steps of the @timeouts whose calls have none of the busy steps beneath them.
// While the machine is not run, such a call can do nothing about its time.
func (m *Machine) IdleDeadlines(busy []int) (idle []int) {
	occupied := map[int]bool{}
	for _, step := range busy {
		if p := m.Pending[step]; p != nil && !p.Deadline {
			for id := range m.Ledger.Chain(p.Scope) {
				occupied[id] = true
			}
		}
	}
	return slices.DeleteFunc(sortedKeys(m.Pending), func(step int) bool {
		return !m.Pending[step].Deadline || occupied[m.Pending[step].Scope]
	})
}

// Extend gives a @timeout or a request more time.
func (m *Machine) Extend(step int, millis int64) {
	switch p := m.Pending[step]; {
	case p == nil:
	case p.Deadline:
		p.Effect.Timer = &effect.Timer{Until: p.Effect.Timer.Until + millis}
	case p.Effect.Approval != nil:
		extended := *p.Effect.Approval
		extended.Until += millis
		p.Effect.Approval = &extended
	}
}
