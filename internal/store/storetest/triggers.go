package storetest

import (
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/store"
)

func triggerSpend(t *testing.T, open Opener) {
	s, ctx, now := open.must(t), t.Context(), time.Now()
	ask := func(id string) store.Reservation {
		return store.Reservation{Charge: store.Charge{Agent: "A", Model: "m", Triggered: true}, ID: id, TriggersCap: new(policy.Money(100)), Least: 10, Most: 60}
	}
	limit := &policy.Budget{Of: policy.Triggers, Name: "A", Max: 100}
	expect(t, store.TriggerSpend{StoppedAt: -1})(s.TriggerSpend(ctx, "A"))
	expect(t, store.Grant{Amount: 60, Tightest: limit})(s.Reserve(ctx, now, ask("first")))
	expect(t, store.TriggerSpend{Spent: 60, StoppedAt: -1})(s.TriggerSpend(ctx, "A"))
	later := now.Add(2 * store.ReservationLife)
	ok(t, s.Renew(ctx, later, "first"))
	_, err := s.Reserve(ctx, later, ask("second"))
	is(t, err, store.ErrReserved)
	for range 2 {
		ok(t, s.Settle(ctx, "first", paid(55)))
	}
	expect(t, store.Grant{Amount: 45, Tightest: limit})(s.Reserve(ctx, now, ask("lost")))
	_, err = s.Reserve(ctx, now.AddDate(1, 0, 0), ask("third")) // No window renews this cap.
	is(t, err, store.ErrCapped)

	ok(t, s.StopTriggers(ctx, "A", "refused", 100, 0))
	ok(t, s.StopTriggers(ctx, "A", "refused", 50, 0))
	expect(t, store.TriggerSpend{Spent: 100, StoppedAt: 100, Stops: 2})(s.TriggerSpend(ctx, "A"))
	expect(t, store.TriggerSpend{StoppedAt: -1})(s.TriggerSpend(ctx, "B"))
	ok(t, s.ResetTriggerSpend(ctx, later, "A"))
	ok(t, s.StopTriggers(ctx, "A", "refused", 100, 0)) // decided before the reset
	expect(t, store.TriggerSpend{StoppedAt: -1, Stops: 3, Resets: 1})(s.TriggerSpend(ctx, "A"))
	expect(t, store.Sums{Calls: 1, Spend: 55, UnconfirmedCalls: 1, Unconfirmed: 45})(total(t, s)) // A reset leaves the ledger alone.

	ok(t, s.NoteTriggerRun(ctx, "refused"))
	ok(t, s.NoteTriggerRun(ctx, "served"))
	for run, want := range map[string][2]bool{"refused": {true, true}, "served": {true, false}, "new": {}} {
		started, stopped, err := s.TriggerRun(ctx, run)
		expect(t, want)([2]bool{started, stopped}, err)
	}
}
