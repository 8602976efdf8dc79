package workflows_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	enumspb "go.temporal.io/api/enums/v1"

	"github.com/orchard/orchard/internal/runs/history"
)

// A replay guards only what a history holds, so these tests check that each saved run has what it was recorded for.
// They read the stored keys directly, since the product's own types are free to change.

// savedActivity is an activity as a history tells of it.
type savedActivity struct {
	name, queue string
	result      json.RawMessage
	timeout     enumspb.TimeoutType
}

func activitiesOf(e *history.Execution) (activities []*savedActivity) {
	byEvent := map[int64]*savedActivity{}
	for _, event := range e.Events {
		if scheduled := event.GetActivityTaskScheduledEventAttributes(); scheduled != nil {
			activity := &savedActivity{name: scheduled.GetActivityType().GetName(), queue: scheduled.GetTaskQueue().GetName()}
			byEvent[event.GetEventId()] = activity
			activities = append(activities, activity)
		}
		if completed := event.GetActivityTaskCompletedEventAttributes(); completed != nil {
			byEvent[completed.GetScheduledEventId()].result = completed.GetResult().GetPayloads()[0].GetData()
		}
		if timedOut := event.GetActivityTaskTimedOutEventAttributes(); timedOut != nil {
			byEvent[timedOut.GetScheduledEventId()].timeout = timedOut.GetFailure().GetTimeoutFailureInfo().GetTimeoutType()
		}
	}
	return activities
}

func timersOf(e *history.Execution) (summaries []string) {
	for _, event := range e.Events {
		if event.GetEventType() == enumspb.EVENT_TYPE_TIMER_STARTED {
			summaries = append(summaries, strings.Trim(string(event.GetUserMetadata().GetSummary().GetData()), `"`))
		}
	}
	return summaries
}

func TestSavedComputationEndsTasksAndRollsOverByFuel(t *testing.T) {
	eachRecording(t, "computing", testComputation)
}

func testComputation(t *testing.T, name string) {
	executions := savedExecutions(t, name)
	if len(executions) != 2 {
		t.Fatalf("the run has %d executions", len(executions))
	}
	first := executions[0]
	if timers := timersOf(first); !slices.Equal(timers, slices.Repeat([]string{"computing"}, 4)) {
		t.Errorf("the timers are %q", timers)
	}

	// Fuel is what is left once the other reasons to roll over are ruled out.
	var options struct {
		RolloverEvents int `json:"rollover_events"`
	}
	must(t, json.Unmarshal(first.Inputs()[history.Options].GetData(), &options))
	if len(first.Events) >= options.RolloverEvents {
		t.Errorf("%d events reach the limit of %d", len(first.Events), options.RolloverEvents)
	}
	for _, event := range first.Events {
		if size := event.GetWorkflowTaskStartedEventAttributes().GetHistorySizeBytes(); size > 1<<20 {
			t.Errorf("the history grew to %d bytes", size)
		}
	}
	before, after := first.Started().GetWorkflowTaskTimeout(), executions[1].Started().GetWorkflowTaskTimeout()
	if before.AsDuration() != after.AsDuration() {
		t.Error("the run rolled over to get longer workflow tasks")
	}
}

func TestSavedCompactionDropsResultsAndThenSummarises(t *testing.T) {
	eachRecording(t, "compacted", testCompaction)
}

func testCompaction(t *testing.T, name string) {
	var steps []string
	for _, activity := range activitiesOf(savedExecutions(t, name)[0]) {
		var result struct{ Compacted *struct{ Old string } }
		must(t, json.Unmarshal(activity.result, &result))
		switch {
		case activity.name == "summary":
			steps = append(steps, "summarised")
		case result.Compacted != nil && result.Compacted.Old != "":
			steps = append(steps, "too large")
		case result.Compacted != nil:
			steps = append(steps, "shrunk")
		}
	}
	if want := []string{"shrunk", "too large", "summarised", "shrunk"}; !slices.Equal(steps, want) {
		t.Errorf("the compactions went %q, want %q", steps, want)
	}
}

func TestSavedForkBeginsWithAReplacedResult(t *testing.T) {
	eachRecording(t, "forked", testFork)
}

func testFork(t *testing.T, name string) {
	fork := savedExecutions(t, name)[0]
	if !fork.Resumed() || fork.Started().GetContinuedExecutionRunId() != "" {
		t.Fatal("the run does not begin with another run's snapshot")
	}
	var carried struct {
		Forked bool
		Given  []struct {
			Result struct{ Reply struct{ Text string } }
		}
	}
	must(t, json.Unmarshal(fork.Inputs()[history.Carried].GetData(), &carried))
	if !carried.Forked || len(carried.Given) != 1 || carried.Given[0].Result.Reply.Text != "7" {
		t.Errorf("the run was given %+v", carried)
	}
}

func TestSavedRunLosesItsHostAndFindsAnother(t *testing.T) {
	eachRecording(t, "moved", testLostHost)
}

func testLostHost(t *testing.T, name string) {
	var reads []*savedActivity
	for _, activity := range activitiesOf(savedExecutions(t, name)[0]) {
		if activity.name == "read_file" {
			reads = append(reads, activity)
		}
	}
	if len(reads) != 2 {
		t.Fatalf("the file was asked for %d times", len(reads))
	}
	lost, moved := reads[0], reads[1]
	if lost.timeout != enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START {
		t.Errorf("the first call gave %s, with the timeout %s", lost.result, lost.timeout)
	}
	if moved.queue == lost.queue || !strings.Contains(string(moved.result), "the working folder was reset") {
		t.Errorf("after %s, the call went to %s and gave %s", lost.queue, moved.queue, moved.result)
	}
}
