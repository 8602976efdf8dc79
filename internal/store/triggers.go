package store

import (
	"context"
	"time"

	"github.com/orchard/orchard/internal/core/policy"
)

// TriggerSpend is what an agent's triggers have spent since it was last reset.
type TriggerSpend struct {
	Spent     policy.Money // with all that is reserved
	StoppedAt policy.Money // the highest cap that has stopped a run; negative if none has
	Stops     int64        // how often one has; a reset keeps it
	Resets    int64
}

// Stopped reports whether triggers with this cap must wait.
func (s TriggerSpend) Stopped(limit policy.Money) bool { return s.StoppedAt >= limit }

// addTriggerSpend makes the agent's row if there is none.
func (t *tx) addTriggerSpend(agent []byte, cost int64) {
	t.exec(`INSERT INTO trigger_spend (agent, spent, stopped_at, stops) VALUES ($1, $2, -1, 0)
		ON CONFLICT (agent) DO UPDATE SET spent = trigger_spend.spent + excluded.spent`, agent, cost)
}

// StopTriggers records that a cap has stopped one of the agent's runs. The triggers
// go on if their spend has been reset since the caller read TriggerSpend.Resets.
func (s *Store) StopTriggers(ctx context.Context, agent, run string, limit policy.Money, resets int64) error {
	name := []byte(agent)
	return s.write(ctx, func(t *tx) error {
		t.admit(run)
		t.addTriggerSpend(name, 0)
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
		// The reservations of dead workers stay in the ledger. They go first, as they do in a settlement.
		t.exec(`UPDATE reservations SET triggers = $1 WHERE triggers = $2 AND renewed < $3`, []byte{}, name, now.Add(-ReservationLife).UnixMilli())
		t.addTriggerSpend(name, 0)
		t.exec(`UPDATE trigger_spend SET spent = 0, stopped_at = -1, resets = resets + 1 WHERE agent = $1`, name)
		return nil
	})
}

// TriggerSpend gives where the agent's triggers stand.
func (s *Store) TriggerSpend(ctx context.Context, agent string) (TriggerSpend, error) {
	found, err := collect(ctx, s, func(s *TriggerSpend) []any {
		return []any{(*int64)(&s.Spent), (*int64)(&s.StoppedAt), &s.Stops, &s.Resets}
	},
		`SELECT coalesce(max(spent), 0) + (SELECT CAST(coalesce(sum(amount), 0) AS BIGINT) FROM reservations WHERE triggers = $1),
		coalesce(max(stopped_at), -1), coalesce(max(stops), 0), coalesce(max(resets), 0) FROM trigger_spend WHERE agent = $1`, []byte(agent))
	if err != nil {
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
