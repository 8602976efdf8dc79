package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"

	"github.com/orchard/orchard/internal/core/contract"
)

// Retry gives the move with which the execution continues a run that had ended, or nil.
func (e *Execution) Retry() *contract.Move {
	var options contract.Options
	if len(e.Inputs()) > Options && !e.Resumed() {
		_ = json.Unmarshal(e.Inputs()[Options].GetData(), &options) // a run with other options has failed for it
	}
	return options.Retry
}

// EndsRun reports whether the execution has ended, and not by continuing as new.
func (e *Execution) EndsRun() bool {
	switch e.Last().GetEventType() {
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED,
		enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT:
		return true
	}
	return false
}

// previous gives the run ID of the execution that this one continues. What came before Temporal's own retry or a cron run is another run.
func (e *Execution) previous(ctx context.Context, c client.Client) (runID string, err error) {
	retry := e.Retry()
	switch {
	case e.Resumed():
		return e.Started().GetContinuedExecutionRunId(), nil
	case retry == nil:
		return "", nil
	}
	described, err := c.DescribeWorkflowExecution(ctx, e.Workflow, e.RunID)
	if err != nil {
		return "", explain(e.Workflow, err)
	}
	_ = json.Unmarshal(described.GetWorkflowExecutionInfo().GetMemo().GetFields()[contract.MemoRetried].GetData(), &runID) // it is not there until the plan is made
	return cmp.Or(runID, retry.From), nil
}

// Before gives the run ID of the execution that one continues, or "" if the run began with it.
func (s Source) Before(ctx context.Context, e *Execution) (runID string, err error) {
	return e.previous(ctx, s.Client)
}

// EndOf follows an execution through its rollovers and resets, to the last, and tells when that began.
func (s Source) EndOf(ctx context.Context, workflow, runID string) (last string, began time.Time, err error) {
	for {
		described, err := s.Client.DescribeWorkflowExecution(ctx, workflow, runID)
		if err != nil {
			return "", began, explain(workflow, err)
		}
		if reset := described.GetWorkflowExtendedInfo().GetResetRunId(); reset != "" {
			runID = reset
			continue
		}
		if described.GetWorkflowExecutionInfo().GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW {
			return runID, described.GetWorkflowExecutionInfo().GetStartTime().AsTime(), nil
		}
		events := s.Client.GetWorkflowHistory(ctx, workflow, runID, false, enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT)
		if !events.HasNext() {
			return "", began, errors.New("an execution that has continued as new has no last event")
		}
		closing, err := events.Next()
		if err != nil {
			return "", began, explain(workflow, err)
		}
		runID = closing.GetWorkflowExecutionContinuedAsNewEventAttributes().GetNewExecutionRunId()
	}
}
