package effect

import "github.com/orchard/orchard/internal/core/value"

// Begin locks the session's memories that have state, in the order given, and loads that state.
type Begin struct {
	Memories []string `json:"memories"` // ir.Memory.Name, sorted
}

// Session answers a Begin.
type Session struct {
	// LockedBy is the open run that has one of the locks. Then this run holds none, and asks again later.
	LockedBy string     `json:"holder,omitempty"`
	State    []Variable `json:"state,omitempty"`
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
// It fails if the run no longer holds the locks of its Begin.
type Commit struct {
	State     []Variable `json:"state,omitempty"`
	Exchanges []Exchange `json:"exchanges,omitempty"`
	Locked    []string   `json:"locked,omitempty"`  // Begin.Memories
	Release   bool       `json:"release,omitempty"` // give the locks up: this was the run's last turn
}

// Exchange is a top-level delegation's goal and answer.
type Exchange struct {
	Memory string `json:"memory"`
	Goal   string `json:"goal"`
	Answer string `json:"answer"`
}
