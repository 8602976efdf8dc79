package command

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

func (a *app) upgradeCommand() *cobra.Command {
	var o moveOptions
	cmd := &cobra.Command{
		Use:   "upgrade [ID] --to FILE|latest",
		Short: "Move an open run to another program",
		Long: `Move an open run to another program, which is run on the results so far and goes on
from there. The run moves by itself, at a safe point. If it cannot, it goes on unchanged.

Without an ID, move each open run that the flags select.`,
		Example: `  orch upgrade desk-4fq2 --to desk.orch --dry-run
  orch upgrade --agent Desk --status waiting --to latest`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.to == "" {
				return usagef("give --to with a file, or latest for the deployed program")
			}
			filter, err := a.acceptMove(cmd, args, &o)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return a.upgradeSelected(cmd.Context(), filter, o)
			}
			return a.withRun(cmd.Context(), filter.Tenant.Full(args[0]), func(ctx context.Context, id string) error { return a.upgrade(ctx, id, o) })
		},
	}
	a.bindMove(cmd, &o)
	return cmd
}

func (a *app) upgrade(ctx context.Context, id string, o moveOptions) error {
	m, err := a.service.PlanUpgrade(ctx, id, o.request)
	if err != nil {
		return err
	}
	if o.dryRun || m.Outcome == service.Refused {
		return a.reportMove(m)
	}
	a.say("%s", moveText(m))
	if err := a.service.AskUpgrade(ctx, m); err != nil {
		return err
	}
	if err := a.service.AwaitUpgrades(ctx, m); err != nil {
		return err
	}
	if m.Outcome == service.Pending {
		a.sayIfStalled(ctx, m.Run())
	}
	return a.reportMove(m)
}

func (a *app) upgradeSelected(ctx context.Context, filter runs.Filter, o moveOptions) error {
	if filter.Status != "" && !filter.Status.Open() {
		return usagef("--status is %s, but a run to upgrade is running or waiting", filter.Status)
	}
	filter.Open = true
	ids, err := a.selectIDs(ctx, filter)
	if err != nil {
		return err
	}
	moves, err := a.upgradeAll(ctx, ids, o.request, o.dryRun)
	if err != nil {
		return err
	}
	return a.endMoves(moves)
}

// upgradeAll asks every run before it waits for any, and lists what came of them.
func (a *app) upgradeAll(ctx context.Context, ids []string, request service.MoveRequest, dryRun bool) ([]*service.Move, error) {
	moves, err := a.moveEach(ctx, ids, func(id string) (*service.Move, error) {
		m, err := a.service.PlanUpgrade(ctx, id, request)
		if err != nil || dryRun || m.Outcome == service.Refused {
			return m, err
		}
		return m, a.service.AskUpgrade(ctx, m)
	})
	if err != nil {
		return nil, err
	}
	if err := a.service.AwaitUpgrades(ctx, moves...); err != nil {
		return nil, err
	}
	return moves, a.listMoves(moves)
}
