package fork

import (
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs/history"
)

// repeats watches the original's replay for a never-again effect that the fork could do a second time.
type repeats struct {
	found    bool
	inFlight map[int]bool // the steps of never-again effects that have no result yet
}

func (r *repeats) noteIssued(e effect.Effect) {
	if e.Tool == nil || !e.Tool.NeverAgain {
		return
	}
	if r.inFlight == nil {
		r.inFlight = map[int]bool{}
	}
	r.inFlight[e.Step] = true
}

// noteResolved takes a step's result. If the fork keeps that, it will not do the step again.
func (r *repeats) noteResolved(given contract.Given, kept bool) {
	sent := r.inFlight[given.Step] && !given.Result.Unsent
	if given.Result.Reset || (sent && !kept) {
		r.found = true
	}
	delete(r.inFlight, given.Step)
}

// noteExecution assumes the worst of a reset, since what it abandoned is not replayed.
func (r *repeats) noteExecution(e *history.Execution) {
	if e.Started().GetOriginalExecutionRunId() != e.RunID {
		r.found = true
	}
}

func (r *repeats) possible() bool { return r.found || len(r.inFlight) > 0 }
