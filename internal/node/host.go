package node

import (
	"context"
	"time"

	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/tool/resident"
	"github.com/orchard/orchard/internal/tool/workspace"
)

const (
	sweepEvery    = 3 * time.Second
	sweepPatience = 30 * time.Second
)

// sweep frees the sessions, browsers, MCP servers and folders of runs that ended without saying so, such as terminated ones.
func (c *Connection) sweep(ctx context.Context, runs store.Runs, residents *resident.Table) {
	for ticks := time.Tick(sweepEvery); ; {
		workspace.Sweep(workspace.CopiesIn(c.home))
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		once, cancel := context.WithTimeout(ctx, sweepPatience)
		releaseEnded(once, runs, residents)
		_ = c.Store.Sweep(once, runs, time.Now()) // the next sweep tries again
		cancel()
	}
}

func releaseEnded(ctx context.Context, runs store.Runs, residents *resident.Table) {
	var ended []resident.Run
	for _, run := range residents.Runs() {
		if open, err := runs.IsOpen(ctx, store.Owner{Workflow: run.WorkflowID, FirstRun: run.FirstRunID}); err == nil && !open {
			ended = append(ended, run)
		}
	}
	residents.Release(ended...)
}
