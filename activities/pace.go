package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
)

// longestHold is how long a call may wait on the worker. One whose turn is further off goes back
// to its run, where it holds no slot, and where a worker's death cannot make it look sent.
const longestHold = 5 * time.Second

// awaitTurn keeps a call within this worker's limits, or hands it back. Call leave when the call is over.
func (j *job) awaitTurn(ctx context.Context) (leave func(), err error) {
	if j.Tool != nil && j.Tool.Resource != "" && j.hostSlots != nil {
		return j.awaitSlot(ctx)
	}
	return func() {}, j.awaitRate(ctx)
}

// awaitSlot bounds the local calls at once. Were the SDK to do it, a full worker would stop polling its own queue and look dead.
func (j *job) awaitSlot(ctx context.Context) (leave func(), err error) {
	ctx, cancel := holding(ctx)
	defer cancel()
	select {
	case j.hostSlots <- struct{}{}:
		return func() { <-j.hostSlots }, nil
	case <-ctx.Done():
		return nil, handBack{errors.New("the worker that runs this run's local tools is busy")}
	}
}

func (j *job) awaitRate(ctx context.Context) error {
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
	ctx, cancel := holding(ctx)
	defer cancel()
	if limiter.Wait(ctx) != nil { // at once, if the turn would come too late
		return handBack{fmt.Errorf("the worker's rate limit for %s is reached", provider)}
	}
	return nil
}

// holding gives a context that ends after longestHold, or as soon as the worker begins to stop.
func holding(ctx context.Context) (context.Context, context.CancelFunc) {
	stopping := activity.GetWorkerStopChannel(ctx)
	ctx, cancel := context.WithTimeout(ctx, longestHold)
	go func() {
		select {
		case <-stopping:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
