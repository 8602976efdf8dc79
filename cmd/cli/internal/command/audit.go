package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/audit"
	"github.com/orchard/orchard/internal/runs/history"
	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/store/payload"
)

const (
	maxHistoryFile = 256 << 20 // Temporal ends an execution at 50 MB
	shownDecisions = 30
)

func (a *app) auditCommand() *cobra.Command {
	var fromFiles bool
	cmd := &cobra.Command{
		Use:     "audit ID | --history FILE...",
		Short:   "Replay a run, and check its history and its policy's decisions",
		Example: "  orch audit desk-4fq2",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case fromFiles:
				return a.auditFiles(cmd.Context(), args)
			case len(args) > 1:
				return usagef("audit takes one run's ID, or --history and files")
			}
			return a.withRun(cmd.Context(), args[0], a.auditRun)
		},
	}
	cmd.Flags().BoolVar(&fromFiles, "history", false, "read files from 'temporal workflow show -o json', one for each execution")
	a.bindJSON(cmd)
	return cmd
}

func (a *app) auditRun(ctx context.Context, id string) error {
	err := a.audit(a.service.Runs.History().Follow(ctx, id))
	if errors.Is(err, history.ErrNotFound) {
		return runs.NotFound(id)
	}
	return err
}

func (a *app) auditFiles(ctx context.Context, paths []string) error {
	var opened *store.Store
	open := sync.OnceValues(func() (none converter.ExternalStorage, err error) {
		url := a.service.StoreURL
		if _, err := os.Stat(a.service.Home); url == "" && errors.Is(err, fs.ErrNotExist) {
			return none, nil
		}
		if opened, err = store.Open(ctx, url, a.service.Home); err != nil {
			return none, err
		}
		return payload.Storage(opened), nil
	})
	defer func() {
		if opened != nil {
			_ = opened.Close() // it was only read
		}
	}()
	var executions []*history.Execution
	for _, path := range paths {
		e, err := readHistory(path)
		if err != nil {
			return usagef("%s: %w", path, err)
		}
		if err := e.Resolve(ctx, open); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		executions = append(executions, e)
	}
	return a.audit(history.ChainOf(executions...))
}

func readHistory(path string) (*history.Execution, error) {
	data, err := service.ReadAtMost(path, maxHistoryFile+1)
	switch {
	case err != nil:
		return nil, service.PathCause(err)
	case len(data) > maxHistoryFile:
		return nil, fmt.Errorf("a history may have at most %d MiB", maxHistoryFile>>20)
	}
	return history.Parse(data)
}

func (a *app) audit(chain history.Chain) error {
	report, err := audit.Run(chain)
	if err != nil {
		return err
	}
	if report.FromSnapshot {
		a.say("warning: the run is a fork, or its early history has expired or was not given, so the audit starts from the oldest snapshot")
	}
	err = a.printResult(report, table(auditRows(report)))
	if err == nil && !report.OK {
		return fmt.Errorf("history and replay disagree at %s", report.Mismatch)
	}
	return err
}

func auditRows(r *audit.Report) [][]string {
	verdict := "ok"
	switch {
	case !r.OK:
		verdict = "mismatch"
	case r.Open:
		verdict = "ok so far; the run goes on"
	}
	rows := [][]string{
		{"run", r.ID},
		{"audit", verdict},
		{"executions", fmt.Sprintf("%d, with %d events", r.Executions, r.Events)},
		{"steps", fmt.Sprint(r.Usage.Steps)},
		{"tool calls", fmt.Sprint(r.Usage.ToolCalls)},
		{"tokens", fmt.Sprintf("%d in, %d out", r.Usage.InputTokens, r.Usage.OutputTokens)},
		{"spend", spend(r.Usage.Spend, nil)},
	}
	if r.Usage.Unconfirmed > 0 {
		rows = append(rows, []string{"unconfirmed", spend(r.Usage.Unconfirmed, nil)})
	}
	if r.StoppedBy != "" {
		rows = append(rows, []string{"stopped by", r.StoppedBy})
	}
	return append(append(rows, []string{"decisions", fmt.Sprint(len(r.Decisions))}), decisionRows(r.Decisions)...)
}

// decisionRows has one row for the decisions that were made alike at one place.
func decisionRows(decisions []effect.Decision) (rows [][]string) {
	type group struct {
		effect.Decision
		count int
	}
	var groups []*group
	byKey := map[effect.Decision]*group{}
	for _, d := range decisions {
		key := effect.Decision{At: d.At, Kind: d.Kind, Verdict: d.Verdict}
		if byKey[key] == nil {
			byKey[key] = &group{Decision: d}
			groups = append(groups, byKey[key])
		}
		byKey[key].count++
	}
	// The rare ones are those that people look for.
	slices.SortStableFunc(groups, func(a, b *group) int { return a.count - b.count })
	for _, g := range groups[:min(len(groups), shownDecisions)] {
		detail := g.Detail
		if g.count > 1 {
			detail = fmt.Sprintf("%d times, first: %s", g.count, detail)
		}
		rows = append(rows, []string{"  " + g.Kind, strings.TrimSpace(fmt.Sprintf("%s %s (%s)", g.At, g.Verdict, detail))})
	}
	if len(groups) > shownDecisions {
		rows = append(rows, []string{"  …", "--json lists them all"})
	}
	return rows
}
