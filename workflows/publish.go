package workflows

import (
	"fmt"
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/attr"
	"github.com/orchard/orchard/internal/contract"
	"github.com/orchard/orchard/internal/effect"
	"github.com/orchard/orchard/internal/value"
)

// The memo and the details show the first few requests, in short; the status query has them all, whole.
const (
	shownItems      = contract.MemoApprovalsShown
	memoSummarySize = 1000
	detailsSize     = 8 << 10
)

var (
	agentKey   = temporal.NewSearchAttributeKeyKeyword(attr.Agent)
	sessionKey = temporal.NewSearchAttributeKeyKeyword(attr.Session)
	waitingKey = temporal.NewSearchAttributeKeyKeyword(attr.Waiting)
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

// details is the Markdown that Temporal's UI shows. It comes from a query, so it adds nothing to history.
func (d *driver) details() string {
	totals := d.machine.Totals()
	limit := "no cap"
	if totals.MaxSpend != nil {
		limit = "a cap of $" + totals.MaxSpend.String()
	}
	sections := []string{fmt.Sprintf("Spent $%s against %s, in %d steps and %d tool calls.", totals.Usage.Spend, limit, totals.Usage.Steps, totals.Usage.ToolCalls)}
	for _, e := range firstFew(d.approvals.open) {
		sections = append(sections,
			"**Waiting for approval**", verbatim(e.At+"\n"+value.Clip(e.Approval.Summary, detailsSize)),
			"To approve, send the signal `"+contract.ApprovalSignal+"` with:",
			verbatim(fmt.Sprintf(`{"id": %q, "approve": true, "by": "your name"}`, e.Approval.ID)))
	}
	var waits []string
	for _, f := range firstFew(d.flights) {
		waits = append(waits, f.Summary)
	}
	for _, w := range firstFew(d.waits) {
		waits = append(waits, w.summary)
	}
	if waits != nil {
		sections = append(sections, "**Waiting for**", verbatim(strings.Join(waits, "\n")))
	}
	return strings.Join(sections, "\n\n")
}

// verbatim makes an indented code block, which no text inside it can end.
func verbatim(text string) string {
	return "    " + strings.NewReplacer("\r", "\\r", "\n", "\n    ").Replace(text)
}
