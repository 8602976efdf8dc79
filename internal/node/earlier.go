package node

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/activities"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/store"
)

const (
	// earlierRuns is how many open runs are looked at: those that were started last.
	earlierRuns  = 200
	cachedStarts = 10_000
)

// quotable matches the names that can go into a query as they are.
var quotable = regexp.MustCompile(`^[\w .:@/+-]+$`)

// start is what an execution's first event says. It has no session if the run is not going to ask for a named one.
type start struct {
	activities.Started
	session string
}

func (r *serverRuns) StartedBefore(ctx context.Context, session string, began int64) (earlier []activities.Started, err error) {
	query := fmt.Sprintf("ExecutionStatus = 'Running' AND StartTime <= '%s'", time.UnixMicro(began).UTC().Format(time.RFC3339Nano))
	if quotable.MatchString(session) && r.searchable(ctx) { // a run has no attribute until it has pinned its program
		query += fmt.Sprintf(" AND (%[1]s = '%[2]s' OR %[1]s IS NULL)", contract.SessionAttribute, session)
	}
	listed, err := r.Client.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: earlierRuns})
	if err != nil {
		return nil, fmt.Errorf("listing open runs: %w", err)
	}
	for _, info := range listed.GetExecutions() {
		if named := runs.ListedSession(info); named != "" && named != session || info.GetStartTime().AsTime().UnixMicro() >= began {
			continue
		}
		found, failure := r.startOf(ctx, info)
		if failure != nil {
			err = fmt.Errorf("reading the start of run %s: %w", info.GetExecution().GetWorkflowId(), failure)
		}
		if found.session == session {
			earlier = append(earlier, found.Started)
		}
	}
	return earlier, err
}

func (r *serverRuns) startOf(ctx context.Context, info *workflowpb.WorkflowExecutionInfo) (start, error) {
	execution := info.GetExecution()
	found, ok := r.starts.Get(execution.GetRunId())
	if ok {
		return found, nil
	}
	page, err := r.Client.WorkflowService().GetWorkflowExecutionHistory(ctx,
		&workflowservice.GetWorkflowExecutionHistoryRequest{Namespace: r.Namespace, Execution: execution, MaximumPageSize: 1})
	events := page.GetHistory().GetEvents()
	if len(events) == 0 {
		return found, err
	}
	started := events[0].GetWorkflowExecutionStartedEventAttributes()
	// A run with a delay is not yet due.
	if inputs := started.GetInput().GetPayloads(); len(inputs) >= 2 && started.GetFirstWorkflowTaskBackoff().AsDuration() == 0 {
		var options contract.Options
		_ = converter.GetDefaultDataConverter().FromPayload(inputs[1], &options) // someone else's workflow names no session
		agent, _, _ := strings.Cut(info.GetType().GetName(), ".")
		found = start{session: options.Session, Started: activities.Started{
			Owner: store.Owner{Workflow: execution.GetWorkflowId(), FirstRun: started.GetFirstExecutionRunId()},
			Began: events[0].GetEventTime().AsTime().UnixMicro(),
			Pin:   effect.PinRequest{Agent: agent, Program: options.Program},
			// A rollover and a fork have more inputs.
			Execution: execution.GetRunId(), Resumed: len(inputs) > 2,
		}}
	}
	r.starts.Put(execution.GetRunId(), found, 1)
	return found, nil
}
