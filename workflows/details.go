package workflows

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/markdown"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// listedSize bounds each line of a list.
const listedSize = 1000

// details is the Markdown that Temporal's UI shows. It comes from a query, and adds nothing to history,
// so it may change without a rule. Whatever is not our own words goes through package markdown.
func (d *driver) details() string {
	progress := d.machine.Totals()
	if len(d.queue)+len(d.waits) <= shownItems { // listing the budgets walks every effect, too dear in a wide fan-out
		progress = d.machine.Progress()
	}
	takesLetters := d.machine.Version.Has(rules.Inbox)
	paragraphs := slices.Concat(
		spending(progress),
		unusedLetters(progress.Unused),
		openRequests(d.approvals.open, takesLetters),
		awaitedEvents(d.receives.open),
		list("**Waiting for**", d.otherWaits(progress)),
		list("**Answers, events and messages**", d.heard),
	)
	if takesLetters && d.machine.Outcome() == nil {
		paragraphs = append(paragraphs, howToSteerAndStop())
	}
	return strings.Join(paragraphs, "\n\n")
}

func spending(progress contract.Progress) (paragraphs []string) {
	if progress.StoppedBy != "" {
		paragraphs = append(paragraphs, "**Stopped by** "+stopper(progress)+".")
	}
	usage := progress.Usage
	total := fmt.Sprintf("**Spent** `$%s` in %s and %s.", usage.Spend, count(usage.Steps, "step"), count(usage.ToolCalls, "tool call"))
	if usage.Unconfirmed != 0 {
		total += fmt.Sprintf(" Lost calls may have cost `$%s` more.", usage.Unconfirmed)
	}
	switch {
	case progress.StoppedBy != "": // The run's own cap would be taken for the one that stopped it.
	case progress.MaxSpend == nil:
		total += " The run as a whole has no spend cap."
	default:
		total += fmt.Sprintf(" The run as a whole may spend `$%s`.", progress.MaxSpend)
	}
	var budgets []string
	for _, b := range firstFew(progress.Budgets) {
		if b.MaxSpend == nil {
			budgets = append(budgets, fmt.Sprintf("%s: spent $%s", b.At, b.Spend))
		} else {
			budgets = append(budgets, fmt.Sprintf("%s: spent $%s of $%s", b.At, b.Spend, b.MaxSpend))
		}
	}
	return slices.Concat(paragraphs, []string{total}, list("**Open budgets**", budgets))
}

func stopper(progress contract.Progress) string {
	limit := progress.Cap
	switch {
	case progress.StoppedBy == contract.StoppedByRequest:
		return "a request to stop"
	case limit == nil:
		return "the cap " + markdown.Inline(progress.StoppedBy)
	case limit.At == "":
		return "the default cap " + markdown.Inline(limit.Name) + " of " + markdown.Inline(limit.Limit)
	}
	return "the cap " + markdown.Inline(limit.Name) + " of " + markdown.Inline(limit.Limit) + ", set at " + markdown.Inline(limit.At)
}

func unusedLetters(unused contract.Unused) []string {
	var lines []string
	for _, receipt := range unused.Newest {
		lines = append(lines, strings.TrimSpace(string(receipt.Kind)+" "+receipt.About)+": "+receipt.Reason)
	}
	heading := "**Could not use " + count(int64(unused.Count), "signal") + "**"
	if unused.Count > len(lines) {
		heading += ", of which these are the newest"
	}
	return list(heading, lines)
}

// otherWaits lists what the run waits for, apart from the requests and events that have paragraphs of their own.
func (d *driver) otherWaits(progress contract.Progress) (lines []string) {
	if progress.LockedBy != "" {
		lines = append(lines, "its turn in the session, after the run "+progress.LockedBy)
	}
	for _, f := range firstFew(d.flights) {
		lines = append(lines, f.Summary)
	}
	shown := slices.Concat(firstFew(d.approvals.open), firstFew(d.receives.open))
	for _, w := range firstFew(d.waits) {
		isShown := slices.ContainsFunc(shown, func(e effect.Effect) bool { return e.Step == w.step })
		if !w.wakeable && !isShown {
			lines = append(lines, w.summary+", until "+moment(w.until))
		}
	}
	return lines
}

// list gives one paragraph, or none if there are no lines.
func list(heading string, lines []string) []string {
	if len(lines) == 0 {
		return nil
	}
	shown := []string{heading}
	for _, line := range lines {
		shown = append(shown, markdown.Inline(value.Clip(line, listedSize)))
	}
	return []string{strings.Join(shown, "\n")}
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
