package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs/history"
)

// Execution is one history of a run.
type Execution struct {
	ID, RunID string
	Agent     string
	Session   string // empty if what has been read of the execution does not say
	HasOrigin bool   // orch started it, so its memo names any session but a private one
	Open      bool
}

// Executions gives every execution that the server lists, by workflow ID, with what the list says of it.
func (s *Service) Executions(ctx context.Context) (map[string][]Execution, error) {
	all := map[string][]Execution{}
	// A run that rolls over between the two queries is in both.
	for _, query := range []string{everyRun, "ExecutionStatus = 'ContinuedAsNew'"} {
		for page, err := range s.pages(ctx, query) {
			if err != nil {
				return nil, err
			}
			for _, info := range page {
				e := executionOf(info)
				all[e.ID] = append(all[e.ID], e)
			}
		}
	}
	return all, nil
}

func executionOf(info *workflowpb.WorkflowExecutionInfo) Execution {
	run := listed(info)
	e := Execution{
		ID: run.ID, RunID: info.GetExecution().GetRunId(), Agent: run.Agent, Session: run.Session,
		HasOrigin: info.GetMemo().GetFields()[MemoOrigin] != nil,
		Open:      info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING || info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_PAUSED,
	}
	if e.Session == "" {
		attribute := info.GetSearchAttributes().GetIndexedFields()[contract.SessionAttribute]
		_ = converter.GetDefaultDataConverter().FromPayload(attribute, &e.Session) // Not every server has it.
	}
	return e
}

// AllExecutions completes what the list has of one workflow ID. The list lags, so it adds the newest
// execution and all that any of them goes back to. It reads each one's session from its history.
func (s *Service) AllExecutions(ctx context.Context, id string, listed []Execution) ([]Execution, error) {
	waiting := slices.Clone(listed)
	newest, err := s.Client.DescribeWorkflowExecution(ctx, id, "")
	if err != nil && !isNotFound(err) {
		return nil, fmt.Errorf("asking Temporal about run %s: %w", id, err)
	}
	if err == nil {
		waiting = slices.Insert(waiting, 0, executionOf(newest.GetWorkflowExecutionInfo()))
	}
	var all []Execution
	seen := map[string]bool{"": true}
	for known := len(waiting); len(waiting) > 0; waiting, known = waiting[1:], known-1 {
		e := waiting[0]
		if seen[e.RunID] {
			continue
		}
		seen[e.RunID] = true
		start, err := s.loadStart(ctx, id, e.RunID)
		if err != nil {
			return nil, err
		}
		if start == nil {
			if known > 0 { // It is still an entry of the list.
				all = append(all, e)
			}
			continue
		}
		e.Session = cmp.Or(e.Session, sessionAtStart(start))
		all = append(all, e)
		for _, earlier := range precursors(start) {
			waiting = append(waiting, Execution{ID: id, RunID: earlier})
		}
	}
	return all, nil
}

// sessionAtStart gives nothing for a retry, which takes its session from the run that it continues.
func sessionAtStart(start *history.Execution) string {
	var options contract.Options
	_ = json.Unmarshal(inputAt(start, history.Options), &options) // Another client may have sent none, or anything.
	if start.Retry() != nil {
		return ""
	}
	return cmp.Or(options.Session, contract.PrivateSession(start.Started().GetFirstExecutionRunId()))
}

func precursors(start *history.Execution) []string {
	started := start.Started()
	runIDs := []string{started.GetContinuedExecutionRunId(), started.GetOriginalExecutionRunId(), started.GetFirstExecutionRunId()}
	if retry := start.Retry(); retry != nil {
		runIDs = append(runIDs, retry.From)
	}
	return runIDs
}

// ForkedFrom gives the run and the session from which an execution was forked. They are empty
// if it is not a fork's first, or if the snapshot that it began from cannot be had.
func (s *Service) ForkedFrom(ctx context.Context, e Execution) (id, session string, err error) {
	start, err := s.loadStart(ctx, e.ID, e.RunID)
	if start == nil || !start.Resumed() || start.Started().GetContinuedExecutionRunId() != "" {
		return "", "", err
	}
	var fork struct {
		Forked  bool
		Machine struct{ ID, Session string }
	}
	readable := start.Resolve(ctx, func() (converter.ExternalStorage, error) { return s.Storage, nil }) == nil
	if !readable || json.Unmarshal(inputAt(start, history.Carried), &fork) != nil || !fork.Forked {
		return "", "", ctx.Err()
	}
	return fork.Machine.ID, fork.Machine.Session, nil
}

// Forget drops the claims of some runs.
func (c Claims) Forget(ids []string) error {
	claims, err := c.list()
	for _, claim := range claims {
		if slices.Contains(ids, claim.id) {
			c.forget(claim.queue)
		}
	}
	return err
}
