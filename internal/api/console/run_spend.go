package console

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/runs/trace"
	"github.com/orchard/orchard/internal/service"
)

// runCap is a cap on spend that binds a run, with what counts against it.
type runCap struct {
	Name, Per               string
	Spend, Unconfirmed, Max policy.Money
}

// Spent and Counted are the widths of the cap's bars, in percent.
func (c runCap) Spent() string   { return share(c.Spend, c.Max) }
func (c runCap) Counted() string { return share(c.Spend.Plus(c.Unconfirmed), c.Max) }

func capsOver(view *service.RunView) (caps []runCap) {
	run := view.Run
	if limit := cmp.Or(run.MaxSpend, view.Trace.MaxSpend); limit != nil {
		caps = append(caps, runCap{Name: "This run's max_spend", Spend: run.Usage.Spend, Unconfirmed: run.Usage.Unconfirmed, Max: *limit})
	}
	for _, block := range run.Budgets {
		if block.MaxSpend != nil {
			caps = append(caps, runCap{Name: "The budget at " + block.At, Spend: block.Spend, Max: *block.MaxSpend})
		}
	}
	for _, b := range view.Budgets {
		caps = append(caps, runCap{Name: "All runs of " + b.Owner(), Per: string(b.Per), Spend: b.Spend, Unconfirmed: b.Unconfirmed, Max: b.Max})
	}
	return caps
}

// spendCurve is a run's spend over time, as a path in a square of 100.
type spendCurve struct {
	Path  string
	Total policy.Money
}

// curveOf gives nil for a run that has cost nothing, and for one of which only a part is known.
func curveOf(t *trace.Trace) *spendCurve {
	const columns = 500
	var paid [columns + 1]policy.Money
	var total policy.Money
	for _, n := range t.Nodes {
		column := min(max((n.StartMS+n.MS)*columns/max(t.MS, 1), 0), columns)
		paid[column], total = paid[column].Plus(n.OwnSpend), total.Plus(n.OwnSpend)
	}
	if total == 0 || t.Partial || t.Expired {
		return nil
	}
	var path strings.Builder
	var spent policy.Money
	for column, amount := range paid {
		if amount > 0 {
			spent = spent.Plus(amount)
			fmt.Fprintf(&path, " H%s V%s", share(int64(column), columns), share(total-spent, total))
		}
	}
	return &spendCurve{"M0 100" + path.String() + " H100 V100 Z", total}
}
