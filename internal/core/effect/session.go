package effect

import (
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
)

// Begin locks the session's memories that have state, in the order given, and loads that state.
type Begin struct {
	Memories []string `json:"memories"` // ir.Memory.Name, sorted
	// Began is the run's place in line, as machine.Start.Began. A run without it polls, and is not woken.
	Began int64 `json:"began,omitempty"`
	// Alone also waits for the session's earlier runs that take no lock.
	Alone bool `json:"alone,omitempty"`
}

// Session answers a Begin.
type Session struct {
	// LockedBy is the open run that has one of the locks, or is ahead in line. Then this run holds none, and asks again later.
	LockedBy string     `json:"holder,omitempty"`
	State    []Variable `json:"state,omitempty"`
	Version  int64      `json:"version,omitempty"` // of that state
	// Silent is set when LockedBy has taken no lock, and so will wake nobody.
	Silent bool `json:"silent,omitempty"`
}

// Variable is a state variable's value.
type Variable struct {
	Memory string      `json:"memory"`
	Name   string      `json:"name"`
	Value  value.Value `json:"value"`
}

// Context asks for what a top-level delegation of the agent sees, as its ir.Memory allows.
type Context struct {
	Goal   string `json:"goal"` // cut short; the query for retrieval
	Egress Egress `json:"egress,omitzero"`
	// Allowance is set when embeddings count as spend.
	Allowance *Allowance `json:"allowance,omitempty"`
}

// Allowance is what a Context may spend on embeddings. One that needs more is answered as Capped.
type Allowance struct {
	Most *policy.Money `json:"most,omitempty"` // nil without a cap
	// Triggers is, in a triggered run, the agent whose triggers share a cap.
	Triggers string `json:"triggers,omitempty"`
}

// Recalled answers a Context.
type Recalled struct {
	Facts        []Fact    `json:"facts,omitempty"`        // sorted by key
	Conversation []Message `json:"conversation,omitempty"` // user and assistant text, oldest first
	Passages     []string  `json:"passages,omitempty"`     // retrieved knowledge and memory, best first
}

// Fact is something remembered.
type Fact struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Commit stores a turn's state and conversation together, and once however often it is run.
// It fails if another run has the locks of its Begin, or has changed the state since.
type Commit struct {
	State     []Variable `json:"state,omitempty"`
	Exchanges []Exchange `json:"exchanges,omitempty"`
	Locked    []string   `json:"locked,omitempty"`  // Begin.Memories
	Release   bool       `json:"release,omitempty"` // give the locks up: this was the run's last turn
	// Version is Session.Version. Without it, the run must still hold its locks.
	Version *int64 `json:"version,omitempty"`
	// Abandon stores only the Exchanges, which tell of never-again effects: the run has failed or is canceled, and gives up its locks or its place in line.
	Abandon bool `json:"abandon,omitempty"`
}

// Exchange is a top-level delegation's goal and answer.
type Exchange struct {
	Memory string `json:"memory"`
	Goal   string `json:"goal"`
	Answer string `json:"answer"`
}
