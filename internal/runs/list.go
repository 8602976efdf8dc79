package runs

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/contract"
)

const (
	listPageSize  = 200
	lookupsAtOnce = 8
)

// List is Select with no filter.
func (s *Service) List(ctx context.Context, limit int) ([]Summary, error) {
	return s.Select(ctx, Filter{}, limit)
}

// Select gives the runs that match: the open ones and then the ended ones, each newest first. A limit of 0 means all.
// The server's list only proposes runs, and each is judged by its newest execution.
func (s *Service) Select(ctx context.Context, filter Filter, limit int) ([]Summary, error) {
	selected := []Summary{}
	seen := map[string]bool{}
	for page, err := range s.pages(ctx, filter.query()) {
		if err != nil {
			return nil, err
		}
		var candidates []*workflowpb.WorkflowExecutionInfo
		for _, info := range page {
			if id := info.GetExecution().GetWorkflowId(); !seen[id] && filter.mayMatch(info) {
				seen[id] = true
				candidates = append(candidates, info)
			}
		}
		for batch := range slices.Chunk(candidates, lookupsAtOnce) {
			matches, err := judgeAll(batch, func(info *workflowpb.WorkflowExecutionInfo) (*Summary, error) { return s.judge(ctx, filter, info) })
			if err != nil {
				return nil, err
			}
			selected = append(selected, matches...)
			if limit > 0 && len(selected) >= limit {
				return selected[:limit], nil
			}
		}
	}
	return selected, nil
}

// pages gives the server's list, or more than the query asks for.
func (s *Service) pages(ctx context.Context, query string) iter.Seq2[[]*workflowpb.WorkflowExecutionInfo, error] {
	return func(yield func([]*workflowpb.WorkflowExecutionInfo, error) bool) {
		request := &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: listPageSize}
		for {
			page, err := s.listPage(ctx, request)
			if err != nil {
				yield(nil, err)
				return
			}
			request.NextPageToken = page.GetNextPageToken()
			if !yield(page.GetExecutions(), nil) || len(request.NextPageToken) == 0 {
				return
			}
		}
	}
}

func isRefused(err error) bool {
	_, refused := errors.AsType[*serviceerror.InvalidArgument](err)
	return refused
}

func judgeAll(batch []*workflowpb.WorkflowExecutionInfo, judge func(*workflowpb.WorkflowExecutionInfo) (*Summary, error)) ([]Summary, error) {
	verdicts := make([]*Summary, len(batch))
	failures := make([]error, len(batch))
	var lookups sync.WaitGroup
	for i, info := range batch {
		lookups.Go(func() { verdicts[i], failures[i] = judge(info) })
	}
	lookups.Wait()
	var matches []Summary
	for _, summary := range verdicts {
		if summary != nil {
			matches = append(matches, *summary)
		}
	}
	return matches, cmp.Or(failures...)
}

// judge gives a listed run as it stands now, or nil if it does not match.
func (s *Service) judge(ctx context.Context, filter Filter, info *workflowpb.WorkflowExecutionInfo) (*Summary, error) {
	// The whole list has an ID's newest execution first, and no retry follows one that completed.
	if filter == (Filter{}) && info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED {
		return new(listed(info)), nil
	}
	run, err := s.lookUp(ctx, info)
	if run == nil {
		return nil, err
	}
	return s.summaryIfMatches(ctx, filter, run)
}

// lookUp describes a listed run, or gives nil if it has just been deleted.
func (s *Service) lookUp(ctx context.Context, info *workflowpb.WorkflowExecutionInfo) (*Run, error) {
	run, err := s.Describe(ctx, info.GetExecution().GetWorkflowId())
	switch {
	case errors.Is(err, ErrNotFound):
		return nil, nil
	case errors.Is(err, errReadingMemo): // It is someone else's workflow.
		return &Run{Summary: listed(info), execution: info.GetExecution().GetRunId()}, nil
	}
	return run, err
}

func (s *Service) summaryIfMatches(ctx context.Context, filter Filter, run *Run) (*Summary, error) {
	if matches, err := s.matches(ctx, filter, run); !matches {
		return nil, err
	}
	return &run.Summary, nil
}

// listed gives what the server's list says of an execution.
func listed(info *workflowpb.WorkflowExecutionInfo) Summary {
	halted := listedMemo[bool](info, contract.MemoHalted)
	summary := summarize(info.GetExecution().GetWorkflowId(), info.GetType().GetName(), info.GetStatus(), halted, info.GetStartTime().AsTime())
	origin := listedMemo[Origin](info, MemoOrigin)
	summary.Session, summary.Input = origin.Session, origin.Input
	return summary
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
