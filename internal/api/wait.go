package api

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

// Waiting is the parameter of the routes that can wait for a run. Huma sees only embedded types that are exported.
type Waiting struct {
	Wait string `query:"wait" example:"30s" doc:"How long to wait for the run's end, at most 5m. After that the answer is the run as it stands."`
}

// wait counts as a stream, unless its length is zero.
type wait struct {
	length  time.Duration
	stream  context.Context
	release func()
}

func (s *server) beginWait(ctx context.Context, asked Waiting) (*wait, error) {
	w := &wait{stream: ctx, release: func() {}}
	if asked.Wait == "" {
		return w, nil
	}
	var err error
	w.length, err = time.ParseDuration(asked.Wait)
	if err != nil || w.length < 0 || w.length > maxWait {
		return nil, huma.Error422UnprocessableEntity(fmt.Sprintf("wait must be a duration such as 30s, of at most %.0fm", maxWait.Minutes()))
	}
	if w.length > 0 {
		w.stream, w.release, err = s.openStream(ctx)
	}
	return w, err
}

// forRun gives a run once it has ended, the time is up, or the server shuts down.
func (w *wait) forRun(request context.Context, caller *service.Caller, id string) (*runs.Run, error) {
	run, err := showWithin(w.stream, caller, id, w.length)
	switch cause := context.Cause(w.stream); {
	case err == nil || cause == nil:
		return run, err
	case errors.Is(cause, errStopping):
		return showWithin(request, caller, id, 0)
	default:
		return nil, cause
	}
}

func showWithin(ctx context.Context, caller *service.Caller, id string, wait time.Duration) (*runs.Run, error) {
	ctx, cancel := context.WithTimeout(ctx, wait+workPatience)
	defer cancel()
	return caller.Run(ctx, id, wait)
}

// promptly bounds a handler that waits for nothing but Temporal and the store.
func promptly[In, Out any](handle handler[In, Out]) handler[In, Out] {
	return func(ctx context.Context, caller *service.Caller, in *In) (*Out, error) {
		ctx, cancel := context.WithTimeout(ctx, workPatience)
		defer cancel()
		return handle(ctx, caller, in)
	}
}
