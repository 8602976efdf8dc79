package runs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/errgroup"
)

const (
	deletionPoll = 200 * time.Millisecond
	// closingPatience bounds the wait for the list to show that executions have ended.
	closingPatience = 10 * time.Second
	runIDsInQuery   = 50
)

// Delete ends executions and deletes them. It waits until the deadline for the server to have
// neither their histories nor their entries in its list, and gives those of which it still has one.
func (s *Service) Delete(ctx context.Context, all []Execution, deadline time.Time) (left []Execution, err error) {
	err = forEach(all, func(e Execution) error {
		if !e.Open {
			return nil
		}
		return s.terminate(ctx, e.ID, e.RunID, "erased")
	})
	if err != nil {
		return nil, err
	}
	// The server may write an execution's end to its list after it has deleted the entry, which then stays.
	if _, err := await(ctx, all, time.Now().Add(closingPatience), s.notListedAsEnded); err != nil {
		return nil, err
	}
	err = forEach(all, func(e Execution) error {
		_, err := s.Client.WorkflowService().DeleteWorkflowExecution(ctx, &workflowservice.DeleteWorkflowExecutionRequest{
			Namespace: s.Namespace, WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: e.ID, RunId: e.RunID},
		})
		if err != nil && !isNotFound(err) {
			return fmt.Errorf("deleting a history of run %s: %w", e.ID, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return await(ctx, all, deadline, s.notGone)
}

func forEach(all []Execution, do func(Execution) error) error {
	var group errgroup.Group
	group.SetLimit(lookupsAtOnce)
	for _, e := range all {
		group.Go(func() error { return do(e) })
	}
	return group.Wait()
}

// await narrows executions down to those that are pending, until there are none or the deadline has passed.
func await(ctx context.Context, left []Execution, deadline time.Time, pending func(context.Context, []Execution) ([]Execution, error)) ([]Execution, error) {
	for {
		var still []Execution
		for batch := range slices.Chunk(left, runIDsInQuery) {
			some, err := pending(ctx, batch)
			if err != nil {
				return nil, err
			}
			still = append(still, some...)
		}
		if left = still; len(left) == 0 || time.Now().After(deadline) {
			return left, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(deletionPoll):
		}
	}
}

func (s *Service) notListedAsEnded(ctx context.Context, batch []Execution) (pending []Execution, err error) {
	entries, err := s.entries(ctx, batch)
	for _, e := range batch {
		if entry, listed := entries[e.RunID]; !listed || entry.Open {
			pending = append(pending, e)
		}
	}
	return pending, err
}

func (s *Service) notGone(ctx context.Context, batch []Execution) (pending []Execution, err error) {
	entries, err := s.entries(ctx, batch)
	if err != nil {
		return nil, err
	}
	for _, e := range batch {
		if _, listed := entries[e.RunID]; !listed {
			start, err := s.loadStart(ctx, e.ID, e.RunID)
			if err != nil {
				return nil, err
			}
			if start == nil {
				continue
			}
		}
		pending = append(pending, e)
	}
	return pending, nil
}

// entries gives what the list has of some executions, by run ID. Those are UUIDs, which need no escaping.
func (s *Service) entries(ctx context.Context, batch []Execution) (map[string]Execution, error) {
	runIDs := make([]string, len(batch))
	for i, e := range batch {
		runIDs[i] = "'" + e.RunID + "'"
	}
	entries := map[string]Execution{}
	for page, err := range s.pages(ctx, "RunId IN ("+strings.Join(runIDs, ", ")+")") {
		if err != nil {
			return nil, err
		}
		for _, info := range page {
			entries[info.GetExecution().GetRunId()] = executionOf(info)
		}
	}
	return entries, nil
}
