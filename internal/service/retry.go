package service

import (
	"context"
	"fmt"

	"github.com/orchard/orchard/internal/runs"
)

// PlanRetry tells what a retry would keep of an ended run, or why there can be none. It calls and writes nothing.
func (s *Service) PlanRetry(ctx context.Context, id string, r MoveRequest) (*Move, error) {
	return s.plan(ctx, id, r, func(state runs.State) string {
		if state.Open() {
			return "it has not ended"
		}
		return ""
	})
}

// StartRetry makes a possible retry on the run's own queue, which must be one that workers share.
// If another retry came first, the error is of the kind Exists.
func (s *Service) StartRetry(ctx context.Context, m *Move) error {
	request, err := s.retryRequest(ctx, m)
	if err != nil {
		return err
	}
	return s.Runs.StartOn(ctx, m.run.Queue, request)
}

// Retry makes a possible retry in this process, in the folder where the run began. Its errors are as Start's.
func (a *Attendant) Retry(ctx context.Context, m *Move) error {
	p, err := a.service.programForRetry(ctx, m)
	if err != nil {
		return err
	}
	request, err := a.service.retryRequest(ctx, m)
	if err != nil {
		return err
	}
	return a.Start(ctx, p, request)
}

// programForRetry fails if this process could not serve the retry.
func (s *Service) programForRetry(ctx context.Context, m *Move) (p *Program, err error) {
	origin := m.run.Origin
	if _, err := ExistingFolder(origin.Folder); err != nil {
		return nil, refuse(NotFound, "run %s must go on where it began: %w", m.ID, err)
	}
	if m.to != nil {
		p = &Program{Program: m.to.Program, Folder: origin.Folder, File: origin.File}
	} else if p, err = storedProgram(ctx, s.Node.Store, origin); err != nil {
		return nil, fmt.Errorf("run %s: %w", m.ID, err)
	}
	return p, p.checkRunnable()
}

func (s *Service) retryRequest(ctx context.Context, m *Move) (runs.Request, error) {
	asked, err := s.storeTarget(ctx, m)
	if err != nil {
		return runs.Request{}, err
	}
	return s.Runs.RetryOf(ctx, m.run, asked)
}
