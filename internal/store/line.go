package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Owner is a run, across all its rollovers.
type Owner struct{ Workflow, FirstRun string }

// subject is what the run's writes to its session are fenced by.
func (o Owner) subject() string {
	return digest(fmt.Appendf(nil, "turn %d:%s%s", len(o.Workflow), o.Workflow, o.FirstRun))
}

// HeldError says that another run has a session's lock, or is ahead in the line for it.
type HeldError struct{ By Owner }

func (e *HeldError) Error() string { return "the session is locked by run " + e.By.Workflow }

// Place is where a run stands in the line for a session's memories. Each server has lines of its own.
type Place struct {
	Server   string
	Session  string
	Memories []string
	// Began orders the line. Runs without it poll and are never woken: they come first, in any order.
	Began int64
}

// scopeIDs are in the order in which every transaction locks them.
func scopeIDs(session string, memories []string) (ids []string) {
	for _, memory := range slices.Sorted(slices.Values(memories)) {
		ids = append(ids, Scope{memory, session}.id())
	}
	return ids
}

// Join puts a run in line. It fails with a *HeldError unless the run is the next to have its turn.
func (s *Store) Join(ctx context.Context, by Attempt, place Place) error {
	return s.enter(ctx, by, place, func(*tx) {})
}

// Lock is Join, but a run that is next takes all the locks. It may have them already.
// It gives the version of the session's state, which no other run changes while this one holds it.
func (s *Store) Lock(ctx context.Context, by Attempt, place Place) (version int64, err error) {
	err = s.enter(ctx, by, place, func(t *tx) {
		version = 0
		t.leaveLines(by.Owner)
		for _, scope := range scopeIDs(place.Session, place.Memories) {
			t.exec(`INSERT INTO locks (scope, workflow, first_run) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, scope, []byte(by.Workflow), []byte(by.FirstRun))
			version = max(version, t.version(scope))
		}
	})
	return version, err
}

func (s *Store) enter(ctx context.Context, by Attempt, place Place, whenNext func(*tx)) error {
	var held error // no refusal of the transaction, which must keep the run's place
	err := s.fenced(ctx, by, by.subject(), func(t *tx, own mark) error {
		if own.step > int64(by.Step) {
			return ErrStale
		}
		t.setMark(by.subject(), by.Workflow, by.Execution, mark{step: int64(by.Step)})
		scopes := scopeIDs(place.Session, place.Memories)
		for _, scope := range scopes {
			s.exclude(t, scope)
		}
		t.exec(`DELETE FROM waiters WHERE first_run = $1 AND workflow = $2 AND expected > 0`, []byte(by.FirstRun), []byte(by.Workflow))
		t.standInLines(by.Owner, place, 0)
		held = t.findBlocker(by.Owner, place, scopes)
		if held == nil {
			whenNext(t)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return held
}

func (t *tx) standInLines(run Owner, place Place, expectedUntil int64) {
	for _, scope := range scopeIDs(place.Session, place.Memories) {
		t.exec(`INSERT INTO waiters (scope, workflow, first_run, server, began, expected, asked, woken) VALUES ($1, $2, $3, $4, $5, $6, 0, 0)
			ON CONFLICT (workflow, first_run, scope) DO UPDATE SET began = excluded.began`,
			scope, []byte(run.Workflow), []byte(run.FirstRun), place.Server, place.Began, expectedUntil)
	}
}

// findBlocker also notes that the run is to be woken when it heads the line that has stopped it.
func (t *tx) findBlocker(run Owner, place Place, scopes []string) error {
	for _, scope := range scopes {
		ahead, found := t.holder(scope)
		if !found {
			found = t.scan([]any{&ahead.Workflow, &ahead.FirstRun}, `SELECT workflow, first_run FROM waiters
				WHERE server = $1 AND scope = $2 AND began < $3 ORDER BY began, first_run LIMIT 1`, place.Server, scope, place.Began)
		}
		if found && ahead != run {
			t.exec(`UPDATE waiters SET asked = asked + 1 WHERE first_run = $1 AND workflow = $2 AND scope = $3 AND began > 0`,
				[]byte(run.FirstRun), []byte(run.Workflow), scope)
			return &HeldError{ahead}
		}
	}
	return nil
}

const holderQuery = `SELECT workflow, first_run FROM locks WHERE scope = $1`

func (t *tx) holder(scope string) (holder Owner, found bool) {
	found = t.scan([]any{&holder.Workflow, &holder.FirstRun}, holderQuery, scope)
	return holder, found
}

// KeepPlace stands in line, until a deadline, for a run that was started but has never asked for its session.
func (s *Store) KeepPlace(ctx context.Context, run Owner, place Place, until time.Time) error {
	last, err := s.lastWrite(ctx, run)
	if err != nil || last != 0 {
		return err
	}
	return s.writeIdempotent(ctx, func(t *tx) error {
		if t.isBarred(barOn(run.Workflow), run.subject()) {
			return nil
		}
		s.exclude(t, run.subject())
		if last, _ := t.lastWrite(run.subject()); last == 0 {
			t.noteRun(run)
			t.standInLines(run, place, until.UnixMilli())
		}
		return nil
	})
}

func (s *Store) lastWrite(ctx context.Context, run Owner) (int64, error) {
	ids, err := collect(ctx, s, func(id *int64) []any { return []any{id, new(string)} }, lastWriteQuery, run.subject())
	if len(ids) == 0 {
		return 0, err
	}
	return ids[0], nil
}

// Leave gives up a run's locks and its place in line. No earlier step of the run can commit after it.
func (s *Store) Leave(ctx context.Context, by Attempt, session string, memories []string) error {
	err := s.fenced(ctx, by, by.subject(), func(t *tx, own mark) error {
		if own.step > int64(by.Step) {
			return ErrStale
		}
		t.setMark(by.subject(), by.Workflow, by.Execution, mark{int64(by.Step), own.outcome})
		for _, scope := range scopeIDs(session, memories) {
			s.exclude(t, scope)
		}
		t.leave(by.Owner)
		return nil
	})
	if errors.Is(err, ErrStale) {
		return nil
	}
	return err
}

func (t *tx) leave(run Owner) {
	t.exec(`DELETE FROM locks WHERE workflow = $1 AND first_run = $2`, []byte(run.Workflow), []byte(run.FirstRun))
	t.leaveLines(run)
}

func (t *tx) leaveLines(run Owner) {
	t.exec(`DELETE FROM waiters WHERE workflow = $1 AND first_run = $2`, []byte(run.Workflow), []byte(run.FirstRun))
}

// HasFinished reports whether an execution has committed its run's last turn.
func (s *Store) HasFinished(ctx context.Context, run Owner, execution string) (bool, error) {
	outcomes, err := collect(ctx, s, column[bool], `SELECT outcome FROM marks WHERE subject = $1 AND execution = $2`, run.subject(), execution)
	return slices.Contains(outcomes, true), err
}

// Ahead names the run that a waiting one is behind now: the holder of its session, or else the head of its line.
// It is empty if the run is next.
func (s *Store) Ahead(ctx context.Context, workflow string) (ahead string, inLine bool, err error) {
	fronts, err := collect(ctx, s, column[string], `SELECT coalesce(
			(SELECT workflow FROM locks WHERE scope = w.scope),
			(SELECT workflow FROM waiters WHERE server = w.server AND scope = w.scope ORDER BY began, first_run LIMIT 1))
		FROM waiters w WHERE workflow = $1 ORDER BY scope`, []byte(workflow))
	for _, front := range fronts {
		if front != workflow {
			return front, true, nil
		}
	}
	return "", len(fronts) > 0, err
}
