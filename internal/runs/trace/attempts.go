package trace

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs/history"
	"github.com/orchard/orchard/internal/store/payload"
)

// attempt is the last activity of a step in one execution. Its payloads may still be claims.
type attempt struct {
	input *commonpb.Payload
	end   *historypb.HistoryEvent // nil until it has ended
}

// steps is what an execution's events say of each step, with no replay.
type steps struct {
	attempts map[int]*attempt
	records  map[int]effect.Record // the last of each
}

func stepsOf(e *history.Execution) steps {
	found := steps{attempts: map[int]*attempt{}, records: map[int]effect.Record{}}
	byEvent := map[int64]*attempt{}
	for _, event := range e.Events {
		if scheduled := event.GetActivityTaskScheduledEventAttributes(); scheduled != nil {
			number, _, _ := strings.Cut(scheduled.GetActivityId(), ".")
			if step, err := strconv.Atoi(number); err == nil {
				found.attempts[step] = &attempt{input: first(scheduled.GetInput())}
				byEvent[event.GetEventId()] = found.attempts[step]
			}
		}
		if a := byEvent[activityEndedBy(event)]; a != nil {
			a.end = event
		}
		if result := first(event.GetMarkerRecordedEventAttributes().GetDetails()["result"]); result != nil {
			var record effect.Record
			if json.Unmarshal(result.GetData(), &record) == nil { // Only an emit is long enough to be a claim.
				found.records[record.Step] = record
			}
		}
	}
	return found
}

func first(payloads *commonpb.Payloads) *commonpb.Payload {
	if all := payloads.GetPayloads(); len(all) > 0 {
		return all[0]
	}
	return nil
}

// activityEndedBy gives the ID of the event that scheduled the activity, or 0 if this event ends none.
func activityEndedBy(event *historypb.HistoryEvent) int64 {
	return max(
		event.GetActivityTaskCompletedEventAttributes().GetScheduledEventId(), event.GetActivityTaskFailedEventAttributes().GetScheduledEventId(),
		event.GetActivityTaskTimedOutEventAttributes().GetScheduledEventId(), event.GetActivityTaskCanceledEventAttributes().GetScheduledEventId())
}

// result gives nil for an attempt that has not ended.
func (a *attempt) result(ctx context.Context, source history.Source) (*effect.Result, error) {
	switch kind := a.end.GetEventType(); {
	case a.end == nil:
		return nil, nil
	case kind == enumspb.EVENT_TYPE_ACTIVITY_TASK_CANCELED:
		return &effect.Result{Lost: "it was cancelled"}, nil
	case kind == enumspb.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT:
		return &effect.Result{Lost: "its worker stopped answering"}, nil
	case kind == enumspb.EVENT_TYPE_ACTIVITY_TASK_FAILED:
		failure := a.end.GetActivityTaskFailedEventAttributes().GetFailure()
		if kind := failure.GetApplicationFailureInfo().GetType(); kind == effect.NotStarted || kind == effect.Unable {
			return nil, nil // It waits for another worker.
		}
		return &effect.Result{Lost: "its worker failed: " + failure.GetMessage()}, nil
	}
	result, err := history.Decode[effect.Result](ctx, source, first(a.end.GetActivityTaskCompletedEventAttributes().GetResult()))
	if err != nil || result.Stored == nil {
		return &result, err
	}
	claim, err := payload.Reference(result.Stored.Claim, result.Stored.Bytes)
	if err != nil {
		return nil, err
	}
	result, err = history.Decode[effect.Result](ctx, source, claim)
	return &result, err
}

// inheritance is the part of its last input that tells which steps an execution took over.
type inheritance struct {
	Machine struct {
		ID       string
		LastStep int `json:"last_step"`
		Pending  map[int]struct{ Effect effect.Effect }
		Revealed []string
	}
	Forked bool
	Given  []contract.Given // the results that a fork took from its original
}

// inheritanceOf gives nothing for an execution that began from no snapshot.
func inheritanceOf(ctx context.Context, source history.Source, e *history.Execution) (inheritance, error) {
	if !e.Resumed() {
		return inheritance{}, nil
	}
	return history.Decode[inheritance](ctx, source, e.Inputs()[history.Carried])
}
