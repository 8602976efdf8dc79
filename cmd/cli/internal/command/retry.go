package command

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

func (a *app) retryCommand() *cobra.Command {
	var o moveOptions
	cmd := &cobra.Command{
		Use:   "retry [ID] [--to FILE|latest] [--at STEP]",
		Short: "Continue a failed or canceled run from what it has finished",
		Long: `Continue a run that failed or was canceled, from just before what stopped it, and
print its reply. It keeps its ID, its session and every result that was finished.
With --to it goes on in another program, which is first run on those results.

Without an ID, retry each run that the flags select: the failed ones, unless --status
says otherwise. Those of the fleet are started, and not followed.`,
		Example: `  orch retry desk-4fq2
  orch retry desk-4fq2 --to desk.orch --dry-run
  orch retry --agent Desk --since 2h --error-kind provider`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch at := cmd.Flags().Changed("at"); {
			case at && len(args) == 0:
				return usagef("--at names a step of one run, so it needs that run's ID")
			case at && o.request.At < 1:
				return usagef("give --at a step's number, as 'orch trace' shows it")
			}
			filter, err := a.acceptMove(cmd, args, &o)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return a.retrySelected(cmd.Context(), filter, o)
			}
			return a.withRun(cmd.Context(), filter.Tenant.Full(args[0]), func(ctx context.Context, id string) error { return a.retry(ctx, id, o) })
		},
	}
	cmd.Flags().IntVar(&o.request.At, "at", 0, "the first `step` to do again")
	a.bindMove(cmd, &o)
	return cmd
}

func (a *app) retry(ctx context.Context, id string, o moveOptions) error {
	m, err := a.service.PlanRetry(ctx, id, o.request)
	switch {
	case err != nil:
		return err
	case o.dryRun:
		return a.reportMove(m)
	case m.Run() != nil && m.Run().State.Open():
		return fmt.Errorf("%w. To see it to its end:\n    %s", refusalOf(m), a.commandLine("resume", id))
	case m.Outcome == service.Refused:
		return refusalOf(m)
	}
	a.say("%s", moveText(m))
	run, err := a.followRetry(ctx, m)
	if err != nil {
		return err
	}
	return a.report(run)
}

// followRetry starts a retry where the run ran, or joins one that came first, and sees it to its end.
func (a *app) followRetry(ctx context.Context, m *service.Move) (run *runs.Run, err error) {
	f := a.follow(m.ID)
	defer f.Leave()
	here := m.Run().OnPrivateQueue()
	if here {
		err = f.Retry(ctx, m)
	} else {
		err = a.service.StartRetry(ctx, m)
	}
	switch {
	case service.KindOf(err) == service.Exists:
		a.say("run %s has just been retried; joining it", m.ID)
		err = f.join(ctx)
	case err == nil && !here:
		err = f.join(ctx)
	}
	if err != nil {
		return nil, err
	}
	return f.finish(ctx)
}

func (a *app) retrySelected(ctx context.Context, filter runs.Filter, o moveOptions) error {
	filter.Status = cmp.Or(filter.Status, runs.Failed)
	if filter.Status != runs.Failed && filter.Status != runs.Canceled {
		return usagef("--status is %s, but a run to retry is failed or canceled", filter.Status)
	}
	ids, err := a.selectIDs(ctx, filter)
	if err != nil {
		return err
	}
	moves, err := a.moveEach(ctx, ids, func(id string) (*service.Move, error) {
		m, err := a.service.PlanRetry(ctx, id, o.request)
		if err != nil || o.dryRun || m.Outcome == service.Refused {
			return m, err
		}
		return m, a.retryOneOfMany(ctx, m)
	})
	if err != nil {
		return err
	}
	if err := a.listMoves(moves); err != nil {
		return err
	}
	return a.endMoves(moves)
}

// retryOneOfMany only starts a run of the fleet. Any other has no worker but this process, and so is seen to its end.
func (a *app) retryOneOfMany(ctx context.Context, m *service.Move) error {
	if !m.Run().OnPrivateQueue() {
		m.Outcome = service.Started
		if err := a.service.StartRetry(ctx, m); service.KindOf(err) != service.Exists {
			return err
		}
		return nil // another retry has started it
	}
	run, err := a.followRetry(ctx, m)
	if err != nil {
		return err
	}
	m.Outcome = service.Outcome(run.State)
	if run.State != runs.Completed {
		m.Reason = failure(run)
	}
	return nil
}
