package activities

import (
	"context"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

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
	handBackStep  = 50 * time.Millisecond
	handBackLimit = 5 * time.Second
)

func (s *Served) excludes(p program) bool {
	return s != nil && len(p.Agents) > 0 && p.Agents[0].Name != s.Agent
}

func (s *Served) refusal() string { return "the worker that drew it serves only " + s.Agent }

// handBack is the error that has a run's first activity offered again, to any worker.
type handBack struct{ error }

func (s *Served) admit(ctx context.Context, req effect.PinRequest, p program) error {
	var reason string
	switch {
	case s.excludes(p):
		reason = s.refusal()
	case s != nil && req.Triggered && !s.Started():
		reason = "`on start` has yet to end"
	default:
		return nil
	}
	delay := min(time.Duration(activity.GetInfo(ctx).Attempt)*handBackStep, handBackLimit)
	return handBack{temporal.NewApplicationErrorWithOptions(reason, "", temporal.ApplicationErrorOptions{NextRetryDelay: delay, Category: temporal.ApplicationErrorCategoryBenign})}
}
