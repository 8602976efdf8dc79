package policy

import "fmt"

// Payer is the kind of account that a Budget caps.
type Payer string

// The payers.
const (
	Tenant Payer = "tenant"
	Agent  Payer = "agent"
	// Triggers is all of one agent's triggered runs. Its cap is the program's, and lasts until it is reset.
	Triggers Payer = "triggers"
)

// Period is the window of a Budget, in UTC.
type Period string

// The periods.
const (
	Day   Period = "day"
	Month Period = "month"
)

// Budget is a cap on spend that many runs share. Workers keep it in the store, and a run hears only that it is reached.
type Budget struct {
	Of   Payer  `json:"of"`
	Name string `json:"name"`
	Per  Period `json:"per"` // empty for Triggers
	Max  Money  `json:"max"`
}

// Cap is what a run that the budget stopped names in stopped_by.
func (b Budget) Cap() Cap { return Cap(b.Of + "_budget") }

// Amount words the limit, such as "$20.00 a month".
func (b Budget) Amount() string { return fmt.Sprintf("$%s a %s", b.Max, b.Per) }

// Owner words whose it is, such as "tenant acme".
func (b Budget) Owner() string { return fmt.Sprintf("%s %s", b.Of, b.Name) }

func (b Budget) String() string { return b.Amount() + " for " + b.Owner() }

// Breach is that of a call for which the budget leaves too little.
func (b Budget) Breach(scope int) *Breach {
	return &Breach{Scope: scope, Limit: Limit{Cap: b.Cap(), Amount: int64(b.Max)}, Budget: &b}
}
