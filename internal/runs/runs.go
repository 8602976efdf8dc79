// Package runs starts, follows, inspects and stops runs, as a client of Temporal.
package runs

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/store"
)

// Service reaches the runs of one namespace.
type Service struct {
	Client    client.Client
	Namespace string
	Storage   converter.ExternalStorage // the client's, for replays
	Store     *store.Store              // nil where there is none
	Claims    Claims

	progress progressCache
}

// Errors that callers act on.
var (
	ErrNotFound = errors.New("there is no run")
	ErrExists   = errors.New("a run with this ID exists")
)

// NotFound is ErrNotFound for one ID.
func NotFound(id string) error { return fmt.Errorf("%w with the ID %q", ErrNotFound, id) }

func isNotFound(err error) bool {
	var missing *serviceerror.NotFound
	return errors.As(err, &missing)
}

// Origin is what carrying a run on needs to know of how it began. It is kept in the memo.
type Origin struct {
	Program string `json:"program"` // its hash
	Folder  string `json:"folder"`  // absolute
	File    string `json:"file"`
	Session string `json:"session"`
	Input   string `json:"input,omitempty"` // cut short, so that a list of runs need not read their histories
}

// MemoOrigin is the key of a run's Origin in its memo.
const MemoOrigin = "origin"

// Request describes a run to start.
type Request struct {
	ID      string
	Tenant  contract.Tenant // whose a new ID is to be
	Agent   string
	Skill   string          // none means a handler
	Input   json.RawMessage // a string for a handler, an object for a skill
	Options contract.Options
	Folder  string
	File    string
	Fork    *contract.Fork // if set, the run goes on from here
	Steer   bool           // the starter first offers the message to the session's open turn
	By      string         // who is then recorded as its sender

	carriedMemo memo // of a retry
}

// memo is the SDK's type for a workflow's memo.
type memo = map[string]any

// Origin gives what the run's memo will hold.
func (r Request) Origin() Origin {
	return Origin{Program: r.Options.Program, Folder: r.Folder, File: r.File, Session: r.Options.Session, Input: shortInput(inputText(r.Input))}
}

// NewID makes an ID that is short enough to type.
func NewID(agent string) string {
	return strings.ToLower(agent[:min(len(agent), 40)] + "-" + rand.Text()[:10])
}

// EnsureID gives the request a new ID if it has none.
func (r *Request) EnsureID() {
	if r.ID == "" {
		r.ID = r.Tenant.Full(NewID(r.Agent))
	}
}

// A workflow task that a killed process held is handed out again after this long.
const taskTimeout = 5 * time.Second

// StartOn starts a run on a queue. It gives ErrExists if the ID is taken, even by a finished run,
// or if a retry finds that another has begun or completed.
func (s *Service) StartOn(ctx context.Context, queue string, r Request) error {
	if s.Store != nil {
		if err := s.Store.Reopen(ctx, r.ID); err != nil {
			return fmt.Errorf("starting the run: %w", err)
		}
		if err := s.Store.NoteTenantRun(ctx, r.ID); err != nil {
			return fmt.Errorf("starting the run: %w", err)
		}
	}
	workflowType := r.Agent
	if r.Skill != "" {
		workflowType += "." + r.Skill
	}
	options := client.StartWorkflowOptions{
		ID:                  r.ID,
		TaskQueue:           queue,
		WorkflowTaskTimeout: taskTimeout,
		Memo:                memo{MemoOrigin: r.Origin()},
		EnableEagerStart:    true,

		WorkflowIDReusePolicy:                    enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		WorkflowExecutionErrorWhenAlreadyStarted: true,
	}
	if r.Options.Retry != nil {
		options.Memo = r.carriedMemo
		options.WorkflowIDReusePolicy = enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY
	}
	_, err := s.Client.ExecuteWorkflow(ctx, options, workflowType, r.inputs()...)
	if isTaken(err) && s.wasWithdrawn(ctx, r.ID) {
		options.WorkflowIDReusePolicy = enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY
		_, err = s.Client.ExecuteWorkflow(ctx, options, workflowType, r.inputs()...)
	}
	switch {
	case isTaken(err):
		return ErrExists
	case err != nil:
		return fmt.Errorf("starting the run: %w", err)
	}
	return nil
}

func isTaken(err error) bool {
	var taken *serviceerror.WorkflowExecutionAlreadyStarted
	return errors.As(err, &taken)
}

const withdrawnReason = "withdrawn before its turn began: an interrupted run held the session"

// Withdraw ends a run that is still waiting for its session, and frees its ID for another run.
func (s *Service) Withdraw(ctx context.Context, id string) error {
	return s.terminate(ctx, id, "", withdrawnReason)
}

func (s *Service) wasWithdrawn(ctx context.Context, id string) bool {
	run, err := s.Describe(ctx, id)
	if err != nil || !run.terminated {
		return false
	}
	reason, err := s.terminationReason(ctx, run)
	return err == nil && reason == withdrawnReason
}

// inputs are the workflow's arguments, in the SDK's type for them.
func (r Request) inputs() []any {
	if r.Fork != nil {
		return []any{nil, r.Options, r.Fork.Pinned, r.Fork}
	}
	return []any{r.Input, r.Options}
}
