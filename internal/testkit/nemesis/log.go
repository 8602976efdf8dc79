package nemesis

import (
	"slices"
	"time"
)

// Log is all that was seen from outside a fleet. Its times are from the storm's start.
type Log struct {
	// MaxSpend caps each run, and Budget the block within it. Both are in tokens.
	MaxSpend, Budget int

	Runs     []*Run // those of one session in the order of their starts
	Sessions map[string]Session
	Pauses   []WorkerPause
	Unserved []Span // while no fully equipped worker was up and linked to both servers
}

// Span is a stretch of time.
type Span struct{ From, To time.Duration }

// WorkerPause lasts from when a worker had surely stopped until it was told to go on.
type WorkerPause struct {
	Worker int
	Span
}

// Session is what the store holds once every run has ended.
type Session struct {
	Stamps []string          // the state, to which each turn adds its stamp
	Goals  []string          // the conversation, to which each turn adds its run's ID
	Facts  map[string]string // by run, which writes EarlyFact and later LateFact
}

const (
	EarlyFact = "early"
	LateFact  = "late"
)

// Run is one workflow ID.
type Run struct {
	ID, Session string
	Calls       []Call // in the order of their arrival
	Lives       []Life // the first, and one more for each reset
}

// CallKind tells which part of the program made a call.
type CallKind string

const (
	NoCall     CallKind = ""
	Start      CallKind = "start"      // the run's own start, after which it may wait for its session
	Note       CallKind = "note"       // a write that may be repeated under its key
	Look       CallKind = "look"       // a read that a model asked for
	Budgeted   CallKind = "budgeted"   // a model call within the budget block
	Unbudgeted CallKind = "unbudgeted" // any other model call
	Clear      CallKind = "clear"      // a read that is answered before any payment can begin
	Pay        CallKind = "pay"        // a never-again write
	Stamp      CallKind = "stamp"      // a read that follows the outcomes of all payments
)

// Call is a request that reached the outside world.
type Call struct {
	Kind   CallKind
	At     time.Duration // of its arrival or, for Clear, of its answer
	Worker int           // unknown for a model call
	Key    string        // its idempotency key
	Order  string        // of a payment
	Tokens int           // billed for a model call
}

// Life is a run's course from its start, or from a reset, to its end or the next reset.
type Life struct {
	// Reset lasts from the request that began this life to its reply, and Point is the moment that it went back to.
	Reset Span
	Point time.Duration

	Answers      []Answer
	CancelAsked  bool
	SaidCanceled bool // by orch cancel
	End          End
}

// Answer is a person's, to a request to repeat a payment.
type Answer struct {
	At      time.Duration
	Order   string
	Approve bool
}

// Status is how a life ended.
type Status string

const (
	Open      Status = "" // or cut short by a reset
	Completed Status = "completed"
	Canceled  Status = "canceled"
	Failed    Status = "failed"
)

// End is a life's outcome, as Temporal has it.
type End struct {
	Status Status
	At     time.Duration
	Reply  Reply // if it completed

	Kind, Message string // if it failed
	ForLack       bool   // the message names what the unequal worker lacks
}

// Reply is the program's result.
type Reply struct {
	Stamps []string // the state as the turn left it
	Paid   []string // the orders that it was told were paid
}

func (r *Run) wasReset() bool { return len(r.Lives) > 1 }

func (r *Run) lastEnd() End { return r.Lives[len(r.Lives)-1].End }

// CallsOf gives the run's calls of one kind.
func (r *Run) CallsOf(kind CallKind) []Call {
	return slices.DeleteFunc(slices.Clone(r.Calls), func(c Call) bool { return c.Kind != kind })
}
