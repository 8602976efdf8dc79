package command

import (
	"context"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

type runOptions struct {
	file, text, skill, id, session string
	whenBusy                       string
	tenant                         contract.Tenant
	words                          []string // the skill's name=value arguments
	files                          []string
	hasText, hasSkill, hasID       bool
}

func (a *app) runCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run FILE [-t TEXT | --skill NAME [name=value...]]",
		Short: "Run one turn of an agent, or chat with it",
		Long: `Run one turn of the file's first agent and print its reply. With neither -t nor
--skill, each line of standard input is a turn, and at a terminal / lists and calls skills.
FILE is source, or IR from 'orch compile'.

The run is saved as it goes. After Ctrl-C or a crash, 'orch resume' carries it on.`,
		Example: `  orch run desk.orch -t "Where is order 17?"
  orch run desk.orch --skill refund order=17 'amount=$4.50'
  orch run desk.orch -t - --id mail-2041 --session ada < mail.txt`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.file, o.words = args[0], args[1:]
			o.noteGiven(cmd)
			return a.run(cmd.Context(), o)
		},
	}
	o.bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.id, "id", "", "the run's `ID`; if it exists, join that run and start nothing")
	flags.StringVar(&o.session, "session", "default", "the `name` of the session whose memory to use")
	a.bindJSON(cmd)
	return cmd
}

// bind adds the flags that mean the same to run and to start.
func (o *runOptions) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&o.text, "task", "t", "", "the `text` of the message; - reads standard input")
	flags.StringVar(&o.skill, "skill", "", "call the skill of this `name`")
	flags.StringArrayVar(&o.files, "file", nil, "the `path` of an image or a PDF for the skill, or parameter=path; may be repeated")
	flags.StringVar(&o.whenBusy, "when-busy", "", "the `way` to meet an open turn in the session: queue, steer or reject")
	bindTenant(cmd, &o.tenant, "the `name` of the customer whose run and session these are, and whose budget pays")
}

func (o *runOptions) noteGiven(cmd *cobra.Command) {
	flags := cmd.Flags()
	o.hasText, o.hasSkill, o.hasID = flags.Changed("task"), flags.Changed("skill"), flags.Changed("id")
}

func (o runOptions) isChat() bool { return !o.hasText && !o.hasSkill }

func (o runOptions) check() error {
	switch {
	case o.hasText && o.hasSkill:
		return usagef("give -t or --skill, not both")
	case len(o.words) > 0 && !o.hasSkill:
		return usagef("unexpected argument %q: give a message with -t, in quotes, or name=value arguments with --skill", o.words[0])
	case len(o.files) > 0 && !o.hasSkill:
		return usagef("--file needs --skill, and a skill with a parameter of the type file or list<file>")
	case o.hasID && o.isChat():
		return usagef("--id names one run, so it needs -t or --skill")
	case o.hasID:
		if err := service.CheckName("--id", o.id); err != nil {
			return err
		}
	}
	return service.CheckName("--session", o.session)
}

func (o runOptions) checkWhenBusy() error {
	return service.CheckWhenBusy("--when-busy", o.whenBusy, o.session, o.hasSkill)
}

func (o runOptions) request(input service.Input, rollover int) service.Request {
	return service.Request{ID: o.id, Session: o.session, Tenant: o.tenant, Input: input, WhenBusy: o.whenBusy, RolloverEvents: rollover}
}

func (a *app) run(ctx context.Context, o runOptions) error {
	if err := o.check(); err != nil {
		return err
	}
	if err := o.checkWhenBusy(); err != nil {
		return err
	}
	rollover, err := rolloverEvents()
	if err != nil {
		return err
	}
	p, err := a.loadAgent(o.file)
	if err != nil {
		return err
	}
	input, err := a.input(ctx, p, o)
	if err != nil {
		return err
	}
	request, err := a.service.Prepare(ctx, p, o.request(input, rollover))
	if err != nil {
		return err
	}
	if o.isChat() {
		return a.chat(ctx, p, request)
	}
	run, err := a.turn(ctx, p, request)
	if err != nil {
		return err
	}
	return a.report(run)
}

// rolloverEvents gives zero for the default.
func rolloverEvents() (int, error) {
	text := os.Getenv("ORCH_ROLLOVER_EVENTS")
	if text == "" {
		return 0, nil
	}
	events, err := strconv.Atoi(text)
	if err != nil || events < 1 {
		return 0, usagef("ORCH_ROLLOVER_EVENTS must be a whole number of at least 1, not %q", text)
	}
	return events, nil
}

func (a *app) input(ctx context.Context, p *service.Program, o runOptions) (service.Input, error) {
	if o.hasSkill {
		return a.service.CallWithFiles(ctx, p, o.tenant, o.skill, o.words, o.files)
	}
	if o.isChat() && a.Interactive && len(p.Skills()) > 0 { // they can be called with /
		return service.Input{}, nil
	}
	err := p.CheckHandler() // before a person types a message that nothing would take
	if err == nil && o.text == "-" {
		o.text, err = readMessage(ctx, a.In)
	}
	if err != nil {
		return service.Input{}, err
	}
	return p.Message(o.text)
}

// turn starts a run, or joins the one that has its ID, and sees it to its end.
func (a *app) turn(ctx context.Context, p *service.Program, request runs.Request) (*runs.Run, error) {
	steered, err := a.service.MeetOpenTurn(ctx, request)
	if err != nil {
		return nil, err
	}
	if steered != nil {
		if run, err := a.followSteered(ctx, steered); run != nil || err != nil {
			return run, err
		}
	}
	request.EnsureID()
	f := a.follow(request.ID)
	defer f.Leave()
	err = f.Start(ctx, p, request)
	if service.KindOf(err) == service.Exists {
		a.say("run %s exists; joining it", request.ID)
		err = f.join(ctx)
	}
	if err != nil {
		return nil, err
	}
	return f.finish(ctx)
}

// followSteered sees the run that was given a message to its end. It gives nil if that run did not use the message after all.
func (a *app) followSteered(ctx context.Context, steered *runs.Delivery) (*runs.Run, error) {
	a.say("%s", describeDelivery(steered))
	f := a.follow(steered.Run)
	defer f.Leave()
	if err := f.join(ctx); err != nil {
		return nil, err
	}
	run, err := f.finish(ctx)
	if err != nil {
		return nil, err
	}
	if dropped, err := a.wasDropped(ctx, steered); dropped || err != nil {
		return nil, err
	}
	return run, nil
}

// wasDropped reports, and says, whether a run that has ended left a message unused.
func (a *app) wasDropped(ctx context.Context, steered *runs.Delivery) (bool, error) {
	if err := a.service.Runs.Track(ctx, steered); err != nil {
		return false, err
	}
	unused := service.Unused(steered)
	if unused != nil {
		a.say("%v; the message gets a turn of its own", unused)
	}
	return unused != nil, nil
}
