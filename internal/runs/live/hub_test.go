package live

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/proto"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/store"
)

const someExecution = "0193a5c8-7b1e-7c3a-9f10-5d2e8a4b6c71"

func payloads[T any](v T) *commonpb.Payloads {
	encoded, _ := converter.GetDefaultDataConverter().ToPayloads(v)
	return encoded
}

func recorded(id int64, text string) *historypb.HistoryEvent {
	details := map[string]*commonpb.Payloads{"result": payloads(effect.Record{Kind: "emit", Text: text})}
	return &historypb.HistoryEvent{
		EventId: id, EventType: enumspb.EVENT_TYPE_MARKER_RECORDED,
		Attributes: &historypb.HistoryEvent_MarkerRecordedEventAttributes{
			MarkerRecordedEventAttributes: &historypb.MarkerRecordedEventAttributes{Details: details},
		},
	}
}

// growing stands for a server on which every run has the same open history, and counts what is asked of it.
type growing struct {
	client.Client
	reads, waiting atomic.Int64

	mu     sync.Mutex
	events []*historypb.HistoryEvent
}

func (g *growing) add(events ...*historypb.HistoryEvent) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.events = append(g.events, events...)
}

func (g *growing) all() []*historypb.HistoryEvent {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.events
}

func (g *growing) DescribeWorkflowExecution(_ context.Context, _, execution string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	if execution != "" && execution != someExecution {
		return nil, serviceerror.NewNotFound("no such execution")
	}
	info := &workflowpb.WorkflowExecutionInfo{HistoryLength: int64(len(g.all()))}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: info}, nil
}

func (g *growing) GetWorkflowHistory(ctx context.Context, _, _ string, _ bool, _ enumspb.HistoryEventFilterType) client.HistoryEventIterator {
	g.reads.Add(1)
	return &longPoll{growing: g, ctx: ctx}
}

type longPoll struct {
	*growing
	ctx  context.Context
	read int
}

func (p *longPoll) HasNext() bool { return true }

func (p *longPoll) Next() (*historypb.HistoryEvent, error) {
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	for p.read == len(p.all()) {
		if err := pause(p.ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
	p.read++
	return proto.CloneOf(p.all()[p.read-1]), nil // As from a server, each reader gets a copy that it may change.
}

// count follows a run until ctx ends.
func count(ctx context.Context, h *Hub, run string, events *atomic.Int64) {
	for _, err := range (Stream{h, run, place{execution: someExecution}}).Events(ctx) {
		if err == nil {
			events.Add(1)
		}
	}
}

func TestWatchersShareAReadingAndNoneWaitsForASlowOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &growing{events: []*historypb.HistoryEvent{recorded(1, "first")}}
		h := NewHub(&runs.Service{Client: server})
		ctx, leave := context.WithCancel(t.Context())
		slow, stop := iter.Pull2(Stream{h, "r", place{execution: someExecution}}.Events(ctx))
		if _, err, _ := slow(); err != nil {
			t.Fatal(err)
		}
		var events atomic.Int64
		for range 50 {
			go count(ctx, h, "r", &events)
		}
		for id := range int64(99) {
			server.add(recorded(id+2, "later"))
		}
		time.Sleep(time.Second)
		second, _, _ := slow()
		same(t, []int64{events.Load(), server.reads.Load()}, 50*100, 1)
		same(t, []string{second.ID}, place{someExecution, 2, 0}.id("r"))

		stop()
		leave()
		time.Sleep(2 * linger)
		synctest.Wait()
		same(t, []int64{int64(len(h.readings)), server.waiting.Load()}, 0, 0)
	})
}

func TestRunsBeyondTheLongPollsStillGetTheirEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const watched = maxLongPolls + 50
		server := &growing{events: []*historypb.HistoryEvent{recorded(1, "first")}}
		h := NewHub(&runs.Service{Client: server})
		ctx, leave := context.WithCancel(t.Context())
		var events atomic.Int64
		for i := range watched {
			go count(ctx, h, fmt.Sprint(i), &events)
		}
		synctest.Wait()
		server.add(recorded(2, "second"), recorded(3, "third"))
		time.Sleep(2 * lookEvery)
		synctest.Wait()
		same(t, []int64{events.Load(), server.waiting.Load()}, 3*watched, maxLongPolls)
		leave()
		time.Sleep(2 * linger)
	})
}

