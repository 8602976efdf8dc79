package workflows

import (
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
)

// The memo and the details show the first few requests, in short; the status query has them all, whole.
const (
	shownItems      = contract.MemoApprovalsShown
	memoSummarySize = 1000
)

var (
	agentKey   = temporal.NewSearchAttributeKeyKeyword(contract.AgentAttribute)
	sessionKey = temporal.NewSearchAttributeKeyKeyword(contract.SessionAttribute)
	waitingKey = temporal.NewSearchAttributeKeyKeyword(contract.WaitingAttribute)
)

// index sets search attributes, unless the server lacks them and would fail the workflow task.
func (d *driver) index(updates ...temporal.SearchAttributeUpdate) error {
	if !d.pinned.Searchable {
		return nil
	}
	return workflow.UpsertTypedSearchAttributes(d.ctx, updates...)
}

// publish lets people see where the run stands.
func (d *driver) publish() error {
	if d.hooks.Paused != nil {
		d.hooks.Paused(workflow.GetInfo(d.ctx).WorkflowExecution.ID, d.machine.Progress())
	}
	workflow.SetCurrentDetails(d.ctx, d.details())
	if !d.approvals.changed {
		return nil
	}
	d.approvals.changed = false
	shown := []effect.Approval{}
	for _, e := range firstFew(d.approvals.open) {
		request := *e.Approval
		request.Summary = value.Clip(request.Summary, memoSummarySize)
		shown = append(shown, request)
	}
	if err := workflow.UpsertMemo(d.ctx, memo{contract.MemoApprovals: shown}); err != nil {
		return err
	}
	if len(shown) == 0 {
		return d.index(waitingKey.ValueUnset())
	}
	return d.index(waitingKey.ValueSet(contract.WaitingForApproval))
}

func firstFew[T any](items []T) []T { return items[:min(len(items), shownItems)] }
