package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
)

// Asking gives a run whose Approvals are the requests that can still be answered. It needs no worker.
// Their summaries are whole, unless the run is Stale.
func (s *Service) Asking(ctx context.Context, id string) (*Run, error) {
	run, err := s.Describe(ctx, id)
	if err != nil || len(run.Approvals) == 0 {
		return run, err
	}
	inbox, err := s.inboxOf(ctx, run)
	if err != nil {
		return nil, err
	}
	return inbox.Run, nil
}

// Confirm takes the requests that a run's worker shows, and gives those that can still be answered.
// It reports false while the server has others: the worker is replaying, or its task is not yet saved.
func (s *Service) Confirm(ctx context.Context, id string, shown []effect.Approval) ([]effect.Approval, bool) {
	run, err := s.Describe(ctx, id)
	if err != nil || !SameRequests(run.Approvals, shown[:min(len(shown), contract.MemoApprovalsShown)]) {
		return nil, false
	}
	m, err := s.loadMail(ctx, id, run.execution)
	if err != nil {
		return nil, false
	}
	if slices.ContainsFunc(m.signals, func(s signal) bool { return s.event > m.readUpTo }) {
		s.replay(ctx, m)
	}
	return m.unanswered(shown), true
}

// SameRequests compares two lists of one run's requests.
func SameRequests(a, b []effect.Approval) bool {
	return slices.EqualFunc(a, b, func(x, y effect.Approval) bool { return x.ID == y.ID })
}

// AllAsking gives, as Asking does, each run that has a request to answer.
func (s *Service) AllAsking(ctx context.Context) ([]*Run, error) { return s.AskingFor(ctx, "") }

// AskingFor is AllAsking for one tenant's runs, or with none for all.
func (s *Service) AskingFor(ctx context.Context, tenant contract.Tenant) ([]*Run, error) {
	ids, err := s.maybeAsking(ctx)
	if err != nil {
		return nil, err
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return tenant != "" && contract.TenantOf(id) != tenant })
	var asking []*Run
	for _, id := range ids {
		switch run, err := s.Asking(ctx, id); {
		case errors.Is(err, ErrNotFound):
		case err != nil:
			return nil, err
		case len(run.Approvals) > 0:
			asking = append(asking, run)
		}
	}
	slices.SortStableFunc(asking, func(a, b *Run) int { return a.Started.Compare(b.Started) })
	return asking, nil
}

// maybeAsking lists the runs worth a look. The server's list lags behind, so this
// folder's runs and the newest others are included whatever it says of them.
func (s *Service) maybeAsking(ctx context.Context) ([]string, error) {
	const newest = 100
	claims, err := s.Claims.list()
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, claim := range claims {
		ids = append(ids, claim.id)
	}
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: "ExecutionStatus = 'Running'", PageSize: 200}
	for {
		page, err := s.Client.ListWorkflow(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("listing runs: %w", err)
		}
		for _, info := range page.GetExecutions() {
			if len(ids) < len(claims)+newest || len(listedMemo[[]effect.Approval](info, contract.MemoApprovals)) > 0 {
				ids = append(ids, info.GetExecution().GetWorkflowId())
			}
		}
		request.NextPageToken = page.GetNextPageToken()
		if len(request.NextPageToken) == 0 {
			slices.Sort(ids)
			return slices.Compact(ids), nil
		}
	}
}
