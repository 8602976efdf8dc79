package audit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	commonpb "go.temporal.io/api/common/v1"
	failurepb "go.temporal.io/api/failure/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/runs/history"
)

// check compares the next event with what the replay asked for.
func (r *requests) check(event *historypb.HistoryEvent) error {
	switch a := event.GetAttributes().(type) {
	case *historypb.HistoryEvent_WorkflowExecutionStartedEventAttributes:
		return checkProgram(nth(a.WorkflowExecutionStartedEventAttributes.GetInput(), history.Pinned))
	case *historypb.HistoryEvent_ActivityTaskScheduledEventAttributes:
		return r.checkActivity(event.GetEventId(), a.ActivityTaskScheduledEventAttributes)
	case *historypb.HistoryEvent_ActivityTaskCompletedEventAttributes:
		if completed := a.ActivityTaskCompletedEventAttributes; completed.GetScheduledEventId() == r.pinEvent {
			return checkProgram(nth(completed.GetResult(), 0))
		}
	case *historypb.HistoryEvent_MarkerRecordedEventAttributes:
		return r.checkRecord(a.MarkerRecordedEventAttributes)
	case *historypb.HistoryEvent_WorkflowPropertiesModifiedEventAttributes:
		return r.checkMemo(a.WorkflowPropertiesModifiedEventAttributes.GetUpsertedMemo())
	case *historypb.HistoryEvent_WorkflowExecutionCompletedEventAttributes, *historypb.HistoryEvent_WorkflowExecutionFailedEventAttributes,
		*historypb.HistoryEvent_WorkflowExecutionCanceledEventAttributes, *historypb.HistoryEvent_WorkflowExecutionContinuedAsNewEventAttributes:
		return r.checkEnd(event)
	}
	return nil
}

// nth gives a payload's JSON, or nothing if it is missing or nil.
func nth(payloads *commonpb.Payloads, n int) []byte {
	if n >= len(payloads.GetPayloads()) {
		return nil
	}
	return payloads.GetPayloads()[n].GetData()
}

func checkProgram(data []byte) error {
	var pinned effect.Pinned
	if json.Unmarshal(data, &pinned) != nil || pinned.Error != nil {
		return nil // the run fails, and the replay must too
	}
	if hash := ir.Hash(pinned.IR); hash != pinned.Program {
		return fmt.Errorf("the pinned program has the hash %s, not %s", hash, value.Clip(pinned.Program, maxShown))
	}
	return nil
}

func (r *requests) checkActivity(event int64, scheduled *historypb.ActivityTaskScheduledEventAttributes) error {
	name := scheduled.GetActivityType().GetName()
	input, asked := r.activities[scheduled.GetActivityId()]
	if !asked {
		return fmt.Errorf("the replay does not ask for this call of %s", value.Clip(name, maxShown))
	}
	if name == effect.PinActivity {
		r.pinEvent = event
		// A newer orch asks for its own machine version. The one that counts is in the result.
		var then, now effect.PinRequest
		if json.Unmarshal(nth(scheduled.GetInput(), 0), &then) == nil && json.Unmarshal(input, &now) == nil {
			now.Machine = then.Machine
			input = encode(now)
		}
	}
	return compare("input", nth(scheduled.GetInput(), 0), input, mayGrow)
}

func (r *requests) checkRecord(marker *historypb.MarkerRecordedEventAttributes) error {
	if len(r.records) == 0 {
		return errors.New("the replay does not write this record")
	}
	record := r.records[0]
	r.records = r.records[1:]
	if marker.GetFailure() != nil {
		return nil // it was never written, which changes nothing in the run
	}
	written := cmp.Or(marker.GetDetails()["result"], marker.GetDetails()[contract.RequestsDetail])
	return compare("record", nth(written, 0), record, mayGrow)
}

func (r *requests) checkMemo(memo *commonpb.Memo) error {
	if len(r.memos) == 0 {
		return errors.New("the replay does not write this memo")
	}
	fields, asked := map[string]json.RawMessage{}, r.memos[0]
	r.memos = r.memos[1:]
	for key, field := range memo.GetFields() {
		fields[key] = field.GetData()
	}
	return compare("memo", encode(fields), asked, mayGrow)
}

func (r *requests) checkEnd(event *historypb.HistoryEvent) error {
	switch {
	case r.end == nil:
		return errors.New("the replay does not end here")
	case len(r.records)+len(r.memos) > 0:
		return errors.New("the replay writes a record or memo that history lacks")
	}
	if next, ok := errors.AsType[*workflow.ContinueAsNewError](r.end.err); ok {
		if recorded := event.GetWorkflowExecutionContinuedAsNewEventAttributes(); recorded != nil {
			return compareInputs(recorded.GetInput(), next.Input, mayGrow)
		}
		return errors.New("the replay continues as new here")
	}
	if r.end.err == nil {
		if recorded := event.GetWorkflowExecutionCompletedEventAttributes(); recorded != nil {
			return compare("result", nth(recorded.GetResult(), 0), r.end.result.GetData(), exact)
		}
		return errors.New("the replay completes here")
	}
	if event.GetWorkflowExecutionCanceledEventAttributes() != nil && temporal.IsCanceledError(r.end.err) {
		return nil
	}
	if recorded := event.GetWorkflowExecutionFailedEventAttributes(); recorded != nil {
		replayed := temporal.GetDefaultFailureConverter().ErrorToFailure(r.end.err)
		return compare("failure", failureJSON(recorded.GetFailure()), failureJSON(replayed), mayGrow)
	}
	return fmt.Errorf("the replay fails here: %s", value.Clip(r.end.err.Error(), maxReason))
}

func failureJSON(f *failurepb.Failure) []byte {
	message := f.GetMessage()
	if f.GetApplicationFailureInfo().GetType() == contract.BadInput {
		message = "" // It may quote Go's words for JSON that does not fit, and nothing ran that could have read them.
	}
	return encode(struct {
		Kind    string          `json:"kind"`
		Message string          `json:"message"`
		Trace   json.RawMessage `json:"trace"`
	}{f.GetApplicationFailureInfo().GetType(), message, nth(f.GetApplicationFailureInfo().GetDetails(), 0)})
}

func compareInputs(recorded, expected *commonpb.Payloads, how strictness) error {
	field := func(name string, n int) error { return compare(name, nth(recorded, n), nth(expected, n), how) }
	return cmp.Or(field("options", history.Options), field("pinned", history.Pinned), field("snapshot", history.Carried))
}

// follows checks that an execution began with just what the one before it handed over.
func follows(e, previous *history.Execution) error {
	if e.Retry() != nil && previous.EndsRun() && e.Workflow == previous.Workflow {
		return nil
	}
	handed := previous.Last().GetWorkflowExecutionContinuedAsNewEventAttributes()
	if handed == nil || handed.GetNewExecutionRunId() != e.Started().GetOriginalExecutionRunId() || e.Workflow != previous.Workflow {
		return fmt.Errorf("it does not follow execution %s: one is missing, repeated or of another run", previous.RunID)
	}
	return compareInputs(e.Started().GetInput(), handed.GetInput(), exact)
}
