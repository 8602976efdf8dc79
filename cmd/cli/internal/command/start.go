package command

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/service"
)

func (a *app) startCommand() *cobra.Command {
	var (
		o    runOptions
		wait bool
	)
	cmd := &cobra.Command{
		Use:   "start AGENT (-t TEXT | --skill NAME [name=value...])",
		Short: "Start a run of a deployed agent, and print its ID",
		Long: `Start a run of the agent's current version on the shared task queue, where
'orch worker', 'orch dev' or 'orch serve' takes it up.`,
		Example: `  orch start Desk -t "Where is order 17?" --wait
  orch start Desk --skill refund order=17 --id refund-17`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.words = args[1:]
			o.noteGiven(cmd)
			if o.isChat() {
				return usagef("give a message with -t, or a skill with --skill")
			}
			checked := o
			if !cmd.Flags().Changed("session") {
				checked.session = "private"
			}
			if err := cmp.Or(checked.check(), o.checkWhenBusy()); err != nil {
				return err
			}
			id, err := a.startRun(cmd.Context(), args[0], o, wait)
			if err != nil {
				return err
			}
			return a.reportStart(cmd.Context(), id, wait)
		},
	}
	o.bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.id, "id", "", "the run's `ID`; if it exists, start nothing")
	flags.StringVar(&o.session, "session", "", "the `name` of the session whose memory to use (default a private one)")
	flags.BoolVar(&wait, "wait", false, "wait for the run to end, and print its reply")
	a.bindJSON(cmd)
	return cmd
}

func (a *app) startRun(ctx context.Context, agent string, o runOptions, wait bool) (id string, err error) {
	p, err := a.service.Deployed(ctx, agent)
	if err != nil {
		return "", err
	}
	rollover, err := rolloverEvents()
	if err != nil {
		return "", err
	}
	input, err := a.input(ctx, p, o)
	if err != nil {
		return "", err
	}
	return a.startShared(ctx, p, o.request(input, rollover), wait)
}

// startShared gives the ID of the run that has the input. If it may wait, it makes sure that a run which it steers uses the message.
func (a *app) startShared(ctx context.Context, p *service.Program, request service.Request, wait bool) (id string, err error) {
	started, err := a.service.Start(ctx, p, request)
	if service.KindOf(err) == service.Exists {
		a.say("run %s exists; nothing was started", started.ID)
		return started.ID, nil
	}
	if started.Steered == nil {
		return started.ID, err
	}
	a.say("%s", describeDelivery(started.Steered))
	if !wait {
		return started.ID, nil
	}
	if _, err := a.service.Runs.Wait(ctx, started.ID); err != nil {
		return "", err
	}
	if dropped, err := a.wasDropped(ctx, started.Steered); !dropped {
		return started.ID, err
	}
	request.WhenBusy = string(contract.Queue)
	return a.startShared(ctx, p, request, wait)
}

func (a *app) reportStart(ctx context.Context, id string, wait bool) error {
	switch {
	case wait:
		a.say("waiting for run %s", id)
		if run, err := a.service.Runs.Describe(ctx, id); err == nil {
			a.sayIfStalled(ctx, run)
		}
		run, err := a.service.Runs.Wait(ctx, id)
		if ctx.Err() != nil {
			a.say("\nRun %s goes on. To follow it:\n    %s", id, a.commandLine("watch", id))
		}
		if err != nil {
			return err
		}
		return a.report(run)
	case a.json:
		run, err := a.service.Runs.Status(ctx, id)
		if err != nil {
			return err
		}
		return a.printJSON(run)
	}
	return a.print(id)
}
