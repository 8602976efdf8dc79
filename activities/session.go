package activities

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"go.temporal.io/sdk/activity"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/store"
)

func (j *job) scope(memory string) store.Scope {
	return store.Scope{Memory: memory, Session: j.Run.Session}
}

// owner reads the first run's ID from the effect's key, which is "<first run ID>-<step>".
func (j *job) owner() store.Owner {
	return store.Owner{Workflow: j.workflowID, FirstRun: j.Run.Key[:max(0, strings.LastIndexByte(j.Run.Key, '-'))]}
}

func (j *job) attempt(ctx context.Context) store.Attempt {
	return store.Attempt{Owner: j.owner(), Execution: activity.GetInfo(ctx).WorkflowExecution.RunID, Step: j.Step, Runs: j.Runs}
}

// begin takes the locks and loads the state. That is not redacted: it came out
// of a workflow, and the next commit would store the placeholder for good.
func (j *job) begin(ctx context.Context) (effect.Result, error) {
	version, err := j.lock(ctx)
	if held, ok := errors.AsType[*store.HeldError](err); ok {
		return effect.Result{Session: &effect.Session{LockedBy: held.By.Workflow}}, nil
	}
	if open, ok := errors.AsType[*openTurn](err); ok {
		return effect.Result{Session: &effect.Session{LockedBy: open.run.Workflow, Silent: true}}, nil
	}
	if errors.Is(err, store.ErrStale) {
		return failed("concurrency", err), nil
	}
	if err != nil {
		return effect.Result{}, err
	}
	state, err := j.Store.Variables(ctx, j.Run.Session, j.Begin.Memories)
	if errors.Is(err, store.ErrDamaged) {
		return failed("runtime", err), nil
	}
	if err == nil {
		err = j.claimState(ctx, state)
	}
	return effect.Result{Session: &effect.Session{Version: version, State: state}}, err
}

func (j *job) commit(ctx context.Context) (effect.Result, error) {
	changes := map[string]store.Change{}
	for _, v := range j.Commit.State {
		stored, err := v.Value.MarshalJSON()
		if err != nil {
			return failed("type", fmt.Errorf("saving state %s: %w", v.Name, err)), nil
		}
		change := changes[v.Memory]
		change.State = append(change.State, store.Variable{Name: v.Name, Value: stored})
		changes[v.Memory] = change
	}
	for _, e := range j.Commit.Exchanges {
		change := changes[e.Memory]
		change.Messages = append(change.Messages,
			store.Message{Role: string(effect.User), Text: j.redactor.Text(e.Goal)},
			store.Message{Role: string(effect.Assistant), Text: j.redactor.Text(e.Answer)})
		changes[e.Memory] = change
	}
	by := j.attempt(ctx)
	if j.Commit.Abandon {
		if err := j.Store.Note(ctx, store.Turn{By: by, Session: j.Run.Session, Changes: changes}); err != nil {
			return effect.Result{}, err
		}
		j.abandon(ctx)
		return effect.Result{}, nil
	}
	err := j.Store.Commit(ctx, store.Turn{
		By: by, Key: j.Run.Key, Reset: j.Run.Execution != "" && j.Run.Execution != by.Execution,
		Session: j.Run.Session, Locked: j.Commit.Locked, Version: j.Commit.Version, Changes: changes, Release: j.Commit.Release,
	})
	if refusesTurn(err) {
		return failed("concurrency", fmt.Errorf("the turn was not saved: %w", err)), nil
	}
	if err == nil && j.Commit.Release {
		j.wakeNext(ctx)
	}
	return effect.Result{}, err
}

func refusesTurn(err error) bool {
	return errors.Is(err, store.ErrLockLost) || errors.Is(err, store.ErrStale) ||
		errors.As(err, new(*store.HeldError)) || errors.As(err, new(*store.ChangedError))
}
