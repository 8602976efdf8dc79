package service

import (
	"errors"
	"fmt"

	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/store"
)

// Kind is a sort of refusal, which a face turns into its own exit code or status.
type Kind int

// The kinds of error.
const (
	Internal     Kind = iota // the request was in order, and something else failed
	Invalid                  // the request is malformed, or does not fit the agent
	NotFound                 // it names something that is not there
	Exists                   // it would make something whose name is taken
	Conflict                 // another run stands in its way
	Unauthorized             // it comes with no token that counts
	Forbidden                // its token lacks the role, or is another tenant's
)

type refusal struct {
	error
	kind Kind
}

func (r refusal) Unwrap() error { return r.error }

func refuse(kind Kind, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), kind}
}

// KindOf gives the kind of an error from the service or from its Runs.
func KindOf(err error) Kind {
	if r, ok := errors.AsType[refusal](err); ok {
		return r.kind
	}
	switch {
	case errors.Is(err, runs.ErrNotFound), errors.Is(err, runs.ErrNoRequest):
		return NotFound
	case errors.Is(err, runs.ErrExists):
		return Exists
	case errors.Is(err, store.ErrErased):
		return Conflict
	}
	return Internal
}
