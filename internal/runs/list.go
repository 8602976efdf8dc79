package runs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/contract"
)

// List gives the open runs and then the ended ones, each newest first. A limit of 0 means all.
func (s *Service) List(ctx context.Context, limit int) ([]Summary, error) {
	all := []Summary{}
	seen := map[string]bool{}
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: "ExecutionStatus != 'ContinuedAsNew'", PageSize: 200}
	for {
		page, err := s.Client.ListWorkflow(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("listing runs: %w", err)
		}
		for _, info := range page.GetExecutions() {
			id := info.GetExecution().GetWorkflowId()
			if seen[id] {
				continue
			}
			seen[id] = true
			summary, err := s.listed(ctx, info)
			if err != nil {
				return nil, err
			}
			all = append(all, summary)
			if len(all) == limit {
				return all, nil
			}
		}
		request.NextPageToken = page.GetNextPageToken()
		if len(request.NextPageToken) == 0 {
			return all, nil
		}
	}
}

func (s *Service) listed(ctx context.Context, info *workflowpb.WorkflowExecutionInfo) (Summary, error) {
	id := info.GetExecution().GetWorkflowId()
	summary := summarize(id, info.GetType().GetName(), info.GetStatus(), listedMemo[bool](info, contract.MemoHalted), info.GetStartTime().AsTime())
	summary.Session = ListedSession(info)
	if !summary.State.Open() {
		return summary, nil
	}
	// The server's list lags behind, and knows nothing of claims.
	run, err := s.Describe(ctx, id)
	if errors.Is(err, ErrNotFound) {
		return summary, nil
	}
	if err != nil {
		return Summary{}, err
	}
	return run.Summary, nil
}

// listedMemo gives the zero value for a field that is missing or, on someone else's workflow, of another type.
func listedMemo[T any](info *workflowpb.WorkflowExecutionInfo, key string) (field T) {
	_ = converter.GetDefaultDataConverter().FromPayload(info.GetMemo().GetFields()[key], &field)
	return field
}

// Latest finds the run to resume: the newest whose process is gone, or else the newest that is being served.
// The first may have ended with nobody there to print its reply. It gives nil if there is neither.
func (s *Service) Latest(ctx context.Context) (*Run, error) {
	claims, err := s.Claims.list()
	if err != nil {
		return nil, err
	}
	var abandoned, served []claimed
	for _, claim := range claims {
		if s.Claims.abandoned(claim.queue) {
			abandoned = append(abandoned, claim)
		} else {
			served = append(served, claim)
		}
	}
	for _, claim := range slices.Concat(abandoned, served) {
		run, err := s.Describe(ctx, claim.id)
		switch {
		case errors.Is(err, ErrNotFound): // it never started, or did on another server
		case err != nil:
			return nil, err
		case run.Queue == claim.queue && run.State != Canceled:
			return run, nil
		}
	}
	return nil, nil
}

// ListedSession gives the session that a run's memo names. It is empty unless orch started the run.
func ListedSession(info *workflowpb.WorkflowExecutionInfo) string {
	return listedMemo[Origin](info, MemoOrigin).Session
}

// FirstRun gives the run ID by which the store knows a run. Older servers may leave it out.
func FirstRun(info *workflowpb.WorkflowExecutionInfo) string {
	return cmp.Or(listedMemo[string](info, contract.MemoFirstRun), info.GetFirstRunId())
}
