package command

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/fork"
	"github.com/orchard/orchard/internal/store"
)

type forkOptions struct {
	step       int
	result, id string
	hasResult  bool
}

func (a *app) forkCommand() *cobra.Command {
	var o forkOptions
	cmd := &cobra.Command{
		Use:   "fork ID --at STEP [--result JSON]",
		Short: "Start a new run from one step of another",
		Long: `Start a new run that keeps the steps before STEP, does that step again or takes
--result for it, and goes on from there. 'orch trace' shows the steps.

The fork has a copy of the session, and asks before any call that must not run twice.`,
		Example: `  orch fork desk-4fq2 --at 7
  orch fork desk-4fq2 --at 7 --result '"No refund is due."'
  orch fork desk-4fq2 --at 7 --result '{"tool_calls": [{"name": "refund", "args": {"order": 17}}]}'`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.hasResult = cmd.Flags().Changed("result"); o.step < 1 {
				return usagef("give --at with a step's number, as 'orch trace %s' shows it", shellWord(args[0]))
			}
			if cmd.Flags().Changed("id") {
				if err := checkName("--id", o.id); err != nil {
					return err
				}
			}
			return a.withRun(cmd.Context(), args[0], func(ctx context.Context, l *link, id string) error { return a.fork(ctx, l, id, o) })
		},
	}
	cmd.Flags().IntVar(&o.step, "at", 0, "the `step` to go back to")
	cmd.Flags().StringVar(&o.result, "result", "", "the `JSON` that the model or tool gives at that step")
	cmd.Flags().StringVar(&o.id, "id", "", "the new run's `ID`")
	a.bindJSON(cmd)
	return cmd
}

func (a *app) fork(ctx context.Context, l *link, id string, o forkOptions) error {
	original, err := l.runs.Describe(ctx, id)
	if err != nil {
		return err
	}
	if o.id != "" {
		if _, err := l.runs.Describe(ctx, o.id); err == nil {
			return usagef("there is a run %s already, so the fork needs another --id", o.id)
		}
	}
	point, err := fork.At(l.runs.History().Follow(ctx, id), o.step)
	if err == nil && o.hasResult {
		var warning string
		if warning, err = point.Replace(json.RawMessage(o.result)); warning != "" {
			a.say("warning: %s", warning)
		}
	}
	if errors.Is(err, fork.ErrBadStep) {
		return usagef("%w", err)
	} else if err != nil {
		return err
	}
	origin := original.Origin
	origin.Program = point.Pinned.Program
	if origin.Folder, err = existingFolder(cmp.Or(origin.Folder, ".")); err != nil {
		return err
	}
	if l.Store == nil {
		return errors.New("a fork needs the run's store: set ORCH_STORE or ORCH_HOME as its worker has them")
	}
	p, err := storedProgram(ctx, l.Store, origin)
	if err == nil {
		err = p.checkSecrets()
	}
	if err != nil {
		return err
	}
	request := runs.Request{
		ID: cmp.Or(o.id, runs.NewID(original.Agent)), Agent: original.Agent, Skill: original.Skill, Folder: origin.Folder, File: origin.File, Fork: &point.Fork,
		Options: contract.Options{Session: runs.NewID("fork"), Program: origin.Program, Attended: true},
	}
	var from struct{ Session string }
	if err := json.Unmarshal(point.Machine, &from); err != nil {
		return err
	}
	var memories []string
	for _, agent := range p.Agents {
		memories = append(memories, agent.Memory.Name)
	}
	slices.Sort(memories)
	for _, memory := range slices.Compact(memories) {
		if err := l.Store.CopySession(ctx, store.Scope{Memory: memory, Session: from.Session}, request.Options.Session); err != nil {
			return err
		}
	}
	if err := l.Store.Inherit(ctx, id, request.ID); err != nil {
		return err
	}
	a.say("run %s is a fork of %s at step %d", request.ID, id, o.step)
	if original.Origin.Folder == "" {
		a.say("the original ran on a worker; the fork's tools run in %s", origin.Folder)
	}
	run, err := a.turn(ctx, l, p, request)
	if err != nil {
		return err
	}
	return a.report(run)
}
