package workflows

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

const (
	heartbeatTimeout = 8 * time.Second // unless the run has pinned another
	modelDeadline    = time.Hour
	toolDeadline     = 11 * time.Minute // a little more than a worker gives a tool
	toolAttempts     = 6
	storeAttempts    = 25 // about ten minutes
	longestRetryGap  = 30 * time.Second
)

// job is an effect that runs as an activity.
type job struct {
	effect.Effect
	traits        ir.Traits // of its tool
	deferrals     int       // how often a worker could not start it
	moves         int       // how often its host was gone
	refusals      int       // by workers that lacked something
	lastOffer     bool
	id            string // of an activity that is no step
	queue, keeper string // see affinity
}

type flight struct {
	job
	future   workflow.Future
	cancel   workflow.CancelFunc
	canceled bool
}

func retries(attempts int32) *temporal.RetryPolicy {
	return &temporal.RetryPolicy{
		InitialInterval: 200 * time.Millisecond, MaximumInterval: longestRetryGap, MaximumAttempts: attempts,
		NonRetryableErrorTypes: []string{effect.NotStarted, effect.Unable},
	}
}

// pinOptions are for the first activity of a run, or of a retry.
func pinOptions(purpose string) workflow.ActivityOptions {
	return workflow.ActivityOptions{
		ActivityID: "pin", Summary: summary(purpose),
		StartToCloseTimeout: toolDeadline, HeartbeatTimeout: heartbeatTimeout,
		RetryPolicy: retries(0), // a run may wait for its agent's worker; the activity bounds its own failures
	}
}

func (d *driver) activityOptions(j job) workflow.ActivityOptions {
	options := workflow.ActivityOptions{
		ActivityID: cmp.Or(j.id, strconv.Itoa(j.Step)), Summary: summary(j.Summary), TaskQueue: j.queue,
		StartToCloseTimeout: toolDeadline, RetryPolicy: retries(storeAttempts),
		HeartbeatTimeout: cmp.Or(time.Duration(d.pinned.HeartbeatTimeoutMS)*time.Millisecond, heartbeatTimeout),
	}
	if j.queue != "" {
		options.ScheduleToStartTimeout = hostPatience
	}
	if j.deferrals > 0 {
		options.ActivityID += "." + strconv.Itoa(j.deferrals)
	}
	// A worker that has handed a call back would otherwise draw it, or the search for another host, each time.
	options.DisableEagerExecution = j.deferrals > 0 || j.Affinity != nil && d.affinity.searches > 1
	switch {
	case j.Model != nil:
		options.StartToCloseTimeout, options.RetryPolicy = modelDeadline, retries(1)
	case j.Tool != nil && j.Tool.NeverAgain:
		// An eager start is not durable until the workflow task's reply has reached the worker.
		options.RetryPolicy, options.DisableEagerExecution, options.WaitForCancellation = retries(1), true, true
	case j.Tool != nil && !j.traits.Memory:
		options.RetryPolicy = retries(toolAttempts)
		options.WaitForCancellation = j.Tool.Writes && d.machine.Version.Has(rules.WritesEndFirst)
	}
	return options
}

func (d *driver) launch() {
	for len(d.queue) > 0 && len(d.flights) < maxInFlight && d.task.launches < maxInFlight {
		d.task.launches++ // a cancelled one frees its place at once, but still adds to the task's size
		j, ok := d.affinity.route(d.queue[0])
		d.queue = d.queue[1:]
		if !ok {
			continue
		}
		ctx, cancel := workflow.WithCancel(workflow.WithActivityOptions(d.ctx, d.activityOptions(j)))
		d.flights = append(d.flights, &flight{job: j, future: workflow.ExecuteActivity(ctx, j.Name, d.request(j)), cancel: cancel})
	}
}

func (d *driver) request(j job) effect.Request {
	return effect.Request{Effect: j.Effect, Run: effect.Run{
		Program: d.pinned.Program, Store: d.pinned.Store, Session: d.session(), Revealed: d.machine.RevealedNames(),
		Key: fmt.Sprintf("%s-%d", d.firstRun, j.KeyStep()), Execution: d.execution, Digest: d.digest, Keeper: j.keeper,
		Machine: d.machine.Version, Patient: d.isPatient(j), TimeoutInMS: d.nextTimeout(),
	}}
}

// take reads an activity's result, and adds it to the digest.
func take[T any](d *driver, future workflow.Future, into *T) error {
	var raw converter.RawValue
	if err := future.Get(d.ctx, &raw); err != nil {
		return err
	}
	d.absorb(raw.Payload().GetData())
	return decode(raw, into)
}

func (d *driver) absorb(data []byte) {
	sum := sha256.New()
	sum.Write([]byte(d.digest))
	sum.Write(data)
	d.digest = hex.EncodeToString(sum.Sum(nil)[:12])
}

func (d *driver) takeResults() {
	d.flights = slices.DeleteFunc(d.flights, func(f *flight) bool {
		if !f.future.IsReady() {
			return false
		}
		d.land(f)
		return true
	})
}

func (d *driver) land(f *flight) {
	var result effect.Result
	err := take(d, f.future, &result)
	f.cancel() // frees its context
	if err != nil {
		result = effect.Result{Lost: d.whyLost(err)}
	}
	switch refusal := d.handedBack(err); {
	case f.canceled && (refusal != nil || neverStarted(err) || result.Notice != nil):
		d.resolve(f.Step, effect.Result{Unsent: true})
	case refusal != nil && refusal.Type() == effect.Unable:
		d.passOn(f.job, refusal.Message())
	case refusal != nil:
		d.postpone(f.job, refusal.Message())
	case neverStarted(err):
		d.move(f.job)
	case result.Notice != nil:
		d.takeReset(f.job, result.Notice)
	case f.Affinity != nil:
		d.foundHost(result)
	case result.Stored != nil:
		d.affinity.note(f.job, result)
		d.stored = append(d.stored, storedResult{f.Step, *result.Stored})
	default:
		d.affinity.note(f.job, result)
		d.resolve(f.Step, result)
	}
}

func (d *driver) whyLost(err error) string {
	var (
		timeout *temporal.TimeoutError
		failed  *temporal.ApplicationError
	)
	switch {
	case errors.As(err, &timeout):
		return "its worker stopped answering"
	case temporal.IsCanceledError(err):
		return "it was cancelled"
	case errors.As(err, &failed):
		return value.Clip(failed.Message(), maxMemoText)
	case d.machine.Version.Has(rules.OwnWords):
		workflow.GetLogger(d.ctx).Warn("an activity failed", "error", err)
		return "its worker failed, and the worker's log has the cause"
	}
	return value.Clip(err.Error(), maxMemoText)
}
