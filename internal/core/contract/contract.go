// Package contract defines what clients and the workflow agree on: a run's
// options, memo, failure, signal and query.
package contract

import (
	"encoding/json"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
)

// Options is a run's optional second input. The first is a JSON string for the
// workflow type Agent, and an object of arguments for Agent.skill.
type Options struct {
	Session   string     `json:"session,omitempty"` // none means a private one
	Program   string     `json:"program,omitempty"` // a hash; none means the agent's current version
	Handler   ir.Trigger `json:"handler,omitempty"` // none means message; start runs only `on start`
	Attended  bool       `json:"attended,omitempty"`
	SkipStart bool       `json:"skip_start,omitempty"` // `on start` has run already
	// Triggered puts the run under the spend cap that all of its agent's triggers share.
	Triggered bool `json:"triggered,omitempty"`
	// RolloverEvents is the history length at which the run continues as new; none means the default.
	RolloverEvents int `json:"rollover_events,omitempty"`
	// WhenBusy says what to do if the session has an open turn. None means to wait only if the agent has state.
	WhenBusy WhenBusy `json:"when_busy,omitempty"`
	// Retry continues the run that last had this workflow ID. The input and the other options are then that run's.
	Retry *Move `json:"retry,omitempty"`
}

// WhenBusy is a way to meet a session's open turn. To steer that turn is the starter's work, so it is none of these.
type WhenBusy string

// The ways.
const (
	Queue  WhenBusy = "queue"
	Reject WhenBusy = "reject" // the run fails, with the kind Busy
)

// PrivateSession names the session of a run that was started without one.
func PrivateSession(firstRunID string) string { return "private-" + firstRunID }

// Memo keys that the workflow writes. Others, set by whoever started the run, are carried over each rollover.
const (
	MemoUsage     = "usage"      // a policy.Usage, at each rollover and at the end
	MemoStoppedBy = "stopped_by" // the last cap that stopped something, at the end
	MemoHalted    = "halted"     // true if the run ended in halt
	MemoApprovals = "approvals"  // the []effect.Approval that wait
	MemoDigest    = "digest"     // as effect.Run.Digest, at each rollover and at the end
	MemoText      = "text_as"    // how Orchard prints the result, where ResultText would print it otherwise
	MemoCap       = "cap"        // the Cap that MemoStoppedBy names, if there is one
	MemoEvents    = "events"     // the []effect.Receive that wait, as few as of MemoApprovals, without their schemas
	MemoUnused    = "unused"     // an Unused, whenever it changes
	MemoFirstRun  = "first_run"  // the run's first run ID, where Temporal's own has changed since
)

// MemoApprovalsShown is how many requests the memo holds at most: the oldest.
const MemoApprovalsShown = 20

// ShownRequest is a request as the memo has it, which may be cut short.
type ShownRequest struct {
	effect.Approval
	// Step is set under rules.WholeRequests, and then an earlier marker has the request whole.
	Step int `json:"step,omitempty"`
}

// RequestsDetail is where the SDK puts the value of a side effect in its marker: the []effect.Effect of the new requests.
const RequestsDetail = "data"

// The values of the search attribute WaitingAttribute: while a request is open, and else while a receive is.
const (
	WaitingForApproval = "approval"
	WaitingForEvent    = "event"
)

// Names of the signal that answers a request, and of the query, which gives a Progress.
// Each effect.LetterKind names a signal and an Update.
const (
	ApprovalSignal = string(effect.ApprovalLetter)
	StatusQuery    = "status"
)

// RefusedLetter is the type of the application error with which an Update is refused.
const RefusedLetter = "refused"

// StoppedByRequest is Progress.StoppedBy of a run that was sent a stop.
const StoppedByRequest = "stop"

// WakeSignal has a run that waits for its session look again. It takes no argument, and one too many does no harm.
const WakeSignal = "orchard.wake"

// A run that fails has a non-retryable application error. Its type is the
// Orchard error's kind or one of these, its message is the error's, and its one detail is a Trace.
const (
	Halted   = "halt"
	BadInput = "bad_input"
	Busy     = "busy"
)

// Trace tells where an error was thrown.
type Trace struct {
	At    string   `json:"at,omitempty"`    // file:line:col
	Stack []string `json:"stack,omitempty"` // "name (file:line:col)", innermost first
}

// InlineMetadata marks a payload that stays in history though it is past the threshold for the store.
const InlineMetadata = "orchard-inline"

// ResultText prints a run's JSON result: a string as its text, anything else as it is.
func ResultText(result json.RawMessage) string {
	var text string
	if len(result) > 0 && result[0] == '"' && json.Unmarshal(result, &text) == nil {
		return text
	}
	return string(result)
}

