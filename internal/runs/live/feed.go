package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs/history"
)

// Event is one thing that happened in a run, in the shape that watch --json prints.
type Event struct {
	Kind    string `json:"event"` // one of the kinds below, or an effect.Record's
	Step    int    `json:"step,omitempty"`
	Name    string `json:"name,omitempty"`
	At      string `json:"at,omitempty"`
	Outcome string `json:"outcome,omitempty"` // Started, OK, or how it failed
	Text    string `json:"text,omitempty"`
	By      string `json:"by,omitempty"`
	// Proposed and Args are set for a call that a person has edited.
	Proposed string `json:"proposed,omitempty"`
	Args     string `json:"args,omitempty"`
	Past     bool   `json:"-"` // it happened before the feed began
}

// Kinds and outcomes of events.
const (
	Model    = "model"
	Tool     = "tool"
	Approval = "approval"
	Ask      = effect.AskKind
	Receive  = "event"
	Text     = "text"     // more of a model call's text
	Replaced = "replaced" // the step's text so far no longer counts

	Started = "started"
	Waits   = "waits" // for a person or an event
	OK      = "ok"
)

const (
	feedAttempts = 5
	feedPause    = time.Second
)

type feed struct {
	history.Source
	run       string
	send      func(Event)
	execution string
	seen      int64           // the last event ID read
	past      int64           // the last event ID that there was at the start
	calls     map[int64]Event // open, by the ID of the event that scheduled them
	asked     map[string]bool
	awaited   []effect.Receive
}

