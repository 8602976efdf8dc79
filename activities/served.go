package activities

import (
	"errors"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
)

// Served is the one agent that a worker works for. What else it draws from its queue, it hands back untouched.
type Served struct {
	Agent string
	// Started reports whether its `on start` has run. Triggered runs wait for that, and then skip their own.
	Started func() bool
}

const (
	pinAttempts   = 25 // about ten minutes
	pinOffers     = 28 // about twenty seconds, in which a worker that lacks something leaves the run to others
	handBackStep  = 50 * time.Millisecond
	handBackLimit = 5 * time.Second
)

func (s *Served) excludes(p program) bool {
	return s != nil && len(p.Agents) > 0 && p.Agents[0].Name != s.Agent
}

func (s *Served) refusal() string { return "the worker that drew it serves only " + s.Agent }

func (s *Served) admit(req effect.PinRequest, p program) error {
	switch {
	case s.excludes(p):
		return handBack{errors.New(s.refusal())}
	case s != nil && req.Triggered && !s.Started():
		return handBack{errors.New("`on start` has yet to end")}
	}
	return nil
}
