package runs

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/contract"
)

// workflowMemo has the keys that a retry's workflow writes for itself.
var workflowMemo = []string{
	contract.MemoUsage, contract.MemoStoppedBy, contract.MemoHalted, contract.MemoApprovals, contract.MemoEvents, contract.MemoUnused, contract.MemoCap,
	contract.MemoDigest, contract.MemoText, contract.MemoFirstRun, contract.MemoUpgrade, contract.MemoRetried,
}

// RetryOf describes the start that continues an ended run, with the memo that its starter gave it.
func (s *Service) RetryOf(ctx context.Context, run *Run, move contract.Move) (Request, error) {
	described, err := s.Client.DescribeWorkflowExecution(ctx, run.ID, run.execution)
	if err != nil {
		return Request{}, fmt.Errorf("looking up run %s: %w", run.ID, err)
	}
	carried := memo{}
	for key, payload := range described.GetWorkflowExecutionInfo().GetMemo().GetFields() {
		if !slices.Contains(workflowMemo, key) {
			carried[key] = converter.NewRawValue(payload)
		}
	}
	if carried[MemoOrigin] != nil {
		origin := run.Origin
		if move.To != "" {
			origin.Program = move.To
		}
		carried[MemoOrigin] = origin
	}
	move.From = run.execution
	return Request{
		ID:          run.ID,
		Agent:       run.Agent,
		Skill:       run.Skill,
		Input:       json.RawMessage("null"),
		Options:     contract.Options{Retry: &move},
		carriedMemo: carried,
	}, nil
}

// AskUpgrade signals an open run to move, and gives the ID that the move's outcome will have.
func (s *Service) AskUpgrade(ctx context.Context, id string, move contract.Move) (moveID string, err error) {
	move.ID = rand.Text()
	err = s.Client.SignalWorkflow(ctx, id, "", contract.UpgradeSignal, move)
	if isNotFound(err) {
		return "", fmt.Errorf("run %s has just ended", id)
	}
	if err != nil {
		return "", fmt.Errorf("upgrading run %s: %w", id, err)
	}
	return move.ID, nil
}

const upgradePoll = 100 * time.Millisecond

// AwaitUpgrade gives the outcome of a move. It gives nil if the run has yet to act on it at the deadline, or has no worker.
func (s *Service) AwaitUpgrade(ctx context.Context, id, moveID string, deadline time.Time) (*contract.MoveOutcome, error) {
	for {
		run, err := s.Describe(ctx, id)
		switch {
		case err != nil:
			return nil, err
		case run.upgrade.ID == moveID:
			return &run.upgrade, nil
		case !run.State.Open():
			return &contract.MoveOutcome{ID: moveID, Reason: "it ended first, as " + string(run.State)}, nil
		case run.Interrupted || time.Now().After(deadline) || s.unserved(ctx, run):
			return nil, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(upgradePoll):
		}
	}
}
