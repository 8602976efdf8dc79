package store

import (
	"context"
	"fmt"
	"time"
)

// Deployment is one version of an agent.
type Deployment struct {
	Agent    string
	Version  int    // from 1
	Program  string // the hash of its IR
	Deployed time.Time
	Current  bool
}

// Deploy makes encoded IR the agent's current version, and reports whether
// that changed anything. Unless it is current already, it gets the next number.
func (s *Store) Deploy(ctx context.Context, agent string, encoded []byte) (current Deployment, changed bool, err error) {
	return s.deploy(ctx, agent, encoded,
		`SELECT 1 FROM deployments d JOIN agents a ON a.name = d.agent AND a.version = d.version WHERE d.agent = $1 AND d.program = $2`)
}

// DeployIfNew is Deploy, but leaves the agent alone if this IR was ever one of
// its versions, so that a host with old files rolls nothing back.
func (s *Store) DeployIfNew(ctx context.Context, agent string, encoded []byte) (current Deployment, changed bool, err error) {
	return s.deploy(ctx, agent, encoded, `SELECT 1 FROM deployments WHERE agent = $1 AND program = $2`)
}

// deploy adds a version, unless the query finds a row for the agent and the program.
func (s *Store) deploy(ctx context.Context, agent string, encoded []byte, unless string) (current Deployment, changed bool, err error) {
	name, hash := []byte(agent), digest(encoded)
	err = s.write(ctx, func(t *tx) error {
		// Writing the agent's row first makes deployments of it take turns.
		t.exec(`INSERT INTO agents (name, version) VALUES ($1, 0) ON CONFLICT (name) DO UPDATE SET version = agents.version`, name)
		changed = !t.scan(column(new(int)), unless, name, hash)
		if changed {
			var next int
			t.scan(column(&next), `SELECT coalesce(max(version), 0) + 1 FROM deployments WHERE agent = $1`, name)
			t.putBlob(hash, Blob{Data: encoded})
			t.exec(`INSERT INTO deployments (agent, version, program, deployed) VALUES ($1, $2, $3, $4)`, name, next, hash, time.Now().UnixMilli())
			t.exec(`UPDATE agents SET version = $1 WHERE name = $2`, next, name)
		}
		t.scan(current.fields(), selectCurrent, name)
		return nil
	})
	return current, changed && err == nil, err
}

// Rollback makes the version before the agent's current one current.
func (s *Store) Rollback(ctx context.Context, agent string) (current Deployment, err error) {
	name := []byte(agent)
	err = s.write(ctx, func(t *tx) error {
		moved := t.exec(`UPDATE agents SET version = version - 1 WHERE name = $1 AND version > 1`, name)
		if !t.scan(current.fields(), selectCurrent, name) {
			return unknownAgent(agent)
		}
		if !moved {
			return fmt.Errorf("agent %s is at its first version, so there is none to roll back to", agent)
		}
		return nil
	})
	return current, err
}

// Current gives the agent's current version.
func (s *Store) Current(ctx context.Context, agent string) (Deployment, error) {
	found, err := collect(ctx, s, (*Deployment).fields, selectCurrent, []byte(agent))
	if err != nil {
		return Deployment{}, err
	}
	if len(found) == 0 {
		return Deployment{}, unknownAgent(agent)
	}
	return found[0], nil
}

// Agents gives the current version of every agent, by name.
func (s *Store) Agents(ctx context.Context) ([]Deployment, error) {
	return collect(ctx, s, (*Deployment).fields, selectDeployments+` WHERE d.version = a.version ORDER BY d.agent`)
}

// Deployments gives every version of every agent, by name and then oldest first.
func (s *Store) Deployments(ctx context.Context) ([]Deployment, error) {
	return collect(ctx, s, (*Deployment).fields, selectDeployments+` ORDER BY d.agent, d.version`)
}

func unknownAgent(agent string) error { return fmt.Errorf("agent %q is %w", agent, ErrNotFound) }

const (
	selectDeployments = `SELECT d.agent, d.version, d.program, d.deployed, d.version = a.version FROM deployments d JOIN agents a ON a.name = d.agent`
	selectCurrent     = selectDeployments + ` WHERE d.version = a.version AND d.agent = $1`
)

func (d *Deployment) fields() []any {
	return []any{&d.Agent, &d.Version, &d.Program, (*millis)(&d.Deployed), &d.Current}
}

// millis reads a time from Unix milliseconds.
type millis time.Time

func (m *millis) Scan(stored any) error {
	n, ok := stored.(int64)
	if !ok {
		return fmt.Errorf("a time is stored as %T", stored)
	}
	*m = millis(time.UnixMilli(n))
	return nil
}
