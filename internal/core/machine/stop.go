package machine

import (
	"cmp"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
)

// A stop has two parts. First each task is frozen where it waits or would wait, unless it is in the middle of
// a write or an @unsafe call. Once those have finished, the frozen tasks are thrown an error that no
// program can catch. A delegation does, and ends as at a cap; if the error reaches the top, the turn halts.

const (
	stoppedKind = "stopped"
	// noStep is what a frozen task awaits, so that nothing wakes it.
	noStep = -1
)

// stopping is the request to stop.
type stopping struct {
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
}

func (s *stopping) String() string { return attributed("stopped", cmp.Or(s.By, "request"), s.Reason) }

// IsStopping reports whether the run has been told to stop.
func (m *Machine) IsStopping() bool { return m.Stop != nil }

func (m *Machine) isStop(e *thrown) bool { return m.Stop != nil && e.kind() == stoppedKind }

func (m *Machine) stop(l effect.Letter) {
	m.Stop = &stopping{By: l.By, Reason: l.Reason}
	m.StoppedBy, m.Cap = contract.StoppedByRequest, nil
	m.record(m.Tasks[rootTask], effect.Record{Kind: "stop", Text: m.Stop.String(), By: l.By})
	if m.root().Phase == locking { // It has no turn to commit.
		m.Cancel()
		return
	}
	for _, step := range sortedKeys(m.Pending) {
		if p := m.Pending[step]; p.Effect.Tool == nil || !p.Effect.Tool.Writes {
			m.interrupt(p)
		}
	}
	m.wakeOnSettlement()
}

// interrupt withdraws an effect and freezes its task, unless an @unsafe call needs it to finish.
func (m *Machine) interrupt(p *pending) {
	if p == nil || p.Canceled || p.Deadline || p.Task == rootTask {
		return
	}
	t, request := m.Tasks[p.Task], p.Effect.Approval
	if t != nil && t.Ambient.Unsafe && request == nil && p.Effect.Receive == nil {
		return
	}
	if request != nil {
		m.closeRequest(p.Effect, &effect.Answer{ID: request.ID, By: m.Stop.By, Reason: "the run was stopped"})
	}
	m.cancelEffect(p.Effect.Step)
	if t != nil {
		t.freeze()
	}
}

func (t *task) freeze() { t.Parked, t.Awaits = true, noStep }

// windDown is for a machine with nothing to compute. It reports whether it has given it more.
func (m *Machine) windDown() (thrown bool) {
	if m.Stop == nil || m.Ending != nil {
		return false
	}
	for _, step := range sortedKeys(m.Pending) {
		if p := m.Pending[step]; !p.Canceled && !p.Deadline {
			return false
		}
	}
	for _, id := range sortedKeys(m.Tasks) {
		if t := m.Tasks[id]; t != nil && t.Awaits == noStep {
			t.Awaits, thrown = 0, true
			m.wake(id)
			m.throw(t, value.Errorf(stoppedKind, "%s", m.Stop))
		}
	}
	return thrown
}
