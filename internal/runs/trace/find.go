package trace

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs/history"
)

// visit is an execution on the way back to a step.
type visit struct {
	runID string
	moved bool               // a retry or an upgrade in it may have made any earlier call again
	read  *history.Execution // nil until it is needed
}

func (r *Reader) load(ctx context.Context, v *visit) (_ *history.Execution, err error) {
	if v.read == nil {
		v.read, err = r.source.LoadClaims(ctx, r.id, v.runID)
	}
	return v.read, err
}

// Call gives one step. Of the executions after the step's own it reads only the first event, and of those before it nothing.
// Where a retry has made a tool's call again, that is the one it gives.
func (r *Reader) Call(ctx context.Context, step int) (*Call, error) {
	if step < 1 {
		return nil, r.noStep(step)
	}
	described, err := r.runs.Client.DescribeWorkflowExecution(ctx, r.id, "")
	if err != nil {
		return nil, fmt.Errorf("asking Temporal about run %s: %w", r.id, err)
	}
	info := described.GetWorkflowExecutionInfo()
	memo := info.GetMemo()
	var visits []*visit
	missing := error(NoCall{fmt.Errorf("the history of run %s no longer goes back to step %d", r.id, step)})
	for start, err := range r.runs.Starts(ctx, r.id, info.GetExecution().GetRunId()) {
		if err != nil {
			return nil, err
		}
		inherited, err := inheritanceOf(ctx, r.source, start)
		if err != nil {
			return nil, err
		}
		began := start.Started().GetMemo()
		upgraded := !bytes.Equal(memo.GetFields()[contract.MemoUpgrade].GetData(), began.GetFields()[contract.MemoUpgrade].GetData())
		v := &visit{runID: start.RunID, moved: upgraded || start.Retry() != nil}
		memo, visits = began, append(visits, v)
		_, pending := inherited.Machine.Pending[step]
		isOlder := step <= inherited.Machine.LastStep
		if !isOlder || pending || v.moved {
			e, err := r.load(ctx, v)
			if err != nil {
				return nil, err
			}
			if call, err := r.activityIn(ctx, e, stepsOf(e), inherited, step); call != nil || err != nil {
				return call, err
			}
		}
		if isOlder && inherited.Forked {
			missing = NoCall{fmt.Errorf("step %d came before run %s was forked: ask run %s for it", step, r.id, contract.TenantOf(r.id).Short(inherited.Machine.ID))}
		}
		if !isOlder && start.Retry() == nil {
			missing = r.noStep(step)
			break
		}
	}
	slices.Reverse(visits)
	call, err := r.findDeclared(ctx, visits, step)
	if call == nil && err == nil {
		return nil, missing
	}
	return call, err
}

func (r *Reader) noStep(step int) error {
	return NoCall{fmt.Errorf("run %s has no call of a model or a tool at step %d", r.id, step)}
}

// activityIn gives nil if the execution has no activity for the step, and took over no result of one.
func (r *Reader) activityIn(ctx context.Context, e *history.Execution, found steps, inherited inheritance, step int) (*Call, error) {
	if a := found.attempts[step]; a != nil {
		request, err := history.Decode[effect.Request](ctx, r.source, a.input)
		if err != nil {
			return nil, err
		}
		result, err := a.result(ctx, r.source)
		if err != nil {
			return nil, err
		}
		return r.callOf(ctx, request, result, e.EndsRun())
	}
	if at := slices.IndexFunc(inherited.Given, func(g contract.Given) bool { return g.Step == step }); at >= 0 {
		pinned, err := history.Decode[effect.Pinned](ctx, r.source, e.Inputs()[history.Pinned])
		if err != nil {
			return nil, err
		}
		run := effect.Run{Program: pinned.Program, Store: pinned.Store, Revealed: inherited.Machine.Revealed}
		return r.callOf(ctx, effect.Request{Effect: inherited.Machine.Pending[step].Effect, Run: run}, &inherited.Given[at].Result, true)
	}
	return nil, nil
}

// All gives every call of the run, execution by execution. A request that continues another has only its new messages.
// A step that comes twice was done again, and the later one counts.
func (r *Reader) All(ctx context.Context) iter.Seq2[*Call, error] {
	return func(yield func(*Call, error) bool) {
		r.told = map[string]told{}
		defer func() { r.told = nil }()
		for e, err := range r.source.Follow(ctx, r.id) {
			var inherited inheritance
			if err == nil {
				inherited, err = inheritanceOf(ctx, r.source, e)
			}
			if err == nil {
				err = e.Replay(contract.Hooks{Uncut: r.noteUncut})
			}
			if err != nil {
				yield(nil, err)
				return
			}
			found := stepsOf(e)
			numbers := slices.Concat(slices.Collect(maps.Keys(found.attempts)), slices.Collect(maps.Keys(found.records)))
			for _, given := range inherited.Given {
				numbers = append(numbers, given.Step)
			}
			slices.Sort(numbers)
			for _, step := range slices.Compact(numbers) {
				call, err := r.activityIn(ctx, e, found, inherited, step)
				if call == nil && err == nil {
					call, err = r.declared(found.records[step])
				}
				if !isNoCall(err) && (!yield(call, err) || err != nil) {
					return
				}
			}
		}
	}
}
