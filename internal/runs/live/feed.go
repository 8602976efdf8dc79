package live

import (
	"context"
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

	"github.com/orchard/orchard/internal/runs/history"
)

const (
	feedAttempts = 5
	feedPause    = time.Second
)

// feed reads one execution as it grows.
type feed struct {
	history.Source
	*teller
	send func(entry)
	// await, if set, is called before each read, with the ID of the newest history event so far.
	await func(ctx context.Context, newest int64) error
}

// toEnd sends the execution's events until it has closed.
func (f feed) toEnd(ctx context.Context) error {
	for failures := 1; ; failures++ {
		before := f.seen
		err := f.readOn(ctx)
		if err == nil {
			return nil
		}
		if _, missing := errors.AsType[*serviceerror.NotFound](err); missing {
			return fmt.Errorf("following run %s: %w", f.run, history.ErrNotFound)
		}
		if f.seen != before {
			failures = 1
		}
		if failures == feedAttempts {
			return fmt.Errorf("following run %s: %w", f.run, err)
		}
		if err := pause(ctx, feedPause); err != nil {
			return err
		}
	}
}

func (f feed) readOn(ctx context.Context) error {
	for events := f.Client.GetWorkflowHistory(ctx, f.run, f.execution, true, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		if err != nil {
			return err
		}
		entries, err := f.read(ctx, event)
		if err != nil {
			return err
		}
		for _, e := range entries {
			f.send(e)
		}
		if f.await != nil {
			if err := f.await(ctx, event.GetEventId()); err != nil {
				return err
			}
		}
	}
	return nil
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(length):
		return nil
	}
}

// Follow sends a run's recorded events from the start of its current execution, across rollovers and resets, until it ends.
// It is for a process that watches one run, and sends no Result. A Hub serves many.
func Follow(ctx context.Context, source history.Source, run string, send func(Event)) error {
	for last, next := "", ""; ; {
		var past int64
		if next == "" {
			current, err := source.Describe(ctx, run, "")
			if err != nil || current.RunID == last {
				return err
			}
			next, past = current.RunID, current.Length
		}
		t := newTeller(source.Storage, run, next)
		t.alone, t.lenient = past > 0, true
		f := feed{Source: source, teller: t, send: func(e entry) {
			e.Past = e.place.event <= past
			send(e.Event)
		}}
		if err := f.toEnd(ctx); err != nil {
			return err
		}
		last, next = next, t.next
	}
}
