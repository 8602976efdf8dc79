//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
)

// listenerSkills wait for events named n. The skill gated fails after its approval, until marks[1] is mended.
const listenerSkills = `
    skill collect(count: int) -> str {
        var heard = ""
        repeat count {
            let n = receive as int "n"
            heard += "{n} "
        }
        return heard
    }
    skill hurried() -> str {
        try {
            let n = receive as int "n" with { timeout: 15s }
            return "{n}"
        } catch e { return e.kind }
    }
    skill gated() -> str {
        approve("go on")
        let marks = ["heard"]
        let mark = marks[1]
        let first = receive as int "n"
        let second = receive as int "n"
        return "{mark} {first} {second}"
    }`

// listener is a worker that serves those skills, and a client of its server.
type listener struct {
	*project
	worker *process
	server client.Client
}

func newListener(t *testing.T) listener {
	program := mockAgent(listenerSkills, "text")
	p := newProject(t, files{"main.orch": program, "mended.orch": strings.Replace(program, "marks[1]", "marks[0]", 1)})
	p.orch("deploy", "main.orch").wantCode(0)
	worker, server := p.workerAndClient()
	return listener{p, worker, server}
}

func (l listener) begin(id, skill, args string, options contract.Options) {
	l.t.Helper()
	start := client.StartWorkflowOptions{ID: id, TaskQueue: "orchard"}
	_, err := l.server.ExecuteWorkflow(l.t.Context(), start, "Probe."+skill, json.RawMessage(args), options)
	must(l.t, err)
}

func numberEvent(id, value string) effect.Letter {
	return effect.Letter{ID: id, Name: "n", Value: effect.JSON(value)}
}

func eventUpdate(run string, event effect.Letter) client.UpdateWorkflowOptions {
	return client.UpdateWorkflowOptions{
		WorkflowID: run, UpdateName: string(effect.EventLetter), Args: []any{event}, WaitForStage: client.WorkflowUpdateStageCompleted,
	}
}

func (l listener) update(run string, event effect.Letter) (receipt effect.Receipt, err error) {
	ctx, cancel := context.WithTimeout(l.t.Context(), patience)
	defer cancel()
	handle, err := l.server.UpdateWorkflow(ctx, eventUpdate(run, event))
	if err == nil {
		err = handle.Get(ctx, &receipt)
	}
	return receipt, err
}

// updateWithStart starts a run that collects one event, and has the Update reach its first workflow task.
func (l listener) updateWithStart(run string, event effect.Letter) (receipt effect.Receipt, err error) {
	ctx, cancel := context.WithTimeout(l.t.Context(), patience)
	defer cancel()
	start := client.StartWorkflowOptions{ID: run, TaskQueue: "orchard", WorkflowIDConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_FAIL}
	handle, err := l.server.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{
		StartWorkflowOperation: l.server.NewWithStartWorkflowOperation(start, "Probe.collect", json.RawMessage(`{"count": 1}`)),
		UpdateOptions:          eventUpdate(run, event),
	})
	if err == nil {
		err = handle.Get(ctx, &receipt)
	}
	return receipt, err
}

// wantFate sends an event as an Update. It may be called from any goroutine.
func (l listener) wantFate(run string, event effect.Letter, fates ...effect.Fate) {
	l.t.Helper()
	if receipt, err := l.update(run, event); err != nil || !slices.Contains(fates, receipt.Fate) {
		l.t.Errorf("the event %s gave %+v and %v, want one of %v", event.ID, receipt, err, fates)
	}
}

func (l listener) signal(run string, event effect.Letter) {
	l.t.Helper()
	must(l.t, l.server.SignalWorkflow(l.t.Context(), run, "", string(effect.EventLetter), event))
}

func awaitReceive(worker *process, server client.Client, run string) {
	worker.t.Helper()
	worker.until("the wait for an event", func() bool {
		var waiting []effect.Receive
		described, err := server.DescribeWorkflow(worker.t.Context(), run, "")
		return err == nil && described.GetMemoValue(contract.MemoEvents, &waiting) == nil && len(waiting) > 0
	})
}

func TestUpdatesMayComeWithTheStart(t *testing.T) {
	t.Parallel()
	l := newListener(t)
	if receipt, err := l.updateWithStart("together", numberEvent("", "1")); err != nil || receipt.Fate == effect.Unused {
		t.Fatalf("an Update with the start gave %+v and %v", receipt, err)
	}
	wantOutcome(t, l.server, "together", "1 ")

	var refusal *temporal.ApplicationError
	receipt, err := l.updateWithStart("misfit", numberEvent("", `"many"`))
	if !errors.As(err, &refusal) || refusal.Type() != contract.RefusedLetter || !strings.Contains(refusal.Message(), "many") {
		t.Fatalf("a bad Update with the start gave %+v and %v", receipt, err)
	}
	l.wantFate("misfit", numberEvent("", "2"), effect.Used, effect.Kept)
	wantOutcome(t, l.server, "misfit", "2 ")
	for _, run := range []string{"together", "misfit"} {
		l.orch("audit", run).wantCode(0)
	}
}

