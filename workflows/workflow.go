// Package workflows drives the machine in a Temporal workflow: each effect goes
// out as an activity, a timer or a request for approval, and its result comes back in.
//
// Register is for this module only, and may change. To embed a worker, use package worker.
package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/lru"
)

const (
	programCacheBytes = 32 << 20
	maxSessionName    = 256
	maxInlineResult   = 1 << 20
	maxMemoText       = 8 << 10
)

// Registry is a worker or a replayer.
type Registry interface {
	RegisterDynamicWorkflow(workflow any, options workflow.DynamicRegisterOptions)
}

// Register adds the one workflow that serves every type: Agent and Agent.skill.
func Register(r Registry, hooks contract.Hooks) {
	h := &runner{hooks: hooks, programs: lru.New[*ir.Program](programCacheBytes)}
	r.RegisterDynamicWorkflow(h.execute, workflow.DynamicRegisterOptions{})
}

// runner is what the runs on one worker share.
type runner struct {
	hooks    contract.Hooks
	programs *lru.Cache[*ir.Program] // by the hash of the bytes decoded, so it cannot change a run
}

// carried is what a run takes into its next execution, after the input, the options and what it pinned.
type carried struct {
	Machine  json.RawMessage `json:"machine"`
	Records  []effect.Record `json:"records,omitempty"`
	Digest   string          `json:"digest"`
	Affinity affinity        `json:"host,omitzero"`
	Woken    bool            `json:"woken,omitempty"`
	Stored   []storedResult  `json:"stored,omitempty"`
	Upgrades []contract.Move `json:"upgrades,omitempty"`
	FirstRun string          `json:"first_run,omitempty"`
	// Execution is the run ID that the last execution believed it had. If that is wrong, it was reset and never knew.
	Execution string `json:"execution,omitempty"`
	// A fork's first execution gets a contract.Fork in this place, which has Machine and the next three fields.
	Forked          bool             `json:"forked,omitempty"`
	Given           []contract.Given `json:"given,omitempty"`
	NothingToRepeat bool             `json:"nothing_to_repeat,omitempty"`
}

func (h *runner) execute(ctx workflow.Context, args converter.EncodedValues) (result converter.RawValue, err error) {
	defer func() { h.showFailure(ctx, err) }()
	var inputs [4]converter.RawValue
	if args.HasValues() { // The Temporal UI sends none for an empty Data box.
		if err := args.Get(&inputs[0], &inputs[1], &inputs[2], &inputs[3]); err != nil {
			return result, badInput(err)
		}
	}
	d := newDriver(ctx, h)
	if err := workflow.SetQueryHandler(d.ctx, contract.StatusQuery, d.status); err != nil {
		return result, err
	}
	if err := d.openMail(); err != nil {
		return result, err
	}
	result, err = d.execute(inputs)
	d.closeMail(err)
	return result, err
}

func (d *driver) execute(inputs [4]converter.RawValue) (result converter.RawValue, err error) {
	var input json.RawMessage
	if err := decode(inputs[0], &input); err != nil {
		return result, badInput(fmt.Errorf("the first input must be JSON: %w", err))
	}
	if err := decode(inputs[1], &d.options); err != nil {
		return result, badInput(fmt.Errorf(`the second input must be an object such as {"session": "name"}: %w`, err))
	}
	if len(d.options.Session) > maxSessionName {
		return result, badInput(fmt.Errorf("a session's name may have at most %d bytes", maxSessionName))
	}
	switch {
	case inputs[3].Payload() != nil:
		err = d.resume(inputs[2], inputs[3])
	case d.options.Retry != nil:
		err = d.retry()
	default:
		err = d.start(input)
	}
	if err != nil {
		return result, err
	}
	return d.drive()
}

func (h *runner) showFailure(ctx workflow.Context, err error) {
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok && h.hooks.Failed != nil && !workflow.IsReplaying(ctx) {
		var trace contract.Trace
		_ = failed.Details(&trace) // not every failure has a place
		h.hooks.Failed(workflow.GetInfo(ctx).WorkflowExecution.ID, failed.Type(), trace.At, failed.Message())
	}
}

