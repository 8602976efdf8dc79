package command

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
)

func (a *app) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume [ID]",
		Short:   "Continue an interrupted run, and print its reply",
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
	if connected, err := a.service.ConnectExisting(ctx); !connected {
		return cmp.Or(err, errNothingToResume)
	}
	latest, err := a.service.Runs.Latest(ctx)
	if err != nil {
		return err
	}
	if latest == nil {
		return errNothingToResume
	}
	a.say("resuming run %s", latest.ID)
	return a.resume(ctx, latest.ID)
}

func (a *app) resume(ctx context.Context, id string) error {
	f := a.follow(id)
	defer f.Leave()
	if err := f.join(ctx); err != nil {
		return err
	}
	run, err := f.finish(ctx)
	if err != nil {
		return err
	}
	return a.report(run)
}
