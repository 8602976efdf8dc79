package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

// final is an error after which an attempt must not be made again.
type final struct{ error }

// retry makes attempts for as long as the database fails in a way that passes, within the store's patience.
func (s *Store) retry(ctx context.Context, attempt func() error) error {
	var deadline time.Time
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := attempt()
		if err == nil {
			return nil
		}
		if last, ok := errors.AsType[final](err); ok {
			return last.error
		}
		s.dropIdleAfter(err)
		if deadline.IsZero() {
			deadline = time.Now().Add(s.patience)
		}
		if !time.Now().Before(deadline) || !s.dialect.passing(err) {
			return s.dialect.explain(err)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2)):
		case <-ctx.Done():
			return errors.Join(ctx.Err(), s.dialect.explain(err))
		}
	}
}

// dropIdleAfter closes the idle connections after a failure that they may share, as in a
// failover, so that the next attempt is on a new one and nobody waits for each in turn.
func (s *Store) dropIdleAfter(err error) {
	if s.dialect.passing(err) {
		s.db.SetMaxIdleConns(0)
		s.db.SetMaxIdleConns(s.dialect.connections)
	}
}
