package command

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/runs"
)

func (a *app) watchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "watch ID",
		Short:   "Follow a run live, and print its reply",
		Example: "  orch watch desk-4fq2",
		Long: `Show a run's calls and its model's text as they happen, and end as 'orch run' would.
It only looks on: it does no work for the run, and Ctrl-C leaves the run alone.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withRun(cmd.Context(), args[0], a.watchRun)
		},
	}
	a.bindJSON(cmd)
	return cmd
}

func (a *app) watchRun(ctx context.Context, id string) error {
	run, err := a.service.Runs.Describe(ctx, id)
	if err != nil {
		return err
	}
	a.sayIfStalled(ctx, run)
	d := a.newDisplay(id)
	d.watching = true
	if err := d.showToEnd(ctx); err != nil {
		return err
	}
	if run, err = a.service.Runs.Status(ctx, id); err != nil {
		return err
	}
	return a.report(run)
}

func (a *app) sayIfStalled(ctx context.Context, run *runs.Run) {
	switch {
	case run.Interrupted:
		a.say("run %s is interrupted, and stands still until:\n    %s", run.ID, a.commandLine("resume", run.ID))
	case run.State.Open() && a.service.Runs.Unpolled(ctx, run):
		a.say("no worker polls the task queue %s yet; 'orch worker' or 'orch dev' starts one", run.Queue)
	}
}

func (d *display) showToEnd(ctx context.Context) error {
	defer d.open(ctx)()
	for ticks := time.Tick(displayInterval); ; {
		select {
		case <-d.fed:
			d.showEvents()
			return d.feedErr
		case <-ticks:
			d.refresh(ctx)
		}
	}
}
