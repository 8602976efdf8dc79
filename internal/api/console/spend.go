package console

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/internal/store"
)

const (
	monthFormat   = "2006-01"
	accountsShown = 50
)

func (c *console) addSpend() { c.page("GET "+Root+"spend", showSpend) }

// account is what one agent or one tenant has spent in a month.
type account struct {
	Of      policy.Payer
	Name    string // empty for the runs of no tenant
	Month   store.Window
	Total   store.Sums
	Days    []store.SpendRow // those with any call, in order
	Budgets []service.Budget // only in the present month, since no history of them is kept
}

type spendPage struct {
	By             policy.Payer
	Month          time.Time
	Previous, Next string // months; the present one has no next
	Total          store.Sums
	Accounts       []*account
	LeftOut        int
}

func showSpend(v *visit) (err error) {
	asked := v.r.URL.Query()
	page := spendPage{By: policy.Agent, Month: time.Now().UTC()}
	// A tenant can see no budget but its own, so that comes first.
	if by := asked.Get("by"); by == string(policy.Tenant) || by == "" && v.caller.Tenant != "" {
		page.By = policy.Tenant
	}
	if asked.Has("month") {
		if page.Month, err = time.Parse(monthFormat, asked.Get("month")); err != nil {
			return refusal{http.StatusUnprocessableEntity, "Write the month as in 2026-03."}
		}
	}
	month := store.WindowAt(policy.Month, page.Month)
	page.Previous = month.From.AddDate(0, -1, 0).Format(monthFormat)
	if month.Until.Before(time.Now()) {
		page.Next = month.Until.Format(monthFormat)
	}
	all, err := v.accounts(page.By, "", month)
	if err != nil {
		return err
	}
	for _, a := range all {
		if err := page.Total.Add(a.Total); err != nil {
			return err
		}
	}
	page.Accounts = all[:min(len(all), accountsShown)]
	page.LeftOut = len(all) - len(page.Accounts)
	return v.show("spend", page)
}

// accounts gives those that have a budget or any call, or only the one that is named. The largest spend comes first.
func (v *visit) accounts(of policy.Payer, only string, month store.Window) ([]*account, error) {
	by, query := store.ByAgent, store.SpendQuery{Agent: only}
	if of == policy.Tenant {
		by, query = store.ByTenant, store.SpendQuery{Tenant: contract.Tenant(only)}
	}
	query.By, query.Since, query.Until = []store.Dimension{by, store.ByDay}, month.From, month.Until.AddDate(0, 0, -1)
	report, err := v.caller.Spend(v.ctx, query)
	if err != nil {
		return nil, err
	}
	budgets, err := v.caller.Budgets(v.ctx, of)
	if err != nil {
		return nil, err
	}
	named := map[string]*account{}
	accountOf := func(name string) *account {
		if named[name] == nil {
			named[name] = &account{Of: of, Name: name, Month: month}
		}
		return named[name]
	}
	for _, row := range report.Rows {
		a := accountOf(**row.Key(by))
		a.Days = append(a.Days, row)
		if err := a.Total.Add(row.Sums); err != nil {
			return nil, err
		}
	}
	for _, b := range budgets {
		if (only == "" || b.Name == only) && !b.From.Before(month.From) && b.From.Before(month.Until) {
			a := accountOf(b.Name)
			a.Budgets = append(a.Budgets, b)
		}
	}
	return slices.SortedFunc(maps.Values(named), func(a, b *account) int {
		return cmp.Or(cmp.Compare(b.Total.Spend, a.Total.Spend), cmp.Compare(a.Name, b.Name))
	}), nil
}
