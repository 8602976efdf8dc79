package history

import (
	"fmt"
	"log/slog"
	"slices"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/workflows"
)

// Replay runs the real workflow as far as a worker has, with every result taken from history.
// It fails if the workflow asks for other steps, but does not compare their contents or its outcome.
func (e *Execution) Replay(hooks contract.Hooks, interceptors ...interceptor.WorkerInterceptor) (err error) {
	events := decided(e.Events)
	if len(events) == 0 {
		return nil
	}
	defer func() {
		if cause := recover(); cause != nil { // the SDK trusts a history to be well formed, and a file may not be
			err = fmt.Errorf("the history is malformed: %v", cause)
		}
	}()
	interceptors = append([]interceptor.WorkerInterceptor{workflows.RecordNames()}, interceptors...)
	replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{Interceptors: interceptors, DisableDeadlockDetection: true})
	if err != nil {
		return err
	}
	workflows.Register(replayer, hooks)
	return replayer.ReplayWorkflowHistoryWithOptions(
		log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		&historypb.History{Events: events},
		worker.ReplayWorkflowHistoryOptions{OriginalExecution: workflow.Execution{ID: e.Workflow, RunID: e.RunID}},
	)
}

// decided cuts a history after the commands of its last completed workflow task.
// No worker has acted on what follows, so a replay has nothing to check it against.
func decided(events []*historypb.HistoryEvent) []*historypb.HistoryEvent {
	for i, event := range slices.Backward(events) {
		if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED || slices.Contains(commandEvents, event.GetEventType()) {
			return events[:i+1]
		}
	}
	return nil
}

// commandEvents are the events that the workflow's commands become, but for those that close it.
var commandEvents = []enumspb.EventType{
	enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED,
	enumspb.EVENT_TYPE_ACTIVITY_TASK_CANCEL_REQUESTED,
	enumspb.EVENT_TYPE_TIMER_STARTED,
	enumspb.EVENT_TYPE_TIMER_CANCELED,
	enumspb.EVENT_TYPE_MARKER_RECORDED,
	enumspb.EVENT_TYPE_UPSERT_WORKFLOW_SEARCH_ATTRIBUTES,
	enumspb.EVENT_TYPE_WORKFLOW_PROPERTIES_MODIFIED,
	enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_UPDATE_ACCEPTED,
	enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_UPDATE_COMPLETED,
}
