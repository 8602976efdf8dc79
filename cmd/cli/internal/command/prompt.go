package command

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
)

// requests is what a follower knows of its run's approvals.
type requests struct {
	open     []effect.Approval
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
		f.requests.open = run.Approvals
	}
}

// attend moves the open requests on, and never waits for the person.
func (f *follower) attend(ctx context.Context) {
	r := &f.requests
	if r.told == nil {
		r.told, r.answered = map[string]bool{}, map[string]bool{}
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
		if !f.requests.told[request.ID] && !f.requests.answered[request.ID] {
			f.requests.told[request.ID] = true
			f.say("%s\nTo answer:\n    %s %s\n    %s %s", describeRequest(f.ID, request),
				f.commandLine("approve", f.ID), request.ID, f.commandLine("deny", f.ID), request.ID)
		}
	}
}

func (f *follower) ask(request effect.Approval) {
	f.requests.asking = request.ID
	what := request.ID
	if lines := strings.Count(request.Summary, "\n") + 1; lines > 1 { // the first may have scrolled away
		what += fmt.Sprintf(", all %d lines", lines)
	}
	fmt.Fprintf(f.Err, "\n%s\nApprove %s? [y/N] ", describeRequest(f.ID, request), what)
}

func (f *follower) takeAnswer(ctx context.Context) {
	line, typed := f.keyboard.Answer()
	if !typed {
		return
	}
	if !strings.HasSuffix(line, "\n") {
		f.say("")
	}
	r, word := &f.requests, strings.ToLower(strings.TrimSpace(line))
	answer := effect.Answer{ID: r.asking, Approve: word == "y" || word == "yes", By: userName()}
	r.asking = ""
	counted, changed, err := f.service.Runs.Answer(ctx, &runs.Run{Summary: runs.Summary{ID: f.ID}, Approvals: r.open}, answer)
	if err != nil {
		f.say("warning: %v", err) // it is asked again if it is still open
		return
	}
	r.answered[answer.ID] = true
	f.say("%s", describeAnswer(f.ID, counted, changed))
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
