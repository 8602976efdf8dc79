package fork

import (
	"testing"

	historypb "go.temporal.io/api/history/v1"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs/history"
)

func TestWhatAForkCouldRepeat(t *testing.T) {
	for name, c := range map[string]struct {
		neverAgain, kept, want bool
		result                 *effect.Result
	}{
		"a payment that the fork keeps":    {neverAgain: true, result: &effect.Result{}, kept: true},
		"a payment that the fork gives up": {neverAgain: true, result: &effect.Result{}, want: true},
		"a payment in flight":              {neverAgain: true, want: true},
		"a payment in doubt":               {neverAgain: true, result: &effect.Result{Lost: "its worker died"}, want: true},
		"a payment that was never sent":    {neverAgain: true, result: &effect.Result{Unsent: true}},
		"a lookup":                         {result: &effect.Result{}},
		"a lookup in flight":               {},
		"a lookup that met a reset":        {result: &effect.Result{Reset: true}, want: true},
	} {
		var r repeats
		r.noteIssued(effect.Effect{Step: 3, Tool: &effect.ToolCall{NeverAgain: c.neverAgain}})
		if c.result != nil {
			r.noteResolved(contract.Given{Step: 3, Result: *c.result}, c.kept)
		}
		if got := r.possible(); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAResetMayHideAnEffect(t *testing.T) {
	started := &historypb.HistoryEvent{Attributes: &historypb.HistoryEvent_WorkflowExecutionStartedEventAttributes{
		WorkflowExecutionStartedEventAttributes: &historypb.WorkflowExecutionStartedEventAttributes{OriginalExecutionRunId: "original"},
	}}
	for runID, want := range map[string]bool{"original": false, "reset": true} {
		var r repeats
		r.noteExecution(&history.Execution{RunID: runID, Events: []*historypb.HistoryEvent{started}})
		if got := r.possible(); got != want {
			t.Errorf("the %s execution: got %v", runID, got)
		}
	}
}
