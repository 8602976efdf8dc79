// Package store keeps what outlives a workflow's history: programs,
// deployments, large payloads, and each session's memory.
//
// Its SQL is common to SQLite and PostgreSQL, and a dialect holds the rest.
// Text from users and models is stored as bytes and indexed by its hash, so
// that neither its content nor its length matters.
package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"strings"
	"time"
)

// ErrNotFound is in the error for a blob, program or agent that the store lacks.
var ErrNotFound = errors.New("not in the store")

// ErrDamaged is in the error for content that has changed since it was stored.
var ErrDamaged = errors.New("damaged in the store")

// Store is safe for use by many goroutines, beside other processes.
type Store struct {
	db       *sql.DB
	dialect  dialect
	id       string
	writers  chan struct{} // a slot for each write transaction that this process may have open
	patience time.Duration // how long to go on trying after a failure that passes
}

// dialect is what differs between databases.
type dialect struct {
	// types replaces BYTES and SERIAL_KEY in the migrations.
	types *strings.Replacer
	// hasMeta is a query that counts the tables named meta.
	hasMeta string
	// beforeMigrating runs once the schema is known not to be newer than ours.
	beforeMigrating string
	// lockSchema holds off other migrations, and lockBlobs other writers of blobs, until
	// the transaction ends. They are empty where there is one writer at a time.
	lockSchema, lockBlobs string
	lockKey               string // likewise, for those who lock the same text
	lockBars              string // likewise, for all who ask whether a run is barred; it waits for those that have asked
	ownFile               bool   // the database is a file of this process's
	// afterBegin is the first statement of each write, if there is one.
	afterBegin           string
	isolation            sql.IsolationLevel
	connections, writers int
	// silence is how long an attempt may go on while the count of bytes that traffic gives stands still.
	silence time.Duration
	traffic func(*sql.Conn) func() int64
	// passing reports whether a failure may be over in a moment.
	passing func(error) bool
	// explain says which store failed, and why in a user's terms.
	explain func(error) error
}

// Open opens the store at url or, if that is empty, the SQLite store in the
// folder home. It creates or upgrades the schema.
func Open(ctx context.Context, url, home string) (*Store, error) {
	if url != "" {
		return openPostgres(ctx, url)
	}
	return openSQLite(ctx, home)
}

// start takes over db. Without a lockSchema, the caller keeps other processes from doing so at the same time.
func start(ctx context.Context, db *sql.DB, d dialect) (*Store, error) {
	db.SetMaxOpenConns(d.connections)
	db.SetMaxIdleConns(d.connections)
	s := &Store{db: db, dialect: d, writers: make(chan struct{}, d.writers)}
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// ID tells this store from every other.
func (s *Store) ID() string { return s.id }

// Expect fails unless this is the store with the given ID.
func (s *Store) Expect(id string) error {
	if id == s.id {
		return nil
	}
	return errors.New("wrong store: this run began with store " + id + ", but this process has store " + s.id +
		"; give it the ORCH_STORE or ORCH_HOME that the run began with")
}

// Close releases the store's connections.
func (s *Store) Close() error { return s.db.Close() }

// tx is a write transaction that skips every statement after the first to fail.
type tx struct {
	ctx context.Context
	sql *sql.Tx
	err error
}

// exec runs a statement, and reports whether it changed a row.
func (t *tx) exec(statement string, args ...any) bool {
	if t.err != nil {
		return false
	}
	var result sql.Result
	result, t.err = t.sql.ExecContext(t.ctx, statement, args...)
	if t.err != nil {
		return false
	}
	var changed int64
	changed, t.err = result.RowsAffected()
	return changed > 0
}

// lock runs one of the dialect's statements about locks.
func (t *tx) lock(statement string) {
	if statement != "" {
		t.exec(statement)
	}
}

// scan reads a query's first row, and reports whether there was one.
func (t *tx) scan(into []any, query string, args ...any) bool {
	if t.err != nil {
		return false
	}
	err := t.sql.QueryRowContext(t.ctx, query, args...).Scan(into...)
	if !errors.Is(err, sql.ErrNoRows) {
		t.err = err
	}
	return err == nil
}

// write commits what change does, unless it returns an error or a statement
// fails. After a lost connection change is called again, but never committed twice.
func (s *Store) write(ctx context.Context, change func(*tx) error) error {
	return s.retry(ctx, func() error { return s.transact(ctx, change, false) })
}

// writeIdempotent is write for a change that may be committed twice, and so outlasts a connection lost in the commit.
func (s *Store) writeIdempotent(ctx context.Context, change func(*tx) error) error {
	return s.retry(ctx, func() error { return s.transact(ctx, change, true) })
}

func (s *Store) transact(ctx context.Context, change func(*tx) error, idempotent bool) error {
	select {
	case s.writers <- struct{}{}:
		defer func() { <-s.writers }()
	case <-ctx.Done():
		return final{ctx.Err()}
	case <-time.After(turnPatience):
		return errBusy
	}
	return s.onConnection(ctx, func(ctx context.Context, conn *sql.Conn) error { return s.commit(ctx, conn, change, idempotent) })
}

func (s *Store) commit(ctx context.Context, conn *sql.Conn, change func(*tx) error, idempotent bool) error {
	// The transaction's context also bounds its commit and its rollback.
	begun, err := conn.BeginTx(ctx, &sql.TxOptions{Isolation: s.dialect.isolation})
	if err != nil {
		return err
	}
	defer func() { _ = begun.Rollback() }()
	t := &tx{ctx: ctx, sql: begun}
	t.lock(s.dialect.afterBegin)
	refusal := change(t)
	if t.err != nil {
		return t.err
	}
	if refusal != nil {
		return final{refusal}
	}
	if err = begun.Commit(); err != nil && !idempotent {
		err = blame(ctx, err)
		s.dropIdleAfter(err)
		return final{s.dialect.explain(err)}
	}
	return err
}

// read runs a query that may be run again.
func (s *Store) read(ctx context.Context, query func(context.Context, *sql.Conn) error) error {
	return s.retry(ctx, func() error { return s.onConnection(ctx, query) })
}

// collect reads each row of a query into the fields of a T.
func collect[T any](ctx context.Context, s *Store, fields func(*T) []any, query string, args ...any) (all []T, err error) {
	err = s.read(ctx, func(ctx context.Context, conn *sql.Conn) error {
		rows, err := conn.QueryContext(ctx, query, args...)
		if err != nil {
			return err
		}
		defer func() { _ = rows.Close() }()
		for all = nil; rows.Next(); {
			var row T
			if err := rows.Scan(fields(&row)...); err != nil {
				return err
			}
			all = append(all, row)
		}
		return rows.Err()
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// column is the fields of a row that has just one.
func column[T any](v *T) []any { return []any{v} }

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func isDigest(text string) bool {
	sum, err := hex.DecodeString(text)
	return err == nil && len(sum) == sha256.Size
}

// notNull keeps empty data from being stored as NULL.
func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}
