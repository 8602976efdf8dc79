// Package move takes a run on from its recorded results, in its own program or in another.
package move

import (
	"github.com/orchard/orchard/internal/core/policy"
)

// Report is what a move keeps of a run, and what the run does next.
type Report struct {
	Steps     int          `json:"steps"`      // the calls of models and tools that had ended
	KeptSteps int          `json:"kept_steps"` // those of them whose results are kept
	Spend     policy.Money `json:"spend"`
	KeptSpend policy.Money `json:"kept_spend"`
	// Next is the first work that is not on record, or what the run goes on waiting for. It is empty if the run just ends.
	Next   string `json:"next,omitempty"`
	NextAt string `json:"next_at,omitempty"` // file:line
	// InDoubt has the never-again effects that may have happened, for which the run asks first.
	InDoubt []string `json:"in_doubt,omitempty"`
	// Repeats has the other writes whose results are not kept. The program makes them again unasked if it comes to them.
	Repeats []string `json:"repeats,omitempty"`
}

// Refusal says why a run cannot be moved as asked.
type Refusal struct {
	Reason   string
	Forcible bool // Move.Force would overrule it
}

func (r *Refusal) Error() string { return r.Reason }
