package node

import (
	"context"

	"golang.org/x/sync/singleflight"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/runs/history"
	"github.com/orchard/orchard/internal/runs/move"
)

func (c *Connection) heartbeat(ctx context.Context, taskToken []byte) error {
	return c.Client.RecordActivityHeartbeat(ctx, taskToken)
}

// abandoned gives activities.Config.Abandoned. All of a run's calls meet a reset at once, so they share one reading of history.
func (c *Connection) abandoned() func(ctx context.Context, workflowID, stale, current string) (policy.Usage, error) {
	var readings singleflight.Group
	return func(ctx context.Context, workflowID, stale, current string) (policy.Usage, error) {
		found, err, _ := readings.Do(current, func() (any, error) {
			return history.Source{Client: c.Client, Storage: c.Storage}.Abandoned(ctx, workflowID, stale, current)
		})
		return found.(policy.Usage), err
	}
}

func (c *Connection) plan(ctx context.Context, req contract.PlanRequest, worker contract.Mover) (contract.Plan, error) {
	return move.Make(ctx, history.Source{Client: c.Client, Storage: c.Storage}, c.Store, worker, req)
}
