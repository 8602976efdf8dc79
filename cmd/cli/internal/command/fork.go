package command

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/service"
)

func (a *app) forkCommand() *cobra.Command {
	var (
		request service.ForkRequest
		result  string
	)
	cmd := &cobra.Command{
		Use:   "fork ID --at STEP [--result JSON] [--same-queue]",
		Short: "Start a new run from one step of another",
		Long: `Start a new run that keeps the steps before STEP, does that step again or takes
--result for it, and goes on from there. 'orch trace' shows the steps.

The fork has a copy of the session. If the original made a call that must not run
twice at or after STEP, the fork asks before each such call.`,
		Example: `  orch fork desk-4fq2 --at 7
  orch fork desk-4fq2 --at 7 --same-queue
  orch fork desk-4fq2 --at 7 --result '"No refund is due."'
  orch fork desk-4fq2 --at 7 --result '{"tool_calls": [{"name": "refund", "args": {"order": 17}}]}'`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if request.Step < 1 {
				return usagef("give --at with a step's number, as 'orch trace %s' shows it", term.ShellWord(args[0]))
			}
			if cmd.Flags().Changed("id") {
				if err := service.CheckName("--id", request.ID); err != nil {
					return err
				}
			}
			if cmd.Flags().Changed("result") {
				request.Result = json.RawMessage(result)
			}
			request.Original = args[0]
			return a.withRun(cmd.Context(), args[0], func(ctx context.Context, _ string) error { return a.fork(ctx, request) })
		},
	}
	cmd.Flags().IntVar(&request.Step, "at", 0, "the `step` to go back to")
	cmd.Flags().StringVar(&result, "result", "", "the `JSON` that the model or tool gives at that step")
	cmd.Flags().StringVar(&request.ID, "id", "", "the new run's `ID`")
	cmd.Flags().BoolVar(&request.SameQueue, "same-queue", false, "run on the workers of the original's task queue, and not here")
	a.bindJSON(cmd)
	return cmd
}

func (a *app) fork(ctx context.Context, request service.ForkRequest) error {
	fork, err := a.service.Fork(ctx, request)
	a.warn(fork.Warning)
	if err == nil && request.SameQueue {
		err = a.service.StartFork(ctx, fork)
	}
	switch {
	case service.KindOf(err) == service.Exists:
		return usagef("%w, so the fork needs another --id", err)
	case errors.Is(err, service.ErrPrivateQueue):
		return usagef("%w; leave out --same-queue", err)
	case err != nil:
		return err
	}
	a.say("run %s is a fork of %s at step %d", fork.Request.ID, request.Original, request.Step)
	if request.SameQueue {
		return a.resume(ctx, fork.Request.ID)
	}
	if fork.Moved {
		a.say("the original ran on a worker; the fork's tools run in %s (--same-queue would run them on its workers)", fork.Program.Folder)
	}
	run, err := a.turn(ctx, fork.Program, fork.Request)
	if err != nil {
		return err
	}
	return a.reportEnd(run)
}
