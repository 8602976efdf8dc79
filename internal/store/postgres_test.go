//go:build unix

package store_test

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/store/storetest"
	"github.com/orchard/orchard/internal/testkit/pgtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url string) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), url, "")
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func wantRefusal(t *testing.T, url, cause string) {
	t.Helper()
	_, err := store.Open(t.Context(), url, "")
	if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter") || strings.Contains(err.Error(), pgtest.Password) {
		t.Errorf("%s: error = %v, want one with %q and no password", url, err, cause)
	}
}

func TestPostgres(t *testing.T) {
	server := pgtest.New(t)
	pgtest.Exec(t, server.URL("postgres"), "ALTER ROLE "+pgtest.User+" SET default_transaction_isolation = serializable")
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		url := server.NewDatabase(t)
		return func() (*store.Store, error) { return store.Open(t.Context(), url, "") }
	})

	t.Run("PgBouncer", func(t *testing.T) {
		pooler := server.Pooler(t)
		storetest.Run(t, func(t *testing.T) storetest.Opener {
			url := server.Via(pooler, server.NewDatabase(t))
			return func() (*store.Store, error) { return store.Open(t.Context(), url, "") }
		})

		t.Run("LeavesNothingInASession", func(t *testing.T) {
			url := server.Via(pooler, server.NewDatabase(t))
			must(t, open(t, url).Remember(t.Context(), store.Scope{Memory: "Desk", Session: "s"}, "k", "v"))
			db, err := sql.Open("pgx", url+"&default_query_exec_mode=simple_protocol")
			must(t, err)
			defer func() { _ = db.Close() }()
			for range 3 { // the pooler's sessions
				var left string
				must(t, db.QueryRow(`SELECT coalesce(string_agg(name, ' '), '') FROM (SELECT name FROM pg_prepared_statements
					UNION ALL SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
					UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()) AS state`).Scan(&left))
				if left != "" {
					t.Errorf("the session has %s", left)
				}
			}
		})
	})

	t.Run("NewerSchema", func(t *testing.T) {
		url := server.NewDatabase(t)
		id := open(t, url).ID()
		pgtest.Exec(t, url, "UPDATE meta SET version = version + 1")
		wantRefusal(t, url, "upgrade orch")
		pgtest.Exec(t, url, "UPDATE meta SET version = version - 1")
		must(t, open(t, url).Expect(id))
	})

	t.Run("SessionsDoNotWaitForEachOther", func(t *testing.T) {
		url := server.NewDatabase(t)
		s := open(t, url)
		must(t, s.Remember(t.Context(), store.Scope{Memory: "Desk", Session: "stuck"}, "k", "v"))
		db, err := sql.Open("pgx", url)
		must(t, err)
		defer func() { _ = db.Close() }()
		stuck, err := db.Begin()
		must(t, err)
		_, err = stuck.Exec("UPDATE scopes SET written = 0")
		must(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		must(t, errors.Join(s.Remember(ctx, store.Scope{Memory: "Desk", Session: "free"}, "k", "v"), stuck.Rollback()))
	})

	t.Run("Restart", func(t *testing.T) {
		const writes = 40
		s, started, done := open(t, server.NewDatabase(t)), make(chan error, writes), make(chan error, writes)
		stopped := make(chan struct{})
		for i := range writes {
			go func() {
				_, err := s.Agents(t.Context())
				if started <- err; i%2 == 0 {
					<-stopped
				}
				hash, err := s.PutBlob(t.Context(), store.Blob{Data: []byte(strconv.Itoa(i))})
				if err == nil {
					_, err = s.Blob(t.Context(), hash)
				}
				done <- err
			}()
		}
		must(t, <-started)
		server.Stop()
		close(stopped)
		server.Start()
		for range writes {
			must(t, <-done)
		}
	})

	t.Run("Refusals", func(t *testing.T) {
		at := "@" + server.Address + "/postgres"
		wantRefusal(t, server.URL("missing"), `"missing" does not exist`)
		wantRefusal(t, "postgres://orchard:hunter2"+at, "authentication failed")
		wantRefusal(t, "mysql://orchard:hunter2"+at, "postgres:// URL")
		wantRefusal(t, "postgres://orchard"+at+"?password=hunter2&sslmode=maybe", "sslmode")
		for _, password := range []string{"a/hunter", "1/hunter", "1?hunter", "1#hunter", "%hunter", "a hunter"} {
			wantRefusal(t, "postgres://127.0.0.1:"+password+at, "percent-encode")
		}
		server.Stop()
		wantRefusal(t, server.URL("postgres"), "cannot reach the PostgreSQL store at "+server.Address)
	})
}
