package mcpserver

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/time/rate"

	"github.com/orchard/orchard/internal/api/unseen"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs/live"
)

const (
	// pulse is how often a call looks at its run unprompted, and lets its client know that it lives.
	pulse = 10 * time.Second
	// settle lets one look at the run cover a burst of events, such as all those of its past.
	settle = 20 * time.Millisecond

	// Steps beyond these rates are left out, since progress is for a person to glance at.
	stepsPerSecond = 10
	stepsAtOnce    = 50
	maxStepText    = 200

	// runKey is where a notification's _meta has the run's ID.
	runKey = "orchard/run"
)

var errTimeUp = errors.New("the time is up")

// watcher turns a run's events into progress, and tells its call when to look at the run again.
type watcher struct {
	*call
	events <-chan followed // nil until the first wait, and again after the result
	began  bool
	steps  *rate.Limiter
}

type followed struct {
	event live.Event
	err   error
}

// watch tells the client the run's ID at once.
func (c *call) watch(ctx context.Context) *watcher {
	w := &watcher{call: c, steps: rate.NewLimiter(stepsPerSecond, stepsAtOnce)}
	w.notify(ctx, "run "+c.Run)
	return w
}

func (w *watcher) notify(ctx context.Context, message string) {
	token := w.request.Params.GetProgressToken()
	if token == nil {
		return
	}
	w.Progress++
	params := &mcp.ProgressNotificationParams{Meta: mcp.Meta{runKey: w.Run}, ProgressToken: token, Progress: float64(w.Progress), Message: message}
	_ = w.request.Session.NotifyProgress(ctx, params) // If the client has left, ctx ends the call.
}

// follow reads events until ctx is done.
func (w *watcher) follow(ctx context.Context) error {
	sequence, err := w.caller.Follow(ctx, w.Run, w.After)
	if err != nil {
		return err
	}
	events := make(chan followed)
	go func() {
		for event, err := range sequence {
			select {
			case events <- followed{event, err}:
			case <-ctx.Done():
				return
			}
		}
	}()
	w.events, w.began = events, true
	return nil
}

// await reports progress until a form's reply comes, the time is up, or the run's requests or state may have changed.
func (w *watcher) await(ctx context.Context, replies <-chan formReply, timeUp <-chan time.Time) (*formReply, error) {
	if !w.began {
		if err := w.follow(ctx); err != nil {
			return nil, err
		}
	}
	beat := time.After(pulse)
	var settled <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-timeUp:
			return nil, errTimeUp
		case reply := <-replies:
			return &reply, nil
		case <-settled:
			return nil, nil
		case <-beat:
			w.notify(ctx, "run "+w.Run+" goes on")
			return nil, nil
		case next := <-w.events:
			if next.err != nil || next.event.Kind == live.Result {
				w.events = nil
				return nil, next.err
			}
			w.report(ctx, next.event)
			if kind := next.event.Kind; settled == nil && slices.Contains([]string{live.Approval, live.Ask, live.Reset}, kind) {
				settled = time.After(settle)
			}
		}
	}
}

// report tells of a recorded event. A preview of a model's text is none.
func (w *watcher) report(ctx context.Context, event live.Event) {
	if event.ID == "" {
		return
	}
	w.After = event.ID
	if w.steps.Allow() {
		w.notify(ctx, describe(event))
	}
}

// describe gives one line, such as "tool refund ok: refunded $20.00".
func describe(event live.Event) string {
	line := event.Kind + " " + event.Name + " " + event.Outcome
	line = strings.TrimSpace(line)
	if event.Text != "" {
		line += ": " + value.Clip(event.Text, maxStepText)
	}
	return unseen.Escape(strings.Join(strings.Fields(line), " "))
}
