package service

import (
	"context"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
)

// finishPatience bounds the service of a run that has only its end left to record.
const finishPatience = 30 * time.Second

// Cancel stops a run, on a service that has connected. If it is too late for that and the
// run is an interrupted one of this data folder, it is served here until it has completed.
func (s *Service) Cancel(ctx context.Context, id string) (*runs.Run, error) {
	run, err := s.Runs.Cancel(ctx, id)
	if err != nil || !run.Committed || !run.Interrupted {
		return run, err
	}
	if finished, err := s.finish(ctx, id); err == nil {
		return finished, nil
	}
	return run, ctx.Err() // it is still committed, and `orch resume` says what keeps it from ending
}

func (s *Service) finish(ctx context.Context, id string) (*runs.Run, error) {
	ctx, cancel := context.WithTimeout(ctx, finishPatience)
	defer cancel()
	attendant := s.Attend(id, func(effect.Record) {})
	defer attendant.Leave()
	if _, err := attendant.Join(ctx); err != nil {
		return nil, err
	}
	return s.Runs.Wait(ctx, id)
}
