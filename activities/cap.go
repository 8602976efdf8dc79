package activities

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/store"
)

const (
	// A call that waits for others to settle asks again after a pause, which doubles.
	firstReservePause   = 25 * time.Millisecond
	longestReservePause = 400 * time.Millisecond

	maxModelName = 200 // in the ledger, in bytes
)

// payment is one request to a provider, which is in the ledger from before it is sent until it is settled.
type payment struct {
	store.Grant
	job          *job
	id           string
	stopRenewing context.CancelFunc
}

// reservation is that of a request to a model. It counts for the agent that the run is of, whichever imported one makes it.
func (j *job) reservation(providerName, modelName string, price *policy.Price) store.Reservation {
	return store.Reservation{ID: rand.Text(), Charge: store.Charge{
		Tenant: contract.TenantOf(j.workflowID), Agent: j.code.Agents[0].Name,
		Model: value.Clip(providerName+"/"+j.redactor.Text(modelName), maxModelName), Unpriced: price == nil,
	}}
}

// reserve waits for as long as other calls hold what this one needs. With store.ErrCapped, the payment only names the cap.
// Its error is an *effect.Failure where a budget cannot be kept.
func (j *job) reserve(ctx context.Context, r store.Reservation) (payment, error) {
	grant, err := j.Store.Reserve(ctx, time.Now(), r)
	for pause := firstReservePause; errors.Is(err, store.ErrReserved); pause = min(2*pause, longestReservePause) {
		select {
		case <-ctx.Done():
			return payment{}, ctx.Err()
		case <-time.After(pause):
		}
		grant, err = j.Store.Reserve(ctx, time.Now(), r)
	}
	if errors.Is(err, store.ErrUnpriced) {
		message := fmt.Sprintf("the budget of %s cannot be kept: the price of %s is not known; %s", grant.Tightest, r.Model, policy.PricingFix)
		return payment{}, &effect.Failure{Kind: "policy", Message: message}
	}
	if err != nil {
		return payment{Grant: grant}, err
	}
	calling, stop := context.WithCancel(ctx)
	if grant.Tightest != nil || r.Triggered { // Under no cap, no call asks whether this one is still in flight.
		go j.renew(calling, r.ID)
	}
	return payment{Grant: grant, job: j, id: r.ID, stopRenewing: stop}, nil
}

func (j *job) renew(ctx context.Context, id string) {
	for ticks := time.Tick(store.ReservationLife / 3); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			_ = j.Store.Renew(ctx, now, id) // without it the amount still counts; others only stop waiting for it
		}
	}
}

// settle cannot fail: a reply is paid for, so it is used even if the store is gone. The reservation then stays unconfirmed.
func (p payment) settle(ctx context.Context, bill store.Bill) {
	p.stopRenewing()
	ctx, cancel := afterPaying(ctx)
	defer cancel()
	if err := p.job.Store.Settle(ctx, p.id, bill); err != nil {
		p.job.warnOfLedger(ctx, err)
	}
}

// afterPaying gives a short while for bookkeeping, even to a call that has been cancelled.
func afterPaying(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), savePatience)
}

func (j *job) warnOfLedger(ctx context.Context, err error) {
	activity.GetLogger(ctx).Warn("the ledger of spend is not up to date", "error", j.errorText(err.Error()))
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
