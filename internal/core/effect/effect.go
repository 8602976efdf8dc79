// Package effect defines what the machine asks of the world and what it gets
// back. These types are stored in history and snapshots: fields may be added,
// but never renamed or given another meaning.
package effect

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
)

// Effect is one request of the machine. Exactly one of its pointers is set.
type Effect struct {
	Step    int    `json:"step"`             // unique in the run, and ascending
	Parent  int    `json:"parent,omitempty"` // the Step of the Record it happens under
	Name    string `json:"name"`             // the activity's type: gen, delegate, read_file, ...
	Summary string `json:"summary"`
	At      string `json:"at,omitempty"`    // file:line
	Agent   int    `json:"agent,omitempty"` // in Program.Agents

	Model   *ModelCall `json:"model,omitempty"`
	Compact *Compact   `json:"compact,omitempty"`
	Tool    *ToolCall  `json:"tool,omitempty"`
	Begin   *Begin     `json:"begin,omitempty"`
	Context *Context   `json:"context,omitempty"`
	Commit  *Commit    `json:"commit,omitempty"`
	Secret  *SecretUse `json:"secret,omitempty"`

	Affinity *AffinityUse `json:"host,omitempty"` // made by the workflow, not the machine

	// These three are served by the workflow itself.
	Timer    *Timer    `json:"timer,omitempty"`
	Approval *Approval `json:"approval,omitempty"`
	Receive  *Receive  `json:"receive,omitempty"`
}

// Result answers an Effect. An activity reports every failure that a program
// should see here, and returns a Go error only when running it again may help.
type Result struct {
	Error *Failure `json:"error,omitempty"`

	Value     json.RawMessage `json:"value,omitempty"` // of a Tool or a Secret, as plain JSON
	Files     []File          `json:"files,omitempty"` // of an MCP tool, beside its Value
	Reply     *ModelReply     `json:"reply,omitempty"`
	Compacted *Compacted      `json:"compacted,omitempty"`
	Fault     *ModelFault     `json:"fault,omitempty"`
	Session   *Session        `json:"session,omitempty"` // of a Begin
	Context   *Recalled       `json:"context,omitempty"`
	Answer    *Answer         `json:"answer,omitempty"` // nil when an Approval timed out

	// Content is the text of an MCP tool's result whose Value is structured.
	Content string `json:"content,omitempty"`
	// RetryAfterMS is the Retry-After of an HTTP response.
	RetryAfterMS int64 `json:"retry_after_ms,omitempty"`
	// MaxTokens is what a model call asked for, if a cap that runs share left less than its own.
	MaxTokens int `json:"max_tokens,omitempty"`
	// Spent is what a Context paid for embeddings, whether or not it succeeded.
	Spent policy.Money `json:"spent,omitempty"`

	// Warnings are for people, and come with a success or a failure. A run records each text once.
	Warnings []string `json:"warnings,omitempty"`
	// Tree is the hash of the workspace as a call that saves has left it. Without one, it is as it was.
	Tree string `json:"tree,omitempty"`

	Queue string `json:"queue,omitempty"` // of an AffinityUse; empty if the worker is its queue's only one
	// Keeper, if set, is who now keeps what the call's Resource stands for.
	Keeper string `json:"holder,omitempty"`

	// Lost says why the outcome is unknown: a dead worker, a timeout, a broken connection or a cancellation.
	Lost string `json:"lost,omitempty"`
	// Unsent is set when nothing was done: the effect was cancelled in the workflow, or a Fault came before any request.
	Unsent bool `json:"unsent,omitempty"`
	// Capped is set when a Budget, a SharedCap or an Allowance refused the call, or one of the first two cut its Reply off.
	Capped bool           `json:"capped,omitempty"`
	Budget *policy.Budget `json:"budget,omitempty"`
	// Reset is set when the worker saw that the run has been reset to an earlier point.
	// A never-again call that is not Confirmed is then Unsent.
	Reset bool `json:"reset,omitempty"`
	// Notice comes with Reset under rules.ResetsRemember, and then any effect is Unsent.
	Notice *ResetNotice `json:"notice,omitempty"`
	// Past is set on a recorded result that a move gives to another machine. It is never in history.
	Past *Past `json:"past,omitempty"`
	// Stored stands for the real result, which the workflow fetches.
	Stored *Stored `json:"stored,omitempty"`
}

// Past is what a move knows of a recorded result.
type Past struct {
	Cost    policy.Money `json:"cost"`              // at the prices of the time
	Reopens bool         `json:"reopens,omitempty"` // its transcript may begin with another program's prompt and tools
}

