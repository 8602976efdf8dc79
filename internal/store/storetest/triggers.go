package storetest

import (
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/store"
)

func triggerSpend(t *testing.T, open Opener) {
	s, ctx, now := open.must(t), t.Context(), time.Now()
	ask := func(key string) store.Reservation {
		return store.Reservation{Agent: "A", Key: key, Cap: 100, Least: 10, Most: 60}
	}
	expect(t, store.TriggerSpend{StoppedAt: -1})(s.TriggerSpend(ctx, "A"))
	expect(t, policy.Money(60))(s.Reserve(ctx, now, ask("first")))
	later := now.Add(2 * store.ReservationLife)
	ok(t, s.Renew(ctx, later, ask("first")))
	_, err := s.Reserve(ctx, later, ask("second"))
	is(t, err, store.ErrReserved)
	for range 2 {
		ok(t, s.Settle(ctx, ask("first"), 55))
	}
	expect(t, policy.Money(45))(s.Reserve(ctx, now, ask("lost")))
	_, err = s.Reserve(ctx, later, ask("third"))
	is(t, err, store.ErrCapped)
	_, err = s.Reserve(ctx, now, ask("lost"))
	is(t, err, store.ErrCapped)

	ok(t, s.StopTriggers(ctx, "A", "refused", 100, 0))
	ok(t, s.StopTriggers(ctx, "A", "refused", 50, 0))
	expect(t, store.TriggerSpend{Spent: 100, StoppedAt: 100, Stops: 2})(s.TriggerSpend(ctx, "A"))
	expect(t, store.TriggerSpend{StoppedAt: -1})(s.TriggerSpend(ctx, "B"))
	ok(t, s.ResetTriggerSpend(ctx, later, "A"))
	ok(t, s.StopTriggers(ctx, "A", "refused", 100, 0)) // decided before the reset
	expect(t, store.TriggerSpend{StoppedAt: -1, Stops: 3, Resets: 1})(s.TriggerSpend(ctx, "A"))

	ok(t, s.NoteTriggerRun(ctx, "refused"))
	ok(t, s.NoteTriggerRun(ctx, "served"))
	for run, want := range map[string][2]bool{"refused": {true, true}, "served": {true, false}, "new": {}} {
		started, stopped, err := s.TriggerRun(ctx, run)
		expect(t, want)([2]bool{started, stopped}, err)
	}
}

func concurrentReservations(t *testing.T, open Opener) {
	stores, now := []*store.Store{open.must(t), open.must(t), open.must(t)}, time.Now()
	var (
		all     sync.WaitGroup
		granted atomic.Int64
	)
	for i := range 24 {
		all.Go(func() {
			amount, err := stores[i%len(stores)].Reserve(t.Context(), now, store.Reservation{Agent: "A", Key: strconv.Itoa(i), Cap: 100, Least: 10, Most: 10})
			if err == nil {
				granted.Add(int64(amount))
			} else if !errors.Is(err, store.ErrReserved) {
				t.Error(err)
			}
		})
	}
	all.Wait()
	expect(t, int64(100))(granted.Load(), nil)
}
