package activities

import (
	"context"
	"errors"
	"fmt"
	"strings"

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

// begin takes the locks and loads the state. That is not redacted: it came out
// of a workflow, and the next commit would store the placeholder for good.
func (j *job) begin(ctx context.Context) (effect.Result, error) {
	holder, err := j.lock(ctx)
	if err != nil {
		return effect.Result{}, err
	}
	session := &effect.Session{LockedBy: holder}
	if holder != "" {
		return effect.Result{Session: session}, nil
	}
	for _, memory := range j.Begin.Memories {
		state, err := j.Store.State(ctx, j.scope(memory))
		if err != nil {
			return effect.Result{}, err
		}
		for _, stored := range state {
			v := effect.Variable{Memory: memory, Name: stored.Name}
			if err := v.Value.UnmarshalJSON(stored.Value); err != nil {
				return failed("runtime", fmt.Errorf("loading state %s of %s: %w", v.Name, memory, err)), nil
			}
			session.State = append(session.State, v)
		}
	}
	return effect.Result{Session: session}, nil
}

// lock takes the locks, from closed runs too, or names the open run that has one.
func (j *job) lock(ctx context.Context) (holder string, err error) {
	for {
		err := j.Store.Lock(ctx, j.owner(), j.Run.Session, j.Begin.Memories)
		held, ok := errors.AsType[*store.HeldError](err)
		if !ok {
			return "", err
		}
		open := true
		if j.IsOpen != nil {
			if open, err = j.IsOpen(ctx, held.By.Workflow, held.By.FirstRun); err != nil {
				return "", fmt.Errorf("asking whether run %s is open: %w", held.By.Workflow, err)
			}
		}
		if open {
			return held.By.Workflow, nil
		}
		if err := j.Store.Unlock(ctx, held.By); err != nil {
			return "", err
		}
	}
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
	err := j.Store.Commit(ctx, store.Turn{
		Key: j.Run.Key, Owner: j.owner(), Session: j.Run.Session, Locked: j.Commit.Locked, Changes: changes, Release: j.Commit.Release,
	})
	if errors.Is(err, store.ErrLockLost) {
		return failed("concurrency", err), nil
	}
	return effect.Result{}, err
}