// Failure is an error that the program can catch.
type Failure struct {
	Kind    string          `json:"kind"`
	Message string          `json:"message"`
	Detail  json.RawMessage `json:"detail,omitempty"`
}

func (f *Failure) Error() string { return f.Message }

// BuiltinPack is the Pack of the calls behind http.* and shell(...), whose Tool is "http" or "shell".
// They take {method, url, headers?, body?, full?} and {command}, and give {status, headers?, body} and {exit_code, stdout, stderr}.
const BuiltinPack = "builtin"

// The other tools of BuiltinPack. The first two take nothing and give text.
// ZoneTool takes {name, from, to}, and gives the list of calendar.Period between those Unix milliseconds.
const (
	NowTool  = "now"
	UUIDTool = "uuid"
	ZoneTool = "time_zone"
)

// MemoryPack is the Pack that the statements remember, forget and recall call, whether or not the agent uses it.
const MemoryPack = "memory"

// MCPPack is the Pack of a call to the MCP server that its Resource names. An empty Tool
// connects, and gives the server's tools as a list of ir.Tool; any other is an ir.Tool.Remote.
const MCPPack = "mcp"

// MCPResource starts the Resource of an MCP server; the agent's alias for it follows.
const MCPResource = "mcp:"

// AffinityUse asks for a queue that only the answering worker serves, or with Release has it close what the run keeps open.
type AffinityUse struct {
	Release bool `json:"release,omitempty"`
}

// ToolCall runs a pack's tool, with arguments that the machine has validated.
type ToolCall struct {
	Pack string          `json:"pack"`
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args"` // an object, with «NAME» in place of each secret
	// Sealed is Args again, when code passed a secret: the worker fills it in and uses it instead.
	Sealed     value.Value   `json:"sealed,omitzero"`
	Writes     bool          `json:"writes,omitempty"`
	NeverAgain bool          `json:"never_again,omitempty"`
	Confirmed  bool          `json:"confirmed,omitempty"` // a person has agreed that it may be a repeat
	Resource   string        `json:"host,omitempty"`      // ir.Tool.Host
	Egress     Egress        `json:"egress,omitzero"`
	Workspace  *WorkspaceUse `json:"workspace,omitempty"`
	// ForModel is set when the result goes straight to a model, and so may hold more than code expects.
	ForModel bool `json:"for_model,omitempty"`
	// KeyStep is set on a retry, to the step of the first attempt.
	KeyStep int `json:"key_step,omitempty"`
}

// KeyStep is the step after which the effect's idempotency key is named.
func (e Effect) KeyStep() int {
	if e.Tool != nil && e.Tool.KeyStep != 0 {
		return e.Tool.KeyStep
	}
	return e.Step
}

// WorkspaceUse has a call made in the run's workspace. With no Tree there is no call: the template is saved.
type WorkspaceUse struct {
	Tree  string `json:"tree,omitempty"`
	Saves bool   `json:"saves,omitempty"`
	// Confined is set when the run counts on a command's being confined, so that no worker may run it otherwise.
	Confined bool `json:"confined,omitempty"`
}

// LanguageTraits are those of a call that the language makes by itself, so that no pack of the agent describes it.
func (c *ToolCall) LanguageTraits() ir.Traits {
	return ir.Traits{Resident: c.Pack == MCPPack, Memory: c.Pack == MemoryPack}
}

// Egress is where a call may connect.
type Egress struct {
	// Domains has the allowed_domains of each agent in the call chain that sets any; a host must pass all.
	Domains [][]string `json:"domains,omitempty"`
	Local   bool       `json:"local,omitempty"`
}

// SecretUse asks a worker whether two values that hold secrets are equal,
// or, with Reveal, for the text of Left.
type SecretUse struct {
	Reveal bool        `json:"reveal,omitempty"`
	Left   value.Value `json:"left"`
	Right  value.Value `json:"right,omitzero"`
}

// Timer waits until a moment, in Unix milliseconds.
type Timer struct {
	Until int64 `json:"until"`
	// Wakeable lets contract.WakeSignal end the wait early.
	Wakeable bool `json:"wakeable,omitempty"`
}

// Approval is a request: it waits for a person until a moment, in Unix milliseconds.
type Approval struct {
	ID      string `json:"id"`
	Kind    string `json:"kind"`    // shell, unsafe, approve, mcp, policy, repeat or ask
	Summary string `json:"summary"` // exactly what will run, or the question
	Until   int64  `json:"until"`
	// Schema is that of an ask's answer, or of the arguments that an approval may edit.
	Schema JSON `json:"schema,omitempty"`
	// Warning is what the person must know before reading the summary, which has it too.
	Warning string `json:"warning,omitempty"`
}

