package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Owner is a run, across all its rollovers.
type Owner struct{ Workflow, FirstRun string }

// HeldError says that another run has a lock.
type HeldError struct{ By Owner }

func (e *HeldError) Error() string { return "the session is locked by run " + e.By.Workflow }

// ErrLockLost refuses the commit of a run that does not hold its locks.
var ErrLockLost = errors.New("this run no longer holds the lock on its session")

// Lock takes the locks on a session's memories, or none of them and fails with
// a *HeldError. An owner may take a lock that it has already.
func (s *Store) Lock(ctx context.Context, owner Owner, session string, memories []string) error {
	return s.writeIdempotent(ctx, func(t *tx) error {
		for _, memory := range slices.Sorted(slices.Values(memories)) {
			var holder Owner
			t.scan([]any{&holder.Workflow, &holder.FirstRun}, `INSERT INTO locks (scope, workflow, first_run) VALUES ($1, $2, $3)
				ON CONFLICT (scope) DO UPDATE SET workflow = locks.workflow RETURNING workflow, first_run`,
				Scope{memory, session}.id(), []byte(owner.Workflow), []byte(owner.FirstRun))
			if holder != owner {
				return &HeldError{holder}
			}
		}
		return nil
	})
}

// Unlock releases all the locks that a run has.
func (s *Store) Unlock(ctx context.Context, owner Owner) error {
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.unlock(owner)
		return nil
	})
}

func (t *tx) unlock(owner Owner) {
	t.exec(`DELETE FROM locks WHERE workflow = $1 AND first_run = $2`, []byte(owner.Workflow), []byte(owner.FirstRun))
}

// Turn is what one turn leaves in a session.
type Turn struct {
	Key     string // the same whenever this turn is committed again
	Owner   Owner
	Session string
	Locked  []string          // the memories whose locks Owner must hold
	Changes map[string]Change // by memory
	Release bool              // give up Owner's locks
}

// Change is the state to set in one memory, and the messages to add to it.
type Change struct {
	State    []Variable
	Messages []Message
}

// Commit stores all of a turn or none of it. A turn that is stored already is left as it is.
func (s *Store) Commit(ctx context.Context, turn Turn) error {
	workflow, firstRun := []byte(turn.Owner.Workflow), []byte(turn.Owner.FirstRun)
	return s.writeIdempotent(ctx, func(t *tx) error {
		if !t.exec(`INSERT INTO commits (id, run, written) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, []byte(turn.Key), workflow, time.Now().UnixMilli()) {
			return nil
		}
		for _, memory := range slices.Sorted(slices.Values(turn.Locked)) {
			// Writing the row, and not just reading it, holds off a takeover until this commits.
			if !t.exec(`UPDATE locks SET workflow = workflow WHERE scope = $1 AND workflow = $2 AND first_run = $3`,
				Scope{memory, turn.Session}.id(), workflow, firstRun) {
				return fmt.Errorf("the state of %s was not saved: %w", memory, ErrLockLost)
			}
		}
		for _, memory := range slices.Sorted(maps.Keys(turn.Changes)) {
			t.apply(Scope{memory, turn.Session}, turn.Changes[memory])
		}
		if turn.Release {
			t.unlock(turn.Owner)
		}
		return nil
	})
}

func (t *tx) apply(sc Scope, change Change) {
	id := t.touch(sc)
	for _, v := range change.State {
		t.exec(`INSERT INTO state (scope, name_hash, name, data) VALUES ($1, $2, $3, $4)
			ON CONFLICT (scope, name_hash) DO UPDATE SET data = excluded.data`, id, digest([]byte(v.Name)), []byte(v.Name), notNull(v.Value))
	}
	for _, m := range change.Messages {
		t.exec(`INSERT INTO messages (scope, role, data) VALUES ($1, $2, $3)`, id, m.Role, []byte(m.Text))
	}
}
