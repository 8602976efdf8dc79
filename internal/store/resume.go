package store

import (
	"context"
	"fmt"

	"github.com/orchard/orchard/internal/core/effect"
)

// Version gives what Lock would, without taking the locks.
func (s *Store) Version(ctx context.Context, session string, memories []string) (version int64, err error) {
	for _, scope := range scopeIDs(session, memories) {
		found, err := collect(ctx, s, column[int64], `SELECT coalesce(max(version), 0) FROM state_changes WHERE scope = $1`, scope)
		if err != nil {
			return 0, err
		}
		version = max(version, found[0])
	}
	return version, nil
}

// Variables gives the state of a session's memories. A value that cannot be read is an ErrDamaged.
func (s *Store) Variables(ctx context.Context, session string, memories []string) (all []effect.Variable, err error) {
	for _, memory := range memories {
		state, err := s.State(ctx, Scope{memory, session})
		if err != nil {
			return nil, err
		}
		for _, stored := range state {
			v := effect.Variable{Memory: memory, Name: stored.Name}
			if err := v.Value.UnmarshalJSON(stored.Value); err != nil {
				return nil, fmt.Errorf("state %s of %s is %w: %w", v.Name, memory, ErrDamaged, err)
			}
			all = append(all, v)
		}
	}
	return all, nil
}

// LastStart gives the run ID of the last execution of a workflow, but for one, that pinned a program. It is empty if none has.
func (s *Store) LastStart(ctx context.Context, workflow, except string) (string, error) {
	found, err := collect(ctx, s, column[string], `SELECT first_run FROM runs WHERE workflow = $1 AND first_run <> $2 ORDER BY written DESC LIMIT 1`,
		[]byte(workflow), []byte(except))
	if len(found) == 0 {
		return "", err
	}
	return found[0], nil
}
