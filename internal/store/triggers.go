package store

import (
	"context"
	"errors"
	"time"

	"github.com/orchard/orchard/internal/core/policy"
)

// ReservationLife is how long a reservation is taken to be in flight without being renewed.
// After that its worker is taken for dead, and it counts as spent.
const ReservationLife = 15 * time.Second

// ErrReserved means that calls in flight hold what a reservation needs. Ask again when they may have settled.
var ErrReserved = errors.New("other calls hold what the cap leaves")

// ErrCapped means that an agent's triggers have too little left.
var ErrCapped = errors.New("the triggers' spend cap is reached")

// Reservation asks for a part of what an agent's triggers may spend together.
type Reservation struct {
	Agent, Key  string // the key is of one attempt, so that a late one settles only its own
	Cap         policy.Money
	Least, Most policy.Money
}

// TriggerSpend is what an agent's triggers have spent since it was last reset.
type TriggerSpend struct {
	Spent     policy.Money // with all that is reserved
	StoppedAt policy.Money // the highest cap that has stopped a run; negative if none has
	Stops     int64        // how often one has; a reset keeps it
	Resets    int64
}

// Stopped reports whether triggers with this cap must wait.
func (s TriggerSpend) Stopped(limit policy.Money) bool { return s.StoppedAt >= limit }

// lockSpend writes the agent's row, which makes those who change its spend take turns.
func (t *tx) lockSpend(agent []byte) (spent policy.Money) {
	t.scan(column((*int64)(&spent)), `INSERT INTO trigger_spend (agent, spent, stopped_at, stops) VALUES ($1, 0, -1, 0)
		ON CONFLICT (agent) DO UPDATE SET spent = trigger_spend.spent RETURNING spent`, agent)
	return spent
}

func (t *tx) setSpent(agent []byte, spent policy.Money) {
	t.exec(`UPDATE trigger_spend SET spent = $1 WHERE agent = $2`, int64(spent), agent)
}

// Reserve sets aside as much as the cap leaves, up to r.Most, or fails with ErrReserved or ErrCapped.
func (s *Store) Reserve(ctx context.Context, now time.Time, r Reservation) (granted policy.Money, err error) {
	agent, key := []byte(r.Agent), []byte(r.Key)
	err = s.write(ctx, func(t *tx) error {
		spent := t.lockSpend(agent)
		var earlier, all, flying int64
		// If a key comes again, its first request may have been billed.
		if t.scan(column(&earlier), `DELETE FROM trigger_reservations WHERE agent = $1 AND id = $2 RETURNING amount`, agent, key) {
			spent = spent.Plus(policy.Money(earlier))
			t.setSpent(agent, spent)
		}
		t.scan([]any{&all, &flying}, `SELECT CAST(coalesce(sum(amount), 0) AS BIGINT), CAST(coalesce(sum(CASE WHEN renewed >= $1 THEN amount END), 0) AS BIGINT)
			FROM trigger_reservations WHERE agent = $2`, now.Add(-ReservationLife).UnixMilli(), agent)
		left := r.Cap - spent - policy.Money(all)
		switch granted = min(left, r.Most); {
		case left+policy.Money(flying) < r.Least:
			return ErrCapped
		case granted < r.Most && flying > 0:
			return ErrReserved
		}
		t.exec(`INSERT INTO trigger_reservations (agent, id, amount, renewed) VALUES ($1, $2, $3, $4)`, agent, key, int64(granted), now.UnixMilli())
		return nil
	})
	return granted, err
}

// Renew notes that a reservation's call is still in flight.
func (s *Store) Renew(ctx context.Context, now time.Time, r Reservation) error {
	return s.write(ctx, func(t *tx) error {
		t.exec(`UPDATE trigger_reservations SET renewed = $1 WHERE agent = $2 AND id = $3`, now.UnixMilli(), []byte(r.Agent), []byte(r.Key))
		return nil
	})
}

// Settle replaces a reservation by what its call cost, once however often it is run.
func (s *Store) Settle(ctx context.Context, r Reservation, cost policy.Money) error {
	agent := []byte(r.Agent)
	return s.write(ctx, func(t *tx) error {
		spent := t.lockSpend(agent)
		if t.exec(`DELETE FROM trigger_reservations WHERE agent = $1 AND id = $2`, agent, []byte(r.Key)) {
			t.setSpent(agent, spent.Plus(cost))
		}
		return nil
	})
}

// AddTriggerSpend counts a cost for which nothing was reserved.
func (s *Store) AddTriggerSpend(ctx context.Context, agent string, cost policy.Money) error {
	return s.write(ctx, func(t *tx) error {
		t.setSpent([]byte(agent), t.lockSpend([]byte(agent)).Plus(cost))
		return nil
	})
}

// StopTriggers records that a cap has stopped one of the agent's runs. The triggers
// go on if their spend has been reset since the caller read TriggerSpend.Resets.
func (s *Store) StopTriggers(ctx context.Context, agent, run string, limit policy.Money, resets int64) error {
	name := []byte(agent)
	return s.write(ctx, func(t *tx) error {
		t.admit(run)
		t.lockSpend(name)
		t.exec(`UPDATE trigger_spend SET stops = stops + 1, stopped_at = CASE WHEN stopped_at < $1 AND resets = $3 THEN $1 ELSE stopped_at END
			WHERE agent = $2`, int64(limit), name, resets)
		t.exec(`INSERT INTO trigger_runs (run, stopped) VALUES ($1, 1) ON CONFLICT (run) DO UPDATE SET stopped = 1`, []byte(run))
		return nil
	})
}

// ResetTriggerSpend forgets what the agent's triggers have spent. Calls in flight still count.
func (s *Store) ResetTriggerSpend(ctx context.Context, now time.Time, agent string) error {
	name := []byte(agent)
	return s.write(ctx, func(t *tx) error {
		t.exec(`UPDATE trigger_spend SET spent = 0, stopped_at = -1, resets = resets + 1 WHERE agent = $1`, name)
		t.exec(`DELETE FROM trigger_reservations WHERE agent = $1 AND renewed < $2`, name, now.Add(-ReservationLife).UnixMilli())
		return nil
	})
}

// TriggerSpend gives where the agent's triggers stand.
func (s *Store) TriggerSpend(ctx context.Context, agent string) (TriggerSpend, error) {
	found, err := collect(ctx, s, func(s *TriggerSpend) []any {
		return []any{(*int64)(&s.Spent), (*int64)(&s.StoppedAt), &s.Stops, &s.Resets}
	},
		`SELECT spent + (SELECT CAST(coalesce(sum(amount), 0) AS BIGINT) FROM trigger_reservations WHERE agent = $1), stopped_at, stops, resets
		FROM trigger_spend WHERE agent = $1`, []byte(agent))
	if len(found) == 0 {
		return TriggerSpend{StoppedAt: -1}, err
	}
	return found[0], nil
}

// NoteTriggerRun records that a run was started, for longer than Temporal remembers it.
func (s *Store) NoteTriggerRun(ctx context.Context, run string) error {
	return s.write(ctx, func(t *tx) error {
		t.exec(`INSERT INTO trigger_runs (run, stopped) VALUES ($1, 0) ON CONFLICT DO NOTHING`, []byte(run))
		return nil
	})
}

// TriggerRun reports whether a run is on record, and whether the cap stopped it.
func (s *Store) TriggerRun(ctx context.Context, run string) (started, stopped bool, err error) {
	found, err := collect(ctx, s, column[int64], `SELECT stopped FROM trigger_runs WHERE run = $1`, []byte(run))
	return len(found) > 0, len(found) > 0 && found[0] != 0, err
}
