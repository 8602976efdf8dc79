package activities

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// handBack is the error of an attempt that has done nothing, and has the activity offered again to any worker.
type handBack struct{ error }

// serve is the activity behind every effect.
func (a *activities) serve(ctx context.Context, args converter.EncodedValues) (converter.RawValue, error) {
	req, err := readRequest(args)
	beats := a.pulseOf(ctx)
	if req.Run.TimeoutInMS > 0 {
		beats.watchFrom = time.Now().Add(time.Duration(req.Run.TimeoutInMS) * time.Millisecond)
	}
	defer beats.keepAlive(ctx)()
	room := a.Budget.Lease()
	defer room.Release()
	var result effect.Result
	if err == nil {
		result, err = a.answerUnlessReset(ctx, req, room)
	}
	benign := temporal.ApplicationErrorOptions{Category: temporal.ApplicationErrorCategoryBenign}
	switch {
	case errors.As(err, new(handBack)):
		return converter.RawValue{}, temporal.NewApplicationErrorWithOptions(err.Error(), effect.NotStarted, benign)
	case errors.As(err, new(unable)):
		return converter.RawValue{}, temporal.NewApplicationErrorWithOptions(err.Error(), effect.Unable, benign)
	case errors.As(err, new(permanent)):
		result = failed("runtime", err)
	case err != nil:
		return converter.RawValue{}, err
	}
	return a.deliver(ctx, req, result)
}

// readRequest hands back a request with a field that this worker does not know. To ignore it would be to do something else than was asked.
func readRequest(args converter.EncodedValues) (req effect.Request, err error) {
	var input json.RawMessage
	if err = args.Get(&input); err == nil {
		decoder := json.NewDecoder(bytes.NewReader(input))
		decoder.DisallowUnknownFields()
		err = decoder.Decode(&req)
	}
	switch {
	case err == nil && req.Run.Machine.Check() == nil:
		return req, nil
	case json.Unmarshal(input, &req) == nil:
		return req, handBack{fmt.Errorf("the worker that drew it is too old for this %s: upgrade orch", value.Clip(req.Name, 100))}
	}
	return req, permanent{fmt.Errorf("the activity's input is not an effect: %w", err)}
}

// answerUnlessReset is where a reset is seen. The workflow cannot see one, since it must replay what came before unchanged.
func (a *activities) answerUnlessReset(ctx context.Context, req effect.Request, room *toolenv.Lease) (effect.Result, error) {
	execution := activity.GetInfo(ctx).WorkflowExecution
	reset := req.Run.Execution != "" && req.Run.Execution != execution.RunID
	switch {
	case reset && req.Run.Machine.Has(rules.ResetsRemember):
		notice := &effect.ResetNotice{Execution: execution.RunID}
		if a.Abandoned != nil {
			var err error
			if notice.Usage, err = a.Abandoned(ctx, execution.ID, req.Run.Execution, execution.RunID); err != nil {
				return effect.Result{}, handBack{fmt.Errorf("what the run spent before its reset cannot be read: %w", err)}
			}
		}
		return effect.Result{Reset: true, Unsent: true, Notice: notice}, nil
	case reset && req.Tool != nil && req.Tool.NeverAgain && !req.Tool.Confirmed:
		return effect.Result{Reset: true, Unsent: true}, nil
	}
	result, err := a.answer(ctx, req, room)
	result.Reset = reset
	return result, err
}

func (a *activities) answer(ctx context.Context, req effect.Request, room *toolenv.Lease) (effect.Result, error) {
	j, err := a.prepare(ctx, req)
	if err != nil {
		return notStarted(req, err)
	}
	j.room = room
	if j.mayPassOn() {
		if lack := j.lack(); lack != nil {
			return effect.Result{}, unable{errors.New(j.errorText(lack.Error()))}
		}
	}
	leave, err := j.awaitTurn(ctx)
	if err != nil {
		return effect.Result{}, err
	}
	defer leave()
	began := time.Now()
	result, err := j.perform(ctx)
	if errors.As(err, new(handBack)) || errors.As(err, new(unable)) {
		return effect.Result{}, err
	}
	j.observe(began, result, err)
	switch {
	case err == nil:
		j.cleanFailure(&result)
		return result, nil
	case ctx.Err() != nil:
		return effect.Result{}, ctx.Err()
	}
	// The error is not wrapped, since Temporal would record the text of its causes too.
	return effect.Result{}, temporal.NewApplicationError(j.errorText(err.Error()), "")
}

// notStarted answers an effect that could not begin, and so has done and cost nothing.
func notStarted(req effect.Request, err error) (effect.Result, error) {
	switch {
	case req.Commit != nil && req.Commit.Abandon: // The run must not wait for this, since a sweep does it too.
		return effect.Result{}, nil
	case errors.As(err, new(handBack)):
		return effect.Result{}, err
	case req.Model != nil:
		return fault(err, !isPermanent(err)), nil
	case isPermanent(err):
		return failed("runtime", err), nil
	}
	return effect.Result{}, handBack{err}
}
