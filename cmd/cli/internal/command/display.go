package command

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs/live"
	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/internal/store"
)

const (
	displayInterval  = 100 * time.Millisecond
	progressInterval = 10 * time.Second
	spendInterval    = 2 * time.Second
	readPatience     = time.Second
	// feedPatience is how long the last calls of a run that has ended may take to arrive.
	feedPatience = 500 * time.Millisecond
	// feedBacklog is how many events may wait for the display before the feed waits too.
	feedBacklog = 1024
	plainWidth  = 200
)

// display shows a run as it goes, for run, resume and watch.
type display struct {
	*app
	*service.Attendant
	watching bool // it shows everything, on a terminal or off

	replayed atomic.Pointer[contract.Progress] // for want of progress from a worker here
	moved    atomic.Bool                       // events have come since the last replay

	view        live.View
	events      chan live.Event
	fed         chan struct{} // closed when the feed ends, with feedErr
	feedErr     error
	began, told time.Time
	textOf      int // the step whose text has left a line open
}

func (a *app) newDisplay(id string) *display {
	return &display{app: a, Attendant: a.service.Attend(id, func(record effect.Record) {
		if text, ok := notice(record); ok {
			a.say("%s", text)
		}
	})}
}

func (d *display) size() (columns, height int, drawing bool) {
	columns, height, drawing = d.screen.Size()
	if !drawing || d.watching && d.json {
		return plainWidth, 0, false
	}
	return columns, height, true
}

// open starts reading the run, and gives the function that stops and leaves the screen clean.
func (d *display) open(ctx context.Context) (stop func()) {
	d.began, d.told = time.Now(), time.Now()
	d.events, d.fed = make(chan live.Event, feedBacklog), make(chan struct{})
	_, _, drawing := d.size()
	if !drawing && !d.watching && d.Board() != nil {
		close(d.fed) // the worker's hooks tell all that is shown
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var readers sync.WaitGroup
	readers.Go(func() {
		defer close(d.fed)
		d.feedErr = live.Follow(ctx, d.service.Runs.History(), d.ID, func(e live.Event) {
			d.moved.Store(true)
			select {
			case d.events <- e:
			case <-ctx.Done():
			}
		})
	})
	switch {
	case drawing:
		readers.Go(func() { d.replaySpend(ctx, spendInterval) })
	case !d.watching:
		readers.Go(func() { d.replaySpend(ctx, progressInterval/2) })
	}
	return func() {
		cancel()
		d.endText()
		d.screen.Erase()
		readers.Wait()
	}
}

// replaySpend keeps up with the spend of another worker's run, which only a replay can tell.
func (d *display) replaySpend(ctx context.Context, every time.Duration) {
	for d.moved.Store(true); d.Progress() == nil; {
		if d.Board() == nil && d.moved.Swap(false) {
			if run, err := d.service.Runs.Status(ctx, d.ID); err == nil {
				d.replayed.Store(&contract.Progress{Usage: run.Usage, MaxSpend: run.MaxSpend, Approvals: run.Approvals, Events: run.Events})
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(every):
		}
	}
}

// refresh shows what has happened since it was last called.
func (d *display) refresh(ctx context.Context) {
	d.showEvents()
	columns, height, drawing := d.size()
	if d.view.Streaming() && (drawing || d.watching) {
		d.showAll(d.view.Extend(d.partials(ctx)))
	}
	switch {
	case drawing && (d.keyboard == nil || d.keyboard.CanAsk()): // a background job leaves the screen to the shell
		d.screen.Draw(term.Rows(d.panes(), columns, height-1), term.Fit(d.status(), columns))
	case !drawing && !d.watching && time.Since(d.told) >= progressInterval:
		d.told = time.Now()
		d.say("%s", d.status())
	}
}

func (d *display) panes() (panes []term.Pane) {
	for _, e := range d.view.Texts() {
		panes = append(panes, term.Pane{Heading: fmt.Sprintf("[%d] %s", e.Step, e.Name), Text: e.Text})
	}
	return panes
}

// drain shows the last events of a run that has ended.
func (d *display) drain() {
	select {
	case <-d.fed:
	case <-time.After(feedPatience):
	}
	d.showEvents()
}

func (d *display) partials(ctx context.Context) []store.Partial {
	if board := d.Board(); board != nil {
		return board.Partials(d.ID)
	}
	ctx, cancel := context.WithTimeout(ctx, readPatience)
	defer cancel()
	partials, _ := d.service.Node.Store.Partials(ctx, time.Now(), d.ID) // history brings the whole text anyway
	return partials
}

func (d *display) status() string {
	elapsed := time.Since(d.began).Truncate(time.Second)
	progress := d.Progress()
	if progress == nil {
		progress = d.replayed.Load()
	}
	if progress == nil {
		return fmt.Sprintf("%s · run %s", elapsed, d.ID)
	}
	text := fmt.Sprintf("%s · %s · steps %d · tool calls %d", spend(progress.Usage.Spend, progress.MaxSpend), elapsed, progress.Usage.Steps, progress.Usage.ToolCalls)
	switch {
	case len(progress.Approvals) > 0 && progress.Approvals[0].Kind == effect.AskKind:
		text += " · waits for an answer"
	case len(progress.Approvals) > 0:
		text += " · waits for approval"
	case len(progress.Events) > 0:
		text += " · waits for the event " + term.Line(progress.Events[0].Name)
	}
	return text + " · run " + d.ID
}

func (d *display) showEvents() {
	for range len(d.events) {
		e := <-d.events
		settled := d.view.Apply(e)
		if d.Joined == nil || !e.Past { // what happened before it joined is left out
			d.showAll(settled)
		}
	}
}

func (d *display) showAll(events []live.Event) {
	for _, e := range events {
		d.show(e)
	}
}

func (d *display) show(e live.Event) {
	columns, _, drawing := d.size()
	message, forPerson := notice(effect.Record{Kind: e.Kind, At: e.At, Text: e.Text})
	switch {
	case d.watching && d.json:
		_ = d.printJSON(e) // the last line reports a failure to write
	case forPerson:
		if d.Board() == nil { // otherwise the worker has said it
			d.line(message)
		}
	case !drawing && !d.watching:
	case e.Outcome == live.Waits:
		if d.watching {
			d.line(term.Fit(e.Line(), columns))
		}
	case e.Kind == live.Text:
		if !drawing {
			d.text(e)
		}
	case e.Kind == live.Replaced:
		if !drawing {
			d.line(fmt.Sprintf("[%d] the text so far is dropped, and is replaced by what follows", e.Step))
		}
	case e.Outcome == live.OK && drawing && e.Kind == live.Model:
	default:
		d.line(term.Fit(e.Line(), columns))
	}
}

func (d *display) line(text string) {
	d.endText()
	d.say("%s", text)
}

// text carries a step's line on for as long as nothing else comes between.
func (d *display) text(e live.Event) {
	for line := range strings.Lines(term.Safe(e.Text)) {
		if d.textOf != e.Step {
			d.endText()
			line = fmt.Sprintf("[%d] | %s", e.Step, line)
		}
		fmt.Fprint(d.Err, line)
		d.textOf = e.Step
		if strings.HasSuffix(line, "\n") {
			d.textOf = 0
		}
	}
}

func (d *display) endText() {
	if d.textOf != 0 {
		d.textOf = 0
		d.say("")
	}
}
