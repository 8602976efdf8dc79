package contract

import (
	"encoding/json"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
)

// UpgradeSignal takes a Move, and has an open run make it at its next safe point.
const UpgradeSignal = "upgrade"

// MemoUpgrade holds the MoveOutcome of the last UpgradeSignal that the run has acted on.
const MemoUpgrade = "upgrade"

// MemoRetried holds Temporal's run ID of the execution that the run's last retry continued.
const MemoRetried = "retried"

// Refused is the type of the failure of a retry that could not be made. The run can be retried again.
const Refused = "refused"

// LatestProgram stands in a Move for the agent's current version.
const LatestProgram = "latest"

// Move has a run go on from its recorded results. It is Options.Retry, or the argument of UpgradeSignal.
type Move struct {
	To    string `json:"to,omitempty"` // a program's hash or LatestProgram; none means the run's own
	At    int    `json:"at,omitempty"` // the first step to do again; none means what stopped the run
	Force bool   `json:"force,omitempty"`
	// From is Temporal's run ID of the execution that the starter takes to be the last. A later one is continued in its place.
	From string `json:"from,omitempty"`
	// ID comes back in the MoveOutcome, so that a sender knows its own.
	ID string `json:"id,omitempty"`
}

// MoveOutcome tells what came of an upgrade.
type MoveOutcome struct {
	ID      string `json:"id,omitempty"`
	Moved   bool   `json:"moved"`
	Program string `json:"program"`          // the hash of what the run now runs
	Reason  string `json:"reason,omitempty"` // why it did not move
}

// PlanActivity takes a PlanRequest and gives a Plan.
const PlanActivity = "orchard.plan"

// PlanRequest asks a worker to make a move of the activity's own run.
type PlanRequest struct {
	Move
	Agent string `json:"agent"`
	Open  bool   `json:"open,omitempty"` // it is an upgrade
}

// Plan is a run as it stands after a move.
type Plan struct {
	// Refusal says why there is no move. Then only From and Usage are set.
	Refusal string       `json:"refusal,omitempty"`
	From    string       `json:"from,omitempty"`
	Usage   policy.Usage `json:"usage"`

	Pinned    effect.Pinned     `json:"pinned,omitzero"`
	Machine   json.RawMessage   `json:"machine,omitempty"`
	Records   []effect.Record   `json:"records,omitempty"`  // that the run has not written before
	Receipts  []effect.Receipt  `json:"receipts,omitempty"` // that change what a sender was told
	Options   Options           `json:"options,omitzero"`
	FirstRun  string            `json:"first_run,omitempty"` // which its idempotency keys begin with
	Keepers   map[string]string `json:"keepers,omitempty"`
	HostQueue string            `json:"host_queue,omitempty"`
	// Left are the steps that the program no longer arrives at, and Redone those whose results it has given up.
	Left   []int `json:"left,omitempty"`
	Redone []int `json:"redone,omitempty"`
}

// Standing is a run with a machine that it has just taken on.
type Standing struct {
	Pinned    effect.Pinned
	Options   Options
	Session   string
	FirstRun  string
	Save      func() (json.RawMessage, error) // saves that machine as it stands by then
	HostQueue func() string                   // of the worker that has its local tools by then, if it has a queue of its own
	// Check tells why that machine, as it stands by then, would not use a letter.
	Check func(effect.Letter) error
	// Notes gives what the run must leave in its session's conversation, if it is terminated as it stands by then.
	Notes func() []effect.Exchange
	// At most one of these tells where the machine came from. After a rollover none does.
	Start  *Opening
	Plan   *Plan
	Forked bool
}

// Opening is what a run was started with, and no snapshot holds.
type Opening struct {
	Handler ir.Trigger
	Skill   string
	Input   json.RawMessage
	Began   int64
}

// Mover is what a move needs of the worker that makes it.
type Mover struct {
	Workflow, Execution string // of the activity
	// Pin pins the program with a hash, or the agent's current one if that is empty.
	Pin func(program string) (effect.Pinned, error)
	// Lock takes a session for the run, or gives the ID of the run that has it.
	Lock func(firstRun, session string, memories []string) (holder string, err error)
}
