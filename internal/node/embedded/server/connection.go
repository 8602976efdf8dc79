//go:build !noembed

package server

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"net/url"
	"reflect"
	"strings"

	"github.com/jmoiron/sqlx"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/metrics"
	temporalsql "go.temporal.io/server/common/persistence/sql"
	"go.temporal.io/server/common/persistence/sql/sqlplugin"
	"go.temporal.io/server/common/resolver"

	"github.com/orchard/orchard/internal/prepared"
)

// useOwnConnection makes Temporal reach a database through a serverConn. Its SQLite plugin has no setting for
// a driver, but keeps one pool for each database for as long as the process lives, and that pool is replaced here.
func useOwnConnection(settings *config.SQL) error {
	pool, err := pluginsPool(settings)
	if err != nil {
		return err
	}
	options := url.Values{"mode": {"rw"}, "_time_format": {"sqlite"}} // Times are written as the plugin writes them.
	for name, value := range pragmas {
		options.Add("_pragma", name+"="+value)
	}
	plain := pool.DB
	pool.DB = sql.OpenDB(serverConnector{prepared.Connector("file:" + settings.DatabaseName + "?" + options.Encode())})
	pool.SetMaxOpenConns(1) // The plugin's transactions count on it.
	if err := pool.Ping(); err != nil {
		return err
	}
	return plain.Close()
}

func pluginsPool(settings *config.SQL) (*sqlx.DB, error) {
	db, err := temporalsql.NewSQLDB(sqlplugin.DbKindMain, settings, resolver.NewNoopResolver(), log.NewNoopLogger(), metrics.NoopMetricsHandler)
	if err != nil {
		return nil, err
	}
	field := reflect.ValueOf(db).Elem().FieldByName("db")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*sqlx.DB]() {
		return nil, fmt.Errorf("this version of Temporal keeps no pool of connections in %T", db)
	}
	return (*sqlx.DB)(field.UnsafePointer()), nil
}

type serverConnector struct{ prepared.Connector }

func (c serverConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.Open()
	if err != nil {
		return nil, err
	}
	return &serverConn{Conn: conn}, nil
}

// serverConn spares Temporal's statements two costs: a watcher for each, and a second flush of the disk for each change to a run.
//
// The driver starts a goroutine to interrupt any statement that has a deadline, and drops the connection if it
// does. All but a search of the runs are over in a moment, so they are run to their end.
type serverConn struct {
	prepared.Conn
	inTransaction bool
}

// appendEvents begins the statement that adds events to a history.
const appendEvents = "REPLACE INTO history_node "

func (c *serverConn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	ctx = context.WithoutCancel(ctx)
	if !c.inTransaction && strings.HasPrefix(text, appendEvents) {
		return c.execWithoutFlush(ctx, text, args)
	}
	return c.Conn.ExecContext(ctx, text, args)
}

// execWithoutFlush leaves a write to be flushed by the next commit, which flushes all that is before it in the log.
//
// That is enough for events. Temporal appends them first, and then commits the run's state, which refers to them.
// Until that commit nobody is answered, and the events are no part of the history.
func (c *serverConn) execWithoutFlush(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	if _, err := c.Conn.ExecContext(ctx, "PRAGMA synchronous = normal", nil); err != nil {
		return nil, driver.ErrBadConn
	}
	result, err := c.Conn.ExecContext(ctx, text, args)
	if _, err := c.Conn.ExecContext(ctx, "PRAGMA synchronous = full", nil); err != nil {
		return nil, driver.ErrBadConn // So no commit is ever made on a connection that does not flush.
	}
	return result, err
}

func (c *serverConn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	if !strings.Contains(text, "executions_visibility") {
		ctx = context.WithoutCancel(ctx)
		// SQLite compiles a statement again for each value of a limit that is a bare parameter.
		text = strings.Replace(text, " LIMIT ?", " LIMIT 0 + ?", 1)
	}
	return c.Conn.QueryContext(ctx, text, args)
}

func (c *serverConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	begun, err := c.Conn.BeginTx(context.WithoutCancel(ctx), options)
	if err != nil {
		return nil, err
	}
	c.inTransaction = true
	return serverTx{begun, c}, nil
}

type serverTx struct {
	driver.Tx
	conn *serverConn
}

func (t serverTx) Commit() error {
	t.conn.inTransaction = false
	return t.Tx.Commit()
}

func (t serverTx) Rollback() error {
	t.conn.inTransaction = false
	return t.Tx.Rollback()
}
