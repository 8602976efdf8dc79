package workflows

import (
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// The memo and the details show the first few requests, in short; the status query has them all, whole.
const (
	shownItems      = contract.MemoApprovalsShown
	memoSummarySize = 1000
	memoSchemaSize  = 500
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
	entries := d.changedMemo()
	if len(entries) == 0 {
		return nil
	}
	d.recordRequests()
	waitsChanged := d.approvals.changed || d.receives.changed
	d.approvals.changed, d.receives.changed, d.unusedChanged = false, false, false
	if err := workflow.UpsertMemo(d.ctx, entries); err != nil || !waitsChanged {
		return err
	}
	switch {
	case len(d.approvals.open) > 0:
		return d.index(waitingKey.ValueSet(contract.WaitingForApproval))
	case len(d.receives.open) > 0:
		return d.index(waitingKey.ValueSet(contract.WaitingForEvent))
	}
	return d.index(waitingKey.ValueUnset())
}

func (d *driver) changedMemo() memo {
	entries := memo{}
	if d.approvals.changed {
		entries[contract.MemoApprovals] = d.shortRequests(firstFew(d.approvals.open))
	}
	if d.receives.changed {
		entries[contract.MemoEvents] = shortReceives(firstFew(d.receives.open))
	}
	if d.unusedChanged {
		entries[contract.MemoUnused] = d.machine.Totals().Unused
	}
	return entries
}

func (d *driver) shortRequests(open []effect.Effect) []contract.ShownRequest {
	shown := []contract.ShownRequest{}
	for _, e := range open {
		request := contract.ShownRequest{Approval: *e.Approval}
		if d.machine.Version.Has(rules.WholeRequests) {
			request.Step = e.Step
		}
		request.Summary = value.Clip(request.Summary, memoSummarySize)
		if len(request.Schema) > memoSchemaSize {
			request.Schema = ""
		}
		shown = append(shown, request)
	}
	return shown
}

func shortReceives(open []effect.Effect) []effect.Receive {
	shown := []effect.Receive{}
	for _, e := range open {
		wait := *e.Receive
		wait.Schema = ""
		shown = append(shown, wait)
	}
	return shown
}

func firstFew[T any](items []T) []T { return items[:min(len(items), shownItems)] }
