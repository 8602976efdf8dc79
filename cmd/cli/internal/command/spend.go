package command

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/internal/store"
)

type spendOptions struct {
	query        store.SpendQuery
	by           []string
	since, until string
}

func (a *app) spendCommand() *cobra.Command {
	var o spendOptions
	cmd := &cobra.Command{
		Use:   "spend [--by tenant|agent|model|day]",
		Short: "Show what models have cost, by tenant, agent, model or day",
		Example: `  orch spend --by tenant --since 2026-03-01 --until 2026-03-31
  orch spend --by day,model --tenant acme --since 7d --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			query, err := o.accept(cmd)
			if err != nil {
				return err
			}
			report, err := a.service.Spend(cmd.Context(), query)
			if err != nil {
				return err
			}
			if unpriced := report.Total.UnpricedCalls; unpriced > 0 {
				a.warn(fmt.Sprintf("the amounts leave out calls of models with no known price: %d of them", unpriced))
			}
			if len(report.Rows) == 0 && (query.Tenant != "" || query.Agent != "") {
				a.warn("the ledger has nothing under that name in those days; case counts in a name")
			}
			return a.printResult(report, spendTable(report))
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&o.by, "by", []string{string(store.ByAgent)}, "the `keys` to group by: any of tenant, agent, model and day, with commas between")
	bindTenant(cmd, &o.query.Tenant, "only runs of the tenant of this `name`")
	flags.StringVar(&o.query.Agent, "agent", "", "only runs of the agent of this `name`")
	flags.StringVar(&o.since, "since", "", "the first `day` in UTC, such as 2026-03-01 or 7d")
	flags.StringVar(&o.until, "until", "", "the last `day` in UTC, such as 2026-03-31")
	a.bindJSON(cmd)
	return cmd
}

func (o spendOptions) accept(cmd *cobra.Command) (query store.SpendQuery, err error) {
	for _, name := range []string{"agent", "since", "until"} {
		// An unset shell variable must not widen the report.
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return query, usagef("--%s is empty", name)
		}
	}
	query = o.query
	for _, by := range o.by {
		query.By = append(query.By, store.Dimension(by))
	}
	if query.Since, err = parseDay("since", o.since); err != nil {
		return query, err
	}
	query.Until, err = parseDay("until", o.until)
	return query, err
}

// parseDay reads a date, or whole days before today. It takes no finer time, since the ledger keeps none.
func parseDay(flag, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, ok := parseAge(text); ok && ago%(24*time.Hour) == 0 {
		return time.Now().Add(-ago), nil
	}
	day, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return day, usagef("--%s %q is neither a date, such as 2026-03-01, nor whole days ago, such as 7d", flag, text)
	}
	return day, nil
}

func spendTable(report service.SpendReport) string {
	var heading []string
	for _, by := range report.By {
		heading = append(heading, strings.ToUpper(string(by)))
	}
	rows := [][]string{append(heading, "CALLS", "TOKENS IN", "TOKENS OUT", "SPEND", "UNCONFIRMED")}
	for _, row := range report.Rows {
		var keys []string
		for _, by := range report.By {
			keys = append(keys, cmp.Or(**row.Key(by), "(none)"))
		}
		rows = append(rows, append(keys, sumCells(row.Sums)...))
	}
	keys := make([]string, len(report.By))
	keys[0] = "(total)"
	return table(append(rows, append(keys, sumCells(report.Total)...)))
}

func sumCells(s store.Sums) []string {
	return []string{fmt.Sprint(s.Calls), fmt.Sprint(s.InputTokens), fmt.Sprint(s.OutputTokens), inDollars(s.Spend), inDollars(s.Unconfirmed)}
}
