package runs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
)

// State is how far a run has come.
type State string

// The states.
const (
	Running   State = "running"
	Waiting   State = "waiting" // for a person, an event, or its session
	Completed State = "completed"
	Failed    State = "failed"
	Halted    State = "halted"
	Canceled  State = "canceled"
)

// States lists every state.
func States() []State { return []State{Running, Waiting, Completed, Failed, Halted, Canceled} }

// Open reports whether the run has yet to end.
func (s State) Open() bool { return s == Running || s == Waiting }

// Summary is what is known of a run without reading its history.
type Summary struct {
	ID          string    `json:"id"`
	Agent       string    `json:"agent"`
	Skill       string    `json:"skill,omitempty"`
	Session     string    `json:"session,omitempty"`
	State       State     `json:"status"`
	Interrupted bool      `json:"interrupted,omitempty"` // it is open, and the process that served it is gone
	Started     time.Time `json:"started"`
	// Input is the run's message, its file, or its skill's arguments as JSON. It is cut short unless AddWholeInput set it.
	Input string `json:"input,omitempty"`
}

// Run is a run's status, in the shape that --json prints.
type Run struct {
	Summary
	Result    json.RawMessage `json:"result"`
	Error     *string         `json:"error"`
	ErrorKind string          `json:"error_kind,omitempty"`
	contract.Trace
	StoppedBy *string      `json:"stopped_by"`
	Usage     policy.Usage `json:"usage"`

	MaxSpend  *policy.Money     `json:"max_spend,omitempty"`
	Budgets   []contract.Budget `json:"budgets,omitempty"`
	Pending   []string          `json:"pending,omitempty"`
	Approvals []effect.Approval `json:"approvals,omitempty"`
	Events    []effect.Receive  `json:"events,omitempty"`
	Kept      int               `json:"kept,omitempty"`
	Unused    contract.Unused   `json:"unused,omitzero"`
	Cap       *contract.Cap     `json:"cap,omitempty"` // the one that StoppedBy names
	Holder    string            `json:"holder,omitempty"`
	// Committed is set by Cancel for a run that it is too late to stop.
	Committed bool `json:"committed,omitempty"`
	// Stale says why history could not be replayed. Usage is then that of the last rollover.
	Stale string `json:"stale,omitempty"`

	Origin Origin `json:"-"`
	Queue  string `json:"-"`

	execution  string
	length     int // of its history
	text       *string
	terminated bool
	upgrade    contract.MoveOutcome
}

// OnPrivateQueue reports whether the run has a task queue to itself, which no worker of a fleet serves.
func (r *Run) OnPrivateQueue() bool { return strings.HasPrefix(r.Queue, queuePrefix) }

// Execution is the run ID of the execution that the status tells of.
func (r *Run) Execution() string { return r.execution }

// Reply is a completed run's result, as Orchard prints it.
func (r *Run) Reply() string {
	if r.text != nil {
		return *r.text
	}
	return contract.ResultText(r.Result)
}

func summarize(id, workflowType string, status enumspb.WorkflowExecutionStatus, halted bool, started time.Time) Summary {
	summary := Summary{ID: id, State: Failed, Started: started}
	summary.Agent, summary.Skill, _ = strings.Cut(workflowType, ".")
	switch status {
	case enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, enumspb.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW:
		summary.State = Running
	case enumspb.WORKFLOW_EXECUTION_STATUS_PAUSED:
		summary.State = Waiting
	case enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED:
		summary.State = Completed
	case enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED, enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED:
		summary.State = Canceled
	default:
		if halted {
			summary.State = Halted
		}
	}
	return summary
}

var errReadingMemo = errors.New("reading the memo")

