//go:build !noembed

package server

import (
	"context"
	"database/sql/driver"
	"errors"
	"slices"
	"testing"
	"time"

	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	temporalsql "go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	"go.temporal.io/server/common/resolver"

	"github.com/orchard/orchard/internal/prepared"
)

// watchedConn notes the statements that it is given, and fails one of them.
type watchedConn struct {
	prepared.Conn
	seen    []string
	failing string
}

func (c *watchedConn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	c.seen = append(c.seen, text[:min(len(text), len(appendEvents))])
	if text == c.failing {
		return nil, errors.New("the disk failed")
	}
	return c.Conn.ExecContext(ctx, text, args)
}

// watchedDatabase gives a database as Temporal's services get it.
func watchedDatabase(t *testing.T) (db sqlplugin.DB, watched *watchedConn, path string) {
	_, path = freshDatabase(t)
	must(t, useOwnConnection(durableSQL(path)))
	db, err := temporalsql.NewSQLDB(sqlplugin.DbKindMain, durableSQL(path), resolver.NewNoopResolver(), log.NewNoopLogger(), metrics.NoopMetricsHandler)
	must(t, err)
	pool, err := pluginsPool(durableSQL(path))
	must(t, err)
	t.Cleanup(func() { must(t, pool.Close()) })
	conn, err := pool.Conn(t.Context())
	must(t, err)
	must(t, conn.Raw(func(inner any) error {
		own := inner.(*serverConn)
		watched = &watchedConn{Conn: own.Conn}
		own.Conn = watched
		return nil
	}))
	must(t, conn.Close())
	return db, watched, path
}

func wantFlushing(t *testing.T, path string) {
	t.Helper()
	pool, err := pluginsPool(durableSQL(path))
	must(t, err)
	var settings string
	must(t, pool.Get(&settings, `SELECT concat_ws(' ', journal_mode, synchronous, fullfsync, secure_delete)
		FROM pragma_journal_mode, pragma_synchronous, pragma_fullfsync, pragma_secure_delete`))
	if want := "wal 2 1 1"; settings != want {
		t.Errorf("the connection's settings are %q, want %q", settings, want)
	}
}

func events(node int64) *sqlplugin.HistoryNodeRow {
	return &sqlplugin.HistoryNodeRow{TreeID: make([]byte, 16), BranchID: make([]byte, 16), NodeID: node, Data: []byte("events"), DataEncoding: "Proto3"}
}

func TestOnlyEventsWaitForTheNextFlush(t *testing.T) {
	db, watched, path := watchedDatabase(t)
	_, err := db.InsertIntoHistoryNode(t.Context(), events(1))
	must(t, err)
	tx, err := db.BeginTx(t.Context())
	must(t, err)
	_, err = tx.InsertIntoHistoryNode(t.Context(), events(2))
	must(t, err)
	must(t, tx.Commit())
	_, err = db.InsertIntoShards(t.Context(), &sqlplugin.ShardsRow{ShardID: 1, Data: []byte("shard"), DataEncoding: "Proto3"})
	must(t, err)

	want := []string{"PRAGMA synchronous = norma", appendEvents, "PRAGMA synchronous = full", appendEvents}
	if len(watched.seen) != len(want)+1 || !slices.Equal(watched.seen[:len(want)], want) {
		t.Errorf("got the statements %q, want %q and one more", watched.seen, want)
	}
	wantFlushing(t, path)
}

func TestAConnectionThatCannotFlushAgainIsReplaced(t *testing.T) {
	db, watched, path := watchedDatabase(t)
	watched.failing = "PRAGMA synchronous = full"
	_, err := db.InsertIntoHistoryNode(t.Context(), events(1))
	must(t, err)
	wantFlushing(t, path)
	if got := query(t, path, "SELECT count(*) FROM history_node"); got != "1" {
		t.Errorf("the events are stored %s times", got)
	}
}

// The database compares times as text, so they must look as they always have.
func TestTimesAreWrittenAsThePluginWritesThem(t *testing.T) {
	db, _, path := watchedDatabase(t)
	due := time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC)
	_, err := db.InsertIntoTimerTasks(t.Context(), []sqlplugin.TimerTasksRow{{VisibilityTimestamp: due, Data: []byte("timer"), DataEncoding: "Proto3"}})
	must(t, err)
	if got, want := query(t, path, "SELECT visibility_timestamp || '' FROM timer_tasks"), "2026-01-02 03:04:05.000006+00:00"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
