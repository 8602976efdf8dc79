package history

import (
	"context"
	"errors"
	"strconv"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
)

// A run has one open execution at a time, so all of them have an order, those that a reset has abandoned included.

// Outline is what the server says of an execution without reading its history.
type Outline struct {
	RunID        string
	Open         bool
	Length       int64     // of its history
	Began, Ended time.Time // one that a reset has made began at the reset
}

// Describe outlines an execution, or the current one if runID is empty.
func (s Source) Describe(ctx context.Context, workflow, runID string) (Outline, error) {
	described, err := s.Client.DescribeWorkflowExecution(ctx, workflow, runID)
	if err != nil {
		return Outline{}, explain(workflow, err)
	}
	info := described.GetWorkflowExecutionInfo()
	return Outline{
		RunID: info.GetExecution().GetRunId(), Open: info.GetCloseTime() == nil || info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING,
		Length: info.GetHistoryLength(), Began: info.GetStartTime().AsTime(), Ended: info.GetCloseTime().AsTime(),
	}, nil
}

// IsReset reports whether an execution begins with events that a reset kept of another.
func (s Source) IsReset(ctx context.Context, workflow, runID string) (bool, error) {
	e, err := load(ctx, s.Client, workflow, runID, true)
	return err == nil && e.Started().GetOriginalExecutionRunId() != runID, err
}

// First gives the run ID of the oldest execution that the server has of a run.
func (s Source) First(ctx context.Context, workflow string) (first string, err error) {
	err = s.walkBack(ctx, workflow, func(runID string) (bool, error) {
		first = runID
		return true, nil
	})
	return first, err
}

// walkBack visits the current execution and then each that it stems from, until visit reports false.
func (s Source) walkBack(ctx context.Context, workflow string, visit func(runID string) (bool, error)) error {
	current, err := s.Describe(ctx, workflow, "")
	if err != nil {
		return err
	}
	seen := map[string]bool{"": true} // Whoever starts a retry may name any execution.
	for runID := current.RunID; !seen[runID]; {
		seen[runID] = true
		e, err := load(ctx, s.Client, workflow, runID, true)
		if errors.Is(err, ErrNotFound) && runID != current.RunID {
			return nil // It has expired.
		}
		if err != nil {
			return err
		}
		if more, err := visit(runID); err != nil || !more {
			return err
		}
		if original := e.Started().GetOriginalExecutionRunId(); original != runID {
			runID = original
		} else if runID, err = e.previous(ctx, s.Client); err != nil {
			return err
		}
	}
	return nil
}

// After gives the execution with which a retry or a reset went on after one had ended, or "" if none has.
func (s Source) After(ctx context.Context, workflow, ended string) (next string, err error) {
	last, err := s.Describe(ctx, workflow, ended)
	if err != nil {
		return "", err
	}
	var oldest Outline // of those that began later
	related := false
	err = s.walkBack(ctx, workflow, func(runID string) (bool, error) {
		described, err := s.Describe(ctx, workflow, runID)
		if err != nil || !described.Began.After(last.Began) {
			related = true
			return false, err
		}
		oldest = described
		return true, nil
	})
	if err != nil || !related || oldest.RunID == "" {
		return "", err
	}
	return s.firstBetween(ctx, workflow, last, oldest)
}

// firstBetween asks the server's list for a branch that a later reset has abandoned, to which nothing else leads.
func (s Source) firstBetween(ctx context.Context, workflow string, from, to Outline) (runID string, err error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: "WorkflowId = " + strconv.Quote(workflow)}
	for {
		page, err := s.Client.ListWorkflow(ctx, request)
		if _, unwritable := errors.AsType[*serviceerror.InvalidArgument](err); unwritable {
			return to.RunID, nil // The ID cannot be written in a query.
		}
		if err != nil {
			return "", explain(workflow, err)
		}
		for _, info := range page.GetExecutions() {
			listed := Outline{RunID: info.GetExecution().GetRunId(), Began: info.GetStartTime().AsTime()}
			if listed.RunID != from.RunID && listed.Began.After(from.Began) && listed.Began.Before(to.Began) {
				to = listed
			}
		}
		request.NextPageToken = page.GetNextPageToken()
		if len(request.NextPageToken) == 0 {
			return to.RunID, nil
		}
	}
}