// Progress is where an open run stands.
type Progress struct {
	Usage     policy.Usage      `json:"usage"`
	MaxSpend  *policy.Money     `json:"max_spend,omitempty"`
	StoppedBy string            `json:"stopped_by,omitempty"`
	Budgets   []Budget          `json:"budgets,omitempty"`   // the budget blocks that are open
	Pending   []string          `json:"pending,omitempty"`   // the summaries of the effects it waits for
	Approvals []effect.Approval `json:"approvals,omitempty"` // unanswered
	LockedBy  string            `json:"holder,omitempty"`    // the run whose turn in the session it waits behind
	Cap       *Cap              `json:"cap,omitempty"`       // the one that StoppedBy names
	Events    []effect.Receive  `json:"events,omitempty"`    // that it waits for
	Kept      int               `json:"kept,omitempty"`      // events and messages that nothing has taken yet
	Unused    Unused            `json:"unused,omitzero"`
	Tree      string            `json:"tree,omitempty"` // the hash of its workspace
	// Reserved is the most that the model calls in flight can cost.
	Reserved policy.Money `json:"-"`
}

// Cap is a cap that has stopped something.
type Cap struct {
	Name  string `json:"name"`         // such as max_spend
	Limit string `json:"limit"`        // such as $0.01
	At    string `json:"at,omitempty"` // the file:line that sets it, or whose budget it is; none for a default
}

// Unused tells of the letters that a run could not use.
type Unused struct {
	Count  int              `json:"count"`
	Newest []effect.Receipt `json:"newest"` // at most MemoApprovalsShown, oldest first
}

// Budget is an open budget block.
type Budget struct {
	At        string        `json:"at"`
	Steps     int64         `json:"steps"`
	ToolCalls int64         `json:"tool_calls"`
	Spend     policy.Money  `json:"spend"`
	MaxSpend  *policy.Money `json:"max_spend,omitempty"`
}

// Hooks let the process that runs or replays the workflow look on. Each may be nil, and must return quickly.
type Hooks struct {
	// Record is called as a record is written, and not on replay.
	Record func(run string, record effect.Record)
	// Asked and Failed are called as a run asks for an approval, and as it fails or halts, and not on replay.
	Asked  func(run string, request effect.Approval)
	Failed func(run, kind, at, message string)
	// Paused is called, on replay too, whenever the run has nothing to do but wait, and as it ends.
	Paused func(run string, progress Progress)
	// Decided is called, on replay too, for each decision of policy.
	Decided func(run string, decision effect.Decision)
	// Uncut is called, on replay too, as machine.Machine's is.
	Uncut func(effect.Record)
	// Issued is called, on replay too, with what the machine has just asked for. What a rollover carries comes again.
	Issued func(Issue)
	// Stands is called, on replay too, with each machine that the run takes on: at its start, after a rollover, and after a move.
	Stands func(Standing)
	// Computes is called, on replay too, before the machine runs on the results that it has been given.
	Computes func(now int64)
	// Delivered is called, on replay too, with each event, message and stop that the machine has been given. An answer is Resolved.
	Delivered func(now int64, letter effect.Letter)
	// Resolved is called, on replay too, with the result of each effect. now is in Unix milliseconds.
	Resolved func(now int64, given Given)
}

// Issue is what a machine asks for at one pause.
type Issue struct {
	Now      int64 // Unix milliseconds
	Effects  []effect.Effect
	Records  []effect.Record
	Cancels  []int
	Receipts []effect.Receipt
	Tree     string // the hash of the workspace as it stands
	Pinned   *effect.Pinned
	Options  Options
	Save     func() (json.RawMessage, error) // saves the machine as it stands
	Open     func(now int64) []effect.Record // gives the calls in the machine that have not ended
}

// Fork is a run saved at some step, from which another can go on. With Pinned
// as the third input, it is that run's fourth.
type Fork struct {
	Pinned  effect.Pinned   `json:"-"`
	Machine json.RawMessage `json:"machine"`
	Forked  bool            `json:"forked"`
	// Given has results for effects that are waiting in Machine; the rest are done again.
	Given []Given `json:"given,omitempty"`
	// NothingToRepeat says that the original did no never-again effect from here on, so the fork need not ask before one.
	NothingToRepeat bool `json:"nothing_to_repeat,omitempty"`
}

// Given is the result of one step.
type Given struct {
	Step   int           `json:"step"`
	Result effect.Result `json:"result"`
}