// AskKind is the Kind of a request that wants a value.
const AskKind = "ask"

// Answer is what a request was told.
type Answer struct {
	ID      string `json:"id"`
	Approve bool   `json:"approve"`
	By      string `json:"by,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Set     JSON   `json:"set,omitempty"`
	Value   JSON   `json:"value,omitempty"` // of an ask
}

// Receive waits for an event until a moment, in Unix milliseconds. The machine withdraws it when one comes.
type Receive struct {
	Name   string `json:"name"`
	Schema JSON   `json:"schema,omitempty"`
	Until  int64  `json:"until"`
	// Endless is set when the program gave no timeout, so that Until is only as far as a timer reaches.
	Endless bool `json:"endless,omitempty"`
}

// IsWait reports whether the effect needs no worker.
func (e Effect) IsWait() bool { return e.Timer != nil || e.Approval != nil || e.Receive != nil }

// Until is the moment at which a wait ends by itself, or 0 for any other effect.
func (e Effect) Until() int64 {
	switch {
	case e.Timer != nil:
		return e.Timer.Until
	case e.Approval != nil:
		return e.Approval.Until
	case e.Receive != nil:
		return e.Receive.Until
	}
	return 0
}

// Postponed gives a wait that ends later, and shares nothing that it changes with the original.
func (e Effect) Postponed(millis int64) Effect {
	switch {
	case e.Timer != nil:
		e.Timer = new(*e.Timer)
		e.Timer.Until += millis
	case e.Approval != nil:
		e.Approval = new(*e.Approval)
		e.Approval.Until += millis
	case e.Receive != nil:
		e.Receive = new(*e.Receive)
		e.Receive.Until += millis
	}
	return e
}

// Record is an event that needs no answer: a call that ran in the machine, or a message for people.
//
// The end of a request is a record of the kind approval or ask, with the request's own Step, its ID as Name and its summary as Args.
// Its Outcome is approved, answered, denied or timeout, and its Text the answer, the edits or the reason.
// So too the end of a receive is one of the kind event, with the Outcome ok or timeout.
type Record struct {
	Step    int    `json:"step"`
	Parent  int    `json:"parent,omitempty"`
	Kind    string `json:"kind"` // tool, skill, delegate, emit, warning, approval, ask, event, steer or stop
	Name    string `json:"name,omitempty"`
	At      string `json:"at,omitempty"`
	Args    string `json:"args,omitempty"`
	Outcome string `json:"outcome,omitempty"` // started, ok, canceled, or an error's kind
	Text    string `json:"text,omitempty"`    // the result, the error or the message, cut short
	Spend   string `json:"spend,omitempty"`
	MS      int64  `json:"ms,omitempty"`
	// Proposed has the arguments that a person edited into Args.
	Proposed string `json:"proposed,omitempty"`
	By       string `json:"by,omitempty"` // who sent the letter that it tells of
}

// Decision is one application of policy. Decisions are not stored: a replay makes them again.
type Decision struct {
	Step    int    `json:"step"` // the last one numbered when it was made
	At      string `json:"at,omitempty"`
	Kind    string `json:"kind"`    // reserve, settle, cap, depth, shell, approval, tool or never_again
	Verdict string `json:"verdict"` // such as allowed, lowered, waits, asked or refused
	Detail  string `json:"detail,omitempty"`
}

// DeadlineName is the Name of the timer that a @timeout sets.
const DeadlineName = "timeout"

// IsDeadline tells the timer of a @timeout from a wait.
func (e Effect) IsDeadline() bool { return e.Timer != nil && e.Name == DeadlineName }

// IsOwnWait tells the machine's waits, for a provider, an HTTP server or the session, from a program's sleeps.
func (e Effect) IsOwnWait() bool {
	return e.Timer != nil && !e.IsDeadline() && !strings.HasPrefix(e.Summary, "sleep ")
}

// KeeperKey names what a call of a tool with these traits needs its worker to have kept.
func (e Effect) KeeperKey(traits ir.Traits) string {
	switch {
	case e.Tool.Pack == MCPPack:
		return strconv.Itoa(e.Agent) + "/" + e.Tool.Resource
	case traits.Resident:
		return e.Tool.Resource
	}
	return "folder" // which files and the shell share
}
