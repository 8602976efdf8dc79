package runs

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/store"
)

const (
	// A cancelled run may be waiting for an effect that must not be cut off.
	cancelPatience = 30 * time.Second
	cancelPoll     = 100 * time.Millisecond
	commitActivity = "session.commit"
)

// Cancel asks a run to stop, and terminates it if no worker is there to hear, unless its last turn is Committed.
// The status that it gives is still open then, and if the run is slow to wind down.
func (s *Service) Cancel(ctx context.Context, id string) (*Run, error) {
	if err := s.Client.CancelWorkflow(ctx, id, ""); err != nil && !isNotFound(err) {
		return nil, fmt.Errorf("cancelling run %s: %w", id, err)
	}
	var stopped, committed bool
	for deadline := time.Now().Add(cancelPatience); !committed && time.Now().Before(deadline); {
		run, err := s.Describe(ctx, id)
		if err != nil {
			return nil, err
		}
		if !run.State.Open() {
			s.Claims.forget(run.Queue)
			if run.terminated && !stopped { // whoever did that has not shut out its commit
				committed, err = s.seal(ctx, run)
			}
			if err != nil {
				return nil, fmt.Errorf("cancelling run %s: %w", id, err)
			}
			break
		}
		if run.Interrupted || s.unserved(ctx, run) {
			if committed, err = s.stop(ctx, run); err != nil {
				return nil, err
			}
			stopped = true
			continue
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(cancelPoll):
		}
	}
	run, err := s.Status(ctx, id)
	if err != nil {
		return nil, err
	}
	run.Committed = committed && (run.State.Open() || run.terminated)
	return run, nil
}

// stop terminates only the execution that it has sealed, since a worker may yet roll the run over.
func (s *Service) stop(ctx context.Context, run *Run) (committed bool, err error) {
	committed, err = s.seal(ctx, run)
	if err != nil {
		return false, fmt.Errorf("cancelling run %s: %w", run.ID, err)
	}
	if committed {
		return true, nil
	}
	return false, s.terminate(ctx, run.ID, run.execution, "canceled while no worker served it")
}

// seal shuts out the run's commit. Without the run's store it cannot, so it takes a commit that was asked for as done.
func (s *Service) seal(ctx context.Context, run *Run) (committed bool, err error) {
	ending, err := s.readEnding(ctx, run)
	if err != nil {
		return false, err
	}
	ours := false
	if s.Store != nil {
		if ours, err = s.Store.HasRun(ctx, run.ID); err != nil {
			return false, err
		}
	}
	if !ours {
		return ending.CommitKey != "", nil
	}
	if committed, err = s.Store.Seal(ctx, ending); committed || err != nil {
		return committed, err
	}
	return false, s.leaveNote(ctx, run, ending.Owner)
}

// leaveNote tells the session's conversation of the run's never-again effects, as the run itself would if a worker ended it.
// A run that cannot be replayed is ended all the same, and its status then says that it is Stale.
func (s *Service) leaveNote(ctx context.Context, run *Run, owner store.Owner) error {
	m, err := s.loadMail(ctx, run.ID, run.execution)
	if err != nil {
		return err
	}
	s.replay(ctx, m)
	if m.standing == nil {
		return nil
	}
	changes := map[string]store.Change{}
	for _, note := range m.standing.Notes() {
		messages := append(changes[note.Memory].Messages,
			store.Message{Role: string(effect.User), Text: note.Goal}, store.Message{Role: string(effect.Assistant), Text: note.Answer})
		changes[note.Memory] = store.Change{Messages: messages}
	}
	return s.Store.Note(ctx, store.Turn{By: store.Attempt{Owner: owner, Execution: run.execution}, Session: m.standing.Session, Changes: changes})
}

// readEnding goes below the SDK, which would need the run's store for its payloads.
func (s *Service) readEnding(ctx context.Context, run *Run) (store.Ending, error) {
	ending := store.Ending{Owner: store.Owner{Workflow: run.ID}, Execution: run.execution}
	described, err := s.Client.DescribeWorkflowExecution(ctx, run.ID, run.execution)
	if err != nil {
		return ending, err
	}
	ending.FirstRun = FirstRun(described.GetWorkflowExecutionInfo())
	request := &workflowservice.GetWorkflowExecutionHistoryRequest{
		Namespace: s.Namespace, Execution: &commonpb.WorkflowExecution{WorkflowId: run.ID, RunId: run.execution},
	}
	for more := true; more; more = len(request.NextPageToken) > 0 {
		page, err := s.Client.WorkflowService().GetWorkflowExecutionHistory(ctx, request)
		if err != nil {
			return ending, err
		}
		for _, event := range page.GetHistory().GetEvents() {
			if started := event.GetWorkflowExecutionStartedEventAttributes(); started != nil {
				ending.FirstRun = cmp.Or(ending.FirstRun, started.GetFirstExecutionRunId())
				ending.Previous = started.GetContinuedExecutionRunId()
			}
			switch scheduled := event.GetActivityTaskScheduledEventAttributes(); {
			case scheduled.GetActivityType().GetName() == commitActivity:
				step, _, _ := strings.Cut(scheduled.GetActivityId(), ".")
				ending.CommitKey = ending.FirstRun + "-" + step
			case scheduled != nil, event.GetTimerStartedEventAttributes() != nil: // that commit was of `on start`
				ending.CommitKey = ""
			}
		}
		request.NextPageToken = page.GetNextPageToken()
	}
	return ending, nil
}
