package command

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs"
)

// withRun connects for a command about a run that should exist.
func (a *app) withRun(ctx context.Context, id string, act func(context.Context, string) error) error {
	id, err := a.service.FindRun(ctx, id)
	if err == nil {
		err = act(ctx, id)
	}
	if errors.Is(err, runs.ErrNotFound) {
		return fmt.Errorf("%w; 'orch runs' lists them", err)
	}
	return err
}

const (
	tableRows        = 50
	listedInputBytes = 50
	statusInputBytes = 2000
)

func (a *app) runsCommand() *cobra.Command {
	var (
		limit  uint32
		chosen *selection
	)
	cmd := &cobra.Command{
		Use:     "runs",
		Short:   "List runs: the open ones, then the latest to end",
		Example: "  orch runs --limit 10\n  orch runs --agent Desk --status failed --since 2h",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.json && !cmd.Flags().Changed("limit") {
				limit = 0
			}
			filter, err := chosen.filter()
			if err != nil {
				return err
			}
			return a.listRuns(cmd.Context(), filter, int(limit))
		},
	}
	chosen = bindSelection(cmd)
	cmd.Flags().Uint32Var(&limit, "limit", tableRows, "list at most this `number`; 0, as with --json, lists all")
	a.bindJSON(cmd)
	return cmd
}

func (a *app) listRuns(ctx context.Context, filter runs.Filter, limit int) error {
	all := []runs.Summary{}
	connected, err := a.service.ConnectExisting(ctx)
	if connected {
		all, err = a.service.Runs.Select(ctx, filter, limit)
		a.service.Runs.AddInputs(ctx, all)
	}
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(all)
	case len(all) == 0 && filter != (runs.Filter{}):
		a.say("No run matches.")
		return nil
	case len(all) == 0:
		a.say("There are no runs.")
		return nil
	}
	rows := [][]string{{"ID", "AGENT", "STATUS", "SESSION", "STARTED", "INPUT"}}
	for _, run := range all {
		started := run.Started.Local().Format(time.DateTime)
		rows = append(rows, []string{run.ID, entryPoint(run), state(run), run.Session, started, value.Clip(run.Input, listedInputBytes)})
	}
	err = a.print(table(rows))
	if len(all) == limit {
		a.say("These are the first %d; --limit 0 lists all.", limit)
	}
	return err
}

func table(rows [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = term.Line(row[i])
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // a Builder takes every write
	return strings.TrimSuffix(text.String(), "\n")
}

func entryPoint(run runs.Summary) string {
	if run.Skill == "" {
		return run.Agent
	}
	return run.Agent + "." + run.Skill
}

func state(run runs.Summary) string {
	if run.Interrupted {
		return string(run.State) + " (interrupted)"
	}
	return string(run.State)
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status ID",
		Short:   "Show where a run is, and what it has spent",
		Example: "  orch status desk-4fq2 --json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withRun(cmd.Context(), args[0], a.status)
		},
	}
	a.bindJSON(cmd)
	return cmd
}

func (a *app) status(ctx context.Context, id string) error {
	run, err := a.service.Runs.Status(ctx, id)
	if err != nil {
		return err
	}
	a.service.Runs.AddWholeInput(ctx, &run.Summary)
	if run.Stale != "" {
		a.say("warning: the usage shown is old, as the run's history could not be replayed: %s", run.Stale)
	}
	if a.json {
		return a.printJSON(run)
	}
	if err := a.print(table(statusRows(run))); err != nil {
		return err
	}
	if len(run.Approvals) > 0 {
		a.say("To see what is still to be answered:\n    %s", a.commandLine("approvals", id))
	}
	for _, event := range run.Events {
		a.say("To send the event:\n    %s", a.sendLine(id, event))
	}
	if run.Interrupted {
		a.say("To carry it on:\n    %s", a.commandLine("resume", id))
	}
	return nil
}

