package store

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A worker may be in the middle of a call when its run is erased, and may wake long after. So an erasure first bars
// its runs, by hashes alone. The bar on an ID gives way to a new run of that ID once the erasure is done. The bar on
// an Owner does not.

// ErrErased refuses a write for a run that is erased, or is being erased.
var ErrErased = errors.New("the run's data is being erased")

// barLife is how long gc keeps a bar.
const barLife = 30 * 24 * time.Hour

func (s *Store) removeOldBars(ctx context.Context) error {
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.exec(`DELETE FROM bars WHERE written < $1`, time.Now().Add(-barLife).UnixMilli())
		return nil
	})
}

func barOn(run string) string { return digest([]byte("run " + run)) }

func (t *tx) isBarred(bar, other string) bool {
	return t.scan(column(new(int64)), `SELECT written FROM bars WHERE id IN ($1, $2)`, bar, other)
}

// admit fails the transaction if a run is barred. It comes before any write, since Bar waits only for those that have asked.
func (t *tx) admit(run string) { t.admitOwner(Owner{Workflow: run}) }

func (t *tx) admitOwner(run Owner) {
	if t.isBarred(barOn(run.Workflow), run.subject()) {
		t.err = final{ErrErased}
	}
}

// reopen is admit for a new run, which may have the ID of an erased one.
func (t *tx) reopen(run string) {
	t.exec(`DELETE FROM bars WHERE id = $1 AND done`, barOn(run))
	t.admit(run)
}

// Reopen lets a run that is about to start have the ID of an erased one.
func (s *Store) Reopen(ctx context.Context, run string) error {
	bars, err := collect(ctx, s, column[int64], `SELECT written FROM bars WHERE id = $1`, barOn(run))
	if len(bars) == 0 {
		return err
	}
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.reopen(run)
		return nil
	})
}

// Bar refuses all further writes for an erasure's runs. It also files the runs and the sessions under the
// erasure's name, so that an erasure which is cut short finds them again, whatever has gone by then.
func (s *Store) Bar(ctx context.Context, e Erasure) error {
	var filed []Member
	var bars []string
	for _, session := range e.Sessions {
		filed = append(filed, Member{Session: session, Origin: e.Name})
	}
	for _, run := range e.Runs {
		filed, bars = append(filed, Member{Run: run, Session: e.Name}), append(bars, barOn(run))
	}
	for _, owner := range e.Owners {
		bars = append(bars, owner.subject())
	}
	if err := inBatches(ctx, s, "", filed, (*tx).addMember); err != nil {
		return err
	}
	slices.Sort(bars)
	return inBatches(ctx, s, s.dialect.lockBars, slices.Compact(bars), func(t *tx, bar string) {
		t.exec(`INSERT INTO bars (id, done, written) VALUES ($1, FALSE, $2)
			ON CONFLICT (id) DO UPDATE SET done = FALSE, written = excluded.written`, bar, time.Now().UnixMilli())
	})
}
