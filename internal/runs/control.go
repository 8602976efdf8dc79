package runs

import (
	"context"
	"fmt"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/temporal"
)

const workerLost = "WorkerLost"

// TakeOver spares an interrupted run the timeouts that would reveal its worker's death.
// The claim proves that nobody is at work on it. Call it before starting the new worker.
func (s *Service) TakeOver(ctx context.Context, claim *Claim, id string) error {
	described, err := s.Client.DescribeWorkflowExecution(ctx, id, "")
	if err != nil {
		return fmt.Errorf("looking up run %s: %w", id, err)
	}
	execution := described.GetWorkflowExecutionInfo().GetExecution()
	_, err = s.Client.WorkflowService().ResetStickyTaskQueue(ctx, &workflowservice.ResetStickyTaskQueueRequest{
		Namespace: s.Namespace,
		Execution: &commonpb.WorkflowExecution{WorkflowId: id},
	})
	if err != nil && !isNotFound(err) {
		return fmt.Errorf("taking over run %s: %w", id, err)
	}
	lost := temporal.NewApplicationErrorWithOptions("the process that ran it was stopped", workerLost,
		temporal.ApplicationErrorOptions{NextRetryDelay: time.Millisecond})
	for _, activity := range described.GetPendingActivities() {
		queue := activity.GetActivityOptions().GetTaskQueue().GetName()
		if activity.GetState() == enumspb.PENDING_ACTIVITY_STATE_SCHEDULED || queue != "" && queue != claim.Queue {
			continue
		}
		err := s.Client.CompleteActivityByID(ctx, s.Namespace, id, execution.GetRunId(), activity.GetActivityId(), nil, lost)
		if err != nil && !isNotFound(err) { // not found: it has just timed out
			return fmt.Errorf("taking over run %s: %w", id, err)
		}
	}
	return nil
}

// A workflow task that waits this long has no worker, whatever pollers the server remembers.
const unservedAfter = 5 * time.Second

// Unpolled reports whether no worker has lately polled the queue of an open run. In doubt it says no.
func (s *Service) Unpolled(ctx context.Context, run *Run) bool {
	queue, err := s.Client.DescribeTaskQueue(ctx, run.Queue, enumspb.TASK_QUEUE_TYPE_WORKFLOW)
	return err == nil && len(queue.GetPollers()) == 0
}

// unserved reports whether the run has a workflow task that nobody comes for. In doubt it says no.
func (s *Service) unserved(ctx context.Context, run *Run) bool {
	described, err := s.Client.DescribeWorkflowExecution(ctx, run.ID, "")
	task := described.GetPendingWorkflowTask()
	if err != nil || task.GetState() != enumspb.PENDING_WORKFLOW_TASK_STATE_SCHEDULED {
		return false
	}
	return time.Since(task.GetScheduledTime().AsTime()) > unservedAfter || s.Unpolled(ctx, run)
}

func (s *Service) terminate(ctx context.Context, id, execution, reason string) error {
	if err := s.Client.TerminateWorkflow(ctx, id, execution, reason); err != nil && !isNotFound(err) {
		return fmt.Errorf("terminating run %s: %w", id, err)
	}
	return nil
}

// Behind names the run that a waiting one is behind now, or none if it is next. A run that
// waits hears of no turn before its own, so the one that it was last told of may have ended.
func (s *Service) Behind(ctx context.Context, id, told string) string {
	if s.Store == nil {
		return told
	}
	ahead, inLine, err := s.Store.Ahead(ctx, id)
	if err != nil || !inLine {
		return told
	}
	if ahead == "" { // A turn that takes no lock is in no line.
		if run, err := s.Describe(ctx, told); err == nil && run.State.Open() {
			return told
		}
	}
	return ahead
}

// Trouble names a failure that the run keeps meeting, and of which its program never hears. It is empty if there is none.
func (s *Service) Trouble(ctx context.Context, id string) string {
	const repeated = 3
	described, err := s.Client.DescribeWorkflowExecution(ctx, id, "")
	if err != nil {
		return ""
	}
	if described.GetPendingWorkflowTask().GetAttempt() >= repeated {
		return "its workflow task fails"
	}
	for _, activity := range described.GetPendingActivities() {
		if failure := activity.GetLastFailure(); activity.GetAttempt() >= repeated && failure.GetApplicationFailureInfo().GetType() != workerLost {
			return failure.GetMessage()
		}
	}
	return ""
}
