package move

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/provider/prices"
	"github.com/orchard/orchard/internal/runs/history"
	"github.com/orchard/orchard/internal/store"
)

// read replays a run's executions up to one, or up to the current one if last is empty.
func read(ctx context.Context, source history.Source, workflow, last string) (j *Journal, open bool, err error) {
	j = NewJournal()
	for execution, err := range source.FollowTo(ctx, workflow, last) {
		if errors.Is(err, history.ErrNotFound) {
			return nil, false, refuse("its history has expired")
		}
		if err == nil {
			err = execution.Replay(j.Hooks())
		}
		if err != nil {
			return nil, false, err
		}
		open = !execution.EndsRun()
	}
	return j, open, j.Check()
}

// Preview says what a move would do, and does nothing. to is nil for the run's own program.
func Preview(ctx context.Context, source history.Source, st *store.Store, workflow string, to *ir.Program, m contract.Move) (Report, error) {
	j, open, err := read(ctx, source, workflow, "")
	if err != nil {
		return Report{}, err
	}
	request := Request{Move: m, Open: open, Pinned: j.last.Pinned, Now: time.Now().UnixMilli()}
	if to != nil {
		if request.Pinned, err = guessPinned(j.last.Pinned, to); err != nil {
			return Report{}, err
		}
	}
	request.Session = func(memories []string, since int64) (effect.Session, string, error) {
		return readSession(ctx, st, j.owner(workflow), j.last.Session, memories, since)
	}
	_, report, err := j.Plan(ctx, request)
	return report, err
}

// guessPinned stands in for a worker. A model whose name only the worker can read is taken to be free, which changes no result on record.
func guessPinned(old effect.Pinned, to *ir.Program) (pinned effect.Pinned, err error) {
	pinned = old
	pinned.Models = nil
	if pinned.IR, err = ir.Encode(to); err != nil {
		return pinned, err
	}
	pinned.Program = ir.Hash(pinned.IR)
	for _, agent := range to.Agents {
		models := make([]effect.ModelInfo, len(agent.Models))
		for i, m := range agent.Models {
			models[i] = prices.Of(m, prices.AsWritten)
			if m.Name.HasSecret() {
				models[i].Price = new(policy.Price)
			}
		}
		pinned.Models = append(pinned.Models, models)
	}
	return pinned, nil
}

func (j *Journal) owner(workflow string) store.Owner {
	return store.Owner{Workflow: workflow, FirstRun: j.last.FirstRun}
}

func readSession(ctx context.Context, st *store.Store, run store.Owner, session string, memories []string, since int64) (now effect.Session, changedBy string, err error) {
	if st == nil {
		return now, "", errors.New("the run has state, so its store is needed: set ORCH_STORE or ORCH_HOME as its worker has them")
	}
	if now.Version, err = st.Version(ctx, session, memories); err != nil {
		return now, "", err
	}
	if now.State, err = st.Variables(ctx, session, memories); err != nil {
		return now, "", err
	}
	err = st.CheckUnchanged(ctx, run, session, memories, since)
	if changed, ok := errors.AsType[*store.ChangedError](err); ok {
		return now, changed.By.Workflow, nil
	}
	return now, "", err
}

// Make plans a move that the run itself has asked for. A refusal is a plan too.
func Make(ctx context.Context, source history.Source, st *store.Store, w contract.Mover, asked contract.PlanRequest) (plan contract.Plan, err error) {
	from := w.Execution
	if !asked.Open {
		if from, err = lastEnded(ctx, source, st, w, asked.From); err != nil {
			return planOf(nil, "", err)
		}
	}
	j, _, err := read(ctx, source, w.Workflow, from)
	if err != nil {
		return planOf(j, from, err)
	}
	request := Request{Move: asked.Move, Open: asked.Open, Now: time.Now().UnixMilli()}
	if request.Pinned, err = pin(w, j.last.Pinned, asked.To); err != nil {
		return planOf(j, from, err)
	}
	request.Session = func(memories []string, since int64) (effect.Session, string, error) {
		if !asked.Open || !slices.Equal(memories, j.memories) {
			holder, err := w.Lock(j.last.FirstRun, j.last.Session, memories)
			if err == nil && holder != "" {
				err = refuse("run %s has a turn open in its session: try again when that has ended", holder)
			}
			if err != nil {
				return effect.Session{}, "", err
			}
		}
		return readSession(ctx, st, j.owner(w.Workflow), j.last.Session, memories, since)
	}
	if plan, _, err = j.Plan(ctx, request); err != nil {
		return planOf(j, from, err)
	}
	plan.From = from
	return plan, nil
}

func planOf(j *Journal, from string, err error) (contract.Plan, error) {
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok {
		return contract.Plan{}, err
	}
	plan := contract.Plan{Refusal: refusal.Reason, From: from}
	if j != nil {
		plan.Usage = j.progress.Usage
	}
	return plan, nil
}

func pin(w contract.Mover, old effect.Pinned, to string) (effect.Pinned, error) {
	switch to {
	case "":
		to = old.Program
	case contract.LatestProgram:
		to = ""
	}
	pinned, err := w.Pin(to)
	switch {
	case err != nil:
		return pinned, err
	case pinned.Error != nil:
		return pinned, refuse("%s", pinned.Error.Message)
	case pinned.Store != old.Store:
		return pinned, errors.New("this worker does not have the run's store")
	}
	pinned.Machine = machine.Version
	return pinned, nil
}

// lastEnded finds the execution that a retry continues. The one that the starter named may have been retried
// since, and to continue that would repeat its effects. The server's list may lag, so the store is asked.
func lastEnded(ctx context.Context, source history.Source, st *store.Store, w contract.Mover, named string) (last string, err error) {
	known, err := st.LastStart(ctx, w.Workflow, w.Execution)
	if err != nil {
		return "", err
	}
	var latest time.Time
	for _, runID := range []string{known, named} {
		if runID == "" {
			continue
		}
		end, began, err := source.EndOf(ctx, w.Workflow, runID)
		if err != nil && !errors.Is(err, history.ErrNotFound) {
			return "", err
		}
		if err == nil && end != w.Execution && began.After(latest) {
			last, latest = end, began
		}
	}
	if last == "" {
		return "", refuse("no earlier run with this ID is on record, or its history has expired")
	}
	return last, nil
}
