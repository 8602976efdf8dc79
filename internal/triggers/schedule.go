package triggers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	schedulepb "go.temporal.io/api/schedule/v1"
	"go.temporal.io/api/serviceerror"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/converter"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/runs"
)

const (
	// catchUp is how late a tick may still be taken, after the server was down.
	catchUp = 10 * time.Minute
	// A workflow task that a killed process held is handed out again after taskTimeout.
	taskTimeout  = 5 * time.Second
	syncPatience = time.Minute
	syncPause    = 50 * time.Millisecond
	// memoSchedule holds the timing as the program has it, since the server rewrites a spec.
	memoSchedule = "schedule"
)

func (a *Agent) scheduleID() string { return "orchard-" + a.Name }

// described is a Schedule as the server has it; nil if there is none.
type described = *workflowservice.DescribeScheduleResponse

// Sync creates, changes or removes the agent's Schedule, whose runs go to the queue, and then does SyncPause.
func (a *Agent) Sync(ctx context.Context, queue string) error {
	return a.converge(ctx, func(ctx context.Context, want Standing, have described) (bool, error) {
		if changed, err := a.mendSchedule(ctx, want, have, queue); changed || err != nil {
			return changed, err
		}
		return a.mendPause(ctx, want, have)
	})
}

// SyncPause pauses the Schedule at the cap, and lifts that pause, but no other, once there is room.
func (a *Agent) SyncPause(ctx context.Context) error { return a.converge(ctx, a.mendPause) }

// converge mends until there is nothing to mend. Each writer looks again after its
// write, so however many race, the last leaves the Schedule as the store has it.
func (a *Agent) converge(ctx context.Context, mend func(context.Context, Standing, described) (changed bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, syncPatience)
	defer cancel()
	for pause := syncPause; ; pause = min(2*pause, time.Second) {
		want, err := a.Standing(ctx)
		if err != nil {
			return err
		}
		have, err := a.Client.WorkflowService().DescribeSchedule(ctx, &workflowservice.DescribeScheduleRequest{Namespace: a.Namespace, ScheduleId: a.scheduleID()})
		changed := false
		if err == nil || is[*serviceerror.NotFound](err) {
			changed, err = mend(ctx, want, have)
		}
		if err == nil && !changed {
			return nil
		}
		if err == nil || mayPass(err) {
			select {
			case <-time.After(pause):
				continue
			case <-ctx.Done():
				err = errors.Join(err, ctx.Err())
			}
		}
		return fmt.Errorf("updating the schedule of %s: %w", a.Name, err)
	}
}

func is[E error](err error) bool { return errors.As(err, new(E)) }

// mayPass reports whether an error comes of a race with another writer, or of a busy server.
func mayPass(err error) bool {
	return is[*serviceerror.NotFound](err) || is[*serviceerror.WorkflowExecutionAlreadyStarted](err) || is[*serviceerror.AlreadyExists](err) ||
		is[*serviceerror.FailedPrecondition](err) || is[*serviceerror.WorkflowNotReady](err) ||
		is[*serviceerror.Unavailable](err) || is[*serviceerror.ResourceExhausted](err) || is[*serviceerror.DeadlineExceeded](err)
}

// mendSchedule goes below the SDK, whose Update sends no conflict token and so could undo a pause.
func (a *Agent) mendSchedule(ctx context.Context, want Standing, have described, queue string) (changed bool, err error) {
	service, handler := a.Client.WorkflowService(), want.Handler(ir.OnSchedule)
	if handler == nil {
		if have != nil {
			_, err = service.DeleteSchedule(ctx, &workflowservice.DeleteScheduleRequest{Namespace: a.Namespace, ScheduleId: a.scheduleID()})
		}
		return have != nil, err
	}
	action, timing := have.GetSchedule().GetAction().GetStartWorkflow(), ""
	_ = converter.GetDefaultDataConverter().FromPayload(action.GetMemo().GetFields()[memoSchedule], &timing) // if unreadable, it is replaced
	if timing == Timing(handler) && action.GetTaskQueue().GetName() == queue {
		return false, nil
	}
	schedule, err := a.schedule(handler, queue)
	if err != nil {
		return false, err
	}
	if have == nil {
		if want.Capped() {
			schedule.State = &schedulepb.ScheduleState{Paused: true, Notes: want.Note()}
		}
		_, err = service.CreateSchedule(ctx, &workflowservice.CreateScheduleRequest{
			Namespace: a.Namespace, ScheduleId: a.scheduleID(), Schedule: schedule, RequestId: rand.Text(),
		})
		return true, err
	}
	schedule.State = have.GetSchedule().GetState()
	_, err = service.UpdateSchedule(ctx, &workflowservice.UpdateScheduleRequest{
		Namespace: a.Namespace, ScheduleId: a.scheduleID(), Schedule: schedule, RequestId: rand.Text(), ConflictToken: have.GetConflictToken(),
	})
	return true, err
}

