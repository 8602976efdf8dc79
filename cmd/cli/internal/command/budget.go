package command

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/service"
)

func (a *app) budgetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "budget",
		Short:   "Cap what a tenant or an agent spends in a day or a month",
		Example: "  orch budget set --tenant acme --max '$20' --per month",
		Args:    cobra.NoArgs,
		RunE:    func(*cobra.Command, []string) error { return usagef("say what to do: set, list or remove") },
	}
	cmd.AddCommand(a.setBudgetCommand(), a.listBudgetsCommand(), a.removeBudgetCommand())
	return cmd
}

// budgetFlags name a budget.
type budgetFlags struct {
	tenant     contract.Tenant
	agent, per string
}

func (f *budgetFlags) bind(cmd *cobra.Command, perUsage string) {
	bindTenant(cmd, &f.tenant, "the `name` of the tenant whose budget it is")
	cmd.Flags().StringVar(&f.agent, "agent", "", "the `name` of the agent whose budget it is")
	cmd.Flags().StringVar(&f.per, "per", "", perUsage)
}

// budget gives the one that the flags name, with no amount.
func (f *budgetFlags) budget(cmd *cobra.Command) (policy.Budget, error) {
	given, per := cmd.Flags().Changed, policy.Period(f.per)
	switch {
	case given("tenant") == given("agent"):
		return policy.Budget{}, usagef("give either --tenant or --agent")
	case given("per") && per == "":
		return policy.Budget{}, usagef("--per is empty")
	case given("tenant"):
		return policy.Budget{Of: policy.Tenant, Name: string(f.tenant), Per: per}, nil
	}
	return policy.Budget{Of: policy.Agent, Name: f.agent, Per: per}, nil
}

func (a *app) setBudgetCommand() *cobra.Command {
	var (
		named  budgetFlags
		amount string
	)
	cmd := &cobra.Command{
		Use:   "set (--tenant T | --agent A) --max AMOUNT --per day|month",
		Short: "Set a hard cap, or change its amount",
		Long: `Set a hard cap on what all of a tenant's or an agent's runs spend in each day or month of UTC.
It counts what the present one has spent already, and binds open runs from their next call.`,
		Example: `  orch budget set --tenant acme --max '$20' --per month
  orch budget set --agent Desk --max 100 --per day`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			budget, err := named.budget(cmd)
			switch {
			case err != nil:
				return err
			case amount == "":
				return usagef("give the budget a --max, such as '$20', in single quotes so that the shell leaves it alone")
			case budget.Per == "":
				return usagef("give the budget a --per: day or month")
			}
			if budget.Max, err = service.ParseBudgetAmount(amount); err != nil {
				return err
			}
			set, err := a.service.SetBudget(cmd.Context(), budget)
			if err != nil {
				return err
			}
			a.warnOfBudget(cmd, budget, amount)
			return a.printResult(set, budgetTable(set))
		},
	}
	named.bind(cmd, "the `period` in which it may spend that: day or month")
	cmd.Flags().StringVar(&amount, "max", "", "the most that it may spend, as an `amount` of dollars")
	a.bindJSON(cmd)
	return cmd
}

// warnOfBudget tells of a budget that may not be the one that was meant.
func (a *app) warnOfBudget(cmd *cobra.Command, budget policy.Budget, amount string) {
	if !strings.HasPrefix(amount, "$") && budget.Max == 0 {
		a.warn("a budget of $0 refuses every paid call; a shell turns $20 into 0 unless it is written as '$20'")
	}
	if budget.Of != policy.Agent {
		return
	}
	if known, err := a.service.KnowsAgent(cmd.Context(), budget.Name); err == nil && !known {
		a.warn(fmt.Sprintf("no agent named %s is deployed or has spent anything", budget.Name))
	}
}

func (a *app) listBudgetsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the budgets, with what each has spent and has left",
		Example: "  orch budget list --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			budgets, err := a.service.Budgets(cmd.Context())
			if err != nil {
				return err
			}
			return a.printResult(budgets, budgetTable(budgets...))
		},
	}
	a.bindJSON(cmd)
	return cmd
}

func budgetTable(budgets ...service.Budget) string {
	rows := [][]string{{"BUDGET OF", "MAX", "SPEND", "UNCONFIRMED", "LEFT", "RENEWS (UTC)"}}
	for _, b := range budgets {
		rows = append(rows, []string{b.Owner(), b.Amount(), inDollars(b.Spend), inDollars(b.Unconfirmed), inDollars(b.Left), b.Until.Format(time.DateOnly)})
	}
	return table(rows)
}

func inDollars(amount policy.Money) string { return "$" + amount.String() }

func (a *app) removeBudgetCommand() *cobra.Command {
	var named budgetFlags
	cmd := &cobra.Command{
		Use:     "remove (--tenant T | --agent A) [--per day|month]",
		Short:   "Remove a budget, and keep what the ledger has counted",
		Example: "  orch budget remove --tenant acme --per day",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			budget, err := named.budget(cmd)
			if err != nil {
				return err
			}
			removed, err := a.service.RemoveBudgets(cmd.Context(), budget.Of, budget.Name, budget.Per)
			if err != nil {
				return err
			}
			var lines []string
			for _, b := range removed {
				lines = append(lines, "removed the budget of "+b.String())
			}
			return a.printResult(removed, strings.Join(lines, "\n"))
		},
	}
	named.bind(cmd, "the `period` of the budget: day or month (default both)")
	a.bindJSON(cmd)
	return cmd
}
