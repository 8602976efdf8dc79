package machine

import (
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
)

// Fork makes a restored machine, which has loaded its state, a run of its own, in a session that nobody else uses.
// With mayRepeat, it asks before each never-again effect.
func (m *Machine) Fork(id, session string, attended, mayRepeat bool, now int64) {
	m.ID, m.Session, m.Attended, m.Triggered = id, session, attended, false
	m.AsksBeforeRepeats = m.AsksBeforeRepeats || mayRepeat
	m.root().Locks = nil
	for i := range m.Changed { // the session's copy may hold what the original went on to write
		m.Changed[i] = true
	}
	for _, s := range m.spans() {
		s.Since += now - m.Now
	}
	for _, step := range sortedKeys(m.Pending) {
		p := m.Pending[step]
		p.Effect = p.Effect.Postponed(now - m.Now)
		if p.Effect.Commit != nil {
			p.Effect.Commit.Locked = nil
		}
	}
	m.Now = now
}

// Withhold takes back the effects that a fork must not simply do again: never-again ones, which then ask, and cancelled ones.
func (m *Machine) Withhold() {
	for _, step := range sortedKeys(m.Pending) {
		if p := m.Pending[step]; p.Canceled || (p.Effect.Tool != nil && p.Effect.Tool.NeverAgain) {
			m.Resolve(step, effect.Result{Unsent: true})
		}
	}
}

// NoteReset tells the machine that it repeats steps of its own, and what the run had used before it was set back.
func (m *Machine) NoteReset(execution string, abandoned policy.Usage) {
	m.AsksBeforeRepeats = true
	m.RequestSuffix = "-" + execution[max(len(execution)-4, 0):]
	before := m.Ledger.Usage
	m.Ledger.Usage = before.AtLeast(abandoned)
	whole := m.Ledger.Scopes[runScope]
	whole.Spent = whole.Spent.Plus(m.Ledger.Usage.Spend - before.Spend)
	whole.Unconfirmed = whole.Unconfirmed.Plus(m.Ledger.Usage.Unconfirmed - before.Unconfirmed)
}
