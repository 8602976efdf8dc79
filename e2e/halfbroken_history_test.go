//go:build unix

package e2e

import (
	"strings"
	"testing"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"

	"github.com/orchard/orchard/internal/core/contract"
)

func (s scene) events(id, execution string) []*historypb.HistoryEvent {
	s.t.Helper()
	events, err := eventsOf(s.t.Context(), s.server, id, execution)
	must(s.t, err)
	return events
}

func timerFired(events []*historypb.HistoryEvent) bool {
	return len(eventsOfType(events, enumspb.EVENT_TYPE_TIMER_FIRED)) > 0
}

func historyDecidesIfAnAnswerWasLate(t *testing.T, c *cluster) {
	s := newScene(t, c, "ok", "approval_timeout: 25s", `
    skill ask(text: str) -> str { try { approve(text); "approved" } catch e { e.kind } }`)
	worker := equippedWorker(s.project)
	timely, late := s.begin("ask", "timely"), s.begin("ask", "late")
	timelyRequest, lateRequest := s.awaitRequest(timely), s.awaitRequest(late)
	worker.kill()

	s.signalAnswer(timely, timelyRequest, true)
	s.await("both deadlines", func() bool { return timerFired(s.events(timely, "")) && timerFired(s.events(late, "")) })
	s.signalAnswer(late, lateRequest, true)

	equippedWorker(s.project)
	wantOutcome(t, s.server, timely, "approved")
	wantOutcome(t, s.server, late, "denied")
}

func (s scene) resetTo(id, execution string, point *historypb.HistoryEvent) {
	s.t.Helper()
	request := resetRequest(id, execution, point)
	request.RequestId = id + "-reset"
	_, err := s.server.ResetWorkflowExecution(s.t.Context(), request)
	must(s.t, err)
}

func resetKeepsTheEarlierSpend(t *testing.T, c *cluster) {
	s := newScene(t, c, "ok", "max_spend: $0.0006", `
    skill twice(text: str) -> str { try { gen "first"; gen "second" } catch e { e.kind } }`)
	equippedWorker(s.project)
	id := s.begin("twice", "over")
	wantOutcome(t, s.server, id, "ok")

	// The cap pays for three calls, so the run can afford only one more.
	execution := s.describe(id).GetWorkflowExecutionInfo().GetExecution().GetRunId()
	s.resetTo(id, execution, eventsOfType(s.events(id, execution), enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED)[0])
	wantOutcome(t, s.server, id, "policy")
	s.wantCalls("first", "first", "second")
}

func resetStillAsksAfterARollover(t *testing.T, c *cluster) {
	s := newScene(t, c, "ok", "", `
    skill post(text: str) -> str { sleep(10ms); try { pay(text) } catch e { e.kind } }`)
	equippedWorker(s.project)
	id := s.beginWith("post", "rent", contract.Options{RolloverEvents: 1})
	wantOutcome(t, s.server, id, "ok")

	// All that is left of the execution in which the sleep ends is to roll over.
	execution := s.describe(id).GetWorkflowExecutionInfo().GetExecution().GetRunId()
	events := s.events(id, execution)
	for !timerFired(events) {
		execution = events[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId()
		if execution == "" {
			t.Fatal("no execution has the sleep")
		}
		events = s.events(id, execution)
	}
	tasks := eventsOfType(events, enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED)
	point := tasks[len(tasks)-1]
	if len(eventsOfType(events[point.GetEventId():], enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED)) > 0 {
		t.Fatal("an activity comes before the rollover")
	}
	s.resetTo(id, execution, point)

	request := s.awaitRequest(id)
	if request.Kind != "repeat" || !strings.Contains(request.Summary, "/pay/rent") {
		t.Errorf("the request is %+v", request)
	}
	s.signalAnswer(id, request, false)
	wantOutcome(t, s.server, id, "denied")
	s.wantCalls("/pay/rent")
}
