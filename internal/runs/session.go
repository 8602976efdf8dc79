package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// OpenTurns gives the open runs of an agent in a session, oldest first.
// The server's list lags behind, so this folder's own runs are looked at whatever it says.
func (s *Service) OpenTurns(ctx context.Context, agent, session string) ([]Summary, error) {
	filter := Filter{Agent: agent, Session: session, Open: true}
	turns, err := s.Select(ctx, filter, 0)
	if err != nil {
		return nil, err
	}
	claims, err := s.Claims.list()
	if err != nil {
		return nil, err
	}
	for _, claim := range claims {
		run, err := s.Describe(ctx, claim.id)
		if errors.Is(err, ErrNotFound) || slices.ContainsFunc(turns, func(t Summary) bool { return t.ID == claim.id }) {
			continue
		}
		if err != nil {
			return nil, err
		}
		matches, err := s.matches(ctx, filter, run)
		if err != nil {
			return nil, err
		}
		if matches {
			turns = append(turns, run.Summary)
		}
	}
	slices.SortStableFunc(turns, func(a, b Summary) int { return a.Started.Compare(b.Started) })
	return turns, nil
}

const (
	listingPatience = 3 * time.Second
	listingPoll     = 20 * time.Millisecond
)

// AwaitListing waits a while for the server's list to have a run that has just been started, so that the next starter sees it.
func (s *Service) AwaitListing(ctx context.Context, id string) {
	ctx, cancel := context.WithTimeout(ctx, listingPatience)
	defer cancel()
	query := "ExecutionStatus = 'Running'"
	if plainName.MatchString(id) {
		query = fmt.Sprintf("WorkflowId = '%s'", id)
	}
	for ; ; time.Sleep(listingPoll) {
		for page, err := range s.pages(ctx, query) {
			if err != nil { // The run has started all the same.
				return
			}
			for _, info := range page {
				if info.GetExecution().GetWorkflowId() == id {
					return
				}
			}
		}
	}
}
