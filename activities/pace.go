package activities

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/orchard/orchard/internal/core/effect"
)

// longestHold is how long a call may wait on the worker. One whose turn is further off goes back
// to its run, where it holds no slot, and where a worker's death cannot make it look sent.
const longestHold = 5 * time.Second

// awaitTurn keeps a model call within its provider's rate limit. Its error has the run offer the call again.
func (j *job) awaitTurn(ctx context.Context) error {
	if j.Model == nil || j.Model.Model < 0 || j.Model.Model >= len(j.agent.Models) {
		return nil
	}
	provider := j.agent.Models[j.Model.Model].Provider
	limiter := j.RateLimits[provider]
	if limiter == nil || limiter.Allow() {
		return nil
	}
	if j.Telemetry != nil {
		j.Telemetry.RateLimited(provider)
	}
	ctx, cancel := context.WithTimeout(ctx, longestHold)
	defer cancel()
	stopping := activity.GetWorkerStopChannel(ctx)
	go func() {
		select {
		case <-stopping:
			cancel()
		case <-ctx.Done():
		}
	}()
	if limiter.Wait(ctx) != nil { // at once, if the turn would come too late
		return temporal.NewApplicationErrorWithOptions(fmt.Sprintf("the worker's rate limit for %s is reached", provider), effect.NotStarted,
			temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign})
	}
	return nil
}
