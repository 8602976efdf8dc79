// Package audit replays a run and checks that its history holds just what the workflow would write again.
package audit

import (
	"cmp"
	"encoding/json"
	"fmt"

	historypb "go.temporal.io/api/history/v1"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs/history"
)

// Report is an audit's finding, in the shape that --json prints. After a mismatch it covers only what was replayed.
type Report struct {
	ID         string       `json:"id"`
	OK         bool         `json:"ok"`
	Mismatch   *Mismatch    `json:"mismatch,omitempty"`
	Executions int          `json:"executions"`
	Events     int          `json:"events"`
	Usage      policy.Usage `json:"usage"`
	StoppedBy  string       `json:"stopped_by,omitempty"`
	// FromSnapshot is set when the run's first executions are missing, so what they did is taken on trust.
	FromSnapshot bool `json:"from_snapshot,omitempty"`
	// Open is set when the history stops before the run's end.
	Open      bool              `json:"open,omitempty"`
	Decisions []effect.Decision `json:"decisions"`
}

// Mismatch is the first event that disagrees with the replay.
type Mismatch struct {
	Execution string `json:"execution"` // Temporal's run ID
	Event     int64  `json:"event"`
	Type      string `json:"type"`
	Reason    string `json:"reason"`
}

func (m *Mismatch) String() string {
	return fmt.Sprintf("event %d (%s) of execution %s: %s", m.Event, m.Type, m.Execution, m.Reason)
}

func mismatch(e *history.Execution, event *historypb.HistoryEvent, reason error) *Mismatch {
	if reason == nil {
		return nil
	}
	return &Mismatch{e.RunID, event.GetEventId(), event.GetEventType().String(), reason.Error()}
}

// Run audits a chain of executions. Its error means that history could not be read.
func Run(chain history.Chain) (*Report, error) {
	r := &Report{Decisions: []effect.Decision{}}
	var previous *history.Execution
	for e, err := range chain {
		if err != nil {
			return nil, err
		}
		if previous == nil {
			r.ID, r.FromSnapshot = e.Workflow, e.Resumed() || e.Retry() != nil
			r.inherit(e)
		} else {
			r.Mismatch = mismatch(e, e.Events[0], follows(e, previous))
		}
		r.Mismatch = cmp.Or(r.Mismatch, r.replay(e))
		if r.Mismatch != nil {
			return r, nil
		}
		previous = e
	}
	r.OK = true
	return r, nil
}

// inherit takes the usage that came with a snapshot, for when no worker has restored it yet.
func (r *Report) inherit(e *history.Execution) {
	if e.Resumed() {
		_ = json.Unmarshal(e.Started().GetMemo().GetFields()[contract.MemoUsage].GetData(), &r.Usage) // a replay replaces it
	}
}

func (r *Report) replay(e *history.Execution) *Mismatch {
	r.Executions, r.Events, r.Open = r.Executions+1, r.Events+len(e.Events), !e.EndsRun()
	asked := &requests{activities: map[string]json.RawMessage{}}
	err := e.Replay(contract.Hooks{
		Paused:  func(_ string, p contract.Progress) { r.Usage, r.StoppedBy = p.Usage, p.StoppedBy },
		Decided: func(_ string, d effect.Decision) { r.Decisions = append(r.Decisions, d) },
	}, asked)
	for _, event := range e.Events {
		if reason := asked.check(event); reason != nil {
			return mismatch(e, event, reason)
		}
	}
	if err != nil {
		return mismatch(e, e.Last(), fmt.Errorf("the replay failed at or before it: %s", value.Clip(err.Error(), maxReason)))
	}
	return nil
}
