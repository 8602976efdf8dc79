package runs

import (
	"context"

	"github.com/orchard/orchard/internal/runs/history"
)

// Starts gives the executions that led to one, newest first and each with only its first event, as far back as the server has them.
func (s *Service) Starts(ctx context.Context, id, runID string) history.Chain {
	return func(yield func(*history.Execution, error) bool) {
		seen := map[string]bool{"": true} // Whoever starts a retry may name any execution.
		for !seen[runID] {
			seen[runID] = true
			start, err := s.loadStart(ctx, id, runID)
			if err == nil && (start == nil || !yield(start, nil)) {
				return
			}
			if err == nil {
				runID, err = s.History().Before(ctx, start)
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
	}
}
