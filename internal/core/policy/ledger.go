package policy

import (
	"fmt"
	"slices"
)

// Cap names a limit as a policy block does.
type Cap string

// The caps.
const (
	MaxSteps     Cap = "max_steps"
	MaxRequests  Cap = "max_requests_per_run"
	MaxToolCalls Cap = "max_tool_calls"
	MaxSpend     Cap = "max_spend"
)

// Limit is one cap of a scope. Its amounts are counts, or Money for MaxSpend.
type Limit struct {
	Cap    Cap    `json:"cap"`
	Amount int64  `json:"amount"`
	Grants int64  `json:"grants,omitempty"` // how many more times Amount has been approved
	Denied bool   `json:"denied,omitempty"` // a person has refused more
	Reason string `json:"reason,omitempty"` // that they gave
}

// Allowed is the amount with all that was granted on top.
func (l Limit) Allowed() int64 { return int64(Money(l.Amount).Times(l.Grants + 1)) }

// Scope is a stretch of a run with its own count: a turn, a budget, a delegation or a call.
type Scope struct {
	Parent int `json:"parent,omitempty"`
	// Account is a scope outside the tree in which this one's work counts too.
	Account int     `json:"account,omitempty"`
	Limits  []Limit `json:"limits,omitempty"`
	// Policy marks an agent's own caps, which count only the tool calls of a delegation.
	Policy bool   `json:"policy,omitempty"`
	Ask    bool   `json:"ask,omitempty"`    // a person may raise its caps
	Budget string `json:"budget,omitempty"` // where a budget block stands

	Steps       int64 `json:"steps,omitempty"`
	ToolCalls   int64 `json:"tool_calls,omitempty"`
	Spent       Money `json:"spent,omitempty"`
	Unconfirmed Money `json:"unconfirmed,omitempty"`
	Reserved    Money `json:"reserved,omitempty"`
	Outside     bool  `json:"outside,omitempty"` // text from outside was read in it
	References  int   `json:"holders"`           // tasks, inner scopes and effects that keep it open
}

// Limit finds one of the scope's caps, or nil.
func (s *Scope) Limit(c Cap) *Limit {
	if i := slices.IndexFunc(s.Limits, func(l Limit) bool { return l.Cap == c }); i >= 0 {
		return &s.Limits[i]
	}
	return nil
}

// MaxSpend gives the scope's cap on spend, or nil.
func (s *Scope) MaxSpend() *Money {
	if limit := s.Limit(MaxSpend); limit != nil {
		return new(Money(limit.Allowed()))
	}
	return nil
}

// Ledger is the tree of open scopes. What happens in a scope counts in all that enclose it.
type Ledger struct {
	Scopes map[int]*Scope `json:"scopes"`
	Last   int            `json:"last"`
	Usage  Usage          `json:"usage"`
}

// Breach is a cap that has been reached.
type Breach struct {
	Scope int
	Limit
	Budget *Budget `json:",omitempty"` // set when the cap is no part of the run
}

func (b *Breach) Error() string {
	if b.Budget != nil {
		return fmt.Sprintf("%s reached (%s)", b.Cap, b.Budget)
	}
	return fmt.Sprintf("%s reached (%s)", b.Cap, b.Show(b.Allowed()))
}

// Show writes an amount of this limit's kind.
func (l Limit) Show(amount int64) string {
	if l.Cap == MaxSpend {
		return "$" + Money(amount).String()
	}
	return fmt.Sprint(amount)
}

// Open adds a scope, held once by the caller.
func (l *Ledger) Open(s Scope) int {
	if l.Scopes == nil {
		l.Scopes = map[int]*Scope{}
	}
	l.Hold(s.Parent)
	l.Last++
	s.References = 1
	l.Scopes[l.Last] = &s
	return l.Last
}

// Hold keeps a scope open until a matching Release.
func (l *Ledger) Hold(id int) {
	if id != 0 {
		l.Scopes[id].References++
	}
}

// Release lets go of a scope, which closes with its last reference.
func (l *Ledger) Release(id int) {
	for id != 0 {
		s := l.Scopes[id]
		s.References--
		if s.References > 0 {
			return
		}
		delete(l.Scopes, id)
		id = s.Parent
	}
}

// Chain yields a scope and those around it, innermost first, each with its account.
func (l *Ledger) Chain(id int) func(func(int, *Scope) bool) {
	return func(yield func(int, *Scope) bool) {
		for at := id; at != 0 && yield(at, l.Scopes[at]); at = l.Scopes[at].Parent {
			if account := l.Scopes[at].Account; account != 0 && !yield(account, l.Scopes[account]) {
				return
			}
		}
	}
}

// Within reports whether inner is outer or lies inside it.
func (l *Ledger) Within(inner, outer int) bool {
	for inner > outer { // a scope is younger than all around it
		inner = l.Scopes[inner].Parent
	}
	return inner == outer
}