// Follow sends a run's events from the start of its current execution, across rollovers and resets, until it ends.
func Follow(ctx context.Context, source history.Source, run string, send func(Event)) error {
	f := &feed{Source: source, run: run, send: send, calls: map[int64]Event{}, asked: map[string]bool{}}
	for failures := 0; ; {
		before := f.seen
		ended, err := f.advance(ctx)
		if err == nil || f.seen != before {
			failures = 0
		}
		if ended {
			return nil
		}
		if err == nil {
			continue
		}
		failures++
		if failures == feedAttempts {
			return fmt.Errorf("following run %s: %w", run, err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(feedPause):
		}
	}
}

// advance reads one execution to its end, and moves to the next.
func (f *feed) advance(ctx context.Context) (ended bool, err error) {
	next := ""
	if f.execution != "" {
		for events := f.Client.GetWorkflowHistory(ctx, f.run, f.execution, true, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			event, err := events.Next()
			if err != nil {
				return false, err
			}
			if event.GetEventId() > f.seen {
				f.seen = event.GetEventId()
				f.read(ctx, event)
			}
			next = event.GetWorkflowExecutionContinuedAsNewEventAttributes().GetNewExecutionRunId()
		}
		for id := range f.calls {
			f.close(id, "canceled", "")
		}
	}
	f.past = 0
	if next == "" {
		described, err := f.Client.DescribeWorkflowExecution(ctx, f.run, "")
		if err != nil {
			return false, err
		}
		info := described.GetWorkflowExecutionInfo()
		next = info.GetExecution().GetRunId()
		if next == f.execution {
			return true, nil
		}
		f.past = info.GetHistoryLength()
	}
	f.execution, f.seen = next, 0
	return false, nil
}

func (f *feed) emit(e Event) {
	e.Past = f.seen <= f.past
	f.send(e)
}

func (f *feed) read(ctx context.Context, event *historypb.HistoryEvent) {
	// decode reports false for what is not ours, or is lost from the store; neither is worth ending the view for.
	decode := func(payloads func() *commonpb.Payloads, into any) bool {
		holder := history.Execution{Events: []*historypb.HistoryEvent{event}}
		return holder.Resolve(ctx, func() (converter.ExternalStorage, error) { return f.Storage, nil }) == nil &&
			converter.GetDefaultDataConverter().FromPayloads(payloads(), into) == nil
	}
	switch event.GetEventType() {
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
		var request effect.Request
		if decode(event.GetActivityTaskScheduledEventAttributes().GetInput, &request) {
			f.open(event.GetEventId(), request.Effect)
		}
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_COMPLETED:
		completed := event.GetActivityTaskCompletedEventAttributes()
		if _, open := f.calls[completed.GetScheduledEventId()]; open {
			var result effect.Result
			decode(completed.GetResult, &result)
			outcome, text := outcomeOf(result)
			f.close(completed.GetScheduledEventId(), outcome, text)
		}
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_FAILED:
		failed := event.GetActivityTaskFailedEventAttributes()
		f.close(failed.GetScheduledEventId(), "failed", failed.GetFailure().GetMessage())
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT:
		f.close(event.GetActivityTaskTimedOutEventAttributes().GetScheduledEventId(), "failed", "it timed out, or its worker was lost")
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_CANCEL_REQUESTED:
		f.close(event.GetActivityTaskCancelRequestedEventAttributes().GetScheduledEventId(), "canceled", "")
	case enumspb.EVENT_TYPE_MARKER_RECORDED:
		var r effect.Record
		if decode(func() *commonpb.Payloads { return event.GetMarkerRecordedEventAttributes().GetDetails()["result"] }, &r) && r.Kind != "" {
			f.emit(eventOf(r))
		}
	case enumspb.EVENT_TYPE_WORKFLOW_PROPERTIES_MODIFIED:
		f.readWaits(event.GetWorkflowPropertiesModifiedEventAttributes().GetUpsertedMemo().GetFields())
	}
}

func eventOf(r effect.Record) Event {
	e := Event{Kind: r.Kind, Step: r.Step, Name: r.Name, At: r.At, Outcome: r.Outcome, Text: r.Text, By: r.By}
	if r.Proposed != "" {
		e.Proposed, e.Args = r.Proposed, r.Args
	}
	return e
}

// readWaits tells of the requests and the receives that a change of the memo adds.
func (f *feed) readWaits(memo map[string]*commonpb.Payload) {
	var requests []effect.Approval
	_ = converter.GetDefaultDataConverter().FromPayload(memo[contract.MemoApprovals], &requests) // not every change has them
	for _, request := range requests {
		if f.asked[request.ID] {
			continue
		}
		f.asked[request.ID] = true
		kind := Approval
		if request.Kind == effect.AskKind {
			kind = Ask
		}
		f.emit(Event{Kind: kind, Name: request.ID, Outcome: Waits, Text: request.Summary})
	}
	var receives []effect.Receive
	if payload := memo[contract.MemoEvents]; payload == nil || converter.GetDefaultDataConverter().FromPayload(payload, &receives) != nil {
		return
	}
	for _, receive := range receives {
		if !slices.Contains(f.awaited, receive) {
			f.emit(Event{Kind: Receive, Name: receive.Name, Outcome: Waits})
		}
	}
	f.awaited = receives
}

func (f *feed) open(id int64, e effect.Effect) {
	call := Event{Kind: Model, Step: e.Step, Name: e.Name, At: e.At, Outcome: Started, Text: e.Summary}
	if e.Tool != nil {
		call.Kind = Tool
	} else if e.Model == nil {
		return
	}
	f.calls[id] = call
	f.emit(call)
}

func (f *feed) close(id int64, outcome, text string) {
	if call, open := f.calls[id]; open {
		delete(f.calls, id)
		call.Outcome, call.Text = outcome, text
		f.emit(call)
	}
}

func outcomeOf(result effect.Result) (outcome, text string) {
	switch {
	case result.Fault != nil:
		return "failed", result.Fault.Message
	case result.Error != nil:
		return cmp.Or(result.Error.Kind, "failed"), result.Error.Message
	case result.Lost != "":
		return "failed", result.Lost
	case result.Reply != nil:
		return OK, result.Reply.Text
	}
	return OK, ""
}
