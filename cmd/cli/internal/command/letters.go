package command

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

const valueRule = "VALUE is JSON if it parses, and else text. Where a string is wanted, it is taken as typed."

func (a *app) approveCommand() *cobra.Command {
	draft := service.Draft{Letter: effect.Letter{Kind: effect.ApprovalLetter, Approve: new(true)}}
	cmd := a.letterCommand(&draft, func(args []string) { draft.ID = args[1] }, &cobra.Command{
		Use:     "approve RUN REQUEST",
		Short:   "Approve a run's request, with or without edits",
		Long:    "Let a run do what it has asked to. 'orch approvals' lists the requests. Only the first answer counts.",
		Example: "  orch approve desk-4fq2 a7\n  orch approve desk-4fq2 a7 --set 'amount=$40'",
		Args:    cobra.ExactArgs(2),
	})
	cmd.Flags().StringArrayVar(&draft.Edits, "set", nil, "run an @unsafe call with this `name=value` in place of what it proposed; may be repeated")
	return cmd
}

func (a *app) denyCommand() *cobra.Command {
	draft := service.Draft{Letter: effect.Letter{Kind: effect.ApprovalLetter, Approve: new(false)}}
	cmd := a.letterCommand(&draft, func(args []string) { draft.ID = args[1] }, &cobra.Command{
		Use:     "deny RUN REQUEST",
		Short:   "Deny a run's request",
		Long:    "Refuse what a run has asked to do. 'orch approvals' lists the requests. Only the first answer counts.",
		Example: `  orch deny desk-4fq2 a7 --reason "It was refunded in May."`,
		Args:    cobra.ExactArgs(2),
	})
	cmd.Flags().StringVar(&draft.Reason, "reason", "", "the `text` that the program and the model are told")
	return cmd
}

func (a *app) answerCommand() *cobra.Command {
	draft := service.Draft{Letter: effect.Letter{Kind: effect.AnswerLetter}}
	return a.letterCommand(&draft, func(args []string) { draft.ID, draft.Typed = args[1], &args[2] }, &cobra.Command{
		Use:         "answer RUN REQUEST VALUE",
		Short:       "Answer a run's question",
		Long:        "Answer a run's 'ask'. 'orch approvals' lists the questions. Only the first answer counts.\n" + valueRule,
		Example:     "  orch answer desk-4fq2 a3 17",
		Args:        cobra.ExactArgs(3),
		Annotations: takesText,
	})
}

func (a *app) sendCommand() *cobra.Command {
	draft := service.Draft{Letter: effect.Letter{Kind: effect.EventLetter}}
	cmd := a.letterCommand(&draft, func(args []string) { draft.Name, draft.Typed = args[1], &args[2] }, &cobra.Command{
		Use:         "send RUN NAME VALUE",
		Short:       "Send a run an event",
		Long:        "Send an event to a run's 'receive'. One that comes first is kept.\n" + valueRule,
		Example:     `  orch send desk-4fq2 payment '{"amount": "$40"}' --id evt-881`,
		Args:        cobra.ExactArgs(3),
		Annotations: takesText,
	})
	cmd.Flags().StringVar(&draft.ID, "id", "", "the event's `ID`; a second event with it is dropped")
	return cmd
}

func (a *app) steerCommand() *cobra.Command {
	draft := service.Draft{Letter: effect.Letter{Kind: effect.SteerLetter}}
	cmd := a.letterCommand(&draft, func(args []string) { draft.Text = args[1] }, &cobra.Command{
		Use:         "steer RUN TEXT",
		Short:       "Send a message to a run's model while it works",
		Long:        "Add a user's message to the next request of the run's outermost open delegation.",
		Example:     `  orch steer desk-4fq2 "Actually, send a voucher."`,
		Args:        cobra.ExactArgs(2),
		Annotations: takesText,
	})
	cmd.Flags().StringVar(&draft.ID, "id", "", "the message's `ID`; a second message with it is dropped")
	return cmd
}

func (a *app) stopCommand() *cobra.Command {
	draft := service.Draft{Letter: effect.Letter{Kind: effect.StopLetter}}
	return a.letterCommand(&draft, func([]string) {}, &cobra.Command{
		Use:   "stop RUN",
		Short: "End a run early, and commit its turn",
		Long: `End a run's delegations at their next safe point, deny what waits, and commit the
turn so far. 'orch cancel' ends a run without committing it.`,
		Example: "  orch stop desk-4fq2",
		Args:    cobra.ExactArgs(1),
	})
}

