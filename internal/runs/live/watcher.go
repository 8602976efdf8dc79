package live

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/history"
)

// Stream is a place in a run's events.
type Stream struct {
	hub   *Hub
	run   string
	after place
}

// Open finds the place after the event with an ID, or the run's very start if that is empty.
func (h *Hub) Open(ctx context.Context, run, after string) (Stream, error) {
	select {
	case h.lookups <- struct{}{}:
		defer func() { <-h.lookups }()
	case <-ctx.Done():
		return Stream{}, context.Cause(ctx)
	}
	at, err := h.locate(ctx, run, after)
	return Stream{h, run, at}, err
}

// Events gives the recorded events from that place on, with previews between them.
// The sequence ends after the Result, or with an error; when ctx ends, that is its cause.
func (s Stream) Events(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		w := &watcher{Stream: s, yield: yield}
		err := w.follow(ctx)
		if err == nil || errors.Is(err, errLeft) {
			return
		}
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		yield(Event{}, err)
	}
}

func (h *Hub) locate(ctx context.Context, run, id string) (at place, err error) {
	source := h.runs.History()
	if id == "" {
		at.execution, err = source.First(ctx, run)
		return at, err
	}
	if _, err := source.Describe(ctx, run, ""); err != nil { // A run that is not there is no fault of the ID.
		return at, err
	}
	if at, err = parseID(run, id); err != nil {
		return at, err
	}
	described, err := source.Describe(ctx, run, at.execution)
	switch {
	case errors.Is(err, history.ErrNotFound):
		return at, fmt.Errorf("%w: the history of event %s has expired; begin again without an ID", ErrBadID, id)
	case err != nil:
		return at, err
	case at.event == resultEvent && !described.Open:
		next, err := source.After(ctx, run, at.execution)
		if err == nil && next == "" {
			err = ErrEnded
		}
		return at, err
	case at.event > described.Length:
		return at, fmt.Errorf("%w: the run has no event %s", ErrBadID, id)
	}
	return at, nil
}

var errLeft = errors.New("the watcher has left")

// watcher moves a stream on.
type watcher struct {
	Stream
	// repeating is set while it reads what a reset has kept of an execution that it has seen.
	repeating bool
	yield     func(Event, error) bool

	view View
	// earlier has the open model calls of which an earlier connection may have shown some text.
	earlier map[int]bool
}

func (w *watcher) send(e Event) error {
	if !w.yield(e, nil) {
		return errLeft
	}
	return nil
}

func (w *watcher) follow(ctx context.Context) error {
	for {
		next, err := w.followExecution(ctx)
		if err != nil {
			return err
		}
		if next != "" {
			w.after = place{execution: next}
			continue
		}
		end, err := w.hub.ending(ctx, w.run, w.after.execution)
		if err != nil {
			return err
		}
		if end.next == "" {
			return w.send(end.result)
		}
		w.after, w.repeating = place{execution: end.next}, end.byReset
	}
}

// followExecution gives the execution that this one has continued as, if any.
func (w *watcher) followExecution(ctx context.Context) (next string, err error) {
	if w.after.event == resultEvent {
		return "", nil
	}
	r := w.hub.join(w.run, w.after.execution)
	defer func() {
		if next != "" {
			w.hub.leave(r, 0) // A watcher that catches up must not keep all the executions that it passes.
		} else {
			w.hub.leave(r, linger)
		}
	}()
	w.view, w.earlier = View{}, map[int]bool{}
	for passed := 0; ctx.Err() == nil; {
		now := r.look()
		for _, e := range now.entries[passed:] {
			if err := w.pass(ctx, e); err != nil {
				return "", err
			}
		}
		passed = len(now.entries)
		if now.done {
			return now.next, now.err
		}
		if err := w.preview(now); err != nil {
			return "", err
		}
		select {
		case <-now.changed:
		case <-ctx.Done():
		}
	}
	return "", ctx.Err()
}

func (w *watcher) pass(ctx context.Context, e entry) error {
	w.view.Apply(e.Event)
	w.repeating = w.repeating && e.Kind != Reset
	had := w.repeating || !e.place.follows(w.after)
	if e.Kind == Model && e.Outcome == Started && had {
		w.earlier[e.Step] = true
	} else if e.Kind == Model {
		delete(w.earlier, e.Step)
	}
	if had || ctx.Err() != nil {
		return ctx.Err()
	}
	return w.send(e.Event)
}

func (w *watcher) preview(now known) error {
	// A reading that has yet to reach the watcher's place may take a call for open that the watcher has seen end.
	if w.repeating || len(now.entries) == 0 || w.after.follows(now.entries[len(now.entries)-1].place) {
		return nil
	}
	for _, e := range w.view.Extend(now.partials) {
		if w.earlier[e.Step] {
			delete(w.earlier, e.Step)
			if err := w.send(Event{Kind: Replaced, Step: e.Step}); err != nil {
				return err
			}
		}
		if err := w.send(e); err != nil {
			return err
		}
	}
	return nil
}

// ending is what follows an execution that did not roll over: the result, or the execution of a retry or a reset.
type ending struct {
	result  Event
	next    string
	byReset bool
}

func (h *Hub) ending(ctx context.Context, run, execution string) (ending, error) {
	found := h.endings.DoChan(execution, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), readPatience) // Other watchers wait for it too.
		defer cancel()
		return h.findEnding(ctx, run, execution)
	})
	select {
	case <-ctx.Done():
		return ending{}, ctx.Err()
	case shared := <-found:
		end, _ := shared.Val.(ending)
		return end, shared.Err
	}
}

func (h *Hub) findEnding(ctx context.Context, run, execution string) (end ending, err error) {
	source := h.runs.History()
	status, err := h.runs.Status(ctx, run)
	if err != nil {
		return end, err
	}
	if status.Execution() == execution {
		described, err := source.Describe(ctx, run, execution)
		id := place{execution: execution, event: resultEvent}.id(run)
		return ending{result: Event{Kind: Result, ID: id, Time: described.Ended, Outcome: string(status.State), Run: status}}, err
	}
	if end.next, err = source.After(ctx, run, execution); err != nil {
		return end, err
	}
	if end.next == "" {
		return end, fmt.Errorf("another run has taken its ID: %w", runs.ErrNotFound)
	}
	end.byReset, err = source.IsReset(ctx, run, end.next)
	return end, err
}
