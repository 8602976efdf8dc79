package service

import (
	"context"
	"slices"
	"time"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/store"
)

// Versions gives an agent's versions, newest first.
func (c *Caller) Versions(ctx context.Context, agent string) ([]store.Deployment, error) {
	all, err := c.service.Node.Store.Deployments(ctx)
	slices.Reverse(all)
	return slices.DeleteFunc(all, func(d store.Deployment) bool { return d.Agent != agent }), err
}

// Spend is Service.Spend. A tenant's caller gets only what its own runs have spent.
func (c *Caller) Spend(ctx context.Context, q store.SpendQuery) (report SpendReport, err error) {
	if q.Tenant, err = c.actingFor(string(q.Tenant)); err != nil {
		return report, err
	}
	return c.service.Spend(ctx, q)
}

// Budgets gives the agents' budgets or the tenants'. A tenant's caller gets only its own, since an agent's counts what others spend.
func (c *Caller) Budgets(ctx context.Context, of policy.Payer) (visible []Budget, err error) {
	st := c.service.Node.Store
	stored, err := st.Budgets(ctx)
	if err != nil {
		return nil, err
	}
	for _, b := range stored {
		if b.Of != of || c.Tenant != "" && (of != policy.Tenant || b.Name != string(c.Tenant)) {
			continue
		}
		standing, err := budgetAt(ctx, st, b, time.Now())
		if err != nil {
			return nil, err
		}
		visible = append(visible, standing)
	}
	return visible, nil
}

// Turns gives the full IDs of the chat's newest runs, at most limit, in no order.
// It adds the run that Say has just given, if any, since the server's list lags behind.
func (c *Chat) Turns(ctx context.Context, justSaid string, limit int) (fullIDs []string, err error) {
	listed, err := c.service.Runs.Select(ctx, c.filter(), limit)
	if err != nil {
		return nil, err
	}
	for _, run := range listed {
		fullIDs = append(fullIDs, run.ID)
	}
	if justSaid == "" || slices.Contains(fullIDs, c.Tenant.Full(justSaid)) {
		return fullIDs, nil
	}
	reply, err := c.ReplyWithID(justSaid)
	return append(fullIDs, c.Tenant.Full(reply.Run)), err
}
