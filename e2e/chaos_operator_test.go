//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/testkit/nemesis"
)

const (
	// turnsAtOnce are started together in a session, so that some have to wait in its line.
	turnsAtOnce = 3
	// chaosRollover gives a turn a few executions, for resets to go back over.
	chaosRollover = 60
	// lookEvery is how often an operator asks Temporal about its run.
	lookEvery = time.Second
)

// converse starts turns in one session until the storm is over, and returns when all have ended.
func (s *storm) converse(ctx context.Context, session int) {
	fates := nemesis.NewFates(s.seed, session)
	for turn := 0; s.world.now() < s.size.lasts; {
		var attending sync.WaitGroup
		for range turnsAtOnce {
			turn++
			name := s.sessionName(session)
			o := &operator{storm: s, fate: fates.Next(), run: &nemesis.Run{ID: fmt.Sprint(name, turn), Session: name, Lives: []nemesis.Life{{}}}}
			o.startRun(ctx)
			attending.Go(func() { o.attend(ctx) })
			o.awaitPlaceInLine(ctx)
			if s.world.now() >= s.size.lasts {
				break
			}
		}
		attending.Wait()
	}
}

// operator does to one run what its fate says, one thing at a time, and logs what it is told.
type operator struct {
	*storm
	fate     nemesis.Fate
	run      *nemesis.Run
	answered []string // the requests of this life
	answers  int      // in all lives
	left     atomic.Bool
}

// insist repeats a request until it succeeds, since the server may be restarting. It reports whether it did.
func (o *operator) insist(ctx context.Context, request func(context.Context) error) bool {
	for {
		err := request(ctx)
		if err == nil {
			return true
		}
		if ctx.Err() != nil {
			o.t.Logf("gave up a request about %s: %v", o.run.ID, err)
			return false
		}
		time.Sleep(lookEvery)
	}
}

// note changes the run's current life in the log.
func (o *operator) note(change func(*nemesis.Life)) {
	o.world.update(func() { change(&o.run.Lives[len(o.run.Lives)-1]) })
}

func (o *operator) startRun(ctx context.Context) {
	o.world.update(func() { o.world.log.Runs = append(o.world.log.Runs, o.run) })
	o.world.arrive(o.run.ID, nemesis.Call{Kind: nemesis.Start})
	options := client.StartWorkflowOptions{ID: o.run.ID, TaskQueue: o.queue, WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE}
	o.insist(ctx, func(ctx context.Context) error {
		_, err := o.server.ExecuteWorkflow(ctx, options, "Chaos", o.run.ID, contract.Options{Session: o.run.Session, RolloverEvents: chaosRollover})
		return err
	})
}

// awaitPlaceInLine returns once the session knows of the run. Until then a later turn may rightly pass it.
func (o *operator) awaitPlaceInLine(ctx context.Context) {
	for ctx.Err() == nil && !o.left.Load() {
		time.Sleep(lookEvery)
		if len(o.world.callsOf(o.run)) > 1 || o.waitsInLine(ctx) {
			return
		}
	}
}

func (o *operator) waitsInLine(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var progress contract.Progress
	answer, err := o.server.QueryWorkflow(ctx, o.run.ID, "", contract.StatusQuery)
	return err == nil && answer.Get(&progress) == nil && progress.LockedBy != ""
}

func (o *operator) attend(ctx context.Context) {
	defer o.left.Store(true)
	seen := 0
	for _, act := range o.fate.Acts {
		ended := o.watch(ctx, func() bool {
			return slices.ContainsFunc(o.world.callsOf(o.run)[seen:], func(call nemesis.Call) bool { return call.Kind == act.After })
		})
		time.Sleep(act.Lag)
		if act.Reset {
			o.reset(ctx, act)
		} else if !ended {
			o.cancel()
		}
		seen = len(o.world.callsOf(o.run))
	}
	o.watch(ctx, func() bool { return false })
}

// watch answers the run's requests until a cue comes or the run ends.
func (o *operator) watch(ctx context.Context, cue func() bool) (ended bool) {
	for looked := time.Now(); ctx.Err() == nil && !cue(); time.Sleep(50 * time.Millisecond) {
		if time.Since(looked) < lookEvery {
			continue
		}
		if o.look(ctx) {
			return true
		}
		looked = time.Now()
	}
	return false
}

func (o *operator) look(ctx context.Context) (ended bool) {
	described, err := o.server.DescribeWorkflowExecution(ctx, o.run.ID, "")
	if err != nil {
		return false
	}
	switch info := described.GetWorkflowExecutionInfo(); info.GetStatus() {
	case enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, enumspb.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW:
		for _, request := range requestsIn(info) {
			o.answer(ctx, request)
		}
		return false
	default:
		return o.noteEnd(ctx, info)
	}
}

// requestsIn gives the open requests for approval that a run's memo lists.
func requestsIn(info *workflowpb.WorkflowExecutionInfo) (requests []effect.Approval) {
	_ = json.Unmarshal(info.GetMemo().GetFields()[contract.MemoApprovals].GetData(), &requests) // a run that never asked has none
	return requests
}

var chaosOrder = regexp.MustCompile(`order=(no\d+)`)

