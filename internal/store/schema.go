package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"strings"
)

// migrations[n] takes the schema from version n to n+1. Released ones never change.
// Times are Unix milliseconds.
var migrations = [][]string{{
	`CREATE TABLE meta (version BIGINT NOT NULL, id TEXT NOT NULL)`,

	`CREATE TABLE blobs (hash TEXT PRIMARY KEY, parent TEXT NOT NULL, data BYTES NOT NULL)`,
	`CREATE INDEX blobs_by_parent ON blobs (parent)`,
	`CREATE TABLE blob_uses (hash TEXT NOT NULL REFERENCES blobs, run BYTES NOT NULL, written BIGINT NOT NULL,
		PRIMARY KEY (hash, run))`,

	`CREATE TABLE agents (name BYTES PRIMARY KEY, version BIGINT NOT NULL)`,
	`CREATE TABLE deployments (agent BYTES NOT NULL REFERENCES agents, version BIGINT NOT NULL,
		program TEXT NOT NULL REFERENCES blobs, deployed BIGINT NOT NULL, PRIMARY KEY (agent, version))`,

	`CREATE TABLE scopes (id TEXT PRIMARY KEY, memory BYTES NOT NULL, session BYTES NOT NULL, written BIGINT NOT NULL)`,
	`CREATE TABLE facts (scope TEXT NOT NULL REFERENCES scopes, name_hash TEXT NOT NULL, name BYTES NOT NULL,
		data BYTES NOT NULL, PRIMARY KEY (scope, name_hash))`,
	`CREATE TABLE state (scope TEXT NOT NULL REFERENCES scopes, name_hash TEXT NOT NULL, name BYTES NOT NULL,
		data BYTES NOT NULL, PRIMARY KEY (scope, name_hash))`,
	`CREATE TABLE messages (id SERIAL_KEY, scope TEXT NOT NULL REFERENCES scopes, role TEXT NOT NULL, data BYTES NOT NULL)`,
	`CREATE INDEX messages_by_scope ON messages (scope, id)`,
	`CREATE TABLE locks (scope TEXT PRIMARY KEY, workflow BYTES NOT NULL, first_run BYTES NOT NULL)`,
	`CREATE INDEX locks_by_owner ON locks (first_run)`,
	`CREATE TABLE partials (run BYTES NOT NULL, step BIGINT NOT NULL, skipped BIGINT NOT NULL, data BYTES NOT NULL,
		written BIGINT NOT NULL, PRIMARY KEY (run, step))`,
	`CREATE TABLE commits (id BYTES PRIMARY KEY, run BYTES NOT NULL, written BIGINT NOT NULL)`,
	`CREATE INDEX commits_by_run ON commits (run)`,

	`CREATE TABLE runs (workflow BYTES NOT NULL, first_run BYTES NOT NULL, written BIGINT NOT NULL, PRIMARY KEY (workflow, first_run))`,
	`CREATE TABLE servers (id TEXT PRIMARY KEY, name BYTES NOT NULL)`,

	`CREATE TABLE trigger_spend (agent BYTES PRIMARY KEY, spent BIGINT NOT NULL, stopped_at BIGINT NOT NULL, stops BIGINT NOT NULL)`,
	`CREATE TABLE trigger_reservations (agent BYTES NOT NULL, id BYTES NOT NULL, amount BIGINT NOT NULL,
		renewed BIGINT NOT NULL, PRIMARY KEY (agent, id))`,
	`CREATE TABLE trigger_runs (run BYTES PRIMARY KEY, stopped BIGINT NOT NULL)`,

	`CREATE TABLE pages (id TEXT PRIMARY KEY, data BYTES NOT NULL, fetched BIGINT NOT NULL)`,
	`CREATE TABLE vectors (model TEXT NOT NULL, hash TEXT NOT NULL, data BYTES NOT NULL, PRIMARY KEY (model, hash))`,
}, {
	`CREATE TABLE waiters (scope TEXT NOT NULL, workflow BYTES NOT NULL, first_run BYTES NOT NULL, server TEXT NOT NULL,
		began BIGINT NOT NULL, expected BIGINT NOT NULL, asked BIGINT NOT NULL, woken BIGINT NOT NULL, PRIMARY KEY (workflow, first_run, scope))`,
	`CREATE INDEX waiters_in_order ON waiters (server, scope, began, first_run)`,
	`CREATE TABLE marks (id SERIAL_KEY, subject TEXT NOT NULL, workflow BYTES NOT NULL, execution TEXT NOT NULL,
		step BIGINT NOT NULL, outcome BOOLEAN NOT NULL)`,
	`CREATE INDEX marks_in_order ON marks (subject, id)`,
	`CREATE INDEX marks_by_execution ON marks (subject, execution)`,
	`CREATE INDEX marks_by_run ON marks (workflow)`,
	`CREATE TABLE state_changes (version SERIAL_KEY, scope TEXT NOT NULL, workflow BYTES NOT NULL, first_run BYTES NOT NULL)`,
	`CREATE INDEX state_changes_by_scope ON state_changes (scope, version)`,
	`ALTER TABLE partials ADD COLUMN writer TEXT NOT NULL DEFAULT ''`,
	`ALTER TABLE trigger_spend ADD COLUMN resets BIGINT NOT NULL DEFAULT 0`,
	`CREATE TABLE pieces (hash BYTES PRIMARY KEY, written BIGINT NOT NULL, data BYTES NOT NULL)`,
	`CREATE TABLE tree_uses (run BYTES NOT NULL, tree TEXT NOT NULL, written BIGINT NOT NULL, PRIMARY KEY (run, tree))`,
	`CREATE TABLE tokens (name BYTES PRIMARY KEY, hash TEXT NOT NULL UNIQUE, role TEXT NOT NULL, tenant TEXT NOT NULL, created BIGINT NOT NULL)`,
	`CREATE TABLE tenant_runs (name BYTES NOT NULL, tenant TEXT NOT NULL, written BIGINT NOT NULL, PRIMARY KEY (name, tenant))`,
	`CREATE TABLE chat_answers (message TEXT PRIMARY KEY, run BYTES NOT NULL, request TEXT NOT NULL, written BIGINT NOT NULL)`,
	`CREATE INDEX chat_answers_by_run ON chat_answers (run)`,
	`CREATE TABLE members (run BYTES NOT NULL, session BYTES NOT NULL, origin BYTES NOT NULL, written BIGINT NOT NULL,
		PRIMARY KEY (run, session, origin))`,
	`CREATE TABLE bars (id TEXT PRIMARY KEY, done BOOLEAN NOT NULL, written BIGINT NOT NULL)`,
	`ALTER TABLE vectors ADD COLUMN session BYTES`,
	`CREATE INDEX vectors_by_session ON vectors (session)`,
	`ALTER TABLE meta ADD COLUMN sweeps BIGINT NOT NULL DEFAULT 0`,

	`CREATE TABLE budgets (payer TEXT NOT NULL, name BYTES NOT NULL, per TEXT NOT NULL, most BIGINT NOT NULL, PRIMARY KEY (payer, name, per))`,
	`CREATE TABLE reservations (id TEXT PRIMARY KEY, day TEXT NOT NULL, tenant BYTES NOT NULL, agent BYTES NOT NULL, model BYTES NOT NULL,
		triggers BYTES NOT NULL, unpriced BIGINT NOT NULL, amount BIGINT NOT NULL, renewed BIGINT NOT NULL)`,
	`CREATE TABLE spend (tenant BYTES NOT NULL, day TEXT NOT NULL, agent BYTES NOT NULL, model BYTES NOT NULL, calls BIGINT NOT NULL,
		input_tokens BIGINT NOT NULL, output_tokens BIGINT NOT NULL, spent BIGINT NOT NULL, unconfirmed_calls BIGINT NOT NULL,
		unconfirmed BIGINT NOT NULL, unpriced_calls BIGINT NOT NULL, PRIMARY KEY (tenant, day, agent, model))`,
	`CREATE TABLE agent_spend (agent BYTES NOT NULL, day TEXT NOT NULL, shard BIGINT NOT NULL, spent BIGINT NOT NULL, PRIMARY KEY (agent, day, shard))`,
	// Release 1's workers have stopped by now, so what they still held counts in full until a reset, as it did.
	`UPDATE trigger_spend SET spent = spent + (SELECT coalesce(sum(amount), 0) FROM trigger_reservations WHERE agent = trigger_spend.agent)`,
	`DROP TABLE trigger_reservations`,
}}

