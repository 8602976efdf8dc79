package storetest

import (
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/store"
)

var midMarch = time.Date(2026, time.March, 15, 12, 0, 0, 0, time.UTC)

func paid(cost policy.Money) store.Bill { return store.Bill{Answered: true, Cost: cost} }

func reservation(id string, tenant contract.Tenant, least, most policy.Money) store.Reservation {
	return store.Reservation{Charge: store.Charge{Tenant: tenant, Agent: "Desk", Model: "m"}, ID: id, Least: least, Most: most}
}

// attempt reserves, and settles with the bill if there is one.
func attempt(t *testing.T, s *store.Store, now time.Time, r store.Reservation, bills ...store.Bill) {
	t.Helper()
	_, err := s.Reserve(t.Context(), now, r)
	ok(t, err)
	for _, bill := range bills {
		ok(t, s.Settle(t.Context(), r.ID, bill))
	}
}

func total(t *testing.T, s *store.Store) (store.Sums, error) {
	rows, err := s.Spend(t.Context(), store.SpendQuery{})
	if err != nil {
		return store.Sums{}, err
	}
	return rows[0].Sums, nil
}

func budgets(t *testing.T, open Opener) {
	s, ctx, now := open.must(t), t.Context(), midMarch
	refuses := func(r store.Reservation, why error, by policy.Budget) {
		t.Helper()
		grant, err := s.Reserve(ctx, now, r)
		is(t, err, why)
		expect(t, by)(*grant.Tightest, nil)
	}
	attempt(t, s, now.AddDate(0, 0, -5), reservation("before", "acme", 1, 500), paid(70))
	attempt(t, s, now, reservation("theirs", "other", 1, 500), paid(200))
	acme := policy.Budget{Of: policy.Tenant, Name: "acme", Per: policy.Month, Max: 100}
	desk := policy.Budget{Of: policy.Agent, Name: "Desk", Per: policy.Month, Max: 1000}
	ok(t, errors.Join(s.SetBudget(ctx, acme), s.SetBudget(ctx, desk)))

	refuses(reservation("large", "acme", 31, 60), store.ErrCapped, acme)
	for range 2 { // A commit whose answer was lost is made again.
		expect(t, store.Grant{Amount: 30, Tightest: &acme})(s.Reserve(ctx, now, reservation("lowered", "acme", 10, 60)))
	}
	refuses(reservation("waits", "acme", 10, 60), store.ErrReserved, acme)
	ok(t, s.Settle(ctx, "lowered", store.Bill{Doubtful: true}))
	refuses(reservation("late", "acme", 1, 1), store.ErrCapped, acme)
	expect(t, store.Grant{})(s.Reserve(ctx, now, reservation("free", "acme", 0, 0)))

	desk.Max = 305
	ok(t, s.SetBudget(ctx, desk))
	expect(t, []policy.Budget{desk, acme})(s.Budgets(ctx))
	refuses(reservation("of no tenant", "", 10, 10), store.ErrCapped, desk)
	unpriced := reservation("unpriced", "other", 0, 0)
	unpriced.Unpriced = true
	refuses(unpriced, store.ErrUnpriced, desk)
	ok(t, s.RemoveBudget(ctx, desk))
	expect(t, store.Grant{})(s.Reserve(ctx, now, unpriced))
}

func budgetWindows(t *testing.T, open Opener) {
	s, ctx := open.must(t), t.Context()
	daily := policy.Budget{Of: policy.Tenant, Name: "acme", Per: policy.Day, Max: 10}
	monthly := policy.Budget{Of: policy.Tenant, Name: "acme", Per: policy.Month, Max: 15}
	ok(t, errors.Join(s.SetBudget(ctx, daily), s.SetBudget(ctx, monthly)))
	newYear := time.Date(2026, time.December, 31, 19, 0, 0, 0, time.FixedZone("", -5*60*60))
	for i, step := range []struct {
		at   time.Time
		want store.Grant
	}{
		{newYear.Add(-24*time.Hour - time.Second), store.Grant{Amount: 10, Tightest: &daily}},
		{newYear.Add(-time.Second), store.Grant{Amount: 5, Tightest: &monthly}},
		{newYear, store.Grant{Amount: 10, Tightest: &daily}},
	} {
		expect(t, step.want)(s.Reserve(ctx, step.at, reservation(strconv.Itoa(i), "acme", 1, 99)))
	}
	ok(t, s.Settle(ctx, "1", paid(4))) // It began in the old year, and counts there.
	expect(t, store.Grant{Amount: 1, Tightest: &monthly})(s.Reserve(ctx, newYear.Add(-time.Second), reservation("last", "acme", 1, 1)))
	expect(t, store.Grant{Amount: 5, Tightest: &monthly})(s.Reserve(ctx, newYear.AddDate(0, 0, 1), reservation("next", "acme", 1, 99)))
}

