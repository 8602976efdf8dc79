//go:build unix

package store

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/testkit/pgtest"
)

const (
	shortSilence = 2 * time.Second
	// commit is the statement as it is sent, and not the "committed" of an isolation level.
	commit = "commit\x00"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fillPool leaves every connection open and idle, as in a busy worker.
func fillPool(t *testing.T, s *Store) {
	for range s.dialect.connections {
		conn, err := s.db.Conn(t.Context())
		check(t, err)
		defer func() { check(t, conn.Close()) }()
	}
}

func TestSilence(t *testing.T) {
	server := pgtest.New(t)
	scope := Scope{"Desk", "s"}
	run := func(name string, silence time.Duration, test func(*testing.T, *Store, *wire)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWire(t, server.Address)
			s, err := Open(t.Context(), server.Via(w.address, server.NewDatabase(t)), "")
			check(t, err)
			t.Cleanup(func() { _ = s.Close() })
			s.dialect.silence = silence
			test(t, s, w)
		})
	}

	run("CallsMoveToNewConnections", shortSilence, func(t *testing.T, s *Store, w *wire) {
		const calls = 30
		fillPool(t, s)
		w.era.Add(1)
		done := make(chan error)
		for i := range calls {
			go func() {
				_, readErr := s.Agents(t.Context())
				_, writeErr := s.PutBlob(t.Context(), Blob{Data: []byte(strconv.Itoa(i))})
				done <- errors.Join(readErr, writeErr)
			}()
		}
		for range calls {
			check(t, <-done)
		}
	})

	run("AProbeThatGivesUpClearsThePool", postgresSilence, func(t *testing.T, s *Store, w *wire) {
		fillPool(t, s)
		w.era.Add(1)
		probe, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		if _, err := s.Agents(probe); err == nil {
			t.Fatal("a silent store answered")
		}
		if idle := s.db.Stats().Idle; idle != 0 {
			t.Errorf("%d silent connections are kept", idle)
		}
		_, err := s.Agents(t.Context())
		check(t, err)
	})

	run("InATransaction", shortSilence, func(t *testing.T, s *Store, w *wire) {
		w.cue.Store(new("INSERT INTO facts"))
		check(t, s.Remember(t.Context(), scope, "k", "v"))
		if facts, err := s.Facts(t.Context(), scope); len(facts) != 1 || w.era.Load() != 1 {
			t.Errorf("facts = %v, %v, after %d silences", facts, err, w.era.Load())
		}
	})

	run("InACommit", shortSilence, func(t *testing.T, s *Store, w *wire) {
		w.cue.Store(new(commit))
		_, err := s.PutBlob(t.Context(), Blob{Data: []byte("may be stored twice")})
		check(t, err)

		w.cue.Store(new(commit))
		err = s.write(t.Context(), func(t *tx) error {
			t.exec(`UPDATE meta SET id = id || '!'`)
			return nil
		})
		wantError(t, err, "did not answer")
		if ids, err := collect(t.Context(), s, column[string], `SELECT id FROM meta FOR UPDATE`); err != nil || ids[0] != s.ID()+"!" {
			t.Errorf("the change was not made exactly once: %q, %v", ids, err)
		}
	})

	run("InARollback", shortSilence, func(t *testing.T, s *Store, w *wire) {
		refusal := errors.New("refused")
		w.cue.Store(new("rollback"))
		if err := s.write(t.Context(), func(*tx) error { return refusal }); !errors.Is(err, refusal) || w.era.Load() != 1 {
			t.Errorf("error = %v, after %d silences", err, w.era.Load())
		}
	})

	run("AStallKeepsItsConnection", postgresSilence, func(t *testing.T, s *Store, w *wire) {
		w.stall.Lock()
		time.AfterFunc(5*time.Second, w.stall.Unlock)
		check(t, s.Remember(t.Context(), scope, "k", "v"))
		if accepted := w.accepted.Load(); accepted != 1 {
			t.Errorf("%d connections were made", accepted)
		}
	})

	run("ASlowTransferIsNotSilence", shortSilence, func(t *testing.T, s *Store, w *wire) {
		data := bytes.Repeat([]byte("0123456789abcdef"), 1<<17)
		hash, err := s.PutBlob(t.Context(), Blob{Data: data})
		check(t, err)
		w.pause.Store(int64(shortSilence / 20)) // for each of 32 pieces or more
		if got, err := s.Blob(t.Context(), hash); !bytes.Equal(got, data) {
			t.Errorf("read %d bytes: %v", len(got), err)
		}
	})

	run("LongWorkMayBeSilent", 200*time.Millisecond, func(t *testing.T, s *Store, _ *wire) {
		const slow = `SELECT 1 FROM pg_sleep($1)`
		s.patience = 0
		_, err := collect(long(t.Context()), s, column[int], slow, 1.0)
		check(t, err)
		_, err = collect(t.Context(), s, column[int], slow, 600.0)
		wantError(t, err, "did not answer")
	})
}