func TestARunThatPinsAnswersTheQueryAndHoldsAnUpdate(t *testing.T) {
	t.Parallel()
	p, g := counterProject(t)
	p.write(files{"probe.orch": mockAgent(listenerSkills, "text")})
	worker, server := p.workerAndClient("--agents", ".", "--max-activities", "1")
	l := listener{p, worker, server}
	// This model call takes the only slot, so the next run cannot pin its program.
	p.orch("start", "Counter", "-t", "slow").wantCode(0)
	g.await(worker, 1)
	l.begin("held", "collect", `{"count": 1}`, contract.Options{})

	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	options := eventUpdate("held", numberEvent("", "4"))
	options.WaitForStage = client.WorkflowUpdateStageAccepted
	update, err := server.UpdateWorkflow(ctx, options)
	must(t, err)
	answer, err := server.QueryWorkflow(ctx, "held", "", contract.StatusQuery)
	must(t, err)
	var progress contract.Progress
	must(t, answer.Get(&progress))
	if !slices.Equal(progress.Pending, []string{"the run's program"}) {
		t.Errorf("the status is %+v", progress)
	}

	g.open()
	must(t, update.Get(ctx, nil))
	wantOutcome(t, server, "held", "4 ")
}

func TestUpdatesAroundRolloversCountOnceAndInOrder(t *testing.T) {
	t.Parallel()
	const senders, each = 3, 4
	l := newListener(t)
	l.begin("busy", "collect", fmt.Sprintf(`{"count": %d}`, senders*each+1), contract.Options{RolloverEvents: 1})
	var sending sync.WaitGroup
	for sender := 1; sender <= senders; sender++ {
		sending.Go(func() {
			for i := range each {
				number := fmt.Sprintf("%d%d", sender, i)
				l.wantFate("busy", numberEvent(number, number), effect.Used, effect.Kept)
				l.wantFate("busy", numberEvent(number, number), effect.Duplicate)
			}
		})
	}
	sending.Wait()
	l.wantFate("busy", numberEvent("last", "99"), effect.Used, effect.Kept)

	reply, err := outcomeOf(t, l.server, "busy")
	must(t, err)
	// A stable sort by sender leaves each sender's events in the order in which the run took them.
	heard := strings.Fields(reply)
	slices.SortStableFunc(heard, func(a, b string) int { return strings.Compare(a[:1], b[:1]) })
	if strings.Join(heard, " ") != "10 11 12 13 20 21 22 23 30 31 32 33 99" {
		t.Errorf("the run heard %s", reply)
	}
	if executions := len(exportChain(t, l.server, "busy")); executions < each {
		t.Errorf("%d executions prove little", executions)
	}
	l.orch("audit", "busy").wantCode(0)
}

func TestHistoryDecidesIfAnEventWasLate(t *testing.T) {
	t.Parallel()
	l := newListener(t)
	runs := []string{"timely", "late"}
	for _, run := range runs {
		l.begin(run, "hurried", `{}`, contract.Options{})
	}
	for _, run := range runs {
		awaitReceive(l.worker, l.server, run)
	}
	l.worker.kill()

	l.signal("timely", numberEvent("", "1"))
	for _, run := range runs {
		eventually(t, "the deadline", func() bool { return timerFired(currentEvents(t, l.server, run)) })
	}
	l.signal("late", numberEvent("", "2"))

	l.start("worker")
	wantOutcome(t, l.server, "timely", "1")
	wantOutcome(t, l.server, "late", "timeout")
	if unused := unusedOf(t, l.server, "late"); unused.Count != 1 {
		t.Errorf("the late event is not reported: %+v", unused)
	}
	for _, run := range runs {
		l.orch("audit", run).wantCode(0)
	}
}

func unusedOf(t *testing.T, server client.Client, run string) (unused contract.Unused) {
	t.Helper()
	described, err := server.DescribeWorkflow(t.Context(), run, "")
	must(t, err)
	must(t, described.GetMemoValue(contract.MemoUnused, &unused))
	return unused
}

func TestAnEarlyEventOutlivesARetryAndAnUpgrade(t *testing.T) {
	t.Parallel()
	l := newListener(t)
	runs := []string{"retried", "upgraded"}
	for _, run := range runs {
		l.begin(run, "gated", `{}`, contract.Options{RolloverEvents: 1})
		awaitApproval(l.worker, l.server, run)
		l.wantFate(run, numberEvent("early", "1"), effect.Kept)
	}

	signalApproval(l.worker, l.server, "retried")
	if reply, err := outcomeOf(t, l.server, "retried"); err == nil {
		t.Fatalf("the run did not fail, and gave %q", reply)
	}
	retry := l.start("retry", "retried", "--to", "mended.orch")
	awaitReceive(retry, l.server, "retried")

	l.orch("upgrade", "upgraded", "--to", "mended.orch").wantReply("run upgraded has moved")
	signalApproval(l.worker, l.server, "upgraded")

	for _, run := range runs {
		l.wantFate(run, numberEvent("early", "7"), effect.Duplicate)
		l.wantFate(run, numberEvent("next", "2"), effect.Used, effect.Kept)
		wantOutcome(t, l.server, run, "heard 1 2")
		l.orch("audit", run).wantCode(0)
	}
	retry.wait().wantReply("heard 1 2")
}