func TestARejoinedPreviewStartsAfreshAndAdmitsAGap(t *testing.T) {
	started := entry{Event{Kind: Model, Step: 4, Outcome: Started}, place{someExecution, 7, 0}}
	var got []Event
	w := &watcher{Stream: Stream{after: started.place}, earlier: map[int]bool{}, yield: func(e Event, _ error) bool {
		got = append(got, e)
		return true
	}}
	err := w.pass(t.Context(), started)
	for _, p := range []store.Partial{{Step: 4, Offset: 90, Text: "tail"}, {Step: 4, Offset: 92, Text: "il end"}} {
		err = errors.Join(err, w.preview(known{entries: []entry{started}, partials: []store.Partial{p}}))
	}
	same(t, []error{err}, nil)
	same(t, got, Event{Kind: Replaced, Step: 4}, Event{Kind: Text, Step: 4, Text: "…tail", Cut: true}, Event{Kind: Text, Step: 4, Text: " end"})
}

func tellAll(t *testing.T, teller *teller, events ...*historypb.HistoryEvent) (texts []string) {
	t.Helper()
	for _, event := range events {
		entries, err := teller.read(t.Context(), event)
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range entries {
			texts = append(texts, e.Text)
		}
	}
	return texts
}

func TestAnEventMayTakeTheIDOfADroppedWorkflowTask(t *testing.T) {
	dropped := &historypb.HistoryEvent{EventId: 2, Attributes: &historypb.HistoryEvent_WorkflowTaskScheduledEventAttributes{
		WorkflowTaskScheduledEventAttributes: &historypb.WorkflowTaskScheduledEventAttributes{},
	}}
	teller := newTeller(converter.ExternalStorage{}, "r", someExecution)
	same(t, tellAll(t, teller, recorded(1, "one"), dropped, recorded(2, "two"), recorded(2, "two")), "one", "two")
}

func TestRequestsOfRelease1AreToldOnceFromTheMemo(t *testing.T) {
	memo := func(ids ...string) *commonpb.Memo {
		var requests []effect.Approval
		for _, id := range ids {
			requests = append(requests, effect.Approval{ID: id, Summary: id})
		}
		return &commonpb.Memo{Fields: map[string]*commonpb.Payload{contract.MemoApprovals: payloads(requests).GetPayloads()[0]}}
	}
	started := &historypb.HistoryEvent{
		EventId: 1, EventType: enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED,
		Attributes: &historypb.HistoryEvent_WorkflowExecutionStartedEventAttributes{
			WorkflowExecutionStartedEventAttributes: &historypb.WorkflowExecutionStartedEventAttributes{Memo: memo("a1")},
		},
	}
	changed := &historypb.HistoryEvent{
		EventId: 2, EventType: enumspb.EVENT_TYPE_WORKFLOW_PROPERTIES_MODIFIED,
		Attributes: &historypb.HistoryEvent_WorkflowPropertiesModifiedEventAttributes{
			WorkflowPropertiesModifiedEventAttributes: &historypb.WorkflowPropertiesModifiedEventAttributes{UpsertedMemo: memo("a1", "a2")},
		},
	}
	following, alone := newTeller(converter.ExternalStorage{}, "r", someExecution), newTeller(converter.ExternalStorage{}, "r", someExecution)
	alone.alone = true
	same(t, tellAll(t, following, started, changed), "a2")
	same(t, tellAll(t, alone, started, changed), "a1", "a2")
}

func TestALongToolResultIsCut(t *testing.T) {
	e := ended(Event{Kind: Tool}, effect.Result{Value: []byte(`"` + strings.Repeat("x", 2*maxToolText) + `"`)})
	if !e.Cut || len(e.Text) != maxToolText || e.Outcome != OK {
		t.Errorf("%d bytes, cut %t, %s", len(e.Text), e.Cut, e.Outcome)
	}
}

func TestAnIDThatLeadsNowhereSaysWhy(t *testing.T) {
	h := NewHub(&runs.Service{Client: &growing{}})
	for want, at := range map[string]place{"has expired": {"f" + someExecution[1:], 1, 0}, "has no event": {someExecution, 9, 0}} {
		if _, err := h.Open(t.Context(), "r", at.id("r")); !errors.Is(err, ErrBadID) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzAnIDNamesOnePlaceOfOneRun(f *testing.F) {
	good := place{someExecution, resultEvent, 3}.id("r")
	for _, id := range []string{good, good[:len(good)-1], strings.Replace(good, ".3.", ".03.", 1), place{someExecution, 1, 0}.id("other"), "7"} {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		at, err := parseID("r", id)
		if err == nil && at.id("r") != id || err != nil && (id == good || !errors.Is(err, ErrBadID)) {
			t.Errorf("%q gives %v, %v", id, at, err)
		}
	})
}
