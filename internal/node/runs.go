package node

import (
	"context"
	"errors"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/lru"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/store"
)

// serverRuns is the activities.Runs of a connection's server.
type serverRuns struct {
	*Connection
	id     string
	starts *lru.Cache[start] // by execution
}

func newServerRuns(c *Connection, id string) *serverRuns {
	return &serverRuns{c, id, lru.New[start](cachedStarts)}
}

func (r *serverRuns) Server() string { return r.id }

func (r *serverRuns) IsOpen(ctx context.Context, run store.Owner) (bool, error) {
	info, err := r.describe(ctx, run.Workflow, "")
	if !isRunning(info) && info.GetStatus() != enumspb.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW {
		return false, err
	}
	first := runs.FirstRun(info)
	return first == "" || first == run.FirstRun, nil // older servers leave it out
}

func (r *serverRuns) IsRunning(ctx context.Context, workflow, execution string) (bool, error) {
	info, err := r.describe(ctx, workflow, execution)
	return isRunning(info), err
}

func (r *serverRuns) Wake(ctx context.Context, run store.Owner) error {
	return r.Client.SignalWorkflow(ctx, run.Workflow, "", contract.WakeSignal, nil)
}

// describe gives nil for an execution that the server does not have.
func (r *serverRuns) describe(ctx context.Context, workflow, execution string) (*workflowpb.WorkflowExecutionInfo, error) {
	described, err := r.Client.DescribeWorkflowExecution(ctx, workflow, execution)
	if errors.As(err, new(*serviceerror.NotFound)) {
		return nil, nil
	}
	return described.GetWorkflowExecutionInfo(), err
}

func isRunning(info *workflowpb.WorkflowExecutionInfo) bool {
	return info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING || info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_PAUSED
}
