package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/policy"
)

const (
	// ReservationLife is how long a reservation is taken to be in flight without being renewed.
	// After that its worker is taken for dead, and no call waits for it.
	ReservationLife = 15 * time.Second
	// lateSettlement is how long a reservation is kept for a worker that may only seem dead.
	lateSettlement = 24 * time.Hour
)

// The refusals of Reserve.
var (
	// ErrReserved means that calls in flight hold what a reservation needs. Ask again when they may have settled.
	ErrReserved = errors.New("other calls hold what the cap leaves")
	// ErrCapped means that a cap has too little left.
	ErrCapped = errors.New("a shared spend cap is reached")
	// ErrUnpriced means that a call with no known price falls under a cap.
	ErrUnpriced = errors.New("a shared spend cap needs a price")
)

// Charge says where in the ledger an attempt counts.
type Charge struct {
	Tenant       contract.Tenant
	Agent, Model string
	Triggered    bool // it counts for the agent's triggers too
	Unpriced     bool
}

// Reservation asks for the cost of one attempt at a model, from every account that it falls under.
type Reservation struct {
	Charge
	// ID is random, so that a late attempt settles only its own, and nothing in the ledger leads back to a run.
	ID          string
	TriggersCap *policy.Money // nil where that cap does not bind it
	Least, Most policy.Money
}

// Grant answers a Reservation.
type Grant struct {
	Amount policy.Money
	// Tightest is the cap that leaves least, or the one that refused. It is nil under no cap.
	Tightest *policy.Budget
}

// Reserve sets aside as much as every cap leaves, up to r.Most, or fails with ErrReserved, ErrCapped or ErrUnpriced.
// The amount shows in the ledger as unconfirmed until it is settled.
func (s *Store) Reserve(ctx context.Context, now time.Time, r Reservation) (grant Grant, err error) {
	caps, err := s.capsOver(ctx, r)
	if err != nil {
		return grant, err
	}
	if r.Unpriced && len(caps) > 0 {
		return Grant{Tightest: &caps[0]}, ErrUnpriced
	}
	triggers := []byte{}
	if r.Triggered {
		triggers = []byte(r.Agent)
	}
	err = s.writeIdempotent(ctx, func(t *tx) (refusal error) {
		// Only an account with a cap is locked, and all lock theirs in the same order of payers.
		balances := make([]balance, len(caps))
		for i, b := range caps {
			s.exclude(t, "account "+b.Owner())
			query, args := balanceQuery(b, now, r.ID)
			t.scan(balances[i].fields(), query, args...)
		}
		if grant, refusal = r.within(caps, balances); refusal != nil {
			return refusal
		}
		t.exec(`INSERT INTO reservations (id, day, tenant, agent, model, triggers, unpriced, amount, renewed)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT (id) DO UPDATE SET amount = excluded.amount`,
			r.ID, Day(now), []byte(r.Tenant), []byte(r.Agent), []byte(r.Model), triggers, oneIf(r.Unpriced), int64(grant.Amount), now.UnixMilli())
		return nil
	})
	return grant, err
}

func (s *Store) capsOver(ctx context.Context, r Reservation) ([]policy.Budget, error) {
	if r.Most == 0 && !r.Unpriced { // What costs nothing passes every cap.
		return nil, nil
	}
	caps, err := s.budgetsOver(ctx, r.Charge)
	if r.TriggersCap != nil {
		// It is first so that it wins a tie, and the triggers pause.
		caps = slices.Insert(caps, 0, policy.Budget{Of: policy.Triggers, Name: r.Agent, Max: *r.TriggersCap})
	}
	return caps, err
}

// within decides a reservation. It is lowered only when no call in flight could give back what it lacks.
func (r Reservation) within(caps []policy.Budget, balances []balance) (grant Grant, refusal error) {
	least := policy.MaxMoney
	for i, account := range balances {
		left := caps[i].Max - account.Used
		if left+account.Flying < r.Least {
			return Grant{Tightest: &caps[i]}, ErrCapped
		}
		if left < r.Most && account.Flying > 0 {
			refusal = ErrReserved
		}
		if grant.Tightest == nil || left < least {
			least, grant.Tightest = left, &caps[i]
		}
	}
	grant.Amount = min(least, r.Most)
	return grant, refusal
}

// Renew notes that a reservation's call is still in flight.
func (s *Store) Renew(ctx context.Context, now time.Time, id string) error {
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.exec(`UPDATE reservations SET renewed = $1 WHERE id = $2`, now.UnixMilli(), id)
		return nil
	})
}

// Bill is how an attempt ended. The zero Bill is that of one which the provider refused, or never got.
type Bill struct {
	Answered bool
	Tokens   policy.Tokens
	Cost     policy.Money
	// Doubtful is set when there was no answer, but may be a charge. All that was reserved then stays unconfirmed.
	Doubtful bool
}

// Settle replaces a reservation by its bill, in the day that it was made, and once however often it is run.
func (s *Store) Settle(ctx context.Context, id string, bill Bill) error {
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.settle(id, bill)
		return nil
	})
}

func (t *tx) settle(id string, bill Bill) {
	var (
		day, tenant, agent, model, triggers string
		unpriced, amount                    int64
	)
	found := t.scan([]any{&day, &tenant, &agent, &model, &triggers, &unpriced, &amount},
		`DELETE FROM reservations WHERE id = $1 RETURNING day, tenant, agent, model, triggers, unpriced, amount`, id)
	var sums Sums
	switch {
	case found && bill.Answered:
		sums = Sums{Calls: 1, InputTokens: bill.Tokens.Prompt(), OutputTokens: bill.Tokens.Output, Spend: bill.Cost}
		if bill.Cost == 0 { // Otherwise the provider has said what it charged.
			sums.UnpricedCalls = unpriced
		}
	case found && bill.Doubtful:
		sums = Sums{UnconfirmedCalls: 1, Unconfirmed: policy.Money(amount), UnpricedCalls: unpriced}
	default:
		return
	}
	t.addToLedger(day, Charge{Tenant: contract.Tenant(tenant), Agent: agent, Model: model, Triggered: triggers != ""}, sums)
}

// closeAbandoned leaves only sums of the reservations whose workers have long been silent.
func (s *Store) closeAbandoned(ctx context.Context, now time.Time) error {
	ids, err := collect(ctx, s, column[string], `SELECT id FROM reservations WHERE renewed < $1`, now.Add(-lateSettlement).UnixMilli())
	if err != nil {
		return err
	}
	// Each has its own transaction, since a batch would lock rows of the ledger in no fixed order.
	for _, id := range ids {
		if err := s.Settle(ctx, id, Bill{Doubtful: true}); err != nil {
			return err
		}
	}
	return nil
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
