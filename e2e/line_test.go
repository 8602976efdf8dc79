//go:build unix

package e2e

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/store"
)

// scribe replies with all that its session has been told. A word that starts with "hold" waits for an approval first.
const scribe = `agent Scribe {
    model { provider: mock, name: "echo" }
    state told: str = ""
    on message(text: str) -> str {
        if text.starts_with("hold") { approve("go on?") }
        if text == "fail" { throw "no" }
        told = told + text + ";"
        return told
    }
}`

func tellScribe(t *testing.T, server client.Client, queue, word string) client.WorkflowRun {
	t.Helper()
	run, err := server.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: word, TaskQueue: queue}, "Scribe", word, contract.Options{Session: "s"})
	must(t, err)
	return run
}

func (p *project) waitsBehind(id, holder string) {
	p.t.Helper()
	eventually(p.t, id+" waiting behind "+holder, func() bool { return p.status(id).Holder == holder })
}

func (p *project) asksForApproval(id string) {
	p.t.Helper()
	eventually(p.t, "the request of "+id, func() bool {
		got := p.status(id)
		return got.Status == "waiting" && got.Holder == ""
	})
}

func TestTurnsRunInTheOrderOfTheirStarts(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": scribe})
	_, server := p.workerAndClient("--agents", ".")
	tellScribe(t, server, "unserved", "first")
	eventually(t, "the server's list", func() bool {
		listed, err := server.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{})
		return err == nil && len(listed.GetExecutions()) == 1
	})
	words := []string{"hold-1", "hold-2", "fail", "canceled", "terminated", "a", "b", "last"}
	for _, word := range words {
		tellScribe(t, server, "orchard", word)
	}
	p.waitsBehind("last", "first")
	p.with("ORCH_TASK_QUEUE=unserved").start("worker").says("worker started")
	wantOutcome(t, server, "first", "first;")

	p.asksForApproval("hold-1")
	p.orch("cancel", "canceled").wantCode(0)
	must(t, server.TerminateWorkflow(t.Context(), "terminated", "", "test"))
	must(t, server.TerminateWorkflow(t.Context(), "hold-1", "", "test"))
	p.waitsBehind("last", "hold-2")
	p.orch("cancel", "hold-2").wantCode(0)
	wantOutcome(t, server, "last", "first;a;b;last;")

	asked := 0
	for _, event := range currentEvents(t, server, "last") {
		if event.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName() == "session.begin" {
			asked++
		}
	}
	if asked > 3 { // it may be woken early by a run that it came before
		t.Errorf("the last run asked for its session %d times", asked)
	}
}

func TestAnInterruptedWaiterAtTheHeadIsNamed(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": scribe})
	_, server := p.workerAndClient("--agents", ".")
	tellScribe(t, server, "orchard", "hold")
	p.asksForApproval("hold")
	head := p.start("run", "main.orch", "-t", "head", "--id", "head", "--session", "s")
	head.says("waiting for run hold")
	head.kill()
	next := p.start("run", "main.orch", "-t", "next", "--session", "s")
	next.says("waiting for run hold")
	p.orch("cancel", "hold").wantCode(0)
	next.wait().wantError(1, "an interrupted run holds the session", "resume head")
	p.orch("resume", "head").wantReply("head;")
}

func TestAResetTurnIsCommittedOrFails(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": scribe})
	_, server := p.workerAndClient("--agents", ".")
	original := tellScribe(t, server, "orchard", "a").GetRunID()
	wantOutcome(t, server, "a", "a;")
	var tasks []int64
	for _, event := range currentEvents(t, server, "a") {
		if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			tasks = append(tasks, event.GetEventId())
		}
	}
	reset := func(task int64) {
		_, err := server.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
			Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: "a", RunId: original},
			WorkflowTaskFinishEventId: task, RequestId: fmt.Sprint("reset-", task),
		})
		must(t, err)
	}
	reset(tasks[0])
	wantOutcome(t, server, "a", "a;a;")
	tellScribe(t, server, "orchard", "b")
	wantOutcome(t, server, "b", "a;a;b;")

	reset(tasks[len(tasks)-2]) // which asked for the commit
	p.orch("resume", "a").wantError(1, "run b has changed the session's state")
}

func TestCancelLetsACommittedTurnComplete(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": scribe})
	_, server := p.workerAndClient("--agents", ".")
	run := p.start("run", "main.orch", "-t", "hold", "--id", "r")
	run.says("go on?")

	// The commit is held up, its worker is killed, and then the commit lands as if that worker had made it.
	db, err := sql.Open("sqlite", filepath.Join(p.home, "store.db")+"?_txlock=immediate&_pragma=busy_timeout(60000)")
	must(t, err)
	defer func() { _ = db.Close() }()
	described, err := server.DescribeWorkflowExecution(t.Context(), "r", "")
	must(t, err)
	execution := described.GetWorkflowExecutionInfo().GetExecution().GetRunId()
	request := decode[struct{ Approvals []struct{ ID string } }](p.orch("status", "r", "--json")).Approvals[0].ID
	blocking, err := db.Begin()
	must(t, err)
	must(t, server.SignalWorkflow(t.Context(), "r", "", contract.ApprovalSignal, effect.Answer{ID: request, Approve: true}))
	var commit effect.Request
	eventually(t, "the commit", func() bool {
		for _, event := range currentEvents(t, server, "r") {
			if scheduled := event.GetActivityTaskScheduledEventAttributes(); scheduled.GetActivityType().GetName() == "session.commit" {
				must(t, json.Unmarshal(scheduled.GetInput().GetPayloads()[0].GetData(), &commit))
			}
		}
		return commit.Commit != nil
	})
	run.kill()
	must(t, blocking.Rollback())
	s, err := store.Open(t.Context(), "", p.home)
	must(t, err)
	defer func() { _ = s.Close() }()
	must(t, s.Commit(t.Context(), store.Turn{
		By:  store.Attempt{Owner: store.Owner{Workflow: "r", FirstRun: execution}, Execution: execution, Step: commit.Step},
		Key: commit.Run.Key, Session: commit.Run.Session, Locked: commit.Commit.Locked, Release: commit.Commit.Release,
	}))

	p.orch("cancel", "r").wantReply("run r had already completed")
}

func currentEvents(t *testing.T, server client.Client, id string) (events []*historypb.HistoryEvent) {
	t.Helper()
	for all := server.GetWorkflowHistory(t.Context(), id, "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); all.HasNext(); {
		event, err := all.Next()
		must(t, err)
		events = append(events, event)
	}
	return events
}
