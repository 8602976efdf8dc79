package effect

import (
	"encoding/json"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/rules"
)

// Request is the input of every activity, whose type is only a name for people. It gives a Result.
type Request struct {
	Effect
	Run Run `json:"run"`
}

// Run tells an activity which run it serves. The workflow's ID is in the activity's info.
type Run struct {
	Program string `json:"program"` // its hash in the store
	Store   string `json:"store"`   // the ID of the store that the run began with
	Session string `json:"session"`
	// Key is the effect's idempotency key: the same for each attempt, and unique.
	Key string `json:"key"`
	// Execution is the run ID that this execution began with. A reset gives it another.
	Execution string `json:"execution,omitempty"`
	// Digest chains all that the run has taken in so far, so that an audit notices any change to it.
	Digest string `json:"digest,omitempty"`
	// Keeper is the last Result.Keeper for the call's Resource. Another worker tells the program what was lost.
	Keeper string `json:"holder,omitempty"`
	// Machine is the run's version. Release 1 left it out.
	Machine rules.Version `json:"machine,omitempty"`
	// TimeoutInMS is how soon a @timeout of the run may cancel the effect, so that its worker looks then.
	TimeoutInMS int64 `json:"timeout_in_ms,omitempty"`
	// Patient lets a worker that lacks something answer Unable.
	Patient bool `json:"patient,omitempty"`
	// Revealed names the variables that the program has revealed, which are no longer redacted.
	Revealed []string `json:"revealed,omitempty"`
}

// NotStarted is the type of an activity's application error when the worker hands an effect back: it has the wrong
// store, cannot reach it, or is too old. Nothing was done, so even a never-again effect may be tried again.
const NotStarted = "not_started"

// Unable is like NotStarted, from a worker that lacks a key, a variable, a pack or a flag that another may have.
const Unable = "unable"

// FetchActivity takes a Stored, and gives the Result that it stands for.
const FetchActivity = "orchard.fetch"

// Stored is a large Result that a worker has put in the store.
type Stored struct {
	Claim map[string]string `json:"claim"`
	Bytes int               `json:"bytes"`
}

// SignalTimeActivity takes a SignalRef, and gives the moment at which the server took that signal, in Unix milliseconds.
const SignalTimeActivity = "orchard.signal_time"

// SignalRef is the nth signal of a name in the current execution, counting from 1.
type SignalRef struct {
	Name    string `json:"name"`
	Ordinal int    `json:"ordinal"`
}

// ResetNotice tells a run that it has been reset.
type ResetNotice struct {
	Execution string       `json:"execution"` // its run ID now
	Usage     policy.Usage `json:"usage"`     // at the end of what was abandoned
}

// PinActivity is the type of a run's first activity, which takes a PinRequest and gives a Pinned.
const PinActivity = "orchard.pin"

// PinRequest names a program by its hash, or else as the agent's current version.
type PinRequest struct {
	Agent   string        `json:"agent"`
	Program string        `json:"program,omitempty"`
	Machine rules.Version `json:"machine"` // the version to pin
	// Triggered is set for a tick or a file.
	Triggered bool `json:"triggered,omitempty"`
	// Session is noted in the store, so that the run can be erased with it after its history has gone.
	Session string `json:"session,omitempty"`
}

// Pinned is all that a run depends on, apart from the results of its effects.
type Pinned struct {
	// Error fails the run at once; for an unknown agent it says which exist.
	Error *Failure `json:"error,omitempty"`

	Program string          `json:"program"` // the hash of IR
	IR      json.RawMessage `json:"ir"`
	Store   string          `json:"store"`
	Machine rules.Version   `json:"machine"`
	// SkipStart is set when the worker has run `on start` for all of the agent's triggers.
	SkipStart bool `json:"skip_start,omitempty"`
	// Fleet is set when other workers may serve the run, and may read variables that this one could not.
	Fleet bool `json:"fleet,omitempty"`
	// Unconfined is set when the worker cannot confine commands, and was told to run them all the same.
	Unconfined bool `json:"unconfined,omitempty"`
	// HeartbeatTimeoutMS is how long an activity may be silent. Release 1 left it out.
	HeartbeatTimeoutMS int64 `json:"heartbeat_timeout_ms,omitempty"`
	// Searchable is set when the server has our search attributes.
	Searchable bool `json:"searchable,omitempty"`
	// Models has an entry for each of each agent's Models.
	Models [][]ModelInfo `json:"models"`
	// Unreadable gives, for each of the program's env names that the worker
	// could not read, the error that reading it throws.
	Unreadable map[string]string `json:"unreadable,omitempty"`
	// Empty lists the names that are set to nothing. They hide no secret, and must count as false.
	Empty []string `json:"empty,omitempty"`
}

// ModelInfo is what the worker knew of a model when the run began.
type ModelInfo struct {
	Sight Sight `json:"sight,omitzero"`

	Price *policy.Price `json:"price"` // nil if unknown
	// Window and MaxOutput are in tokens, and 0 if unknown.
	Window    int64 `json:"window,omitempty"`
	MaxOutput int   `json:"max_output,omitempty"`
	// Reasons is set when it is known to think before it answers, which takes tokens of its output.
	Reasons bool    `json:"reasons,omitempty"`
	Images  Ability `json:"images,omitempty"`
	PDFs    Ability `json:"pdfs,omitempty"`
}

// Ability tells whether a model takes a kind of input. It is empty if that is not known.
type Ability string

// The abilities that are known.
const (
	Can    Ability = "yes"
	Cannot Ability = "no"
)
