package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
)

// The sizes of a page of runs.
const (
	DefaultPage = 50
	MaxPage     = 200
)

// RunQuery asks for a page of runs. Its Session is the tenant's short name, if it or the caller has a tenant.
type RunQuery struct {
	runs.Filter
	Limit int    // none means DefaultPage
	After string // the Next of the page before
}

// RunPage is some of the runs that match. It may be short, or empty, and still have a Next.
type RunPage struct {
	Runs []runs.Summary `json:"runs"`
	Next string         `json:"next,omitempty"`
}

// Runs lists the caller's runs: the open ones and then the ended ones, each newest first.
func (c *Caller) Runs(ctx context.Context, q RunQuery) (page RunPage, err error) {
	if q.Limit < 0 || q.Limit > MaxPage {
		return page, refuse(Invalid, "a page has 1 to %d runs", MaxPage)
	}
	if q.Tenant, err = c.actingFor(string(q.Tenant)); err != nil {
		return page, err
	}
	q.Session = q.Tenant.Full(q.Session)
	if c.own != nil {
		q.Queue = c.service.Queue
	}
	page.Runs, page.Next, err = c.service.Runs.Page(ctx, q.Filter, cmp.Or(q.Limit, DefaultPage), q.After)
	if errors.Is(err, runs.ErrCursor) {
		return page, refusal{err, Invalid}
	}
	c.service.Runs.AddInputs(ctx, page.Runs)
	for i, run := range page.Runs {
		page.Runs[i] = c.showSummary(run)
	}
	return page, err
}

// Run gives a run's status once it has ended, or as it stands after waiting that long.
func (c *Caller) Run(ctx context.Context, id string, wait time.Duration) (*runs.Run, error) {
	return onRun(ctx, c, id, func(fullID string) (*runs.Run, error) {
		if wait > 0 {
			waiting, cancel := context.WithTimeout(ctx, wait)
			defer cancel()
			_, _ = c.service.Runs.Wait(waiting, fullID) // However the wait ends, the status tells what is true.
		}
		return c.status(ctx, fullID)
	})
}

func (c *Caller) status(ctx context.Context, fullID string) (*runs.Run, error) {
	run, err := c.service.Runs.Status(ctx, fullID)
	if err != nil {
		return nil, err
	}
	c.service.Runs.AddWholeInput(ctx, &run.Summary)
	return c.show(run), nil
}

// Send is Service.Send, in the caller's name. Unused tells whether the letter had no effect.
func (c *Caller) Send(ctx context.Context, id string, draft Draft) (*runs.Delivery, error) {
	return onRun(ctx, c, id, func(fullID string) (*runs.Delivery, error) {
		draft.By = c.Name
		delivery, err := c.sendIfAllowed(ctx, fullID, draft)
		if errors.Is(err, runs.ErrNoRequest) { // Its own text points to a command, which a caller does not have.
			return nil, reworded{err, fmt.Sprintf("run %s has no open request %q; its status lists the open ones", id, draft.ID)}
		}
		if delivery != nil {
			delivery.Run = c.Tenant.Short(delivery.Run)
		}
		return delivery, err
	})
}

// sendIfAllowed lets any caller decline a question, since any may answer it.
func (c *Caller) sendIfAllowed(ctx context.Context, fullID string, draft Draft) (*runs.Delivery, error) {
	forbidden := c.need(ApproveRole, "approving or denying a request")
	if forbidden == nil || draft.Kind != effect.ApprovalLetter {
		return c.service.Send(ctx, fullID, draft)
	}
	run, err := c.service.Runs.Status(ctx, fullID)
	if err != nil {
		return nil, err
	}
	request := slices.IndexFunc(run.Approvals, func(a effect.Approval) bool { return a.ID == draft.ID })
	switch {
	case draft.Approve == nil || *draft.Approve:
		return nil, forbidden
	case request < 0: // It may be a repeat. Nothing is sent, since an approval with this ID may open at any moment.
		return c.service.Runs.TooLate(ctx, run, draft.Letter)
	case run.Approvals[request].Kind != effect.AskKind:
		return nil, forbidden
	}
	return c.service.Send(ctx, fullID, draft)
}

// Cancel ends a run at once, and commits nothing of its turn.
func (c *Caller) Cancel(ctx context.Context, id string) (*runs.Run, error) {
	return onRun(ctx, c, id, func(fullID string) (*runs.Run, error) {
		run, err := c.service.Runs.Cancel(ctx, fullID)
		if err != nil {
			return nil, err
		}
		return c.show(run), nil
	})
}

// RetryOrder is as much of a MoveRequest as a caller may ask for. The zero value retries the run as it is.
type RetryOrder struct {
	Latest bool
	At     int
	Force  bool
}

// Retry continues an ended run on the workers' queue. A refusal is of the kind Conflict.
func (c *Caller) Retry(ctx context.Context, id string, o RetryOrder) (*runs.Run, error) {
	return onRun(ctx, c, id, func(fullID string) (*runs.Run, error) {
		run, err := c.service.Runs.Describe(ctx, fullID)
		if err != nil {
			return nil, err
		}
		if err := c.need(AdminRole, "a retry in other code, from a chosen step or by force"); err != nil && o != (RetryOrder{}) {
			return nil, err
		}
		if run.OnPrivateQueue() {
			return nil, refuse(Conflict, "run %s began with 'orch run', so only 'orch retry' in its folder can continue it", id)
		}
		m, err := c.service.PlanRetry(ctx, fullID, MoveRequest{Latest: o.Latest, At: o.At, Force: o.Force})
		if err != nil {
			return nil, err
		}
		if m.Outcome == Refused {
			return nil, refuse(Conflict, "run %s cannot be retried: %s", id, m.Reason)
		}
		if err := c.service.StartRetry(ctx, m); err != nil && KindOf(err) != Exists { // Two retries at once are one.
			return nil, err
		}
		return c.status(ctx, fullID)
	})
}
