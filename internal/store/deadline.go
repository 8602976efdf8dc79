package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
)

const (
	// turnPatience bounds each wait for a writer's slot or a connection.
	turnPatience = time.Minute
	// longSilence is for work that keeps the database busy for as long as the store is large.
	longSilence = 10 * time.Minute
	// looks is how often a connection is looked at within one silence. Counting looks, and
	// not time, keeps a process that was paused from blaming the database.
	looks = 10
)

var (
	errSilent = errors.New("it did not answer")
	errBusy   = errors.New("no connection to it came free in a minute")
)

type longKey struct{}

// long marks the context of work that may be silent for longSilence.
func long(ctx context.Context) context.Context { return context.WithValue(ctx, longKey{}, true) }

// onConnection lends a connection to use, whose context ends if that connection goes silent.
func (s *Store) onConnection(ctx context.Context, use func(context.Context, *sql.Conn) error) error {
	waiting, stopWaiting := context.WithTimeoutCause(ctx, turnPatience, errBusy)
	defer stopWaiting()
	conn, err := s.db.Conn(waiting)
	if err != nil {
		return blame(waiting, err)
	}
	defer func() { _ = conn.Close() }() // the pool discards one that was interrupted

	silence := s.dialect.silence
	if ctx.Value(longKey{}) != nil {
		silence = longSilence
	}
	watched, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go watch(watched, cancel, silence, s.dialect.traffic(conn))
	return blame(watched, use(watched, conn))
}

// watch cancels ctx once the count of bytes has stood still for the whole silence.
func watch(ctx context.Context, cancel context.CancelCauseFunc, silence time.Duration, traffic func() int64) {
	ticker := time.NewTicker(silence / looks)
	defer ticker.Stop()
	for last, quiet := traffic(), 0; quiet < looks; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		quiet++
		if now := traffic(); now != last {
			last, quiet = now, 0
		}
	}
	cancel(fmt.Errorf("%w for %g s", errSilent, silence.Seconds()))
}

// blame gives our reason for ending ctx, if we did, in place of a driver's "context canceled".
func blame(ctx context.Context, err error) error {
	if err == nil || errors.As(err, new(final)) {
		return err
	}
	if cause := context.Cause(ctx); errors.Is(cause, errSilent) || errors.Is(cause, errBusy) {
		return cause
	}
	return err
}
