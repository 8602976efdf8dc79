package history

import (
	"context"
	"errors"
	"strconv"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/policy"
)

// Abandoned gives the most that a run had used on any of the branches that its resets have left behind.
// Each branch counts those before it, so nothing is added up. known is the run ID of one of them.
func (s Source) Abandoned(ctx context.Context, workflow, known, current string) (most policy.Usage, err error) {
	candidates, err := s.branchEnds(ctx, workflow)
	if err != nil {
		return most, err
	}
	own, err := load(ctx, s.Client, workflow, current, true)
	if err != nil {
		return most, err
	}
	seen := map[string]bool{"": true, current: true}
	// The server's list lags, so each candidate is followed to the end of its branch.
	for _, runID := range append(candidates, known) {
		for !seen[runID] {
			seen[runID] = true
			e, err := s.Load(ctx, workflow, runID)
			if errors.Is(err, ErrNotFound) {
				break
			}
			if err != nil {
				return most, err
			}
			if e.Started().GetFirstExecutionRunId() != own.Started().GetFirstExecutionRunId() {
				break // another run has had this ID
			}
			used, err := e.Usage()
			if err != nil {
				return most, err
			}
			most = most.AtLeast(used)
			runID = e.Last().GetWorkflowExecutionContinuedAsNewEventAttributes().GetNewExecutionRunId()
		}
	}
	return most, nil
}

func (s Source) branchEnds(ctx context.Context, workflow string) (runIDs []string, err error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: "WorkflowId = " + strconv.Quote(workflow)}
	for {
		page, err := s.Client.ListWorkflow(ctx, request)
		if errors.As(err, new(*serviceerror.InvalidArgument)) {
			return nil, nil // The ID cannot be written in a query, so the known branch must do.
		}
		if err != nil {
			return nil, err
		}
		for _, info := range page.GetExecutions() {
			if info.GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW {
				runIDs = append(runIDs, info.GetExecution().GetRunId())
			}
		}
		request.NextPageToken = page.GetNextPageToken()
		if len(request.NextPageToken) == 0 {
			return runIDs, nil
		}
	}
}

// Usage replays an execution, and gives what the run had used at its end. Model calls that were in flight are unconfirmed.
func (e *Execution) Usage() (used policy.Usage, err error) {
	err = e.Replay(contract.Hooks{Paused: func(_ string, progress contract.Progress) {
		used = progress.Usage
		used.Unconfirmed = used.Unconfirmed.Plus(progress.Reserved)
	}})
	return used, err
}
