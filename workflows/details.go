package workflows

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
)

const detailsSize = 8 << 10

// details is the Markdown that Temporal's UI shows. It comes from a query, and adds nothing to history,
// so this file is the one part of the driver that may change without a rule.
func (d *driver) details() string {
	progress := d.machine.Totals()
	if len(d.queue)+len(d.waits) <= shownItems { // listing the budgets walks every effect, too dear in a wide fan-out
		progress = d.machine.Progress()
	}
	sections := spending(progress)
	for _, e := range firstFew(d.approvals.open) {
		sections = append(sections, approvalRequest(e)...)
	}
	if more := len(d.approvals.open) - shownItems; more > 0 {
		sections = append(sections, fmt.Sprintf("And %s, which `orch approvals` shows.", count(int64(more), "more request")))
	}
	var waits []string
	if progress.LockedBy != "" {
		waits = append(waits, "its turn in the session, after the run "+progress.LockedBy)
	}
	for _, f := range firstFew(d.flights) {
		waits = append(waits, f.Summary)
	}
	for _, w := range firstFew(d.waits) {
		if !w.wakeable && !slices.ContainsFunc(firstFew(d.approvals.open), func(e effect.Effect) bool { return e.Step == w.step }) {
			waits = append(waits, w.summary+", until "+moment(w.until))
		}
	}
	if waits != nil {
		sections = append(sections, "**Waiting for**", verbatim(value.Clip(strings.Join(waits, "\n"), detailsSize)))
	}
	return strings.Join(sections, "\n\n")
}

func spending(progress contract.Progress) []string {
	// Markdown may read the text between two bare dollar signs as mathematics.
	usage := progress.Usage
	total := fmt.Sprintf("**Spent** `$%s` %s, in %s and %s.", usage.Spend, against(progress.MaxSpend, "`"), count(usage.Steps, "step"), count(usage.ToolCalls, "tool call"))
	if usage.Unconfirmed != 0 {
		total += fmt.Sprintf(" Lost calls may have cost `$%s` more.", usage.Unconfirmed)
	}
	var budgets []string
	for _, b := range firstFew(progress.Budgets) {
		budgets = append(budgets, fmt.Sprintf("budget at %s: $%s %s", b.At, b.Spend, against(b.MaxSpend, "")))
	}
	if budgets == nil {
		return []string{total}
	}
	return []string{total, verbatim(strings.Join(budgets, "\n"))}
}

func against(limit *policy.Money, quote string) string {
	if limit == nil {
		return "with no spend cap"
	}
	return "against a cap of " + quote + "$" + limit.String() + quote
}

func approvalRequest(e effect.Effect) []string {
	sections := []string{"**Waiting for approval** until " + moment(e.Approval.Until), verbatim(e.At + "\n" + value.Clip(e.Approval.Summary, detailsSize))}
	if len(e.Approval.Summary) > detailsSize {
		sections = append(sections, "**The request is cut short here.** `orch approvals` shows all of it.")
	}
	return append(sections,
		"To answer, choose More Actions, Send a Signal, and send `"+contract.ApprovalSignal+"` with this data (`false` denies):",
		verbatim(fmt.Sprintf(`{"id": %q, "approve": true, "by": "your name"}`, e.Approval.ID)))
}

func moment(unixMilli int64) string {
	return time.UnixMilli(unixMilli).UTC().Format("2006-01-02 15:04:05 UTC")
}

func count(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// verbatim makes an indented code block, which no text inside it can end.
// It spells out the characters that could hide or reorder what a person is asked to approve.
func verbatim(text string) string {
	var block strings.Builder
	block.WriteString("    ")
	for _, r := range text {
		switch {
		case r == '\n':
			block.WriteString("\n    ")
		case r != '\t' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp):
			block.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			block.WriteRune(r)
		}
	}
	return block.String()
}
