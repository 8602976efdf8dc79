package service

import (
	"context"

	"github.com/orchard/orchard/internal/runs"
)

// Asking gives a run whose Approvals are the requests that can still be answered, each whole.
func (c *Caller) Asking(ctx context.Context, id string) (*runs.Run, error) {
	return onRun(ctx, c, id, func(fullID string) (*runs.Run, error) {
		run, err := c.service.Runs.Asking(ctx, fullID)
		if err != nil {
			return nil, err
		}
		return c.show(run), nil
	})
}

// AllAsking gives, as Asking does, each of the caller's runs that has a request to answer.
func (c *Caller) AllAsking(ctx context.Context) ([]*runs.Run, error) {
	asking, err := c.service.Runs.AskingFor(ctx, c.Tenant)
	for i, run := range asking {
		asking[i] = c.show(run)
	}
	return asking, err
}
