package store

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func mustOpen(t *testing.T, home string, statements ...string) *Store {
	t.Helper()
	s, err := Open(t.Context(), "", home)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	s.db.SetMaxOpenConns(1) // a pragma binds only its connection
	for _, statement := range statements {
		if _, err := s.db.Exec(statement); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("error = %v, want one with %q", err, text)
	}
}

func TestDurableSettings(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "fullfsync": "1", "foreign_keys": "1"} {
		var got string
		if err := s.db.QueryRow("PRAGMA " + pragma).Scan(&got); err != nil || got != want {
			t.Errorf("%s = %q, %v; want %q", pragma, got, err, want)
		}
	}
}

func TestManyProcessesOpenFirst(t *testing.T) {
	const childHome, processes = "STORE_TEST_HOME", 6
	scope := Scope{"Desk", "s"}
	if home := os.Getenv(childHome); home != "" {
		s := mustOpen(t, home)
		if err := s.Remember(t.Context(), scope, t.TempDir(), s.ID()); err != nil {
			t.Fatal(err)
		}
		return
	}
	home := filepath.Join(t.TempDir(), "home")
	done := make(chan error)
	for range processes {
		go func() {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), childHome+"="+home)
			output, err := child.CombinedOutput()
			if err != nil {
				err = errors.Join(err, errors.New(string(output)))
			}
			done <- err
		}()
	}
	for range processes {
		if err := <-done; err != nil {
			t.Error(err)
		}
	}
	s := mustOpen(t, home)
	facts, err := s.Facts(t.Context(), scope)
	if err != nil || len(facts) != processes {
		t.Fatalf("%d facts, %v", len(facts), err)
	}
	for _, f := range facts {
		if f.Value != s.ID() {
			t.Errorf("a process saw store %s, not %s", f.Value, s.ID())
		}
	}
}

func TestUnusableFileIsLeftAlone(t *testing.T) {
	newer, foreign := t.TempDir(), t.TempDir()
	if err := errors.Join(
		mustOpen(t, newer, `UPDATE meta SET version = version + 1`).Close(),
		os.WriteFile(filepath.Join(foreign, sqliteFile), bytes.Repeat([]byte("prose "), 200), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	for home, want := range map[string]string{newer: "upgrade orch", foreign: "not an Orchard store"} {
		before, _ := os.ReadFile(filepath.Join(home, sqliteFile))
		_, err := Open(t.Context(), "", home)
		wantError(t, err, want)
		if after, err := os.ReadFile(filepath.Join(home, sqliteFile)); err != nil || !bytes.Equal(before, after) {
			t.Errorf("the file was changed (%v)", err)
		}
	}
}

func TestFailedWritesNameTheCauseAndLoseNothing(t *testing.T) {
	scope := Scope{"Desk", "s"}
	for pragma, want := range map[string]string{"max_page_count = 1": "disk is full", "query_only = on": "read-only"} {
		home := t.TempDir()
		if err := mustOpen(t, home).Remember(t.Context(), scope, "k", "kept"); err != nil {
			t.Fatal(err)
		}
		s := mustOpen(t, home, "PRAGMA "+pragma)
		err := s.Remember(t.Context(), scope, "k", strings.Repeat("x", 1<<20))
		wantError(t, err, want)
		wantError(t, err, home)
		if facts, err := s.Facts(t.Context(), scope); err != nil || len(facts) != 1 || facts[0].Value != "kept" {
			t.Errorf("after %s: %d facts, %v", pragma, len(facts), err)
		}
	}
}

func TestDamagedBlob(t *testing.T) {
	home := t.TempDir()
	hash, err := mustOpen(t, home).PutBlob(t.Context(), Blob{Data: []byte("true")})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := mustOpen(t, home, `UPDATE blobs SET data = x'00'`).Blob(t.Context(), hash); !errors.Is(err, ErrDamaged) {
		t.Errorf("error = %v", err)
	}
}

func TestCancelledWritesLeaveNoLock(t *testing.T) {
	home, scope := t.TempDir(), Scope{"Desk", "s"}
	s, other := mustOpen(t, home), mustOpen(t, home, "PRAGMA busy_timeout = 5000")
	for i := range 300 {
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*2*time.Microsecond)
		_ = s.Remember(ctx, scope, "k", "maybe")
		_, _ = s.Facts(ctx, scope)
		cancel()
		if i%10 != 0 {
			continue
		}
		if err := errors.Join(other.Remember(t.Context(), scope, "k", "v"), s.Remember(t.Context(), scope, "k", "v")); err != nil {
			t.Fatal(err)
		}
	}
}
