package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/store"
)

const reservePoll = 100 * time.Millisecond

// callWithinCap is callModel, within the cap that all of an agent's triggered runs share.
func (j *job) callWithinCap(ctx context.Context) effect.Result {
	shared, asked := j.Model.Shared, int64(j.Model.MaxTokens)
	input, perToken := shared.Price.Worst(shared.Prompt)
	r := store.Reservation{
		Agent: shared.Agent, Key: j.Run.Key + " " + j.attempt(ctx).Execution, Cap: shared.Cap,
		Least: input.Plus(perToken.Times(min(asked, policy.UsefulTokens))), Most: input.Plus(perToken.Times(asked)),
	}
	before, err := j.Store.TriggerSpend(ctx, shared.Agent)
	if err != nil {
		return fault(err, true)
	}
	granted, err := j.reserve(ctx, r)
	if errors.Is(err, store.ErrCapped) {
		if err = j.stopTriggers(ctx, before.Resets); err == nil {
			return effect.Result{Capped: true, Unsent: true}
		}
	}
	if err != nil {
		return fault(err, true)
	}
	if granted < r.Most {
		j.Model.MaxTokens = int((granted - input) / perToken)
	}

	calling, done := context.WithCancel(ctx)
	go j.renew(calling, r)
	result := j.callModel(ctx)
	done()

	var cost policy.Money
	if result.Reply != nil {
		cost = shared.Price.Cost(result.Reply.Tokens)
	} else if result.Fault != nil && result.Fault.MaybeBilled {
		cost = granted
	}
	// The reply is paid for, so it is used even if the store fails now. The reservation then counts in full.
	settling, cancel := context.WithTimeout(context.WithoutCancel(ctx), savePatience)
	defer cancel()
	err = j.Store.Settle(settling, r, cost)
	result.Capped = granted < r.Most && result.Reply != nil && result.Reply.Finish == effect.CutOff
	if result.Capped {
		err = errors.Join(err, j.stopTriggers(ctx, before.Resets))
	}
	if err != nil {
		activity.GetLogger(ctx).Warn("the triggers' spend is not up to date", "error", j.errorText(err.Error()))
	}
	return result
}

// reserve waits for as long as other calls hold what this one needs.
func (j *job) reserve(ctx context.Context, r store.Reservation) (policy.Money, error) {
	for {
		granted, err := j.Store.Reserve(ctx, time.Now(), r)
		if !errors.Is(err, store.ErrReserved) {
			return granted, err
		}
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case <-time.After(reservePoll):
		}
	}
}

func (j *job) renew(ctx context.Context, r store.Reservation) {
	for ticks := time.Tick(store.ReservationLife / 3); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			_ = j.Store.Renew(ctx, now, r) // without it the amount still counts; others only stop waiting for it
		}
	}
}

func (j *job) stopTriggers(ctx context.Context, resets int64) error {
	shared := j.Model.Shared
	if err := j.Store.StopTriggers(ctx, shared.Agent, j.workflowID, shared.Cap, resets); err != nil {
		return err
	}
	if j.PauseSchedule == nil {
		return nil
	}
	if err := j.PauseSchedule(ctx, shared.Agent); err != nil { // the next tick is refused too, and tries again
		activity.GetLogger(ctx).Warn("the schedule is not paused", "error", j.errorText(err.Error()))
	}
	return nil
}
