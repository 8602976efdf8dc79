package machine

import (
	"github.com/orchard/orchard/internal/core/rules"
)

// maxFailures is how often a model's call may fail, with nothing changed in between, before it is disabled.
const maxFailures = 3

// attempt is what the breaker keeps of the call that a delegation is making.
type attempt struct {
	Earlier int    `json:"earlier,omitempty"` // the call's failures when it began
	Wrote   string `json:"wrote,omitempty"`   // a digest of its writes, which count as a change only if it succeeds
}

// beginAttempt gives how often the delegation's next call has failed.
func (d *delegation) beginAttempt(m *Machine) int {
	if !m.Version.Has(rules.BreakersReset) {
		return m.Failures[d.Key]
	}
	if m.Failures[d.Key] > 0 && len(m.Variables) > 0 {
		m.noteChange(m.stateDigest())
	}
	d.attempt = attempt{Earlier: m.Failures[d.Key]}
	return d.Earlier
}

func (d *delegation) noteSuccess(m *Machine) {
	if !m.Version.Has(rules.BreakersReset) {
		return
	}
	delete(m.Failures, d.Key)
	if d.Wrote != "" {
		m.noteChange(d.Wrote)
	}
}

// noteFailure counts a failure. What the call itself has changed earns it no more attempts.
func (d *delegation) noteFailure(m *Machine) {
	m.Failures[d.Key] = max(m.Failures[d.Key], d.Earlier) + 1
	if m.Version.Has(rules.BreakersReset) && len(m.Variables) > 0 {
		m.rememberChange(m.stateDigest())
	}
}

// noteWrite follows a write that has succeeded.
func (m *Machine) noteWrite(t *task, c *workerCall) {
	if !c.Call.Writes || !m.watchesChanges() {
		return
	}
	written := digest(c.Name + "\x00" + string(c.Call.Args))
	if t.Ambient.Delegations == 0 {
		m.noteChange(written)
		return
	}
	for _, d := range m.delegations() {
		if m.Ledger.Within(t.Ambient.Scope, d.Span.Scope) {
			d.Wrote = digest(d.Wrote + written)
		}
	}
}

func (m *Machine) watchesChanges() bool {
	return len(m.Failures) > 0 && m.Version.Has(rules.BreakersReset)
}

// noteChange enables every call again. A change that has done so before does not, since making it again is a loop too.
func (m *Machine) noteChange(change string) {
	if m.watchesChanges() && !m.SeenChanges[change] {
		m.rememberChange(change)
		clear(m.Failures)
	}
}

func (m *Machine) rememberChange(change string) {
	if m.SeenChanges == nil {
		m.SeenChanges = map[string]bool{}
	}
	m.SeenChanges[change] = true
}

func (m *Machine) stateDigest() string {
	var all string
	for _, variable := range m.Variables {
		text := variable.String()
		m.fuel -= int64(len(text) * printFuel)
		all = digest(all + text)
	}
	return all
}
