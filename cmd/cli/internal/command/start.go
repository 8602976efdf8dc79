package command

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/store"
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
			o.hasText, o.hasSkill, o.hasID = cmd.Flags().Changed("task"), cmd.Flags().Changed("skill"), cmd.Flags().Changed("id")
			if o.isChat() {
				return usagef("give a message with -t, or a skill with --skill")
			}
			checked := o
			if !cmd.Flags().Changed("session") {
				checked.session = "private"
			}
			if err := checked.check(); err != nil {
				return err
			}
			return a.withAgent(cmd.Context(), args[0], func(ctx context.Context, l *link, d store.Deployment) error {
				id, err := a.startRun(ctx, l, d, o)
				if err != nil {
					return err
				}
				return a.reportStart(ctx, l, id, wait)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&o.text, "task", "t", "", "the `text` of the message; - reads standard input")
	flags.StringVar(&o.skill, "skill", "", "call the skill of this `name`")
	flags.StringVar(&o.id, "id", "", "the run's `ID`; if it exists, start nothing")
	flags.StringVar(&o.session, "session", "", "the `name` of the session whose memory to use (default a private one)")
	flags.BoolVar(&wait, "wait", false, "wait for the run to end, and print its reply")
	a.bindJSON(cmd)
	return cmd
}

// startRun starts the version that it checked the input against, whatever is deployed meanwhile.
func (a *app) startRun(ctx context.Context, l *link, d store.Deployment, o runOptions) (id string, err error) {
	rollover, err := rolloverEvents()
	if err != nil {
		return "", err
	}
	p, err := storedProgram(ctx, l.Store, runs.Origin{Program: d.Program})
	if err != nil {
		return "", err
	}
	input, err := a.input(ctx, p.Program, o)
	if err != nil {
		return "", err
	}
	id = cmp.Or(o.id, runs.NewID(d.Agent))
	err = l.runs.StartOn(ctx, a.sharedQueue(), runs.Request{
		ID: id, Agent: d.Agent, Skill: o.skill, Input: input,
		Options: contract.Options{Session: o.session, Program: d.Program, RolloverEvents: rollover},
	})
	if errors.Is(err, runs.ErrExists) {
		a.say("run %s exists; nothing was started", id)
		return id, nil
	}
	return id, err
}

func (a *app) reportStart(ctx context.Context, l *link, id string, wait bool) error {
	switch {
	case wait:
		a.say("waiting for run %s", id)
		if run, err := l.runs.Describe(ctx, id); err == nil {
			a.sayIfStalled(ctx, l, run)
		}
		run, err := l.runs.Wait(ctx, id)
		if ctx.Err() != nil {
			a.say("\nRun %s goes on. To follow it:\n    %s", id, a.commandLine("watch", id))
		}
		if err != nil {
			return err
		}
		return a.report(run)
	case a.json:
		run, err := l.runs.Status(ctx, id)
		if err != nil {
			return err
		}
		return a.printJSON(run)
	}
	return a.print(id)
}
