package store

import (
	"context"
	"fmt"
	"time"

	"github.com/orchard/orchard/internal/core/policy"
)

// Window is the days over which a budget counts: from the start of one, up to the start of another.
type Window struct{ From, Until time.Time }

// WindowAt gives the window of a period that holds a moment. With no period it is all of time.
func WindowAt(per policy.Period, now time.Time) Window {
	year, month, day := now.UTC().Date()
	switch per {
	case policy.Day:
		from := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
		return Window{from, from.AddDate(0, 0, 1)}
	case policy.Month:
		from := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
		return Window{from, from.AddDate(0, 1, 0)}
	}
	return Window{Until: time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)}
}

// Day is the key under which the ledger counts a moment.
func Day(moment time.Time) string { return moment.UTC().Format(time.DateOnly) }

// balance is what counts against a cap in its window.
type balance struct {
	Used   policy.Money // spent, unconfirmed or reserved
	Flying policy.Money // the part of that which calls in flight may yet give back
}

func (b *balance) fields() []any { return []any{(*int64)(&b.Used), (*int64)(&b.Flying)} }

// settledQueries sum what an account named $1 has settled, in the days from $2 until $3.
var settledQueries = map[policy.Payer]string{
	policy.Tenant:   `SELECT sum(spent + unconfirmed) FROM spend WHERE tenant = $1 AND day >= $2 AND day < $3`,
	policy.Agent:    `SELECT sum(spent) FROM agent_spend WHERE agent = $1 AND day >= $2 AND day < $3`,
	policy.Triggers: `SELECT spent FROM trigger_spend WHERE agent = $1`,
}

// balanceQuery reads a balance, leaving out one reservation. It is one statement, and so sees a call that
// settles meanwhile exactly once; that is why a settlement need not lock its accounts.
func balanceQuery(b policy.Budget, now time.Time, except string) (query string, args []any) {
	// Each payer has a column of its own name in reservations.
	query = fmt.Sprintf(`SELECT CAST(coalesce((%s), 0) + coalesce(sum(amount), 0) AS BIGINT),
		CAST(coalesce(sum(CASE WHEN renewed >= $4 THEN amount END), 0) AS BIGINT)
		FROM reservations WHERE %s = $1 AND day >= $2 AND day < $3 AND id <> $5`, settledQueries[b.Of], b.Of)
	window := WindowAt(b.Per, now)
	return query, []any{[]byte(b.Name), Day(window.From), Day(window.Until), now.Add(-ReservationLife).UnixMilli(), except}
}

// SetBudget adds a tenant's or an agent's budget, or changes the amount of the one that it has for that period.
func (s *Store) SetBudget(ctx context.Context, b policy.Budget) error {
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.exec(`INSERT INTO budgets (payer, name, per, most) VALUES ($1, $2, $3, $4)
			ON CONFLICT (payer, name, per) DO UPDATE SET most = excluded.most`, string(b.Of), []byte(b.Name), string(b.Per), int64(b.Max))
		return nil
	})
}

// RemoveBudget removes a budget, whatever its amount. What it has counted stays in the ledger.
func (s *Store) RemoveBudget(ctx context.Context, b policy.Budget) error {
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.exec(`DELETE FROM budgets WHERE payer = $1 AND name = $2 AND per = $3`, string(b.Of), []byte(b.Name), string(b.Per))
		return nil
	})
}

func budgetFields(b *policy.Budget) []any {
	return []any{(*string)(&b.Of), &b.Name, (*string)(&b.Per), (*int64)(&b.Max)}
}

// Budgets lists all of them, by payer, name and period.
func (s *Store) Budgets(ctx context.Context) ([]policy.Budget, error) {
	return collect(ctx, s, budgetFields, `SELECT payer, name, per, most FROM budgets ORDER BY payer, name, per`)
}

// budgetsOver gives the budgets that a charge falls under: its tenant's, and then its agent's.
func (s *Store) budgetsOver(ctx context.Context, c Charge) ([]policy.Budget, error) {
	return collect(ctx, s, budgetFields, `SELECT payer, name, per, most FROM budgets
		WHERE (payer = 'tenant' AND name = $1) OR (payer = 'agent' AND name = $2) ORDER BY payer DESC, per`, []byte(c.Tenant), []byte(c.Agent))
}
