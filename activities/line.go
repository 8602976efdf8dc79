package activities

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/store"
)

const (
	// latePatience is how long a place is kept for a run that has not come. It outlasts the timeouts that reveal a dead worker.
	latePatience = time.Minute
	// errandPatience bounds work on the line that a run can do without.
	errandPatience = 5 * time.Second
)

// Runs is what a worker asks its Temporal server about other runs.
type Runs interface {
	store.Runs
	// StartedBefore finds a session's open runs that were started before a moment. With an error, it gives those found so far.
	StartedBefore(ctx context.Context, session string, began int64) ([]Started, error)
}

// openRuns is Runs for a Config that has only release 1's IsOpen.
type openRuns func(ctx context.Context, workflowID, firstRunID string) (bool, error)

func (isOpen openRuns) IsOpen(ctx context.Context, run store.Owner) (bool, error) {
	return isOpen(ctx, run.Workflow, run.FirstRun)
}

func (openRuns) Server() string                                                  { return "" }
func (openRuns) IsRunning(context.Context, string, string) (bool, error)         { return true, nil }
func (openRuns) Wake(context.Context, store.Owner) error                         { return nil }
func (openRuns) StartedBefore(context.Context, string, int64) ([]Started, error) { return nil, nil }

// Started is how a run was started.
type Started struct {
	Owner store.Owner
	Began int64 // Unix microseconds
	Pin   effect.PinRequest
	// Execution is its current one. Resumed is set if that is not its first, and so is past asking for its session.
	Execution string
	Resumed   bool
}

// lock takes the locks, from a closed run too, or leaves the run in line and fails with a *store.HeldError.
func (j *job) lock(ctx context.Context) (version int64, err error) {
	place := store.Place{Session: j.Run.Session, Memories: j.Begin.Memories, Began: j.Begin.Began}
	if j.Runs == nil {
		return j.Store.Lock(ctx, j.attempt(ctx), place)
	}
	place.Server = j.Runs.Server()
	for {
		version, err := j.lockInOrder(ctx, place)
		held, ok := errors.AsType[*store.HeldError](err)
		if !ok {
			return version, err
		}
		evicted, err := j.Store.EvictIfEnded(ctx, j.Runs, held.By)
		if err != nil {
			return 0, err
		}
		if !evicted {
			return 0, held
		}
	}
}

// lockInOrder lets earlier runs go first, even those that are still on their way. Only the run that is next looks for them.
func (j *job) lockInOrder(ctx context.Context, place store.Place) (version int64, err error) {
	if place.Began > 0 && place.Session != contract.PrivateSession(j.owner().FirstRun) {
		if err := j.Store.Join(ctx, j.attempt(ctx), place); err != nil {
			return 0, err
		}
		if j.Begin.Alone {
			if err := j.checkAlone(ctx, place); err != nil {
				return 0, err
			}
		}
		j.errand(ctx, "earlier runs of the session may be overtaken", func(ctx context.Context) error { return j.keepPlaces(ctx, place) })
	}
	return j.Store.Lock(ctx, j.attempt(ctx), place)
}

// openTurn says that an earlier run of the session is open, though it is in no line.
type openTurn struct{ run store.Owner }

func (e *openTurn) Error() string { return "run " + e.run.Workflow + " has a turn open in the session" }

// checkAlone is for a run that heads its line. It fails with an *openTurn while an earlier run of the same memory is open.
func (j *job) checkAlone(ctx context.Context, own store.Place) error {
	earlier, err := j.Runs.StartedBefore(ctx, own.Session, own.Began)
	if err != nil {
		return err
	}
	for _, run := range earlier {
		p := j.programOf(ctx, run.Pin)
		if run.Owner == j.owner() || p == nil || !slices.Contains(own.Memories, p.Agents[0].Memory.Name) {
			continue
		}
		// One that has given its lock up is only about to close, and must not make this run wait or fail.
		finished, err := j.Store.HasFinished(ctx, run.Owner, run.Execution)
		if err != nil {
			return err
		}
		open, err := j.Runs.IsOpen(ctx, run.Owner) // The server's list lags.
		if err != nil {
			return err
		}
		if open && !finished {
			return &openTurn{run.Owner}
		}
	}
	return nil
}

// programOf gives nil for a run whose program cannot be read.
func (j *job) programOf(ctx context.Context, other effect.PinRequest) *ir.Program {
	hash, err := j.version(ctx, other)
	if err != nil {
		return nil
	}
	p, err := j.program(ctx, hash)
	if err != nil {
		return nil
	}
	return p.Program
}

func (j *job) keepPlaces(ctx context.Context, own store.Place) error {
	looking, cancel := context.WithTimeout(ctx, errandPatience/2) // the rest is for those that it has found
	defer cancel()
	earlier, lookErr := j.Runs.StartedBefore(looking, own.Session, own.Began)
	for _, run := range earlier {
		place := store.Place{Server: own.Server, Session: own.Session, Began: run.Began, Memories: j.sharedMemories(ctx, run.Pin)}
		if len(place.Memories) == 0 || run.Resumed {
			continue
		}
		if err := j.Store.KeepPlace(ctx, run.Owner, place, time.Now().Add(latePatience)); err != nil {
			return err
		}
	}
	return lookErr
}

// sharedMemories gives those of this run's memories that another is going to lock. One whose program cannot be read locks none.
func (j *job) sharedMemories(ctx context.Context, other effect.PinRequest) (shared []string) {
	p := j.programOf(ctx, other)
	if p == nil {
		return nil
	}
	for _, state := range p.States {
		memory := p.Agents[state.Agent].Memory.Name
		if slices.Contains(j.Begin.Memories, memory) && !slices.Contains(shared, memory) {
			shared = append(shared, memory)
		}
	}
	return shared
}

// abandon gives the session up. A failure must not keep the run from ending, and a sweep makes it good.
func (j *job) abandon(ctx context.Context) {
	j.errand(ctx, "the session is left for a sweep to free", func(ctx context.Context) error {
		return j.Store.Leave(ctx, j.attempt(ctx), j.Run.Session, j.Commit.Locked)
	})
	j.wakeNext(ctx)
}

func (j *job) wakeNext(ctx context.Context) {
	if j.Runs == nil {
		return
	}
	j.errand(ctx, "the session's next run is left for a sweep to wake", func(ctx context.Context) error {
		return j.Store.Advance(ctx, j.Runs, time.Now(), j.Run.Session, j.Commit.Locked)
	})
}

// errand does work whose failure is only worth a warning.
func (j *job) errand(ctx context.Context, consequence string, work func(context.Context) error) {
	ctx, cancel := context.WithTimeout(ctx, errandPatience)
	defer cancel()
	if err := work(ctx); err != nil {
		activity.GetLogger(ctx).Warn(consequence, "error", j.errorText(err.Error()))
	}
}