// migrate brings the schema up to date in one transaction, and reads the store's ID.
func (s *Store) migrate(ctx context.Context) error {
	var version int
	err := s.read(ctx, func(ctx context.Context, conn *sql.Conn) (err error) {
		version, err = s.readMeta(ctx, conn)
		return err
	})
	if err != nil {
		return err
	}
	if version == len(migrations) {
		return nil
	}
	if s.dialect.beforeMigrating != "" {
		if _, err := s.db.ExecContext(ctx, s.dialect.beforeMigrating); err != nil {
			return s.dialect.explain(err)
		}
	}
	return s.write(long(ctx), func(t *tx) error {
		t.lock(s.dialect.lockSchema)
		if t.err != nil {
			return nil
		}
		// Another process may have been first.
		version, t.err = s.readMeta(t.ctx, t.sql)
		if t.err != nil || version == len(migrations) {
			return nil
		}
		if version == 0 {
			s.id = strings.ToLower(rand.Text())
		}
		for _, migration := range migrations[version:] {
			for _, statement := range migration {
				t.exec(s.dialect.types.Replace(statement))
			}
		}
		t.exec(`DELETE FROM meta`)
		t.exec(`INSERT INTO meta (version, id) VALUES ($1, $2)`, len(migrations), s.id)
		return nil
	})
}

// querier is a connection or a transaction.
type querier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// readMeta refuses a schema that is newer than ours.
func (s *Store) readMeta(ctx context.Context, from querier) (version int, err error) {
	var tables int
	if err := from.QueryRowContext(ctx, s.dialect.hasMeta).Scan(&tables); err != nil || tables == 0 {
		return 0, err
	}
	if err := from.QueryRowContext(ctx, `SELECT version, id FROM meta`).Scan(&version, &s.id); err != nil {
		return 0, err
	}
	if version > len(migrations) {
		return 0, fmt.Errorf("it has schema version %d, but this orch reads up to version %d: upgrade orch", version, len(migrations))
	}
	return version, nil
}