func (a *Agent) mendPause(ctx context.Context, want Standing, have described) (changed bool, err error) {
	var patch schedulepb.SchedulePatch
	switch state := have.GetSchedule().GetState(); {
	case have != nil && want.Capped() && !state.GetPaused():
		patch.Pause = want.Note()
	case !want.Capped() && state.GetPaused() && strings.HasPrefix(state.GetNotes(), pausedByCap):
		patch.Unpause = "The spend cap has room again."
	default:
		return false, nil
	}
	_, err = a.Client.WorkflowService().PatchSchedule(ctx, &workflowservice.PatchScheduleRequest{
		Namespace: a.Namespace, ScheduleId: a.scheduleID(), Patch: &patch, RequestId: rand.Text(),
	})
	return true, err
}

// schedule names no version, so that each tick runs the current one.
func (a *Agent) schedule(handler *ir.Handler, queue string) (*schedulepb.Schedule, error) {
	input, inputErr := converter.GetDefaultDataConverter().ToPayloads("", Options(ir.OnSchedule))
	timing, timingErr := converter.GetDefaultDataConverter().ToPayload(Timing(handler))
	origin, originErr := converter.GetDefaultDataConverter().ToPayload(runs.Origin{Session: Options(ir.OnSchedule).Session})
	spec := &schedulepb.ScheduleSpec{TimezoneName: handler.TimeZone}
	if handler.Cron != "" {
		spec.CronString = cronStrings(handler.Cron)
	} else {
		spec.Interval = []*schedulepb.IntervalSpec{{Interval: durationpb.New(interval(handler))}}
	}
	return &schedulepb.Schedule{
		Spec:     spec,
		Policies: &schedulepb.SchedulePolicies{OverlapPolicy: enumspb.SCHEDULE_OVERLAP_POLICY_SKIP, CatchupWindow: durationpb.New(catchUp)},
		Action: &schedulepb.ScheduleAction{Action: &schedulepb.ScheduleAction_StartWorkflow{StartWorkflow: &workflowpb.NewWorkflowExecutionInfo{
			WorkflowId:          a.Name + "-tick", // the server adds the time
			WorkflowType:        &commonpb.WorkflowType{Name: a.Name},
			TaskQueue:           &taskqueuepb.TaskQueue{Name: queue, Kind: enumspb.TASK_QUEUE_KIND_NORMAL},
			Input:               input,
			WorkflowTaskTimeout: durationpb.New(taskTimeout),
			Memo:                &commonpb.Memo{Fields: map[string]*commonpb.Payload{memoSchedule: timing, runs.MemoOrigin: origin}},
		}}},
	}, errors.Join(inputErr, timingErr, originErr)
}

// Timing words when a schedule ticks.
func Timing(handler *ir.Handler) string {
	if handler.Cron == "" {
		return "every " + interval(handler).String()
	}
	return strings.TrimSpace("cron " + handler.Cron + " " + handler.TimeZone)
}

// interval rounds up to whole seconds, in which Temporal counts.
func interval(handler *ir.Handler) time.Duration {
	const longest = 200 * 365 * 24 * 3600 // seconds; a Duration holds little more
	return time.Duration(min((handler.EveryMS-1)/1000+1, longest)) * time.Second
}

// cronStrings says the same to Temporal. Given both days of the month and of
// the week, cron takes a day that matches either, but Temporal only one that matches both.
func cronStrings(cron string) []string {
	f := strings.Fields(strings.ReplaceAll(cron, "?", "*"))
	if len(f) != 5 || f[2][0] == '*' || f[4][0] == '*' {
		return []string{strings.Join(f, " ")}
	}
	return []string{strings.Join([]string{f[0], f[1], f[2], f[3], "*"}, " "), strings.Join([]string{f[0], f[1], "*", f[3], f[4]}, " ")}
}
