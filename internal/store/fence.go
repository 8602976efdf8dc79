package store

import (
	"context"
	"errors"
	"fmt"
)

// Runs is what the store must ask of the Temporal server that its runs are on.
type Runs interface {
	// Server gives the server's ID.
	Server() string
	// IsOpen reports whether a run, or one that continues it, is open.
	IsOpen(ctx context.Context, run Owner) (bool, error)
	// IsRunning reports whether one execution has neither ended nor been replaced by a rollover or a reset.
	IsRunning(ctx context.Context, workflow, execution string) (bool, error)
	// Wake has a run that waits for its session ask again.
	Wake(ctx context.Context, run Owner) error
}

// Attempt is one try at a step. Its worker may have been paused for so long that the run has moved on.
type Attempt struct {
	Owner
	Execution string // Temporal's run ID
	Step      int
	Runs      Runs // without it, every execution is taken to be running
}

// ErrStale refuses the write of an attempt that its run has left behind.
var ErrStale = errors.New("the run has moved on from this step, or is being canceled")

// mark is the last write of one execution to a subject, which is a fact or a run's hold on its session.
type mark struct {
	step    int64 // negative if there is none
	outcome bool  // the fact was there, or the run's last turn is committed
}

// overtaken is a refusal to write over another execution's mark before Temporal has been asked.
type overtaken struct{ by int64 }

func (overtaken) Error() string { return "another execution has written since" }

// fenced makes a change to a subject, and gives it the last mark of the attempt's own execution.
//
// Steps order the writes of one execution, but not of two, since a reset numbers them again. So an
// attempt writes after another execution only if Temporal says that its own is still running, and
// nobody has written between the question and the write.
func (s *Store) fenced(ctx context.Context, by Attempt, subject string, change func(*tx, mark) error) error {
	var checked int64
	for {
		err := s.writeIdempotent(ctx, func(t *tx) error {
			t.admitOwner(by.Owner)
			s.exclude(t, subject)
			id, execution := t.lastWrite(subject)
			own := t.markOf(subject, by.Execution)
			if by.Runs != nil && id != checked && execution != by.Execution {
				return overtaken{id}
			}
			return change(t, own)
		})
		other, ask := errors.AsType[overtaken](err)
		if !ask {
			return err
		}
		running, err := by.Runs.IsRunning(ctx, by.Workflow, by.Execution)
		if err != nil {
			return fmt.Errorf("asking whether run %s is running: %w", by.Workflow, err)
		}
		if !running {
			return ErrStale
		}
		checked = other.by
	}
}

// exclude holds off other transactions that name the same key, until this one ends.
func (s *Store) exclude(t *tx, key string) {
	if s.dialect.lockKey != "" {
		t.exec(s.dialect.lockKey, key)
	}
}

const lastWriteQuery = `SELECT id, execution FROM marks WHERE subject = $1 ORDER BY id DESC LIMIT 1`

// lastWrite gives the ID 0 if the subject has never been written.
func (t *tx) lastWrite(subject string) (id int64, execution string) {
	t.scan([]any{&id, &execution}, lastWriteQuery, subject)
	return id, execution
}

func (t *tx) markOf(subject, execution string) mark {
	m := mark{step: -1}
	t.scan([]any{&m.step, &m.outcome}, `SELECT step, outcome FROM marks WHERE subject = $1 AND execution = $2`, subject, execution)
	return m
}

// setMark adds the new row before it removes the old, so that SQLite never gives out an ID twice.
func (t *tx) setMark(subject, workflow, execution string, m mark) {
	var id int64
	t.scan(column(&id), `INSERT INTO marks (subject, workflow, execution, step, outcome) VALUES ($1, $2, $3, $4, $5) RETURNING id`,
		subject, []byte(workflow), execution, m.step, m.outcome)
	t.exec(`DELETE FROM marks WHERE subject = $1 AND execution = $2 AND id < $3`, subject, execution, id)
}
