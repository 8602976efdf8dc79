package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// sweptLines bounds the questions that one sweep puts to Temporal.
const sweptLines = 50

// Advance clears runs that have ended from the front of a session's lines, and wakes the run that is next.
func (s *Store) Advance(ctx context.Context, runs Runs, now time.Time, session string, memories []string) error {
	return s.advanceAll(ctx, runs, now, scopeIDs(session, memories))
}

// Sweep is Advance for lines drawn at random. It makes good a holder that vanished, and a wake-up that was lost with its worker.
func (s *Store) Sweep(ctx context.Context, runs Runs, now time.Time) error {
	scopes, err := collect(ctx, s, column[string], `SELECT scope FROM waiters WHERE server = $1 GROUP BY scope ORDER BY random() LIMIT $2`, runs.Server(), sweptLines)
	if err != nil {
		return err
	}
	return s.advanceAll(ctx, runs, now, scopes)
}

func (s *Store) advanceAll(ctx context.Context, runs Runs, now time.Time, scopes []string) error {
	var failures []error
	for _, scope := range scopes {
		failures = append(failures, s.advance(ctx, runs, now, scope))
	}
	return errors.Join(failures...)
}

// waiter is a run in one line.
type waiter struct {
	Owner
	expected     int64 // until when its place is kept; 0 once it has come
	asked, woken int64 // how often this line has stopped it, and up to which of those times it has been woken
}

func (s *Store) advance(ctx context.Context, runs Runs, now time.Time, scope string) error {
	for {
		heads, err := collect(ctx, s, func(w *waiter) []any { return []any{&w.Workflow, &w.FirstRun, &w.expected, &w.asked, &w.woken} },
			`SELECT workflow, first_run, expected, asked, woken FROM waiters WHERE server = $1 AND scope = $2 ORDER BY began, first_run LIMIT 1`, runs.Server(), scope)
		if len(heads) == 0 {
			return err
		}
		holders, err := collect(ctx, s, func(w *waiter) []any { return []any{&w.Workflow, &w.FirstRun} }, holderQuery, scope)
		if err != nil {
			return err
		}
		front := append(holders, heads...)[0]
		var evicted bool
		if front.expected > 0 && front.expected < now.UnixMilli() {
			evicted, err = s.evict(ctx, front.Owner, 0)
		} else {
			evicted, err = s.EvictIfEnded(ctx, runs, front.Owner)
		}
		if err != nil {
			return err
		}
		if !evicted {
			return s.wake(ctx, runs, scope, front)
		}
	}
}

// wake signals a run once for each time that it has asked, so that its history does not grow while nobody serves it.
func (s *Store) wake(ctx context.Context, runs Runs, scope string, w waiter) error {
	if w.woken >= w.asked {
		return nil
	}
	if err := runs.Wake(ctx, w.Owner); err != nil {
		return fmt.Errorf("waking run %s: %w", w.Workflow, err)
	}
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.exec(`UPDATE waiters SET woken = $1 WHERE first_run = $2 AND workflow = $3 AND scope = $4 AND asked = $1`,
			w.asked, []byte(w.FirstRun), []byte(w.Workflow), scope)
		return nil
	})
}

// EvictIfEnded takes the locks and the place of a run that is no longer open.
func (s *Store) EvictIfEnded(ctx context.Context, runs Runs, run Owner) (evicted bool, err error) {
	last, err := s.lastWrite(ctx, run)
	if err != nil {
		return false, err
	}
	open, err := runs.IsOpen(ctx, run)
	if err != nil {
		return false, fmt.Errorf("asking whether run %s is open: %w", run.Workflow, err)
	}
	if open {
		return false, nil
	}
	return s.evict(ctx, run, last)
}

// evict spares a run that has written since it was judged, as one does that is reset. Its mark
// is of no execution, so the run's next attempt must prove that it is running.
func (s *Store) evict(ctx context.Context, run Owner, judged int64) (evicted bool, err error) {
	err = s.writeIdempotent(ctx, func(t *tx) error {
		barred := t.isBarred(barOn(run.Workflow), run.subject())
		s.exclude(t, run.subject())
		last, _ := t.lastWrite(run.subject())
		evicted = last == judged
		if evicted && !barred {
			t.setMark(run.subject(), run.Workflow, "", mark{})
		}
		if evicted {
			t.leave(run)
		}
		return nil
	})
	return evicted, err
}
