// Package prepared connects to SQLite so that each statement is compiled once. The driver
// alone compiles it at every use, which for a short one costs more than running it.
package prepared

import (
	"context"
	"database/sql/driver"

	"modernc.org/sqlite"
)

// maxStatements bounds a connection's cache, since some statements are built for one use.
const maxStatements = 256

// Connector is for sql.OpenDB. Its text is the driver's name for a database: a file: URI with options.
type Connector string

// Driver gives SQLite's own.
func (Connector) Driver() driver.Driver { return &sqlite.Driver{} }

// Connect gives a Conn.
func (c Connector) Connect(context.Context) (driver.Conn, error) { return c.Open() }

// Open is Connect for those who wrap the connection.
func (c Connector) Open() (Conn, error) {
	opened, err := c.Driver().Open(string(c))
	if err != nil {
		return nil, err
	}
	return &cachingConn{Conn: opened.(Conn), idle: map[string]statement{}}, nil
}

// Conn is all that database/sql uses of a connection to SQLite.
type Conn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
	driver.Validator
}

type statement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// cachingConn needs no lock, since database/sql never uses a connection or its rows from two goroutines at once.
type cachingConn struct {
	Conn
	// idle has statements by their text. One that is in use is taken out, so the same text may run while its rows are open.
	idle map[string]statement
}

func (c *cachingConn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	s, err := c.take(ctx, text)
	if err != nil {
		return nil, err
	}
	defer c.putBack(text, s)
	return s.ExecContext(ctx, args)
}

func (c *cachingConn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	s, err := c.take(ctx, text)
	if err != nil {
		return nil, err
	}
	opened, err := s.QueryContext(ctx, args)
	if err != nil {
		c.putBack(text, s)
		return nil, err
	}
	return &rows{Rows: opened, release: func() { c.putBack(text, s) }}, nil
}

func (c *cachingConn) Close() error {
	c.forget()
	return c.Conn.Close()
}

func (c *cachingConn) take(ctx context.Context, text string) (statement, error) {
	if s, ok := c.idle[text]; ok {
		delete(c.idle, text)
		return s, nil
	}
	s, err := c.PrepareContext(ctx, text)
	if err != nil {
		return nil, err
	}
	return s.(statement), nil
}

func (c *cachingConn) putBack(text string, s statement) {
	if _, twin := c.idle[text]; twin || len(c.idle) == maxStatements {
		c.forget() // Those that are used often are soon back.
	}
	c.idle[text] = s
}

func (c *cachingConn) forget() {
	for _, s := range c.idle {
		_ = s.Close() // It can only repeat the error of the statement's last use.
	}
	clear(c.idle)
}

type rows struct {
	driver.Rows
	release func()
}

func (r *rows) Close() error {
	defer r.release()
	return r.Rows.Close()
}
