package live

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs/history"
	"github.com/orchard/orchard/internal/store"
)

// maxToolText is how much an event has of a pack tool's arguments, and of its result.
const maxToolText = 16 << 10

// teller turns one execution's history into events. They depend on nothing else, so all who read it tell the same.
type teller struct {
	storage        converter.ExternalStorage
	run, execution string
	// alone is set for a reader that has seen no earlier execution, and so must hear of the waits that this one carries.
	alone bool
	// lenient skips a payload that cannot be loaded now, though another reader might load it.
	lenient bool

	seen     int64           // the last history event read
	next     string          // the execution that it has continued as
	calls    map[int64]Event // open, by the history event that scheduled them
	asked    map[string]bool // by ID
	requests []Event         // open
	awaited  []effect.Receive
	told     []Event // of the history event being read
}

// entry is an event and its place.
type entry struct {
	Event
	place place
}

func newTeller(storage converter.ExternalStorage, run, execution string) *teller {
	return &teller{storage: storage, run: run, execution: execution, calls: map[int64]Event{}, asked: map[string]bool{}}
}

// read gives the events of the next history event. After an error that one can be read again.
func (t *teller) read(ctx context.Context, event *historypb.HistoryEvent) (entries []entry, err error) {
	// The server also sends the events of a workflow task that it may yet drop, and whose IDs others then get.
	tentative := event.GetWorkflowTaskScheduledEventAttributes() != nil || event.GetWorkflowTaskStartedEventAttributes() != nil
	if tentative || event.GetEventId() <= t.seen {
		return nil, nil
	}
	t.told = nil
	if err := t.interpret(ctx, event); err != nil {
		return nil, err
	}
	t.seen = event.GetEventId()
	for i, e := range t.told {
		at := place{t.execution, t.seen, i}
		e.ID, e.Time = at.id(t.run), event.GetEventTime().AsTime()
		entries = append(entries, entry{e, at})
	}
	return entries, nil
}

func (t *teller) tell(e Event) { t.told = append(t.told, e) }

func (t *teller) interpret(ctx context.Context, event *historypb.HistoryEvent) error {
	execution := history.Execution{Events: []*historypb.HistoryEvent{event}}
	switch event.GetEventType() {
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED:
		t.begin(&execution)
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
		request, err := decode[effect.Request](ctx, t, event, event.GetActivityTaskScheduledEventAttributes().GetInput())
		t.open(event.GetEventId(), request.Effect)
		return err
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_COMPLETED:
		return t.complete(ctx, event)
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_FAILED:
		failed := event.GetActivityTaskFailedEventAttributes()
		t.fail(failed.GetScheduledEventId(), Failed, failed.GetFailure().GetMessage())
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT:
		t.fail(event.GetActivityTaskTimedOutEventAttributes().GetScheduledEventId(), Failed, "it timed out, or its worker was lost")
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_CANCEL_REQUESTED:
		t.fail(event.GetActivityTaskCancelRequestedEventAttributes().GetScheduledEventId(), Canceled, "")
	case enumspb.EVENT_TYPE_MARKER_RECORDED:
		return t.readMarker(ctx, event)
	case enumspb.EVENT_TYPE_WORKFLOW_PROPERTIES_MODIFIED:
		t.readWaits(event.GetWorkflowPropertiesModifiedEventAttributes().GetUpsertedMemo())
	case enumspb.EVENT_TYPE_WORKFLOW_TASK_FAILED:
		if event.GetWorkflowTaskFailedEventAttributes().GetNewRunId() == t.execution {
			t.reset()
		}
	default:
		t.next = event.GetWorkflowExecutionContinuedAsNewEventAttributes().GetNewExecutionRunId()
		if t.next != "" || execution.EndsRun() {
			for _, id := range slices.Sorted(maps.Keys(t.calls)) {
				t.fail(id, Canceled, "")
			}
		}
	}
	return nil
}

// decode reads payloads of an event. It gives the zero value for what is not ours, or is lost from the store for good.
func decode[T any](ctx context.Context, t *teller, event *historypb.HistoryEvent, payloads *commonpb.Payloads) (decoded T, err error) {
	holder := history.Execution{Events: []*historypb.HistoryEvent{event}}
	err = holder.Resolve(ctx, func() (converter.ExternalStorage, error) { return t.storage, nil })
	switch {
	case err == nil:
		_ = converter.GetDefaultDataConverter().FromPayloads(payloads, &decoded)
	case t.lenient, errors.Is(err, store.ErrNotFound), errors.Is(err, store.ErrDamaged):
		err = nil
	}
	return decoded, err
}

