package service

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/live"
)

// interruptGrace lets a workflow task finish, and so spares the next worker its timeout.
const interruptGrace = 300 * time.Millisecond

// Attendant stays with one run. It is the run's worker if it began the run, or finds it interrupted.
// Only Board and Progress may be called from other goroutines.
type Attendant struct {
	ID     string
	Joined *runs.Run // as Join found it; nil if this process began the run

	service  *Service
	onRecord func(effect.Record)
	claim    *runs.Claim
	worker   *node.Worker
	board    atomic.Pointer[live.Board]
	progress atomic.Pointer[contract.Progress]
}

// Attend gives an attendant, on a service that has connected, that does nothing until Start or Join.
// While it is the run's worker, onRecord hears the run's records.
func (s *Service) Attend(id string, onRecord func(effect.Record)) *Attendant {
	return &Attendant{ID: id, service: s, onRecord: onRecord}
}

// Board holds the text of the run's model calls. It is nil unless this process is the run's worker.
func (a *Attendant) Board() *live.Board { return a.board.Load() }

// Progress is where this process's worker last saw the run pause, or nil.
func (a *Attendant) Progress() *contract.Progress { return a.progress.Load() }

// Start begins the run on a queue of its own. If the ID is taken, the error is of the kind Exists, and Join may follow.
func (a *Attendant) Start(ctx context.Context, p *Program, request runs.Request) (err error) {
	s := a.service
	if a.claim, err = s.Runs.Claims.New(a.ID); err != nil {
		return err
	}
	if err = a.serve(p); err == nil {
		// An interruption waits for this, so that there is a run to resume.
		err = s.WhileWritable(context.WithoutCancel(ctx), func(ctx context.Context) error { return s.Runs.StartOn(ctx, a.claim.Queue, request) })
		if !errors.Is(err, runs.ErrExists) {
			return err // the claim stays on record, as a start that got no answer may still have happened
		}
	}
	a.claim.Finish()
	a.Leave()
	return err
}

// Join finds the run, and takes it over if it is interrupted. It reports whether the run is open and another worker's.
func (a *Attendant) Join(ctx context.Context) (elsewhere bool, err error) {
	if a.Joined, err = a.service.Runs.Describe(ctx, a.ID); err != nil || !a.Joined.State.Open() {
		return false, err
	}
	err = a.takeOver(ctx)
	return err == nil && a.claim == nil, err
}

func (a *Attendant) takeOver(ctx context.Context) (err error) {
	s := a.service
	a.claim, err = s.Runs.Claims.Take(a.Joined.Queue)
	if a.claim == nil {
		return err
	}
	p, err := storedProgram(ctx, s.Node.Store, a.Joined.Origin)
	if err != nil {
		return fmt.Errorf("run %s: %w", a.ID, err)
	}
	if err := p.CheckSecrets(); err != nil {
		return err
	}
	if err := s.Runs.TakeOver(ctx, a.claim, a.ID); err != nil {
		return err
	}
	return a.serve(p)
}

func (a *Attendant) serve(p *Program) (err error) {
	a.board.Store(&live.Board{})
	a.worker, err = a.service.startWorker(a.claim.Queue, WorkerSpec{
		Workdir: p.Folder,
		Trusted: true,
		Drain:   interruptGrace,
		Hooks: contract.Hooks{
			Record: func(_ string, record effect.Record) { a.onRecord(record) },
			Paused: func(_ string, progress contract.Progress) { a.progress.Store(&progress) },
		},
		board: a.Board(),
	})
	return err
}

// Leave stops working on the run, which stays saved.
func (a *Attendant) Leave() {
	if a.worker != nil {
		a.worker.Stop()
	}
	if a.claim != nil {
		a.claim.Release()
	}
	a.worker, a.claim = nil, nil
	a.board.Store(nil)
}

// Tend acts on whatever keeps the run from moving, and is to be called often.
// If the run waits for its session behind another that is under way, it gives that run's ID.
func (a *Attendant) Tend(ctx context.Context) (behind string, err error) {
	if a.claim == nil {
		if !a.Joined.State.Open() {
			return "", nil
		}
		return "", a.takeOver(ctx)
	}
	select {
	case err := <-a.worker.Failed():
		return "", err
	default:
	}
	if progress := a.Progress(); progress != nil && progress.LockedBy != "" {
		return a.waitBehind(ctx, a.service.Runs.Behind(ctx, a.ID, progress.LockedBy))
	}
	return "", nil
}

// SessionHeldError means that a run waits for a session whose holder will not end by itself.
type SessionHeldError struct{ By *runs.Run }

func (e *SessionHeldError) Error() string {
	return fmt.Sprintf("an interrupted run holds the session %q", e.By.Session)
}

// waitBehind withdraws a run that this process began, if the run whose turn it is has been interrupted.
func (a *Attendant) waitBehind(ctx context.Context, id string) (behind string, err error) {
	if id == "" {
		return "", nil
	}
	holder, err := a.service.Runs.Describe(ctx, id)
	if err != nil || !holder.State.Open() {
		return "", nil // the line is about to move on, and then this looks again
	}
	if !holder.Interrupted {
		return id, nil
	}
	if a.Joined == nil {
		a.worker.Stop()
		if err := a.service.Runs.Withdraw(ctx, a.ID); err != nil {
			return "", err
		}
		a.claim.Finish()
	}
	return "", refusal{&SessionHeldError{holder}, Conflict}
}
