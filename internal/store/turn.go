package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

// ErrLockLost refuses the commit of a run that neither holds its locks nor knows the version that it read.
var ErrLockLost = errors.New("this run no longer holds the lock on its session")

// Turn is what one turn leaves in a session.
type Turn struct {
	By      Attempt
	Key     string // the effect's, which a reset gives out again
	Reset   bool   // the run has been reset
	Session string
	Locked  []string          // the memories whose state the turn has read
	Version *int64            // as Lock gave it; with it, a turn that has lost its locks may still be stored
	Changes map[string]Change // by memory
	Release bool              // this is the run's last turn, so it gives up its locks
}

// Change is the state to set in one memory, and the messages to add to it.
type Change struct {
	State    []Variable
	Messages []Message
}

// Commit stores all of a turn or none of it. A turn that is stored already is left as it is.
// It is refused with ErrStale, ErrLockLost, a *HeldError or a *ChangedError.
func (s *Store) Commit(ctx context.Context, turn Turn) error {
	by := turn.By
	return s.fenced(ctx, by, by.subject(), func(t *tx, own mark) error {
		switch {
		case own.step > int64(by.Step):
			return ErrStale
		case own.step == int64(by.Step), !turn.Reset && t.committedByRelease1(turn.Key):
			return nil
		}
		for _, scope := range scopeIDs(turn.Session, turn.Locked) {
			s.exclude(t, scope)
			if err := t.mayCommit(turn, scope); err != nil {
				return err
			}
		}
		t.setMark(by.subject(), by.Workflow, by.Execution, mark{int64(by.Step), turn.Release})
		for _, memory := range slices.Sorted(maps.Keys(turn.Changes)) {
			t.apply(turn, memory)
		}
		if turn.Release {
			t.leave(by.Owner)
		}
		return nil
	})
}

// Note adds the messages of a turn that is not going to be committed. However often one run leaves the same words, they are added once.
func (s *Store) Note(ctx context.Context, turn Turn) error {
	if len(turn.Changes) == 0 {
		return nil
	}
	turn.Key = turn.By.FirstRun + " note"
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.admitOwner(turn.By.Owner)
		for _, memory := range slices.Sorted(maps.Keys(turn.Changes)) {
			t.apply(turn, memory)
		}
		return nil
	})
}

// committedByRelease1 looks for the bare key under which that release recorded a commit.
func (t *tx) committedByRelease1(key string) bool {
	return t.scan(column(new(int64)), `SELECT written FROM commits WHERE id = $1`, []byte(key))
}

func (t *tx) mayCommit(turn Turn, scope string) error {
	holder, held := t.holder(scope)
	switch {
	case turn.Version == nil && holder != turn.By.Owner:
		return ErrLockLost
	case turn.Version == nil:
		return nil
	case held && holder != turn.By.Owner:
		return &HeldError{holder}
	}
	return t.checkUnchanged(turn.By.Owner, scope, *turn.Version)
}

func (t *tx) apply(turn Turn, memory string) {
	change, id := turn.Changes[memory], t.touch(Scope{memory, turn.Session})
	for _, v := range change.State {
		t.exec(`INSERT INTO state (scope, name_hash, name, data) VALUES ($1, $2, $3, $4)
			ON CONFLICT (scope, name_hash) DO UPDATE SET data = excluded.data`, id, digest([]byte(v.Name)), []byte(v.Name), notNull(v.Value))
	}
	if len(change.State) > 0 {
		t.noteChange(id, turn.By.Owner)
	}
	// A reset may commit the very same words again, and the conversation must not have them twice.
	said := turn.Key + " " + digest(fmt.Appendf(nil, "%q %q", id, change.Messages))
	if !t.exec(`INSERT INTO commits (id, run, written) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, []byte(said), []byte(turn.By.Workflow), time.Now().UnixMilli()) {
		return
	}
	for _, m := range change.Messages {
		t.exec(`INSERT INTO messages (scope, role, data) VALUES ($1, $2, $3)`, id, m.Role, []byte(m.Text))
	}
}

// Ending is an execution that is about to be terminated.
type Ending struct {
	Owner
	Execution string
	Previous  string // the execution that rolled over into it, perhaps just after the commit
	CommitKey string // of the commit that it has just asked for, if it has
}

// Seal makes sure that an execution commits nothing more, and frees its session.
// If the run's last turn is committed already, it changes nothing and says so.
func (s *Store) Seal(ctx context.Context, e Ending) (committed bool, err error) {
	err = s.writeIdempotent(ctx, func(t *tx) error {
		t.admitOwner(e.Owner)
		s.exclude(t, e.subject())
		committed = t.markOf(e.subject(), e.Execution).outcome || t.markOf(e.subject(), e.Previous).outcome || t.committedByRelease1(e.CommitKey)
		if !committed {
			t.setMark(e.subject(), e.Workflow, e.Execution, mark{step: math.MaxInt64})
			t.leave(e.Owner)
		}
		return nil
	})
	return committed, err
}