// decode reads a JSON payload, and leaves into alone if there is none.
func decode[T any](raw converter.RawValue, into *T) error {
	switch encoding := string(raw.Payload().GetMetadata()[converter.MetadataEncoding]); {
	case raw.Payload() == nil || encoding == converter.MetadataEncodingNil:
		return nil
	case encoding != converter.MetadataEncodingJSON:
		return fmt.Errorf("its encoding is %q, not %s", value.Clip(encoding, 40), converter.MetadataEncodingJSON)
	}
	return json.Unmarshal(raw.Payload().GetData(), into)
}

func (d *driver) start(input json.RawMessage) error {
	info := workflow.GetInfo(d.ctx)
	agent, skill, _ := strings.Cut(info.WorkflowType.Name, ".")
	request := effect.PinRequest{Agent: agent, Program: d.options.Program, Machine: machine.Version, Session: d.session()}
	request.Triggered = d.options.Triggered && d.options.Handler != ir.OnStart
	pinning := workflow.WithActivityOptions(d.cancelable, pinOptions("pin the program of "+agent))
	d.absorb(input)
	if err := take(d, workflow.ExecuteActivity(pinning, effect.PinActivity, request), &d.pinned); err != nil {
		return err
	}
	if problem := d.pinned.Error; problem != nil {
		return failure(problem.Kind, problem.Message, contract.Trace{})
	}
	opening := contract.Opening{Handler: d.options.Handler, Skill: skill, Input: input, Began: info.WorkflowStartTime.UnixMicro()}
	err := d.open(opening)
	return cmp.Or(badInput(err), d.index(agentKey.ValueSet(agent), sessionKey.ValueSet(d.session())))
}

func (d *driver) open(opening contract.Opening) error {
	program, err := d.load(d.pinned)
	if err != nil {
		return err
	}
	opened, err := machine.New(program, machine.Start{
		Version: d.pinned.Machine, ID: workflow.GetInfo(d.ctx).WorkflowExecution.ID, Session: d.session(), Attended: d.options.Attended,
		SkipStart: d.options.SkipStart || d.pinned.SkipStart, Triggered: d.options.Triggered, WhenBusy: d.options.WhenBusy,
		Handler: opening.Handler, Skill: opening.Skill, Input: opening.Input, Began: opening.Began,
	})
	if err != nil {
		return err
	}
	d.machine = opened
	d.showStanding(contract.Standing{Start: &opening})
	return nil
}

func (h *runner) restore(pinned effect.Pinned, saved json.RawMessage) (*machine.Machine, error) {
	program, err := h.load(pinned)
	if err != nil {
		return nil, err
	}
	restored, err := machine.Restore(program, saved)
	leaveToNewerWorker(err)
	return restored, err
}

func (d *driver) resume(pinned, saved converter.RawValue) error {
	var c carried
	if err := cmp.Or(decode(pinned, &d.pinned), decode(saved, &c)); err != nil {
		return badInput(fmt.Errorf("a run takes two inputs at most: %w", err))
	}
	restored, err := d.restore(d.pinned, c.Machine)
	if err != nil {
		return badInput(err)
	}
	d.machine = restored
	d.firstRun, d.upgrades.waiting = cmp.Or(c.FirstRun, d.firstRun), c.Upgrades
	d.showStanding(contract.Standing{Forked: c.Forked})
	d.digest, d.affinity = c.Digest, c.Affinity
	d.wakeups.unused, d.stored, d.savedBytes = c.Woken, c.Stored, len(c.Machine)
	if c.Execution != "" && c.Execution != workflow.GetInfo(d.ctx).ContinuedExecutionRunID {
		d.execution = c.Execution // so that the next activity still sees the reset
	}
	if c.Forked {
		err = d.fork(c.Given, !c.NothingToRepeat)
	}
	d.accept(machine.Output{Effects: d.machine.Waiting(), Records: c.Records})
	if !c.Forked {
		d.approvals.takeUnrecorded() // The last execution recorded them.
	}
	d.queue = slices.DeleteFunc(d.queue, func(j job) bool {
		return slices.ContainsFunc(d.stored, func(s storedResult) bool { return s.Step == j.Step })
	})
	return err
}

func (d *driver) fork(given []contract.Given, mayRepeat bool) error {
	info := workflow.GetInfo(d.ctx)
	d.machine.Fork(info.WorkflowExecution.ID, d.session(), d.options.Attended, mayRepeat, d.now())
	d.showIssue(machine.Output{Effects: d.machine.Waiting()})
	for _, g := range given {
		d.resolve(g.Step, g.Result)
	}
	d.machine.Withhold()
	d.progressed = false
	return d.index(agentKey.ValueSet(d.agent()), sessionKey.ValueSet(d.session()))
}

