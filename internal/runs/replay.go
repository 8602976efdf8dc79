package runs

import (
	"context"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs/history"
)

// History reads the histories of the runs.
func (s *Service) History() history.Source {
	return history.Source{Client: s.Client, Storage: s.Storage}
}

// addProgress says where the run's current execution last paused.
func (s *Service) addProgress(ctx context.Context, run *Run) error {
	progress, err := s.progressOf(ctx, run)
	if progress != nil {
		run.setProgress(progress)
	}
	if run.Holder != "" {
		run.Holder = s.Behind(ctx, run.ID, run.Holder)
	}
	return err
}

func (r *Run) setProgress(progress *contract.Progress) {
	r.Usage, r.MaxSpend, r.Cap, r.Unused = progress.Usage, progress.MaxSpend, progress.Cap, progress.Unused
	if progress.StoppedBy != "" {
		r.StoppedBy = &progress.StoppedBy
	}
	if !r.State.Open() {
		return
	}
	r.Budgets, r.Pending, r.Approvals, r.Holder = progress.Budgets, progress.Pending, progress.Approvals, progress.LockedBy
	r.Events, r.Kept = progress.Events, progress.Kept
	if len(r.Approvals)+len(r.Events) > 0 || r.Holder != "" {
		r.State = Waiting
	}
}
