CREATE TABLE meta (version BIGINT NOT NULL, id TEXT NOT NULL);
CREATE TABLE blobs (hash TEXT PRIMARY KEY, parent TEXT NOT NULL, data BYTES NOT NULL);
CREATE INDEX blobs_by_parent ON blobs (parent);
CREATE TABLE blob_uses (hash TEXT NOT NULL REFERENCES blobs, run BYTES NOT NULL, written BIGINT NOT NULL,
		PRIMARY KEY (hash, run));
CREATE TABLE agents (name BYTES PRIMARY KEY, version BIGINT NOT NULL);
CREATE TABLE deployments (agent BYTES NOT NULL REFERENCES agents, version BIGINT NOT NULL,
		program TEXT NOT NULL REFERENCES blobs, deployed BIGINT NOT NULL, PRIMARY KEY (agent, version));
CREATE TABLE scopes (id TEXT PRIMARY KEY, memory BYTES NOT NULL, session BYTES NOT NULL, written BIGINT NOT NULL);
CREATE TABLE facts (scope TEXT NOT NULL REFERENCES scopes, name_hash TEXT NOT NULL, name BYTES NOT NULL,
		data BYTES NOT NULL, PRIMARY KEY (scope, name_hash));
CREATE TABLE state (scope TEXT NOT NULL REFERENCES scopes, name_hash TEXT NOT NULL, name BYTES NOT NULL,
		data BYTES NOT NULL, PRIMARY KEY (scope, name_hash));
CREATE TABLE messages (id SERIAL_KEY, scope TEXT NOT NULL REFERENCES scopes, role TEXT NOT NULL, data BYTES NOT NULL);
CREATE INDEX messages_by_scope ON messages (scope, id);
CREATE TABLE locks (scope TEXT PRIMARY KEY, workflow BYTES NOT NULL, first_run BYTES NOT NULL);
CREATE INDEX locks_by_owner ON locks (first_run);
CREATE TABLE partials (run BYTES NOT NULL, step BIGINT NOT NULL, skipped BIGINT NOT NULL, data BYTES NOT NULL,
		written BIGINT NOT NULL, PRIMARY KEY (run, step));
CREATE TABLE commits (id BYTES PRIMARY KEY, run BYTES NOT NULL, written BIGINT NOT NULL);
CREATE INDEX commits_by_run ON commits (run);
CREATE TABLE runs (workflow BYTES NOT NULL, first_run BYTES NOT NULL, written BIGINT NOT NULL, PRIMARY KEY (workflow, first_run));
CREATE TABLE servers (id TEXT PRIMARY KEY, name BYTES NOT NULL);
CREATE TABLE trigger_spend (agent BYTES PRIMARY KEY, spent BIGINT NOT NULL, stopped_at BIGINT NOT NULL, stops BIGINT NOT NULL);
CREATE TABLE trigger_reservations (agent BYTES NOT NULL, id BYTES NOT NULL, amount BIGINT NOT NULL,
		renewed BIGINT NOT NULL, PRIMARY KEY (agent, id));
CREATE TABLE trigger_runs (run BYTES PRIMARY KEY, stopped BIGINT NOT NULL);
CREATE TABLE pages (id TEXT PRIMARY KEY, data BYTES NOT NULL, fetched BIGINT NOT NULL);
CREATE TABLE vectors (model TEXT NOT NULL, hash TEXT NOT NULL, data BYTES NOT NULL, PRIMARY KEY (model, hash));
