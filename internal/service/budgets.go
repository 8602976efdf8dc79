package service

import (
	"context"
	"errors"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/store"
)

// maxBudget is well below the amount at which sums of money saturate.
const maxBudget = 1_000_000 * policy.Dollar

// Budget is a budget as it stands in its present window, in the shape that faces give as JSON.
type Budget struct {
	policy.Budget
	From        time.Time    `json:"from"`
	Until       time.Time    `json:"until"`
	Spend       policy.Money `json:"spend"`
	Unconfirmed policy.Money `json:"unconfirmed_spend"`
	Left        policy.Money `json:"left"`
}

// ParseBudgetAmount reads dollars, such as $20 or 0.50.
func ParseBudgetAmount(text string) (policy.Money, error) {
	amount, err := value.ParseMoney(text)
	if err != nil || amount.Rat().Sign() < 0 {
		return 0, refuse(Invalid, "a budget is an amount of $0 or more, such as '$20', not %.80q", text)
	}
	return policy.MoneyOf(amount), nil
}

// SetBudget caps what a tenant or an agent may spend in each day or month. It counts what the present one has spent already.
func (s *Service) SetBudget(ctx context.Context, b policy.Budget) (Budget, error) {
	if err := errors.Join(checkPayer(b.Of, b.Name), checkPeriod(b.Per)); err != nil {
		return Budget{}, err
	}
	if b.Max < 0 || b.Max > maxBudget {
		return Budget{}, refuse(Invalid, "a budget is from $0 to $%s", maxBudget)
	}
	st, err := s.anyStore(ctx)
	if err != nil {
		return Budget{}, err
	}
	if err := st.SetBudget(ctx, b); err != nil {
		return Budget{}, err
	}
	return budgetAt(ctx, st, b, time.Now())
}

// Budgets gives every budget: agents' and then tenants', by name.
func (s *Service) Budgets(ctx context.Context) ([]Budget, error) {
	all := []Budget{}
	st, err := s.existingStore(ctx)
	if st == nil {
		return all, err
	}
	stored, err := st.Budgets(ctx)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	for _, b := range stored {
		standing, err := budgetAt(ctx, st, b, now)
		if err != nil {
			return nil, err
		}
		all = append(all, standing)
	}
	return all, nil
}

// RemoveBudgets removes a tenant's or an agent's budget for a period, or with none for both, and gives what it removed.
func (s *Service) RemoveBudgets(ctx context.Context, of policy.Payer, name string, per policy.Period) (removed []policy.Budget, err error) {
	if err = checkPayer(of, name); err == nil && per != "" {
		err = checkPeriod(per)
	}
	if err != nil {
		return nil, err
	}
	var stored []policy.Budget
	st, err := s.existingStore(ctx)
	if st != nil {
		stored, err = st.Budgets(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, b := range stored {
		if b.Of != of || b.Name != name || per != "" && b.Per != per {
			continue
		}
		if err := st.RemoveBudget(ctx, b); err != nil {
			return removed, err
		}
		removed = append(removed, b)
	}
	if removed == nil {
		return nil, refuse(NotFound, "the %s %s has no such budget", of, name)
	}
	return removed, nil
}

// KnowsAgent reports whether an agent of this name is deployed, or has ever spent anything.
func (s *Service) KnowsAgent(ctx context.Context, name string) (bool, error) {
	st, err := s.existingStore(ctx)
	if st == nil {
		return false, err
	}
	if _, err = st.Current(ctx, name); !errors.Is(err, store.ErrNotFound) {
		return err == nil, err
	}
	rows, err := st.Spend(ctx, store.SpendQuery{By: []store.Dimension{store.ByAgent}, Agent: name})
	return len(rows) > 0, err
}

func budgetAt(ctx context.Context, st *store.Store, b policy.Budget, now time.Time) (Budget, error) {
	window := store.WindowAt(b.Per, now)
	query := store.SpendQuery{Since: window.From, Until: window.Until.AddDate(0, 0, -1)}
	if b.Of == policy.Tenant {
		query.Tenant = contract.Tenant(b.Name)
	} else {
		query.Agent = b.Name
	}
	rows, err := st.Spend(ctx, query)
	if err != nil {
		return Budget{}, err
	}
	used := rows[0].Sums
	return Budget{
		Budget: b, From: window.From, Until: window.Until,
		Spend: used.Spend, Unconfirmed: used.Unconfirmed, Left: max(b.Max-used.Spend-used.Unconfirmed, 0),
	}, nil
}

func checkPayer(of policy.Payer, name string) error {
	switch of {
	case policy.Tenant:
		_, err := ParseTenant(name)
		return err
	case policy.Agent:
		return checkAgentName(name)
	case policy.Triggers:
	}
	return refuse(Invalid, "a budget is a tenant's or an agent's")
}

func checkPeriod(per policy.Period) error {
	if per != policy.Day && per != policy.Month {
		return refuse(Invalid, "a budget is per day or per month, not per %.80q", per)
	}
	return nil
}
