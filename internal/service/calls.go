package service

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/orchard/orchard/internal/runs/trace"
	"github.com/orchard/orchard/internal/secret"
)

// Call gives the whole request and reply of a model's step, or the whole arguments and result of a tool's.
// For any other step its error is of the kind NotFound.
func (s *Service) Call(ctx context.Context, id string, step int) (*trace.Call, error) {
	reader, err := s.callReader(ctx, id)
	if err != nil {
		return nil, err
	}
	call, err := reader.Call(ctx, step)
	if errors.As(err, new(trace.NoCall)) {
		return nil, refusal{err, NotFound}
	}
	return call, err
}

// Calls gives every call of a run, as trace.Reader.All does. It ends at its first error.
func (s *Service) Calls(ctx context.Context, id string) iter.Seq2[*trace.Call, error] {
	reader, err := s.callReader(ctx, id)
	if err != nil {
		return func(yield func(*trace.Call, error) bool) { yield(nil, err) }
	}
	return reader.All(ctx)
}

func (s *Service) callReader(ctx context.Context, id string) (*trace.Reader, error) {
	run, err := s.Runs.Describe(ctx, id)
	if err != nil {
		return nil, err
	}
	return trace.NewReader(s.Runs, id, secret.Source{Workdir: cmp.Or(run.Origin.Folder, "."), Dotenv: true}), nil
}

// Call is Service.Call. It needs the role approve, since a lesser token may be in a customer's hands.
func (c *Caller) Call(ctx context.Context, id string, step int) (*trace.Call, error) {
	if err := c.need(ApproveRole, "reading a call's prompt or arguments"); err != nil {
		return nil, err
	}
	return onRun(ctx, c, id, func(fullID string) (*trace.Call, error) { return c.service.Call(ctx, fullID, step) })
}
