package command

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/orchard/orchard/activities"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/live"
)

// follower sees one run to its end. It is the run's worker if it began the run, or finds it interrupted.
type follower struct {
	*app
	*link
	id string

	joined   *runs.Run // nil if this process began the run
	claim    *runs.Claim
	worker   *node.Worker
	display  display
	told     string // the last notice, which is not repeated
	requests requests
}

const (
	watchInterval   = 200 * time.Millisecond
	troubleInterval = 2 * time.Second
	// interruptGrace lets a workflow task finish, and so spares the next worker its timeout.
	interruptGrace = 300 * time.Millisecond
)

func (f *follower) start(ctx context.Context, p *program, request runs.Request) (err error) {
	if f.claim, err = f.runs.Claims.New(f.id); err != nil {
		return err
	}
	if err = f.serve(p); err == nil {
		// Ctrl-C waits for this, so that there is a run to resume.
		err = f.whileWritable(context.WithoutCancel(ctx), func(ctx context.Context) error { return f.runs.Start(ctx, f.claim, request) })
		if !errors.Is(err, runs.ErrExists) {
			return err // the claim stays on record, as a start that got no answer may still have happened
		}
	}
	f.claim.Finish()
	f.leave()
	return err
}

func (f *follower) join(ctx context.Context) (err error) {
	if f.joined, err = f.runs.Describe(ctx, f.id); err != nil || !f.joined.State.Open() {
		return err
	}
	if err := f.takeOver(ctx); err != nil || f.claim != nil {
		return err
	}
	f.tell("waiting for run %s, which is another worker's", f.id)
	f.sayIfStalled(ctx, f.link, f.joined)
	return nil
}

// takeOver becomes the worker of a joined run, if it is interrupted.
func (f *follower) takeOver(ctx context.Context) (err error) {
	if f.claim, err = f.runs.Claims.Take(f.joined.Queue); f.claim == nil {
		return err
	}
	p, err := storedProgram(ctx, f.Store, f.joined.Origin)
	if err != nil {
		return fmt.Errorf("run %s: %w", f.id, err)
	}
	if err := p.checkSecrets(); err != nil {
		return err
	}
	if err := f.runs.TakeOver(ctx, f.claim, f.id); err != nil {
		return err
	}
	return f.serve(p)
}

func (f *follower) serve(p *program) (err error) {
	board := &live.Board{}
	f.display.board.Store(board)
	f.worker, err = f.StartWorker(node.Options{
		Board: board,
		Queue: f.claim.Queue,
		Alone: true,
		Drain: interruptGrace,
		Hooks: contract.Hooks{
			Record: func(_ string, record effect.Record) {
				if text, ok := notice(record); ok {
					f.say("%s", text)
				}
			},
			Paused: func(_ string, progress contract.Progress) { f.display.progress.Store(&progress) },
		},
		Activities: activities.Config{Registry: f.packs, Workdir: p.folder, Dotenv: true},
	})
	return err
}

// leave stops working on the run, which stays saved.
func (f *follower) leave() {
	if f.worker != nil {
		f.worker.Stop()
	}
	if f.claim != nil {
		f.claim.Release()
	}
	f.worker, f.claim = nil, nil
	f.display.board.Store(nil)
}

// finish waits for the run's end. If it cannot, it says how to carry the run on.
func (f *follower) finish(ctx context.Context) (run *runs.Run, err error) {
	err = f.whileWritable(ctx, func(ctx context.Context) (err error) {
		run, err = f.wait(ctx)
		return err
	})
	saved := fmt.Sprintf("Run %s is saved. To carry it on:\n    %s", f.id, f.commandLine("resume", f.id))
	switch {
	case err == nil || errors.Is(err, errSessionHeld):
		return run, err
	case ctx.Err() != nil:
		f.say("\n%s", saved)
		return nil, errInterrupted
	}
	return nil, fmt.Errorf("%w\n%s", err, saved)
}

func (f *follower) wait(ctx context.Context) (*runs.Run, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		run     *runs.Run
		waitErr error
	)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		run, waitErr = f.runs.Wait(ctx, f.id)
	}()
	watch, trouble := time.NewTicker(watchInterval), time.NewTicker(troubleInterval)
	defer watch.Stop()
	defer trouble.Stop()
	f.display.app, f.display.link, f.display.id, f.display.joined = f.app, f.link, f.id, f.joined != nil
	defer f.display.open(ctx)()
	frames := time.Tick(displayInterval)
	f.fetchRequests(ctx)
	for {
		select {
		case <-ended:
			f.withdraw()
			if waitErr == nil {
				f.display.drain()
			}
			return run, waitErr
		case <-frames:
			if f.requests.asking == "" { // a prompt has the screen to itself
				f.display.refresh(ctx)
			}
		case <-watch.C:
			if err := f.watch(ctx); err != nil {
				return nil, err
			}
			f.attend(ctx)
		case <-trouble.C:
			f.fetchRequests(ctx)
			if cause := f.runs.Trouble(ctx, f.id); cause != "" {
				f.tell("warning: run %s is held up, and keeps trying: %s (see %s)", f.id, cause, f.logFile())
			}
		}
	}
}

// watch acts on whatever keeps the run from moving.
func (f *follower) watch(ctx context.Context) error {
	if f.claim == nil {
		if !f.joined.State.Open() {
			return nil
		}
		return f.takeOver(ctx)
	}
	select {
	case err := <-f.worker.Failed():
		return err
	default:
	}
	switch progress := f.display.progress.Load(); {
	case progress == nil:
	case progress.Holder != "":
		return f.waitBehind(ctx, progress.Holder)
	default:
		f.noteRequests(ctx, progress.Approvals)
	}
	return nil
}

var errSessionHeld = errors.New("an interrupted run holds the session")

// waitBehind gives up if the run that holds the session will not end by itself.
func (f *follower) waitBehind(ctx context.Context, id string) error {
	holder, err := f.runs.Describe(ctx, id)
	if err != nil || !holder.State.Open() {
		return nil // the run asks for its session again, and then this looks again
	}
	if !holder.Interrupted {
		f.tell("waiting for run %s, which holds the session", id)
		return nil
	}
	if f.joined == nil {
		f.worker.Stop()
		if err := f.runs.Withdraw(ctx, f.id); err != nil {
			return err
		}
		f.claim.Finish()
	}
	return fmt.Errorf("%w %q. Carry it on or cancel it, or use another --session:\n    %s\n    %s",
		errSessionHeld, holder.Session, f.commandLine("resume", id), f.commandLine("cancel", id))
}

func (f *follower) tell(format string, args ...any) {
	if notice := fmt.Sprintf(format, args...); notice != f.told {
		f.told = notice
		f.say("%s", notice)
	}
}