func statusRows(run *runs.Run) [][]string {
	var rows [][]string
	add := func(label, text string) {
		if text != "" {
			rows = append(rows, []string{label, text})
		}
	}
	add("run", run.ID)
	add("agent", entryPoint(run.Summary))
	add("status", state(run.Summary))
	add("session", run.Session)
	add("started", run.Started.Local().Format(time.DateTime))
	add("input", value.Clip(run.Input, statusInputBytes))
	add("steps", fmt.Sprint(run.Usage.Steps))
	add("tool calls", fmt.Sprint(run.Usage.ToolCalls))
	add("tokens", fmt.Sprintf("%d in, %d out", run.Usage.InputTokens, run.Usage.OutputTokens))
	limit := run.MaxSpend
	if run.Cap != nil { // Another limit beside that one would pass for it.
		limit = nil
	}
	add("spend", spend(run.Usage.Spend, limit))
	if run.Usage.Unconfirmed > 0 {
		add("unconfirmed", spend(run.Usage.Unconfirmed, nil))
	}
	if run.StoppedBy != nil {
		add("stopped by", stopper(*run.StoppedBy, run.Cap))
	}
	for _, b := range run.Budgets {
		add("budget", fmt.Sprintf("%s: steps %d, tool calls %d, spend %s", b.At, b.Steps, b.ToolCalls, spend(b.Spend, b.MaxSpend)))
	}
	for _, summary := range run.Pending {
		add("pending", summary)
	}
	rows = append(rows, inboxRows(run)...)
	add("behind", run.Holder)
	if run.Error != nil {
		add("error", *run.Error)
		add("at", run.At)
	}
	if run.State == runs.Completed {
		add("result", run.Reply())
	}
	return rows
}

func stopper(name string, reached *contract.Cap) string {
	switch {
	case reached == nil || name == contract.StoppedByRequest:
		return name
	case reached.At == "":
		return fmt.Sprintf("%s of %s (the default)", reached.Name, reached.Limit)
	}
	return fmt.Sprintf("%s of %s (%s)", reached.Name, reached.Limit, reached.At)
}

// inboxRows tell what a run waits to be told, and what it has been told in vain.
func inboxRows(run *runs.Run) (rows [][]string) {
	for _, request := range run.Approvals {
		label := "approval"
		if request.Kind == effect.AskKind {
			label = "ask"
		}
		rows = append(rows, []string{label, request.ID + ": " + request.Summary})
	}
	for _, event := range run.Events {
		text := event.Name
		if !event.Endless {
			text += ", until " + time.UnixMilli(event.Until).Format(time.DateTime)
		}
		rows = append(rows, []string{"waits for event", text})
	}
	if run.Kept > 0 {
		rows = append(rows, []string{"kept", fmt.Sprintf("%d that nothing has taken yet", run.Kept)})
	}
	if earlier := run.Unused.Count - len(run.Unused.Newest); earlier > 0 {
		rows = append(rows, []string{"unused", fmt.Sprintf("%d before these", earlier)})
	}
	for _, receipt := range run.Unused.Newest {
		rows = append(rows, []string{"unused", strings.TrimSpace(string(receipt.Kind)+" "+receipt.About) + ": " + receipt.Reason})
	}
	return rows
}

func spend(spent policy.Money, limit *policy.Money) string {
	if limit == nil {
		return "$" + spent.String()
	}
	return "$" + spent.String() + " of $" + limit.String()
}

func (a *app) cancelCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cancel ID",
		Short:   "End a run without committing its turn",
		Example: "  orch cancel desk-4fq2",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withRun(cmd.Context(), args[0], a.cancel)
		},
	}
	a.bindJSON(cmd)
	return cmd
}

func (a *app) cancel(ctx context.Context, id string) error {
	var run *runs.Run
	err := a.service.WhileWritable(ctx, func(ctx context.Context) (err error) {
		run, err = a.service.Cancel(ctx, id)
		return err
	})
	switch {
	case err != nil:
		return err
	case a.json:
		return a.printJSON(run)
	case run.Committed && run.State == runs.Canceled:
		return a.print("run " + id + " had already been terminated, but only after it had asked to commit its turn")
	case run.State == runs.Canceled:
		return a.print("run " + id + " is canceled")
	case run.Committed && run.State.Open():
		return a.print("it is too late to cancel run " + id + ": its turn is committed, or about to be, and it will complete when a worker serves it")
	case run.State.Open():
		return a.print("run " + id + " will be canceled when its calls in flight have ended, unless it is already saving its turn")
	}
	return a.print(fmt.Sprintf("run %s had already %s", id, run.State))
}