func (t *teller) begin(execution *history.Execution) {
	if execution.Retry() != nil {
		t.tell(Event{Kind: Retry})
	}
	if !t.alone {
		t.carryWaits(execution.Started().GetMemo())
	}
}

func (t *teller) reset() {
	t.tell(Event{Kind: Reset})
	for _, id := range slices.Sorted(maps.Keys(t.calls)) {
		t.tell(t.calls[id])
	}
	t.told = append(t.told, t.requests...)
	for _, receive := range t.awaited {
		t.tell(receiveEvent(receive))
	}
}

func (t *teller) readMarker(ctx context.Context, event *historypb.HistoryEvent) error {
	details := event.GetMarkerRecordedEventAttributes().GetDetails()
	if listed := details[contract.RequestsDetail]; details["result"] == nil {
		requests, err := decode[[]effect.Effect](ctx, t, event, listed)
		t.readRequests(requests)
		return err
	}
	r, err := decode[effect.Record](ctx, t, event, details["result"])
	if r.Kind == "" {
		return err
	}
	e := Event{
		Kind: r.Kind, Step: r.Step, Parent: r.Parent, Name: r.Name, At: r.At, Outcome: r.Outcome, Text: r.Text, By: r.By,
		Args: r.Args, Proposed: r.Proposed, Spend: r.Spend, MS: r.MS,
	}
	if r.Kind == Approval || r.Kind == Ask {
		e.Args = "" // The record has the request's summary there.
		t.requests = slices.DeleteFunc(t.requests, func(open Event) bool { return open.Name == r.Name })
	}
	t.tell(e)
	return nil
}

func (t *teller) open(id int64, e effect.Effect) {
	call := Event{Kind: Model, Step: e.Step, Parent: e.Parent, Name: e.Name, At: e.At, Outcome: Started, Text: e.Summary}
	if e.Tool != nil {
		call.Kind, call.Args, call.Cut = Tool, value.Clip(string(e.Tool.Args), maxToolText), len(e.Tool.Args) > maxToolText
	} else if e.Model == nil {
		return
	}
	call.Typed = e.Model != nil && e.Model.Schema != nil
	t.calls[id] = call
	t.tell(call)
}

func (t *teller) fail(id int64, outcome, text string) {
	if call, open := t.calls[id]; open {
		delete(t.calls, id)
		call.Outcome, call.Text = outcome, text
		t.tell(call)
	}
}

func (t *teller) complete(ctx context.Context, event *historypb.HistoryEvent) error {
	completed := event.GetActivityTaskCompletedEventAttributes()
	call, open := t.calls[completed.GetScheduledEventId()]
	if !open {
		return nil
	}
	result, err := decode[effect.Result](ctx, t, event, completed.GetResult())
	if err != nil {
		return err
	}
	delete(t.calls, completed.GetScheduledEventId())
	t.tell(ended(call, result))
	return nil
}

func ended(call Event, result effect.Result) Event {
	call.Outcome, call.Text = OK, ""
	switch {
	case result.Fault != nil:
		call.Outcome, call.Text = Failed, result.Fault.Message
	case result.Error != nil:
		call.Outcome, call.Text = cmp.Or(result.Error.Kind, Failed), result.Error.Message
	case result.Lost != "":
		call.Outcome, call.Text = Failed, result.Lost
	case result.Unsent || result.Notice != nil:
		call.Outcome = Canceled
	case result.Reply != nil:
		call.Text, call.Tokens = result.Reply.Text, result.Reply.Tokens
		if len(result.Reply.Calls) > 0 {
			calls, _ := json.Marshal(result.Reply.Calls) // Strings cannot fail.
			call.Calls = effect.JSON(calls)
		}
	default:
		whole := contract.ResultText(result.Value)
		call.Text = value.Clip(whole, maxToolText)
		call.Cut = call.Cut || len(whole) > maxToolText || result.Stored != nil
	}
	return call
}
