package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

// requests is what a follower knows of what its run waits to be told.
type requests struct {
	open     []effect.Approval
	events   []effect.Receive
	awaited  map[string]bool // the names of the events that were printed, with the command that sends them
	told     map[string]bool // printed, with the commands that answer them
	answered map[string]bool // at this terminal
	asking   string          // the one whose prompt is on the screen
	notUntil time.Time       // no prompt comes before this
}

// promptPause keeps a yes that was meant for a withdrawn prompt from landing on the next one.
const promptPause = time.Second

// noteRequests takes what this process's worker shows, once the server agrees with it.
func (f *follower) noteRequests(ctx context.Context, shown []effect.Approval) {
	switch {
	case len(shown) == 0:
		f.requests.open = nil
	case !runs.SameRequests(shown, f.requests.open):
		if open, agreed := f.service.Runs.Confirm(ctx, f.ID, shown); agreed {
			f.requests.open = open
		}
	}
}

// fetchRequests looks at a joined run of which this process's worker shows nothing: it is another
// worker's, or it only waits and so gives no worker a task. After a failure, the next look will do.
func (f *follower) fetchRequests(ctx context.Context) {
	if f.Joined == nil || f.Progress() != nil {
		return
	}
	if run, err := f.service.Runs.Asking(ctx, f.ID); err == nil && run.Stale == "" {
		f.requests.open, f.requests.events = run.Approvals, run.Events
	}
}

// attend moves the open requests on, and never waits for the person.
func (f *follower) attend(ctx context.Context) {
	r := &f.requests
	if r.told == nil {
		r.told, r.answered, r.awaited = map[string]bool{}, map[string]bool{}, map[string]bool{}
	}
	if r.asking == "" {
		f.announceEvents()
	}
	if !slices.ContainsFunc(r.open, func(a effect.Approval) bool { return a.ID == r.asking }) {
		f.withdraw()
	}
	next := slices.IndexFunc(r.open, func(a effect.Approval) bool { return !r.answered[a.ID] })
	switch {
	case next < 0:
	case f.keyboard == nil || !f.keyboard.CanAsk():
		r.asking = ""
		f.announce()
	case r.asking != "":
		f.takeAnswer(ctx)
	case time.Now().Before(r.notUntil):
	case f.keyboard.Clear() != nil:
		f.announce()
	default:
		f.ask(r.open[next])
	}
}

func (f *follower) announce() {
	for _, request := range f.requests.open {
		if f.requests.told[request.ID] || f.requests.answered[request.ID] {
			continue
		}
		f.requests.told[request.ID] = true
		accept := f.commandLine("approve", f.ID) + " " + request.ID
		if request.Kind == effect.AskKind {
			accept = f.commandLine("answer", f.ID) + " " + request.ID + " VALUE"
		}
		f.say("%s\nTo answer:\n    %s\n    %s %s", describeRequest(f.ID, request), accept, f.commandLine("deny", f.ID), request.ID)
	}
}

func (f *follower) announceEvents() {
	for _, event := range f.requests.events {
		if !f.requests.awaited[event.Name] {
			f.requests.awaited[event.Name] = true
			f.say("run %s waits for the event %s. To send it:\n    %s", term.Line(f.ID), term.Line(event.Name), f.sendLine(f.ID, event))
		}
	}
}

func (a *app) sendLine(run string, event effect.Receive) string {
	return a.commandLine("send", run) + " " + term.Line(term.ShellWord(event.Name)) + " VALUE"
}

func (f *follower) ask(request effect.Approval) {
	f.requests.asking = request.ID
	fmt.Fprintf(f.Err, "\n%s\n", describeRequest(f.ID, request))
	if request.Kind == effect.AskKind {
		fmt.Fprintf(f.Err, "Answer %s (Ctrl-D denies): ", request.ID)
		return
	}
	if request.Schema != "" {
		f.say("('y name=value' edits an argument, and 'n TEXT' gives a reason.)")
	}
	what := request.ID
	if lines := strings.Count(request.Summary, "\n") + 1; lines > 1 { // the first may have scrolled away
		what += fmt.Sprintf(", all %d lines", lines)
	}
	fmt.Fprintf(f.Err, "Approve %s? [y/N] ", what)
}

// takeAnswer sends what has been typed. After a failure, the request is asked again if it is still open.
func (f *follower) takeAnswer(ctx context.Context) {
	line, typed := f.keyboard.Answer()
	if !typed {
		return
	}
	if !strings.HasSuffix(line, "\n") {
		f.say("")
	}
	r := &f.requests
	request := r.open[slices.IndexFunc(r.open, func(a effect.Approval) bool { return a.ID == r.asking })]
	r.asking = ""
	draft, err := readAnswer(request, line)
	var d *runs.Delivery
	if err == nil {
		d, err = f.service.Send(ctx, f.ID, draft)
	}
	if err == nil && d.Earlier == nil {
		err = service.Unused(d)
	}
	if err != nil {
		f.say("warning: %v", err)
		return
	}
	r.answered[request.ID] = true
	f.say("%s", describeAnswer(d))
}

// readAnswer reads a line that was typed at a prompt. It is empty after Ctrl-D.
func readAnswer(request effect.Approval, line string) (draft service.Draft, err error) {
	draft.Letter = effect.Letter{Kind: effect.ApprovalLetter, ID: request.ID, Approve: new(false), By: userName()}
	if request.Kind == effect.AskKind && line != "" {
		if strings.TrimSpace(line) == "" {
			return draft, errors.New("the answer is empty")
		}
		draft.Kind, draft.Approve, draft.Typed = effect.AnswerLetter, nil, new(strings.TrimRight(line, "\r\n"))
		return draft, nil
	}
	word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
	switch strings.ToLower(word) {
	case "y", "yes":
		draft.Approve = new(true)
		if rest != "" {
			draft.Edits, err = splitWords(rest)
		}
	case "n", "no":
		draft.Reason = strings.TrimSpace(rest)
	}
	return draft, err
}

// withdraw takes back the prompt, if there is one.
func (f *follower) withdraw() {
	if r := &f.requests; r.asking != "" {
		if f.keyboard.CanAsk() {
			f.keyboard.Answer()    // what was typed at the prompt is no message for the chat
			_ = f.keyboard.Clear() // the next prompt clears again, and heeds a failure
		}
		f.say("\nrequest %s no longer waits for an answer", r.asking)
		r.asking, r.notUntil = "", time.Now().Add(promptPause)
	}
}
