package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/api/console"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/trace"
	"github.com/orchard/orchard/internal/service"
)

func (a *app) traceCommand() *cobra.Command {
	var page string
	var step int
	cmd := &cobra.Command{
		Use:   "trace ID|FILE [--step N] [--html OUT]",
		Short: "Show a run's calls, with their time, tokens and cost",
		Long:  "Show the tree of a run's calls. For a FILE, show the latest run of its agent.\n--step shows all that one call of a model or a tool was given, and gave.",
		Example: `  orch trace desk-4fq2
  orch trace desk-4fq2 --step 3
  orch trace desk.orch --html trace.html`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			show := func(ctx context.Context, id string) error { return a.trace(ctx, id, page) }
			if cmd.Flags().Changed("step") {
				if page != "" {
					return usagef("--step and --html do not go together")
				}
				show = func(ctx context.Context, id string) error { return a.traceStep(ctx, id, step) }
			}
			if !strings.HasSuffix(args[0], ".orch") && !service.HoldsIR(args[0]) {
				return a.withRun(cmd.Context(), args[0], show)
			}
			p, err := a.loadAgent(args[0])
			if err != nil {
				return err
			}
			err = a.withRun(cmd.Context(), p.Agent(), func(ctx context.Context, agent string) error {
				all, err := a.service.Runs.List(ctx, 0)
				if err != nil {
					return err
				}
				all = slices.DeleteFunc(all, func(r runs.Summary) bool { return r.Agent != agent })
				if len(all) == 0 {
					return runs.ErrNotFound
				}
				return show(ctx, slices.MaxFunc(all, func(a, b runs.Summary) int { return a.Started.Compare(b.Started) }).ID)
			})
			if errors.Is(err, runs.ErrNotFound) {
				return fmt.Errorf("%w of the agent %s", runs.ErrNotFound, p.Agent())
			}
			return err
		},
	}
	cmd.Flags().StringVar(&page, "html", "", "write the run's page, with its prompts, to this `file`")
	cmd.Flags().IntVar(&step, "step", 0, "show the whole request and reply of the call with this `number`")
	a.bindJSON(cmd)
	return cmd
}

func (a *app) trace(ctx context.Context, id, page string) error {
	run, err := a.service.Runs.Describe(ctx, id)
	if err != nil {
		return err
	}
	if page != "" {
		if err := a.writeRunPage(ctx, id, page); err != nil || !a.json {
			return err
		}
	}
	nodes, err := trace.Of(a.service.Runs.History().Follow(ctx, id), !run.State.Open())
	if err != nil {
		return fmt.Errorf("reading the history of run %s: %w", id, err)
	}
	if a.json {
		return a.printJSON(nodes)
	}
	a.say("run %s of %s: %s", id, entryPoint(run.Summary), state(run.Summary))
	rows := [][]string{{"STEP", "CALL", "AT", "TIME", "TOKENS", "SPEND", "RESULT"}}
	for _, n := range nodes {
		rows = append(rows, traceRow(n))
		rows = append(rows, editRows(n)...)
	}
	return a.print(table(rows))
}

func (a *app) writeRunPage(ctx context.Context, id, path string) error {
	var page bytes.Buffer
	if err := console.WriteRun(ctx, &page, a.service.LocalCaller("", service.AdminRole, ""), id); err != nil {
		return fmt.Errorf("reading the history of run %s: %w", id, err)
	}
	if err := writeOutput("--html", path, page.Bytes()); err != nil {
		return err
	}
	a.say("wrote %s", path)
	return nil
}

// editRows show the arguments of a call that a person has edited.
func editRows(n *trace.Node) [][]string {
	if n.Proposed == "" {
		return nil
	}
	margin := strings.Repeat("│ ", n.Indent()+1)
	return [][]string{{"", margin + "proposed", "", "", "", "", n.Proposed}, {"", margin + "ran", "", "", "", "", n.Args}}
}

func traceRow(n *trace.Node) []string {
	call, tokens, spent, result := n.Name, "", "", n.Text
	if !strings.HasPrefix(n.Name, n.Kind) {
		call = n.Kind + " " + n.Name
	}
	if n.IsRequest() {
		call += ": " + n.Args
	}
	if n.InputTokens+n.OutputTokens > 0 {
		tokens, spent = fmt.Sprintf("%d+%d", n.InputTokens, n.OutputTokens), "$"+n.Spend.String()
	}
	if n.Outcome != "ok" {
		result = "[" + n.Outcome + "] " + result
	}
	return []string{fmt.Sprint(n.Step), strings.Repeat("│ ", n.Indent()) + value.Clip(call, 50), n.At, trace.Duration(n.MS), tokens, spent, value.Clip(result, 60)}
}
