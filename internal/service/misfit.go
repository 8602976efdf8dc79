package service

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/store"
)

// Misfit is a state variable whose stored value does not fit the type that a program gives it.
type Misfit struct {
	Memory   string   `json:"memory"`
	Name     string   `json:"name"`
	Sessions []string `json:"sessions"`
	Reason   string   `json:"reason"` // in the first of them
}

// Misfits finds the stored state of which a run of this program would warn. It writes nothing.
func (s *Service) Misfits(ctx context.Context, p *Program) ([]Misfit, error) {
	misfits := []Misfit{}
	db, err := s.existingStore(ctx)
	if db == nil {
		return misfits, err
	}
	for _, declared := range p.States {
		misfit, err := findMisfit(ctx, db, p, declared)
		if err != nil {
			return nil, err
		}
		if misfit.Sessions != nil {
			misfits = append(misfits, misfit)
		}
	}
	return misfits, nil
}

func findMisfit(ctx context.Context, db *store.Store, p *Program, declared ir.State) (Misfit, error) {
	misfit := Misfit{Memory: p.Agents[declared.Agent].Memory.Name, Name: declared.Name}
	sessions, err := db.Sessions(ctx, misfit.Memory)
	if err != nil {
		return misfit, err
	}
	for _, session := range sessions {
		if strings.HasPrefix(session, contract.PrivateSession("")) {
			continue // no later run reads it
		}
		stored, err := storedState(ctx, db, store.Scope{Memory: misfit.Memory, Session: session}, declared.Name)
		if err != nil {
			return misfit, err
		}
		if stored.IsNull() || typejson.Fits(p.Program, declared.Type, stored) {
			continue
		}
		if _, err := typejson.Coerce(p.Program, declared.Type, stored); err != nil {
			if misfit.Sessions == nil {
				misfit.Reason = err.Error()
			}
			misfit.Sessions = append(misfit.Sessions, session)
		}
	}
	return misfit, nil
}

// storedState gives null for a variable that the session has never committed.
func storedState(ctx context.Context, db *store.Store, scope store.Scope, name string) (stored value.Value, err error) {
	variables, err := db.State(ctx, scope)
	i := slices.IndexFunc(variables, func(v store.Variable) bool { return v.Name == name })
	if err != nil || i < 0 {
		return stored, err
	}
	if err := json.Unmarshal(variables[i].Value, &stored); err != nil {
		return stored, fmt.Errorf("reading state %s: %w", name, err)
	}
	return stored, nil
}