// worse picks the breach to report: the innermost, but one that nobody can lift
// before one that a person could, so that nobody is asked in vain.
func (l *Ledger) worse(known *Breach, id int, limit *Limit) *Breach {
	if known == nil || (l.Scopes[known.Scope].Ask && !l.Scopes[id].Ask) {
		return &Breach{Scope: id, Limit: *limit}
	}
	return known
}

// CheckStep tells whether one more model call is allowed.
func (l *Ledger) CheckStep(scope int) (breach *Breach) {
	for id, s := range l.Chain(scope) {
		for _, c := range [...]Cap{MaxSteps, MaxRequests} {
			if limit := s.Limit(c); limit != nil && s.Steps >= limit.Allowed() {
				breach = l.worse(breach, id, limit)
			}
		}
	}
	return breach
}

// CountStep counts a model call.
func (l *Ledger) CountStep(scope int) {
	l.Usage.Steps++
	for _, s := range l.Chain(scope) {
		s.Steps++
	}
}

// CheckToolCall tells whether one more tool call is allowed.
func (l *Ledger) CheckToolCall(scope int, delegated bool) (breach *Breach) {
	for id, s := range l.Chain(scope) {
		if limit := s.Limit(MaxToolCalls); limit != nil && (delegated || !s.Policy) && s.ToolCalls >= limit.Allowed() {
			breach = l.worse(breach, id, limit)
		}
	}
	return breach
}

// CountToolCall counts a tool call.
func (l *Ledger) CountToolCall(scope int, delegated bool) {
	l.Usage.ToolCalls++
	for _, s := range l.Chain(scope) {
		if delegated || !s.Policy {
			s.ToolCalls++
		}
	}
}

// Left gives what is not yet spent under the tightest cap on spend, and that cap, which is nil if there is none.
func (l *Ledger) Left(scope int) (left Money, tightest *Breach) {
	for id, s := range l.Chain(scope) {
		limit := s.Limit(MaxSpend)
		if limit == nil {
			continue
		}
		if here := max(Money(limit.Allowed())-s.Spent-s.Unconfirmed, 0); tightest == nil || here < left {
			left, tightest = here, &Breach{Scope: id, Limit: *limit}
		}
	}
	return left, tightest
}

// UsefulTokens is the shortest reply that is worth asking for.
const UsefulTokens = 64

// Reservation is the worst case of a model call in flight, held in each enclosing scope.
type Reservation struct {
	Scope     int   `json:"scope"`
	Amount    Money `json:"amount"`
	MaxTokens int64 `json:"max_tokens"`
	// Lowered is the cap that brought MaxTokens down, if one did.
	Lowered *Breach `json:"lowered,omitempty"`
}

// Reserve sets aside the most that a call can cost, lowering maxTokens to what
// the caps leave. With neither a reservation nor a breach, the call must wait
// until another settles.
func (l *Ledger) Reserve(scope int, price Price, prompt, maxTokens int64) (*Reservation, *Breach) {
	input, perToken := price.Worst(prompt)
	r := Reservation{Scope: scope, MaxTokens: maxTokens}
	var breach *Breach
	for id, s := range l.Chain(scope) {
		limit := s.Limit(MaxSpend)
		if limit == nil || input+perToken == 0 {
			continue
		}
		left := Money(limit.Allowed()) - s.Spent - s.Unconfirmed - input
		switch {
		case left < perToken.Times(min(maxTokens, UsefulTokens)):
			breach = l.worse(breach, id, limit)
		case left < perToken.Times(r.MaxTokens):
			r.MaxTokens, r.Lowered = int64(left/perToken), &Breach{Scope: id, Limit: *limit}
		}
	}
	if breach != nil {
		return nil, breach
	}
	r.Amount = input.Plus(perToken.Times(r.MaxTokens))
	for _, s := range l.Chain(scope) {
		limit := s.Limit(MaxSpend)
		if limit != nil && r.Amount > 0 && s.Spent+s.Unconfirmed+s.Reserved+r.Amount > Money(limit.Allowed()) {
			return nil, nil
		}
	}
	for _, s := range l.Chain(scope) {
		if s.Limit(MaxSpend) != nil {
			s.Reserved += r.Amount
		}
	}
	return &r, nil
}

// Settle replaces a reservation by what the call cost, or may have cost.
func (l *Ledger) Settle(r Reservation, spent, unconfirmed Money) {
	l.Usage.Spend, l.Usage.Unconfirmed = l.Usage.Spend.Plus(spent), l.Usage.Unconfirmed.Plus(unconfirmed)
	for _, s := range l.Chain(r.Scope) {
		if s.Limit(MaxSpend) != nil {
			s.Reserved -= r.Amount
		}
		s.Spent, s.Unconfirmed = s.Spent.Plus(spent), s.Unconfirmed.Plus(unconfirmed)
	}
}
