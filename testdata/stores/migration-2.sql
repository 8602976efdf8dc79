CREATE TABLE waiters (scope TEXT NOT NULL, workflow BYTES NOT NULL, first_run BYTES NOT NULL, server TEXT NOT NULL,
		began BIGINT NOT NULL, expected BIGINT NOT NULL, asked BIGINT NOT NULL, woken BIGINT NOT NULL, PRIMARY KEY (workflow, first_run, scope));
CREATE INDEX waiters_in_order ON waiters (server, scope, began, first_run);
CREATE TABLE marks (id SERIAL_KEY, subject TEXT NOT NULL, workflow BYTES NOT NULL, execution TEXT NOT NULL,
		step BIGINT NOT NULL, outcome BOOLEAN NOT NULL);
CREATE INDEX marks_in_order ON marks (subject, id);
CREATE INDEX marks_by_execution ON marks (subject, execution);
CREATE INDEX marks_by_run ON marks (workflow);
CREATE TABLE state_changes (version SERIAL_KEY, scope TEXT NOT NULL, workflow BYTES NOT NULL, first_run BYTES NOT NULL);
CREATE INDEX state_changes_by_scope ON state_changes (scope, version);
ALTER TABLE partials ADD COLUMN writer TEXT NOT NULL DEFAULT '';
ALTER TABLE trigger_spend ADD COLUMN resets BIGINT NOT NULL DEFAULT 0;
CREATE TABLE pieces (hash BYTES PRIMARY KEY, written BIGINT NOT NULL, data BYTES NOT NULL);
CREATE TABLE tree_uses (run BYTES NOT NULL, tree TEXT NOT NULL, written BIGINT NOT NULL, PRIMARY KEY (run, tree));
CREATE TABLE tokens (name BYTES PRIMARY KEY, hash TEXT NOT NULL UNIQUE, role TEXT NOT NULL, tenant TEXT NOT NULL, created BIGINT NOT NULL);
CREATE TABLE tenant_runs (name BYTES NOT NULL, tenant TEXT NOT NULL, written BIGINT NOT NULL, PRIMARY KEY (name, tenant));
CREATE TABLE chat_answers (message TEXT PRIMARY KEY, run BYTES NOT NULL, request TEXT NOT NULL, written BIGINT NOT NULL);
CREATE INDEX chat_answers_by_run ON chat_answers (run);
CREATE TABLE members (run BYTES NOT NULL, session BYTES NOT NULL, origin BYTES NOT NULL, written BIGINT NOT NULL,
		PRIMARY KEY (run, session, origin));
CREATE TABLE bars (id TEXT PRIMARY KEY, done BOOLEAN NOT NULL, written BIGINT NOT NULL);
ALTER TABLE vectors ADD COLUMN session BYTES;
CREATE INDEX vectors_by_session ON vectors (session);
ALTER TABLE meta ADD COLUMN sweeps BIGINT NOT NULL DEFAULT 0;
CREATE TABLE budgets (payer TEXT NOT NULL, name BYTES NOT NULL, per TEXT NOT NULL, most BIGINT NOT NULL, PRIMARY KEY (payer, name, per));
CREATE TABLE reservations (id TEXT PRIMARY KEY, day TEXT NOT NULL, tenant BYTES NOT NULL, agent BYTES NOT NULL, model BYTES NOT NULL,
		triggers BYTES NOT NULL, unpriced BIGINT NOT NULL, amount BIGINT NOT NULL, renewed BIGINT NOT NULL);
CREATE TABLE spend (tenant BYTES NOT NULL, day TEXT NOT NULL, agent BYTES NOT NULL, model BYTES NOT NULL, calls BIGINT NOT NULL,
		input_tokens BIGINT NOT NULL, output_tokens BIGINT NOT NULL, spent BIGINT NOT NULL, unconfirmed_calls BIGINT NOT NULL,
		unconfirmed BIGINT NOT NULL, unpriced_calls BIGINT NOT NULL, PRIMARY KEY (tenant, day, agent, model));
CREATE TABLE agent_spend (agent BYTES NOT NULL, day TEXT NOT NULL, shard BIGINT NOT NULL, spent BIGINT NOT NULL, PRIMARY KEY (agent, day, shard));
UPDATE trigger_spend SET spent = spent + (SELECT coalesce(sum(amount), 0) FROM trigger_reservations WHERE agent = trigger_spend.agent);
DROP TABLE trigger_reservations;
