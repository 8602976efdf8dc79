package node

import (
	"context"
	"time"

	"github.com/orchard/orchard/internal/tool/resident"
)

const sweepEvery = 3 * time.Second

// sweep closes the browsers and MCP servers of runs that ended without saying so, such as terminated ones.
func (c *Connection) sweep(ctx context.Context, residents *resident.Table) {
	for ticks := time.Tick(sweepEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		var ended []resident.Run
		for _, run := range residents.Runs() {
			if open, err := c.isOpen(ctx, run.WorkflowID, run.FirstRunID); err == nil && !open {
				ended = append(ended, run)
			}
		}
		residents.Release(ended...)
	}
}