// Describe gives what the server and the memo say of a run: neither its outcome nor its progress.
func (s *Service) Describe(ctx context.Context, id string) (*Run, error) {
	described, err := s.Client.DescribeWorkflow(ctx, id, "")
	if isNotFound(err) {
		return nil, NotFound(id)
	}
	if err != nil {
		return nil, fmt.Errorf("looking up run %s: %w", id, err)
	}
	run := &Run{
		Queue:      described.TaskQueueName,
		execution:  described.WorkflowExecution.RunID,
		length:     described.HistoryLength,
		terminated: described.Status == enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED,
	}
	var halted bool
	err = errors.Join(
		readMemo(described, MemoOrigin, &run.Origin),
		readMemo(described, contract.MemoUsage, &run.Usage),
		readMemo(described, contract.MemoStoppedBy, &run.StoppedBy),
		readMemo(described, contract.MemoHalted, &halted),
		readMemo(described, contract.MemoApprovals, &run.Approvals),
		readMemo(described, contract.MemoEvents, &run.Events),
		readMemo(described, contract.MemoUnused, &run.Unused),
		readMemo(described, contract.MemoCap, &run.Cap),
		readMemo(described, contract.MemoText, &run.text),
		readMemo(described, contract.MemoUpgrade, &run.upgrade),
	)
	if err != nil {
		return nil, fmt.Errorf("%w of run %s: %w", errReadingMemo, id, err)
	}
	if run.StoppedBy != nil && *run.StoppedBy == "" {
		run.StoppedBy = nil
	}
	run.Summary = summarize(id, described.WorkflowType.Name, described.Status, halted, described.WorkflowStartTime)
	run.Session, run.Input = run.Origin.Session, run.Origin.Input
	if run.upgrade.Program != "" {
		run.Origin.Program = run.upgrade.Program
	}
	if !run.State.Open() {
		run.Approvals, run.Events = nil, nil
		return run, nil
	}
	run.Interrupted = s.Claims.abandoned(run.Queue)
	if len(run.Approvals)+len(run.Events) > 0 {
		run.State = Waiting
	}
	return run, nil
}

func readMemo[T any](described *client.WorkflowExecutionDescription, key string, into *T) error {
	if err := described.GetMemoValue(key, into); err != nil && !errors.Is(err, temporal.ErrNoData) {
		return err
	}
	return nil
}

// Status gives a run's outcome, or else its progress. It needs no worker.
func (s *Service) Status(ctx context.Context, id string) (*Run, error) {
	run, err := s.Describe(ctx, id)
	if err != nil {
		return nil, err
	}
	if run.State.Open() || run.terminated { // a terminated run had no chance to write its memo
		if err := s.addProgress(ctx, run); err != nil {
			run.Stale = err.Error()
		}
	}
	if !run.State.Open() {
		if err := s.addOutcome(ctx, run); err != nil {
			return nil, fmt.Errorf("reading the outcome of run %s: %w", id, err)
		}
	}
	return run, nil
}

// Wait gives a run's status once it has ended, however often it continues as new.
func (s *Service) Wait(ctx context.Context, id string) (*Run, error) {
	for {
		err := s.Client.GetWorkflow(ctx, id, "").Get(ctx, nil)
		var ended *temporal.WorkflowExecutionError
		if err != nil && !errors.As(err, &ended) {
			return nil, fmt.Errorf("waiting for run %s: %w", id, err)
		}
		run, err := s.Status(ctx, id)
		if err != nil {
			return nil, err
		}
		if !run.State.Open() { // a reset ends one execution, but not the run
			s.Claims.forget(run.Queue)
			return run, nil
		}
	}
}

func (s *Service) addOutcome(ctx context.Context, run *Run) error {
	if run.terminated {
		reason, err := s.terminationReason(ctx, run)
		if reason != "" {
			run.Error = &reason
		}
		return err
	}
	err := s.Client.GetWorkflow(ctx, run.ID, run.execution).Get(ctx, &run.Result)
	var ended *temporal.WorkflowExecutionError
	if !errors.As(err, &ended) {
		return err
	}
	var thrown *temporal.ApplicationError
	switch {
	case run.State == Canceled:
	case errors.As(err, &thrown):
		run.Error, run.ErrorKind = new(thrown.Message()), thrown.Type()
		if thrown.Type() == contract.Halted {
			run.State = Halted
		}
		if thrown.HasDetails() {
			return thrown.Details(&run.Trace)
		}
	default:
		run.Error = new(ended.Unwrap().Error())
	}
	return nil
}

func (s *Service) terminationReason(ctx context.Context, run *Run) (string, error) {
	events := s.Client.GetWorkflowHistory(ctx, run.ID, run.execution, false, enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT)
	if !events.HasNext() {
		return "", nil
	}
	event, err := events.Next()
	return event.GetWorkflowExecutionTerminatedEventAttributes().GetReason(), err
}