// letterCommand completes a command that sends a draft, which fill completes from the arguments, to the run that is named first.
func (a *app) letterCommand(draft *service.Draft, fill func(args []string), cmd *cobra.Command) *cobra.Command {
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		fill(args)
		if !cmd.Flags().Changed("by") {
			draft.By = userName()
		}
		if cmd.Flags().Changed("id") && draft.ID == "" {
			return usagef("--id is empty")
		}
		if err := cmp.Or(draft.Check(), service.CheckName("--by", draft.By)); err != nil {
			return err
		}
		return a.withRun(cmd.Context(), args[0], func(ctx context.Context, id string) error {
			return a.service.WhileWritable(ctx, func(ctx context.Context) error { return a.send(ctx, id, *draft) })
		})
	}
	cmd.Flags().StringVar(&draft.By, "by", "", "the `name` to record with it (default your user name)")
	a.bindJSON(cmd)
	return cmd
}

func userName() string {
	if current, err := user.Current(); err == nil && current.Username != "" {
		return current.Username
	}
	return cmp.Or(os.Getenv("USER"), fmt.Sprint("uid ", os.Getuid()))
}

func (a *app) send(ctx context.Context, id string, draft service.Draft) error {
	d, err := a.service.Send(ctx, id, draft)
	if err != nil {
		return err
	}
	if d.Letter.IsAnswer() {
		err = a.reportAnswer(d)
	} else {
		err = a.reportLetter(d)
	}
	if d.Interrupted {
		a.say("The run is interrupted. To carry it on:\n    %s", a.commandLine("resume", id))
	}
	return err
}

func (a *app) reportAnswer(d *runs.Delivery) error {
	unused := service.Unused(d)
	if unused != nil && d.Earlier == nil {
		return unused
	}
	err := a.printResult(service.ReportAnswer(d), describeAnswer(d))
	if d.Fate == runs.Sent && d.Letter.Ref != "" {
		a.say("It is sent, and not yet read.")
	}
	if d.Letter.Value == "" && d.Letter.Set == "" { // A bare yes or no that comes second has always exited with 0.
		return err
	}
	return cmp.Or(err, unused)
}

func describeAnswer(d *runs.Delivery) string {
	const shownBytes = 200
	answer, verdict := d.Counting(), "denied"
	switch {
	case answer.Value != "":
		verdict = "answered with " + value.Clip(string(answer.Value), shownBytes)
	case answer.Set != "":
		verdict = "approved with " + value.Clip(string(answer.Set), shownBytes)
	case answer.Approve:
		verdict = "approved"
	}
	if d.Earlier == nil {
		return term.Line(fmt.Sprintf("request %s of run %s is %s", answer.ID, d.Run, verdict))
	}
	if answer.By != "" {
		verdict += " by " + answer.By
	}
	return term.Line(fmt.Sprintf("request %s of run %s was already %s; nothing has changed", answer.ID, d.Run, verdict))
}

func (a *app) reportLetter(d *runs.Delivery) error {
	unused := service.Unused(d)
	if unused != nil && !a.json {
		return unused
	}
	err := a.printResult(service.ReportLetter(d), describeDelivery(d))
	return cmp.Or(err, unused)
}

// describeDelivery words the fate of an event, a message or a stop that is not unused.
func describeDelivery(d *runs.Delivery) string {
	what := "the stop"
	switch d.Letter.Kind {
	case effect.EventLetter:
		what = "the event " + d.Letter.Name
	case effect.SteerLetter:
		what = "the message"
	default:
	}
	text := fmt.Sprintf("run %s took %s", d.Run, what)
	switch {
	case d.Fate == runs.Sent:
		text = fmt.Sprintf("%s is sent to run %s, and not yet read", what, d.Run)
	case d.Fate == runs.Held:
		text = fmt.Sprintf("run %s has no delegation open, and holds %s while it is at work; if none opens, 'orch status' shows it as unused", d.Run, what)
	case d.Fate == effect.Duplicate:
		return term.Line(fmt.Sprintf("%s is a duplicate: run %s has already had the ID %s, so nothing has changed", what, d.Run, d.Letter.ID))
	case d.Fate == effect.Kept && d.Letter.Kind == effect.SteerLetter:
		text += ", for its delegation's next request"
	case d.Fate == effect.Kept:
		text = fmt.Sprintf("run %s keeps %s until it waits for it", d.Run, what)
	}
	if d.Reason != "" {
		text += ": " + d.Reason
	}
	return term.Line(text)
}
