package runs

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/contract"
	"github.com/orchard/orchard/workflows"
)

// addProgress replays the run's current execution, to see where it last paused.
func (s *Service) addProgress(ctx context.Context, run *Run) error {
	var events []*historypb.HistoryEvent
	for pages := s.Client.GetWorkflowHistory(ctx, run.ID, run.execution, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); pages.HasNext(); {
		event, err := pages.Next()
		if err != nil {
			return err
		}
		events = append(events, event)
	}
	if events = decided(events); len(events) == 0 {
		return nil
	}

	replayer, err := worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{
		ExternalStorage:          s.Storage,
		DisableDeadlockDetection: true,
	})
	if err != nil {
		return err
	}
	var last atomic.Pointer[contract.Progress]
	workflows.Register(replayer, contract.Hooks{Paused: func(_ string, progress contract.Progress) { last.Store(&progress) }})
	err = replayer.ReplayWorkflowHistoryWithOptions(
		log.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		&historypb.History{Events: events},
		worker.ReplayWorkflowHistoryOptions{OriginalExecution: workflow.Execution{ID: run.ID, RunID: run.execution}},
	)
	if progress := last.Load(); err == nil && progress != nil {
		run.setProgress(progress)
	}
	return err
}

func (r *Run) setProgress(progress *contract.Progress) {
	r.Usage, r.MaxSpend = progress.Usage, progress.MaxSpend
	if progress.StoppedBy != "" {
		r.StoppedBy = &progress.StoppedBy
	}
	if !r.State.Open() {
		return
	}
	r.Budgets, r.Pending, r.Approvals, r.Holder = progress.Budgets, progress.Pending, progress.Approvals, progress.Holder
	if len(r.Approvals) > 0 || r.Holder != "" {
		r.State = Waiting
	}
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
}
