package machine

import "slices"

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

// Extend gives a @timeout, a request or a receive more time. A sleep ends when it would have.
func (m *Machine) Extend(step int, millis int64) {
	if p := m.Pending[step]; p != nil && (p.Deadline || p.Effect.Timer == nil) {
		p.Effect = p.Effect.Postponed(millis)
	}
}
