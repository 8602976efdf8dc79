package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/trace"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/tool/workspace"
)

// RunView is all that a run's page shows at once.
type RunView struct {
	Run   *runs.Run
	Owner contract.Tenant
	Trace *trace.Trace
	// Unread says why the history does not replay. The trace is then empty.
	Unread string
	// Budgets are those of the run's tenant and agent. A tenant's caller gets only its own.
	Budgets []Budget
}

// View gives a run with as much of its trace as can be read within patience, or with all of it if that is zero.
// The rest is read meanwhile, for the next call.
func (c *Caller) View(ctx context.Context, id string, patience time.Duration) (*RunView, error) {
	return onRun(ctx, c, id, func(fullID string) (*RunView, error) {
		run, err := c.service.Runs.Status(ctx, fullID)
		if err != nil {
			return nil, err
		}
		view := &RunView{Run: c.show(run), Owner: contract.TenantOf(fullID)}
		if view.Budgets, err = c.budgetsOver(ctx, view.Owner, run.Agent); err != nil {
			return nil, err
		}
		if patience > 0 {
			view.Trace, err = c.service.traces.Glance(ctx, fullID, patience)
		} else {
			view.Trace, err = c.service.traces.Whole(ctx, fullID)
		}
		if errors.Is(err, trace.ErrReplay) {
			view.Trace, view.Unread, err = &trace.Trace{}, err.Error(), nil
		}
		if err != nil {
			return nil, explainStream(id, err)
		}
		c.withhold(view.Trace.Nodes)
		return view, nil
	})
}

// withhold takes prompts and revealed secrets out of the steps, for a caller that may be a customer.
func (c *Caller) withhold(nodes []*trace.Node) {
	if c.May(ApproveRole) {
		return
	}
	for _, n := range nodes {
		if n.IsModelCall() {
			n.Args = ""
		}
		if n.Kind == "secret" {
			n.Text = ""
		}
	}
}

func (c *Caller) budgetsOver(ctx context.Context, owner contract.Tenant, agent string) (over []Budget, err error) {
	st := c.service.Node.Store
	if st == nil {
		return nil, nil
	}
	all, err := st.Budgets(ctx)
	if err != nil {
		return nil, err
	}
	for _, b := range all {
		ofTenant := b.Of == policy.Tenant && b.Name == string(owner)
		ofAgent := b.Of == policy.Agent && b.Name == agent && c.Tenant == ""
		if !ofTenant && !ofAgent {
			continue
		}
		standing, err := budgetAt(ctx, st, b, time.Now())
		if err != nil {
			return nil, err
		}
		over = append(over, standing)
	}
	return over, nil
}

// Previews gives what a run's model calls have written so far. One may outlive its call by a moment.
func (c *Caller) Previews(ctx context.Context, id string) ([]store.Partial, error) {
	return onRun(ctx, c, id, func(fullID string) ([]store.Partial, error) {
		return c.service.Node.Store.Partials(ctx, time.Now(), fullID)
	})
}

// Changes is how a run's workspace differs from its first tree.
type Changes struct {
	Patches []workspace.Patch
	LeftOut int // changes to git's own files and to commands' kept output
}

// Changes compares a run's workspace with its first tree. A run that has none has changed nothing.
func (c *Caller) Changes(ctx context.Context, id string) (Changes, error) {
	return onRun(ctx, c, id, func(fullID string) (changes Changes, err error) {
		if err := c.need(ApproveRole, "reading a run's files"); err != nil {
			return changes, err
		}
		t, err := c.service.traces.Whole(ctx, fullID)
		if err != nil || t.LastTree == "" {
			return changes, explainStream(id, err)
		}
		st := c.service.Node.Store
		if st == nil {
			return changes, errNoStoreOfFiles
		}
		first, errFirst := workspace.Load(ctx, st, t.FirstTree)
		last, errLast := workspace.Load(ctx, st, t.LastTree)
		if err := errors.Join(errFirst, errLast); err != nil {
			return changes, fmt.Errorf("reading the workspace: %w", err)
		}
		changes.Patches, changes.LeftOut, err = workspace.Patches(ctx, first, last)
		return changes, err
	})
}

// Calls gives all that Service.Calls does, by step. With an error it gives those that it had read by then.
func (c *Caller) Calls(ctx context.Context, id string) (map[int]*trace.Call, error) {
	if err := c.need(ApproveRole, "reading a call's prompt or arguments"); err != nil {
		return nil, err
	}
	return onRun(ctx, c, id, func(fullID string) (map[int]*trace.Call, error) {
		calls := map[int]*trace.Call{}
		for call, err := range c.service.Calls(ctx, fullID) {
			if err != nil {
				return calls, err
			}
			calls[call.Step] = call
		}
		return calls, nil
	})
}
