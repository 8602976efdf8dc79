package service

import (
	"context"
	"time"

	"github.com/orchard/orchard/internal/runs"
)

// upgradePatience bounds the wait for runs to reach a safe point, which a call in flight puts off.
const upgradePatience = 15 * time.Second

// PlanUpgrade tells what another program would keep of an open run, or why it cannot move. It calls and writes nothing.
func (s *Service) PlanUpgrade(ctx context.Context, id string, r MoveRequest) (*Move, error) {
	return s.plan(ctx, id, r, func(state runs.State) string {
		if state.Open() {
			return ""
		}
		return "it has ended, as " + string(state)
	})
}

// AskUpgrade asks a run to make a possible move, which is then pending.
func (s *Service) AskUpgrade(ctx context.Context, m *Move) error {
	asked, err := s.storeTarget(ctx, m)
	if err != nil {
		return err
	}
	if m.asked.ID, err = s.Runs.AskUpgrade(ctx, m.ID, asked); err != nil {
		return err
	}
	m.Outcome = Pending
	return nil
}

// AwaitUpgrades waits a while for the pending moves among these, and notes what comes of each.
func (s *Service) AwaitUpgrades(ctx context.Context, moves ...*Move) error {
	deadline := time.Now().Add(upgradePatience)
	for _, m := range moves {
		if m.Outcome != Pending {
			continue
		}
		outcome, err := s.Runs.AwaitUpgrade(ctx, m.ID, m.asked.ID, deadline)
		switch {
		case err != nil:
			return err
		case outcome == nil:
		case outcome.Moved:
			m.Outcome = Moved
		default:
			m.Refuse(outcome.Reason)
		}
	}
	return nil
}
