package command

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

// selectIDs gives the runs that match, oldest first, so that a session's turns keep their order.
func (a *app) selectIDs(ctx context.Context, filter runs.Filter) ([]string, error) {
	if connected, err := a.service.ConnectExisting(ctx); !connected {
		return nil, err
	}
	selected, err := a.service.Runs.Select(ctx, filter, 0)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(selected, func(a, b runs.Summary) int { return a.Started.Compare(b.Started) })
	ids := make([]string, len(selected))
	for i, run := range selected {
		ids[i] = run.ID
	}
	return ids, nil
}

// moveEach shows its progress, and takes one run's error for that run's refusal, so that the rest go on.
func (a *app) moveEach(ctx context.Context, ids []string, move func(id string) (*service.Move, error)) ([]*service.Move, error) {
	moves := []*service.Move{}
	for i, id := range ids {
		m, err := move(id)
		if ctx.Err() != nil {
			return nil, errInterrupted
		}
		if err != nil {
			m = &service.Move{ID: id}
			m.Refuse(err.Error())
		}
		a.say("[%d/%d] %s: %s", i+1, len(ids), term.Line(id), m.Outcome)
		moves = append(moves, m)
	}
	return moves, nil
}

// listMoves prints each move, unless JSON will, and says how many had each outcome.
func (a *app) listMoves(moves []*service.Move) error {
	var outcomes []service.Outcome
	counts := map[service.Outcome]int{}
	for _, m := range moves {
		if counts[m.Outcome] == 0 {
			outcomes = append(outcomes, m.Outcome)
		}
		counts[m.Outcome]++
		if a.json {
			continue
		}
		if err := a.print(moveText(m)); err != nil {
			return err
		}
	}
	if len(moves) == 0 {
		a.say("There are no runs to move.")
		return nil
	}
	var totals []string
	for _, outcome := range outcomes {
		totals = append(totals, fmt.Sprintf("%d %s", counts[outcome], outcome))
	}
	a.say("%d selected: %s", len(moves), strings.Join(totals, ", "))
	return nil
}

// endMoves ends a command that has listed its moves. It fails if any was refused, or did not complete here.
func (a *app) endMoves(moves []*service.Move) error {
	if a.json {
		if err := a.printJSON(moves); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(moves, func(m *service.Move) bool { return m.Reason != "" }) {
		return errRunFailed
	}
	return nil
}