func (h *runner) load(pinned effect.Pinned) (*machine.Program, error) {
	leaveToNewerWorker(pinned.Machine.Check())
	// Activities take the program from the store by its hash, so the workflow must be running that very one.
	hash := ir.Hash(pinned.IR)
	if hash != pinned.Program {
		return nil, fmt.Errorf("the run's IR has the hash %s, not %s", hash, value.Clip(pinned.Program, 100))
	}
	program, ok := h.programs.Get(hash)
	if !ok {
		var err error
		if program, err = ir.Decode(pinned.IR); err != nil {
			leaveToNewerWorker(err)
			return nil, err
		}
		h.programs.Put(hash, program, len(pinned.IR))
	}
	return machine.Load(program, pinned)
}

// leaveToNewerWorker fails the workflow task, and not the run, if the error is that this worker is too old.
func leaveToNewerWorker(err error) {
	if tooNew, ok := errors.AsType[*rules.TooNew](err); ok {
		panic(tooNew.Error())
	}
}

func badInput(err error) error {
	if err == nil {
		return nil
	}
	return failure(contract.BadInput, value.Clip(err.Error(), maxMemoText), contract.Trace{})
}

func failure(kind, message string, trace contract.Trace) error {
	return temporal.NewNonRetryableApplicationError(message, kind, nil, trace)
}

// conclude turns the machine's outcome into the workflow's.
func (d *driver) conclude(outcome *machine.Outcome) (result converter.RawValue, err error) {
	d.endAlarm()
	d.release()
	memo := d.totals()
	if outcome.Status == machine.Halted {
		memo[contract.MemoHalted] = true
	}
	if outcome.Status == machine.Completed && len(outcome.Text) <= maxMemoText && outcome.Text != contract.ResultText(outcome.Result) {
		memo[contract.MemoText] = outcome.Text
	}
	if err := workflow.UpsertMemo(d.ctx, memo); err != nil {
		return result, err
	}
	switch outcome.Status {
	case machine.Canceled:
		return result, temporal.NewCanceledError()
	case machine.Halted:
		return result, failure(contract.Halted, outcome.Text, outcome.Trace)
	case machine.Failed:
		return result, failure(outcome.Kind, outcome.Text, outcome.Trace)
	}
	payload := &commonpb.Payload{Data: outcome.Result, Metadata: map[string][]byte{converter.MetadataEncoding: []byte(converter.MetadataEncodingJSON)}}
	if len(outcome.Result) <= maxInlineResult {
		payload.Metadata[contract.InlineMetadata] = []byte("true")
	}
	return converter.NewRawValue(payload), nil
}

// memo is the SDK's type for memo entries.
type memo = map[string]any

func (d *driver) totals() memo {
	totals := d.machine.Totals()
	entries := memo{contract.MemoUsage: totals.Usage, contract.MemoStoppedBy: totals.StoppedBy, contract.MemoDigest: d.digest}
	if totals.Cap != nil {
		entries[contract.MemoCap] = totals.Cap
	}
	return entries
}

func (d *driver) rollOver() error {
	saved, err := d.machine.Save()
	if err != nil {
		return failure("runtime", "the run cannot be saved: "+err.Error(), contract.Trace{})
	}
	if err := workflow.UpsertMemo(d.ctx, d.totals()); err != nil {
		return err
	}
	ctx := d.ctx
	if (d.heavy || len(saved) >= heavyBytes) && workflow.GetInfo(ctx).WorkflowTaskTimeout < heavyTask {
		ctx = workflow.WithWorkflowTaskTimeout(ctx, heavyTask)
	}
	next := carried{
		Machine: saved, Records: d.records, Digest: d.digest, Affinity: d.affinity, Woken: d.wakeups.unused,
		Stored: d.stored, Upgrades: d.upgrades.waiting, FirstRun: d.firstRun, Execution: d.execution,
	}
	return workflow.NewContinueAsNewError(ctx, workflow.GetInfo(d.ctx).WorkflowType.Name, nil, d.options, d.pinned, next)
}
