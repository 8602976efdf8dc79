package command

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

// moveOptions are the flags that retry and upgrade share.
type moveOptions struct {
	chosen  *selection
	to      string
	dryRun  bool
	request service.MoveRequest
}

func (a *app) bindMove(cmd *cobra.Command, o *moveOptions) {
	flags := cmd.Flags()
	flags.StringVar(&o.to, "to", "", "the `file` of the program to move to, or latest for the deployed one")
	flags.BoolVar(&o.request.Force, "force", false, "overrule a refusal that says it can be")
	flags.BoolVar(&o.dryRun, "dry-run", false, "call nothing, and tell what would be kept and what would come next")
	o.chosen = bindSelection(cmd)
	a.bindJSON(cmd)
}

// acceptMove checks that the command line names runs in just one way, and loads the program that they move to.
func (a *app) acceptMove(cmd *cobra.Command, args []string, o *moveOptions) (filter runs.Filter, err error) {
	if filter, err = o.chosen.filter(); err != nil {
		return filter, err
	}
	switch selects := o.chosen.given(); {
	case len(args) > 0 && o.chosen.givenBesidesTenant():
		return filter, usagef("give a run's ID or flags that select runs, not both")
	case len(args) == 0 && !selects:
		return filter, usagef("give a run's ID, or select runs with --agent, --status, --session, --since or --error-kind")
	case o.to == "" && cmd.Flags().Changed("to"):
		return filter, usagef("--to is empty: give a file, or latest")
	case o.to == "":
		return filter, nil
	case o.to == contract.LatestProgram:
		o.request.Latest = true
		return filter, nil
	}
	if o.request.To, err = a.loadAgent(o.to); err != nil {
		return filter, err
	}
	agent := o.request.To.Agent()
	filter.Agent = cmp.Or(filter.Agent, agent)
	if chosen, _, _ := strings.Cut(filter.Agent, "."); chosen != agent {
		return filter, usagef("--agent is %s, but %s has %s", chosen, o.to, agent)
	}
	return filter, nil
}

// reportMove prints what has come of one run's move, and fails if it was refused.
func (a *app) reportMove(m *service.Move) error {
	if m.Outcome != service.Refused {
		return a.printResult(m, moveText(m))
	}
	if a.json {
		if err := a.printJSON(m); err != nil {
			return err
		}
	}
	return refusalOf(m)
}

func refusalOf(m *service.Move) error { return errors.New(moveText(m)) }

// moveText words a move: a line for its outcome, and one below for each thing that its plan says.
func moveText(m *service.Move) string {
	var lines []string
	switch m.Outcome {
	case service.Refused:
		lines = append(lines, fmt.Sprintf("run %s cannot move: %s", m.ID, m.Reason))
		if m.Forcible {
			lines = append(lines, "--force overrules this")
		}
	case service.Possible:
		lines = planLines(m)
	case service.Pending:
		lines = append(lines, fmt.Sprintf("run %s will move by itself, once a worker serves it and no call is in flight", m.ID))
	default:
		lines = append(lines, fmt.Sprintf("run %s has %s", m.ID, m.Outcome))
		if m.Reason != "" {
			lines = append(lines, strings.Split(m.Reason, "\n    ")...) // A failure has a line for each call.
		}
	}
	for i, line := range lines {
		lines[i] = term.Line(line)
	}
	return strings.Join(lines, "\n    ")
}

func planLines(m *service.Move) []string {
	next := "next: " + m.Next
	if m.Next == "" {
		next = "next: it ends, with no new work"
	}
	if m.NextAt != "" {
		next += " (" + m.NextAt + ")"
	}
	lines := []string{fmt.Sprintf("run %s keeps %d of %d steps, and $%s of $%s", m.ID, m.KeptSteps, m.Steps, m.KeptSpend, m.Spend), next}
	for _, effect := range m.InDoubt {
		lines = append(lines, "it asks first, since this may have happened: "+effect)
	}
	for _, effect := range m.Repeats {
		lines = append(lines, "it may do this again, unasked: "+effect)
	}
	return lines
}
