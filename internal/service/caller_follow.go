package service

import (
	"context"
	"errors"
	"iter"

	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/history"
	"github.com/orchard/orchard/internal/runs/live"
)

// Follow gives a run's events after the one with the ID after, or from the very start if that is empty.
// The sequence ends after the result, or with an error, which is ctx's cause if that has ended.
// If after is the result's own ID, Follow gives live.ErrEnded.
func (c *Caller) Follow(ctx context.Context, id, after string) (iter.Seq2[live.Event, error], error) {
	return onRun(ctx, c, id, func(fullID string) (iter.Seq2[live.Event, error], error) {
		stream, err := c.service.hub.Open(ctx, fullID, after)
		if err != nil {
			return nil, explainStream(id, err)
		}
		return func(yield func(live.Event, error) bool) {
			for e, err := range stream.Events(ctx) {
				if e.Run != nil {
					e.Run = c.show(e.Run)
				}
				if !yield(e, explainStream(id, err)) {
					return
				}
			}
		}, nil
	})
}

func explainStream(id string, err error) error {
	switch {
	case errors.Is(err, live.ErrBadID):
		return refusal{err, Invalid}
	case errors.Is(err, history.ErrNotFound), errors.Is(err, runs.ErrNotFound):
		return runs.NotFound(id)
	}
	return err
}
