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

// Call gives one step. Of the executions after the step's own it reads only the first event, and of those before it nothing.
// Where a retry has made a tool's call again, that is the one it gives.
func (r *Reader) Call(ctx context.Context, step int) (*Call, error) {
	described, err := r.runs.Client.DescribeWorkflowExecution(ctx, r.id, "")
	if err != nil {
		return nil, fmt.Errorf("asking Temporal about run %s: %w", r.id, err)
	}
	info := described.GetWorkflowExecutionInfo()
	memo, later := info.GetMemo(), false
	for start, err := range r.runs.Starts(ctx, r.id, info.GetExecution().GetRunId()) {
		if err != nil {
			return nil, err
		}
		inherited, err := inheritanceOf(ctx, r.source, start)
		if err != nil {
			return nil, err
		}
		// An upgrade may make any earlier call again.
		began := start.Started().GetMemo()
		upgraded := !bytes.Equal(memo.GetFields()[contract.MemoUpgrade].GetData(), began.GetFields()[contract.MemoUpgrade].GetData())
		_, pending := inherited.Machine.Pending[step]
		isOlder := step <= inherited.Machine.LastStep
		if !isOlder || pending || upgraded {
			call, err := r.callIn(ctx, start, inherited, step, later)
			if call != nil || err != nil {
				return call, err
			}
		}
		switch {
		case isOlder && inherited.Forked:
			return nil, NoCall{fmt.Errorf("step %d came before run %s was forked: ask run %s for it", step, r.id, inherited.Machine.ID)}
		case !isOlder && start.Retry() == nil && !upgraded && (step < 1 || !later) || !start.Resumed() && start.Retry() == nil:
			return nil, NoCall{fmt.Errorf("run %s has no call of a model or a tool at step %d", r.id, step)}
		}
		memo, later = began, true
	}
	return nil, NoCall{fmt.Errorf("the history of run %s no longer goes back to step %d", r.id, step)}
}

// callIn gives nil if an execution has nothing of the step. With later, another execution has followed it.
func (r *Reader) callIn(ctx context.Context, start *history.Execution, inherited inheritance, step int, later bool) (*Call, error) {
	e, err := r.source.LoadClaims(ctx, r.id, start.RunID)
	if err != nil {
		return nil, err
	}
	return r.stepIn(ctx, e, stepsOf(e), inherited, step, later)
}

func (r *Reader) stepIn(ctx context.Context, e *history.Execution, found steps, inherited inheritance, step int, later bool) (*Call, error) {
	if a := found.attempts[step]; a != nil {
		request, err := history.Decode[effect.Request](ctx, r.source, a.input)
		if err != nil {
			return nil, err
		}
		result, err := a.result(ctx, r.source)
		if err != nil {
			return nil, err
		}
		return r.callOf(ctx, request, result, later || e.EndsRun())
	}
	if at := slices.IndexFunc(inherited.Given, func(g contract.Given) bool { return g.Step == step }); at >= 0 {
		pinned, err := history.Decode[effect.Pinned](ctx, r.source, e.Inputs()[history.Pinned])
		if err != nil {
			return nil, err
		}
		run := effect.Run{Program: pinned.Program, Store: pinned.Store, Revealed: inherited.Machine.Revealed}
		return r.callOf(ctx, effect.Request{Effect: inherited.Machine.Pending[step].Effect, Run: run}, &inherited.Given[at].Result, true)
	}
	if record, ok := found.records[step]; ok {
		return r.declared(record)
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
				call, err := r.stepIn(ctx, e, found, inherited, step, false)
				if !isNoCall(err) && (!yield(call, err) || err != nil) {
					return
				}
			}
		}
	}
}