func (o *operator) answer(ctx context.Context, request effect.Approval) {
	if slices.Contains(o.answered, request.ID) {
		return
	}
	o.answered = append(o.answered, request.ID)
	given := nemesis.Answer{At: o.world.now()}
	if order := chaosOrder.FindStringSubmatch(request.Summary); request.Kind == "repeat" && order != nil {
		given.Order = order[1]
		given.Approve = o.fate.Approves(o.answers)
	} else {
		o.t.Errorf("%s asked for %+v", o.run.ID, request)
	}
	o.answers++
	o.note(func(life *nemesis.Life) { life.Answers = append(life.Answers, given) })
	if err := o.server.SignalWorkflow(ctx, o.run.ID, "", contract.ApprovalSignal, effect.Answer{ID: request.ID, Approve: given.Approve}); err != nil {
		o.answered = o.answered[:len(o.answered)-1] // the next look shows whether it is still open
	}
}

func (o *operator) noteEnd(ctx context.Context, info *workflowpb.WorkflowExecutionInfo) (noted bool) {
	end := nemesis.End{Status: nemesis.Completed, At: o.world.clock(info.GetCloseTime().AsTime())}
	var result json.RawMessage
	err := o.server.GetWorkflow(ctx, o.run.ID, info.GetExecution().GetRunId()).Get(ctx, &result)
	failure, failed := errors.AsType[*temporal.ApplicationError](err)
	switch {
	case err == nil:
		if err := json.Unmarshal(result, &end.Reply); err != nil {
			o.t.Errorf("%s replied %s: %v", o.run.ID, result, err)
		}
	case temporal.IsCanceledError(err), temporal.IsTerminatedError(err): // orch cancel terminates a run that no worker serves
		end.Status = nemesis.Canceled
	case failed:
		end.Status = nemesis.Failed
		end.Kind = failure.Type()
		end.Message = failure.Message()
		end.ForLack = namesLack(end.Message)
	default:
		return false
	}
	o.note(func(life *nemesis.Life) { life.End = end })
	return true
}

func (o *operator) cancel() {
	o.note(func(life *nemesis.Life) { life.CancelAsked = true })
	var said report
	// The command prints nothing if it finds a server down.
	_ = json.Unmarshal([]byte(o.orch("cancel", o.run.ID, "--json").stdout), &said)
	o.note(func(life *nemesis.Life) { life.SaidCanceled = said.Status == "canceled" })
}

func (o *operator) reset(ctx context.Context, act nemesis.Act) {
	var (
		execution string
		point     *historypb.HistoryEvent
	)
	found := o.insist(ctx, func(ctx context.Context) (err error) {
		execution, point, err = o.resetPoint(ctx, act)
		return err
	})
	if !found {
		return
	}
	request := resetRequest(o.run.ID, execution, point)
	request.RequestId = fmt.Sprint(o.run.ID, "-reset-", len(o.run.Lives))
	// A request that seems to fail may have been carried out, so each one begins a life.
	o.insist(ctx, func(ctx context.Context) error {
		life := nemesis.Life{Reset: nemesis.Span{From: o.world.now()}, Point: o.world.clock(point.GetEventTime().AsTime())}
		_, err := o.server.ResetWorkflowExecution(ctx, request)
		life.Reset.To = o.world.now()
		o.world.update(func() { o.run.Lives = append(o.run.Lives, life) })
		return err
	})
	o.answered = nil
}

func resetRequest(id, execution string, point *historypb.HistoryEvent) *workflowservice.ResetWorkflowExecutionRequest {
	return &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: client.DefaultNamespace, WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: id, RunId: execution},
		WorkflowTaskFinishEventId: point.GetEventId(), Reason: "a test",
	}
}

// resetPoint gives the end of the workflow task that an act goes back to.
func (o *operator) resetPoint(ctx context.Context, act nemesis.Act) (execution string, point *historypb.HistoryEvent, err error) {
	described, err := o.server.DescribeWorkflowExecution(ctx, o.run.ID, "")
	if err != nil {
		return "", nil, err
	}
	execution = described.GetWorkflowExecutionInfo().GetExecution().GetRunId()
	for rollovers := 0; ; rollovers++ {
		events, err := eventsOf(ctx, o.server, o.run.ID, execution)
		if err != nil {
			return "", nil, err
		}
		previous := events[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId()
		tasks := eventsOfType(events, enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED)
		switch {
		case len(tasks) > 0 && (rollovers >= act.Rollovers || previous == ""):
			return execution, tasks[int(act.Point*float64(len(tasks)))], nil
		case previous == "":
			return "", nil, errors.New("it has finished no workflow task")
		}
		execution = previous
	}
}

func eventsOf(ctx context.Context, server client.Client, id, execution string) (events []*historypb.HistoryEvent, err error) {
	for history := server.GetWorkflowHistory(ctx, id, execution, false, 0); history.HasNext(); {
		event, err := history.Next()
		if err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}

func eventsOfType(events []*historypb.HistoryEvent, kind enumspb.EventType) []*historypb.HistoryEvent {
	return slices.DeleteFunc(slices.Clone(events), func(event *historypb.HistoryEvent) bool { return event.GetEventType() != kind })
}
