package service

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/store"
)

// MemoryName gives the memory that a deployed agent uses, or else the one that has this name.
func (s *Service) MemoryName(ctx context.Context, name string) (string, error) {
	unknown := refuse(NotFound, "no deployed agent or memory is named %q", name)
	db, err := s.existingStore(ctx)
	if db == nil {
		return "", cmp.Or(err, unknown)
	}
	deployed, err := db.Current(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		if sessions, err := db.Sessions(ctx, name); len(sessions) == 0 {
			return "", cmp.Or(err, unknown)
		}
		return name, nil
	}
	if err != nil {
		return "", err
	}
	p, err := storedProgram(ctx, db, runs.Origin{Program: deployed.Program})
	if err != nil {
		return "", err
	}
	return p.Agents[0].Memory.Name, nil
}

// storeFor gives the store that would hold a session, or nil where nothing has ever run.
func (s *Service) storeFor(ctx context.Context, scope store.Scope) (*store.Store, error) {
	if err := CheckName("the session's name", scope.Session); err != nil {
		return nil, err
	}
	return s.existingStore(ctx)
}

// SessionMemory is what one session holds.
type SessionMemory struct {
	Memory        string                `json:"memory"`
	Session       string                `json:"session"`
	Facts         map[string]string     `json:"facts"`
	State         map[string]StateValue `json:"state"`
	Conversation  []Message             `json:"conversation"`
	OtherSessions []string              `json:"other_sessions"`
}

// Message is one turn's words in a conversation.
type Message struct {
	Role string `json:"role"`
	Text string `json:"text"`
}

// StateValue is written as a program would write it, and not in its stored form.
type StateValue struct{ value.Value }

// MarshalJSON gives the value as plain JSON.
func (v StateValue) MarshalJSON() ([]byte, error) { return value.JSON(v.Value) }

// Memory gives what a session holds.
func (s *Service) Memory(ctx context.Context, scope store.Scope) (*SessionMemory, error) {
	held := &SessionMemory{scope.Memory, scope.Session, map[string]string{}, map[string]StateValue{}, []Message{}, []string{}}
	db, err := s.storeFor(ctx, scope)
	if db == nil {
		return held, err
	}
	facts, factsErr := db.Facts(ctx, scope)
	state, stateErr := db.State(ctx, scope)
	messages, messagesErr := db.Conversation(ctx, scope, math.MaxInt)
	sessions, sessionsErr := db.Sessions(ctx, scope.Memory)
	if err := cmp.Or(factsErr, stateErr, messagesErr, sessionsErr); err != nil {
		return nil, err
	}
	for _, f := range facts {
		held.Facts[f.Key] = f.Value
	}
	for _, stored := range state {
		var v value.Value
		if err := json.Unmarshal(stored.Value, &v); err != nil {
			return nil, fmt.Errorf("reading state %s: %w", stored.Name, err)
		}
		held.State[stored.Name] = StateValue{v}
	}
	for _, m := range messages {
		held.Conversation = append(held.Conversation, Message(m))
	}
	held.OtherSessions = append(held.OtherSessions, slices.DeleteFunc(sessions, func(name string) bool { return name == scope.Session })...)
	return held, nil
}

// DeleteMemory deletes what a session holds, and gives the sessions that the memory had before.
// Unless it is forced, it refuses with a *store.HeldError while a run holds the session's lock.
func (s *Service) DeleteMemory(ctx context.Context, scope store.Scope, force bool) (sessions []string, err error) {
	db, err := s.storeFor(ctx, scope)
	if db == nil {
		return nil, err
	}
	if sessions, err = db.Sessions(ctx, scope.Memory); err != nil {
		return nil, err
	}
	err = db.DeleteMemory(ctx, scope, force)
	if errors.As(err, new(*store.HeldError)) {
		return sessions, refusal{err, Conflict}
	}
	return sessions, err
}
