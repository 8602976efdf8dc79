package command

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/node"
)

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume [ID]",
		Short:   "Carry an interrupted run on, and print its reply",
		Example: "  orch resume\n  orch resume desk-4fq2",
		Long: `Carry an interrupted run on, and print its reply. With no ID, take the latest.
The run keeps the program that it began with, whatever has become of the file.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.resumeLatest(cmd.Context())
			}
			return a.withRun(cmd.Context(), args[0], a.resume)
		},
	}
	a.bindJSON(cmd)
	return cmd
}

var errNothingToResume = errors.New("there is no interrupted run to resume")

func (a *app) resumeLatest(ctx context.Context) error {
	l, err := a.connect(ctx, existing, a.logFile().logger())
	if errors.Is(err, node.ErrNoData) {
		return errNothingToResume
	}
	if err != nil {
		return err
	}
	defer l.Close()
	latest, err := l.runs.Latest(ctx)
	if err != nil {
		return err
	}
	if latest == nil {
		return errNothingToResume
	}
	a.say("resuming run %s", latest.ID)
	return a.resume(ctx, l, latest.ID)
}

func (a *app) resume(ctx context.Context, l *link, id string) error {
	f := &follower{app: a, link: l, id: id}
	defer f.leave()
	if err := f.join(ctx); err != nil {
		return err
	}
	run, err := f.finish(ctx)
	if err != nil {
		return err
	}
	return a.report(run)
}
