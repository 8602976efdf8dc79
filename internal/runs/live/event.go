package live

import (
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/runs"
)

// Event is one thing that happened in a run, as the API sends it and watch --json prints it.
// Watchers share what its pointers refer to, so none may change that.
type Event struct {
	// Kind is one of the kinds below, or an effect.Record's.
	Kind string `json:"event"`
	// ID and Time are those of a recorded event. Text and Replaced have neither.
	ID   string    `json:"id,omitempty"`
	Time time.Time `json:"time,omitzero"`

	Step    int    `json:"step,omitempty"`
	Parent  int    `json:"parent,omitempty"` // the step of the tool, skill or delegation that it happens under
	Name    string `json:"name,omitempty"`   // of a request, its ID
	At      string `json:"at,omitempty"`
	Outcome string `json:"outcome,omitempty"` // Started, Waits, OK, or how it ended otherwise
	// Text is a call's summary at its start. At its end it is the model's whole reply, the tool's result, or the error.
	Text string `json:"text,omitempty"`
	By   string `json:"by,omitempty"`
	// Args are a tool's or a skill's arguments, or a delegation's goal. A declared tool has no Started, only an end.
	Args string `json:"args,omitempty"`
	// Proposed has the arguments that a person edited into Args.
	Proposed string `json:"proposed,omitempty"`
	// Cut is set when a pack tool's Args or Text lack their end, and when a preview lacks what came before it.
	Cut bool `json:"cut,omitempty"`

	// Typed is set on a model call whose reply is JSON for the program, and no text for a person.
	Typed bool `json:"typed,omitempty"`
	// Tokens and Calls come with a model's reply. Calls is a list of effect.Call.
	Tokens policy.Tokens `json:"tokens,omitzero"`
	Calls  effect.JSON   `json:"calls,omitempty"`
	// Spend and MS come with the end of a declared tool, a skill or a delegation.
	Spend string `json:"spend,omitempty"`
	MS    int64  `json:"ms,omitempty"`

	Request *effect.Approval `json:"request,omitempty"` // of an Approval or an Ask that Waits
	Run     *runs.Run        `json:"run,omitempty"`     // of the Result

	Past bool `json:"-"` // it happened before Follow began
}

// Kinds of events.
const (
	Model    = "model"
	Tool     = "tool"
	Approval = "approval"
	Ask      = effect.AskKind
	Receive  = "event"
	Retry    = "retry"  // the run had ended, and goes on
	Reset    = "reset"  // the run goes on from an earlier point; what is open there is told again
	Result   = "result" // always the last

	// These two are a preview. The step's next Model event ends it: with the whole reply if it is OK, and else with none.
	Text     = "text"     // more of a model call's text
	Replaced = "replaced" // the step's text so far no longer counts
)

// Outcomes of events.
const (
	Started  = "started"
	Waits    = "waits" // for a person or an event
	OK       = "ok"
	Failed   = "failed"
	Canceled = "canceled"
)
