package command

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
)

func (a *app) approvalsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "approvals [RUN]",
		Short:   "List the requests that wait for a person",
		Example: "  orch approvals",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.allApprovals(cmd.Context())
			}
			return a.withRun(cmd.Context(), args[0], func(ctx context.Context, id string) error {
				run, err := a.service.Runs.Asking(ctx, id)
				if err != nil {
					return err
				}
				return a.printApprovals(run)
			})
		},
	}
	a.bindJSON(cmd)
	return cmd
}

func (a *app) allApprovals(ctx context.Context) error {
	var asking []*runs.Run
	connected, err := a.service.ConnectExisting(ctx)
	if connected {
		asking, err = a.service.Runs.AllAsking(ctx)
	}
	if err != nil {
		return err
	}
	return a.printApprovals(asking...)
}

type listedApproval struct {
	Run     string      `json:"run"`
	ID      string      `json:"id"`
	Kind    string      `json:"kind"`
	Summary string      `json:"summary"`
	Expires time.Time   `json:"expires"`
	Schema  effect.JSON `json:"schema,omitempty"`
	Warning string      `json:"warning,omitempty"`
}

func (a *app) printApprovals(asking ...*runs.Run) error {
	listed := []listedApproval{}
	var texts []string
	for _, run := range asking {
		if run.Stale != "" {
			a.say("warning: the requests of run %s may be cut short, as its history could not be replayed: %s", run.ID, run.Stale)
		}
		for _, request := range run.Approvals {
			listed = append(listed, listedApproval{run.ID, request.ID, request.Kind, request.Summary, time.UnixMilli(request.Until).UTC(), request.Schema, request.Warning})
			texts = append(texts, describeRequest(run.ID, request))
		}
	}
	switch {
	case a.json:
		return a.printJSON(listed)
	case len(listed) == 0:
		a.say("Nothing waits for approval.")
		return nil
	}
	err := a.print(strings.Join(texts, "\n"))
	if slices.ContainsFunc(listed, func(l listedApproval) bool { return l.Kind != effect.AskKind }) {
		a.say("Answer with 'orch approve RUN REQUEST' or 'orch deny RUN REQUEST'.")
	}
	if slices.ContainsFunc(listed, func(l listedApproval) bool { return l.Kind == effect.AskKind }) {
		a.say("Answer an ask with 'orch answer RUN REQUEST VALUE'.")
	}
	return err
}

// describeRequest marks each line of the run's text, so that none can pass for the command's own words.
func describeRequest(run string, request effect.Approval) string {
	text := fmt.Sprintf("run %s waits for %s:", term.Line(run), nameRequest(request))
	if request.Warning != "" {
		text += marked("\n  ! ", request.Warning)
	}
	text += marked("\n  | ", request.Summary)
	if request.Kind == effect.AskKind {
		text += marked("\n  schema: ", string(request.Schema))
	}
	return text
}

func marked(margin, text string) string {
	return margin + strings.ReplaceAll(term.Exact(text), "\n", margin)
}

func nameRequest(request effect.Approval) string {
	if request.Kind == effect.AskKind {
		return "an answer to " + term.Line(request.ID) + " (ask)"
	}
	return fmt.Sprintf("approval %s (%s)", term.Line(request.ID), term.Line(request.Kind))
}
