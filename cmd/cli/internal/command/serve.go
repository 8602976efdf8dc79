package command

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

func (a *app) serveCommand() *cobra.Command {
	var drain time.Duration
	cmd := &cobra.Command{
		Use:     "serve FILE",
		Short:   "Deploy an agent, and serve it and its triggers",
		Example: "  orch serve inbox.orch",
		Long: `Deploy the file's agent, run its 'on start' once, and then work for it on the shared
task queue: its schedule, the files that come to its folder, and 'orch start'.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.serveAgent(cmd.Context(), args[0], drain) },
	}
	cmd.Flags().DurationVar(&drain, "drain", 5*time.Second, "how long calls in flight may go on after a signal to stop")
	return cmd
}

func (a *app) serveAgent(ctx context.Context, file string, drain time.Duration) error {
	if drain < 0 {
		return usagef("--drain is negative")
	}
	p, err := a.loadAgent(file)
	if err != nil {
		return err
	}
	spec := service.WorkerSpec{Workdir: p.Folder, Trusted: true, Drain: drain, Hooks: a.sayHooks()}
	err = a.service.ServeAgent(ctx, p, spec, a.say)
	if failed, ok := errors.AsType[*service.OnStartError](err); ok {
		return a.reportEnd(failed.Run)
	}
	return err
}

// sayHooks show what each of many runs has to tell a person.
func (a *app) sayHooks() contract.Hooks {
	return contract.Hooks{
		Record: func(run string, record effect.Record) {
			if text, ok := notice(record); ok {
				a.say("%s: %s", run, text)
			}
		},
		Asked: func(run string, request effect.Approval) {
			a.say("%s: waits for %s. To see it:\n    %s", run, nameRequest(request), a.commandLine("approvals", run))
			if request.Kind == effect.AskKind {
				a.say("To answer:\n    %s %s VALUE", a.commandLine("answer", run), request.ID)
			}
		},
		Failed: func(run, kind, at, message string) {
			failed := &runs.Run{Error: &message, ErrorKind: kind}
			failed.State, failed.At = runs.Failed, at
			if kind == contract.Halted {
				failed.State = runs.Halted
			}
			a.say("%s: %s", run, failure(failed))
		},
	}
}
