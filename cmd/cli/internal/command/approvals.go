package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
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
	Run     string    `json:"run"`
	ID      string    `json:"id"`
	Kind    string    `json:"kind"`
	Summary string    `json:"summary"`
	Expires time.Time `json:"expires"`
}

func (a *app) printApprovals(asking ...*runs.Run) error {
	listed := []listedApproval{}
	var texts []string
	for _, run := range asking {
		if run.Stale != "" {
			a.say("warning: the requests of run %s may be cut short, as its history could not be replayed: %s", run.ID, run.Stale)
		}
		for _, request := range run.Approvals {
			listed = append(listed, listedApproval{run.ID, request.ID, request.Kind, request.Summary, time.UnixMilli(request.Until).UTC()})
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
	a.say("Answer with 'orch approve RUN REQUEST' or 'orch deny RUN REQUEST'.")
	return err
}

// describeRequest marks each line of the summary, so that none can pass for the command's own words.
func describeRequest(run string, request effect.Approval) string {
	const margin = "\n  | "
	return fmt.Sprintf("run %s waits for approval %s (%s):", term.Line(run), term.Line(request.ID), term.Line(request.Kind)) +
		margin + strings.ReplaceAll(term.Exact(request.Summary), "\n", margin)
}

func (a *app) approveCommand() *cobra.Command {
	return a.answerCommand("approve", "Let a run do what it has asked to", true)
}

func (a *app) denyCommand() *cobra.Command {
	return a.answerCommand("deny", "Refuse what a run has asked to do", false)
}

func (a *app) answerCommand(verb, short string, approve bool) *cobra.Command {
	answer := effect.Answer{Approve: approve}
	cmd := &cobra.Command{
		Use:     verb + " RUN REQUEST",
		Short:   short,
		Example: "  orch " + verb + " desk-4fq2 a7",
		Long:    short + ". 'orch approvals' lists the requests. Only the first answer counts.",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			answer.ID = args[1]
			if !cmd.Flags().Changed("by") {
				answer.By = userName()
			}
			if err := cmp.Or(service.CheckName("the request's ID", answer.ID), service.CheckName("--by", answer.By)); err != nil {
				return err
			}
			return a.withRun(cmd.Context(), args[0], func(ctx context.Context, id string) error {
				return a.service.WhileWritable(ctx, func(ctx context.Context) error { return a.answer(ctx, id, answer) })
			})
		},
	}
	cmd.Flags().StringVar(&answer.By, "by", "", "the `name` to record with the answer (default your user name)")
	a.bindJSON(cmd)
	return cmd
}

func userName() string {
	if current, err := user.Current(); err == nil && current.Username != "" {
		return current.Username
	}
	return cmp.Or(os.Getenv("USER"), fmt.Sprint("uid ", os.Getuid()))
}

func (a *app) answer(ctx context.Context, id string, answer effect.Answer) error {
	run, err := a.service.Runs.Asking(ctx, id)
	if err != nil {
		return err
	}
	counted, changed, err := a.service.Runs.Answer(ctx, run, answer)
	switch {
	case errors.Is(err, runs.ErrNoRequest) && !run.State.Open():
		return fmt.Errorf("%w; its status is %s", err, run.State)
	case errors.Is(err, runs.ErrNoRequest):
		return fmt.Errorf("%w; 'orch approvals' lists them", err)
	case err != nil:
		return err
	}
	err = a.printResult(struct {
		Run string `json:"run"`
		effect.Answer
		Changed bool `json:"changed"`
	}{id, counted, changed}, describeAnswer(id, counted, changed))
	if run.Interrupted {
		a.say("The run is interrupted. To carry it on:\n    %s", a.commandLine("resume", id))
	}
	return err
}

func describeAnswer(run string, answer effect.Answer, changed bool) string {
	verdict := "denied"
	if answer.Approve {
		verdict = "approved"
	}
	if changed {
		return fmt.Sprintf("request %s of run %s is %s", answer.ID, run, verdict)
	}
	if answer.By != "" {
		verdict += " by " + term.Line(answer.By)
	}
	return fmt.Sprintf("request %s of run %s was already %s; nothing has changed", answer.ID, run, verdict)
}