func ledger(t *testing.T, open Opener) {
	s, ctx, tomorrow := open.must(t), t.Context(), midMarch.AddDate(0, 0, 1)
	expect(t, store.Sums{})(total(t, s))
	answer := store.Bill{Answered: true, Cost: 7, Tokens: policy.Tokens{Input: 1, Cached: 2, Output: 5}}
	attempt(t, s, midMarch, reservation("twice", "acme", 1, 50), answer, answer)
	attempt(t, s, midMarch, reservation("refused", "acme", 1, 50), store.Bill{})
	attempt(t, s, midMarch, reservation("broken", "acme", 1, 20), store.Bill{Doubtful: true})
	attempt(t, s, tomorrow, reservation("silent", "acme", 1, 30))
	attempt(t, s, tomorrow, store.Reservation{ID: "unpriced", Charge: store.Charge{Agent: "Clerk", Model: "a\x00\xff'", Unpriced: true}}, paid(0))

	acme := store.Sums{Calls: 1, InputTokens: 3, OutputTokens: 5, Spend: 7, UnconfirmedCalls: 2, Unconfirmed: 50}
	unpriced := store.Sums{Calls: 1, UnpricedCalls: 1}
	expect(t, []store.SpendRow{{Tenant: new(""), Sums: unpriced}, {Tenant: new("acme"), Sums: acme}})(
		s.Spend(ctx, store.SpendQuery{By: []store.Dimension{store.ByTenant}}))
	expect(t, []store.SpendRow{{Day: new("2026-03-16"), Model: new("a\x00\xff'"), Sums: unpriced}})(
		s.Spend(ctx, store.SpendQuery{By: []store.Dimension{store.ByDay, store.ByModel}, Agent: "Clerk"}))
	expect(t, []store.SpendRow{{Agent: new("Desk"), Sums: store.Sums{UnconfirmedCalls: 1, Unconfirmed: 30}}})(
		s.Spend(ctx, store.SpendQuery{By: []store.Dimension{store.ByAgent}, Tenant: "acme", Since: tomorrow, Until: tomorrow}))
	expect(t, []store.SpendRow{{}})(s.Spend(ctx, store.SpendQuery{Until: midMarch.AddDate(0, 0, -1)}))

	ok(t, s.Settle(ctx, "silent", paid(3)))
	expect(t, store.Sums{Calls: 3, InputTokens: 3, OutputTokens: 5, Spend: 10, UnconfirmedCalls: 1, Unconfirmed: 20, UnpricedCalls: 1})(total(t, s))
}

func abandonedReservations(t *testing.T, open Opener) {
	s, ctx, now := open.must(t), t.Context(), time.Now()
	attempt(t, s, now.Add(-25*time.Hour), reservation("old", "acme", 1, 30))
	attempt(t, s, now.Add(-time.Hour), reservation("recent", "acme", 1, 20))
	found, err := s.FindGarbage(ctx, now, func(string) (bool, error) { return false, nil })
	ok(t, err)
	ok(t, s.Remove(ctx, found))
	expect(t, store.Sums{UnconfirmedCalls: 2, Unconfirmed: 50})(total(t, s))
	ok(t, errors.Join(s.Settle(ctx, "old", paid(1)), s.Settle(ctx, "recent", paid(2))))
	expect(t, store.Sums{Calls: 1, Spend: 2, UnconfirmedCalls: 1, Unconfirmed: 30})(total(t, s))
}

// concurrentReservations has calls of crossing tenants and agents settle while others reserve, until each meets a cap.
func concurrentReservations(t *testing.T, open Opener) {
	s, ctx := open.must(t), t.Context()
	for _, limit := range []policy.Budget{
		{Of: policy.Tenant, Name: "t0", Per: policy.Day, Max: 100}, {Of: policy.Tenant, Name: "t1", Per: policy.Month, Max: 100},
		{Of: policy.Agent, Name: "A0", Per: policy.Month, Max: 50},
	} {
		ok(t, s.SetBudget(ctx, limit))
	}
	together(t, open, 8, func(i int, s *store.Store) error {
		charge := store.Charge{Tenant: contract.Tenant(fmt.Sprint("t", i%2)), Agent: fmt.Sprint("A", i/2%2), Model: "m", Triggered: true}
		for n := 0; ; n++ {
			r := store.Reservation{Charge: charge, ID: fmt.Sprint(i, "/", n), TriggersCap: new(policy.Money(1000)), Least: 10, Most: 10}
			_, err := s.Reserve(ctx, midMarch, r)
			if err == nil {
				err = s.Settle(ctx, r.ID, paid(10))
			}
			switch {
			case errors.Is(err, store.ErrCapped):
				return nil
			case errors.Is(err, store.ErrReserved):
				time.Sleep(5 * time.Millisecond)
			case err != nil:
				return err
			}
		}
	})
	rows, err := s.Spend(ctx, store.SpendQuery{By: []store.Dimension{store.ByTenant}})
	full := store.Sums{Calls: 10, Spend: 100}
	expect(t, []store.SpendRow{{Tenant: new("t0"), Sums: full}, {Tenant: new("t1"), Sums: full}})(rows, err)
	if spend, err := s.TriggerSpend(ctx, "A0"); err != nil || spend.Spent > 50 {
		t.Errorf("the agent has spent %+v of 50: %v", spend, err)
	}
}
