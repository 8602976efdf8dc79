package command

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

// follower shows one run to its end, and puts its requests to the person at the terminal.
type follower struct {
	*display
	told     string // the last notice, which is not repeated
	requests requests
}

const (
	watchInterval   = 200 * time.Millisecond
	troubleInterval = 2 * time.Second
)

func (a *app) follow(id string) *follower { return &follower{display: a.newDisplay(id)} }

func (f *follower) join(ctx context.Context) error {
	elsewhere, err := f.Join(ctx)
	if elsewhere {
		f.tell("waiting for run %s, which is another worker's", f.ID)
		f.sayIfStalled(ctx, f.Joined)
	}
	return err
}

// finish waits for the run's end. If it cannot, it says how to carry the run on.
func (f *follower) finish(ctx context.Context) (run *runs.Run, err error) {
	err = f.service.WhileWritable(ctx, func(ctx context.Context) (err error) {
		run, err = f.wait(ctx)
		return err
	})
	saved := fmt.Sprintf("Run %s is saved. To carry it on:\n    %s", f.ID, f.commandLine("resume", f.ID))
	switch held, isHeld := errors.AsType[*service.SessionHeldError](err); {
	case err == nil:
		return run, nil
	case isHeld:
		return nil, fmt.Errorf("%w. Carry it on or cancel it, or use another --session:\n    %s\n    %s",
			err, f.commandLine("resume", held.By.ID), f.commandLine("cancel", held.By.ID))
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
		run, waitErr = f.service.Runs.Wait(ctx, f.ID)
	}()
	watch, trouble := time.NewTicker(watchInterval), time.NewTicker(troubleInterval)
	defer watch.Stop()
	defer trouble.Stop()
	defer f.open(ctx)()
	frames := time.Tick(displayInterval)
	f.fetchRequests(ctx)
	for {
		select {
		case <-ended:
			if waitErr == nil { // After Ctrl-C, the request still waits.
				f.withdraw()
				f.drain()
			}
			return run, waitErr
		case <-frames:
			if f.requests.asking == "" { // a prompt has the screen to itself
				f.refresh(ctx)
			}
		case <-watch.C:
			if err := f.watch(ctx); err != nil {
				return nil, err
			}
			f.attend(ctx)
		case <-trouble.C:
			f.fetchRequests(ctx)
			if cause := f.service.Runs.Trouble(ctx, f.ID); cause != "" {
				f.tell("warning: run %s is held up, and keeps trying: %s (see %s)", f.ID, cause, f.logFile())
			}
		}
	}
}

// watch keeps the run moving, and notes what it waits for.
func (f *follower) watch(ctx context.Context) error {
	behind, err := f.Tend(ctx)
	switch progress := f.Progress(); {
	case err != nil:
		return err
	case behind != "":
		f.tell("waiting for run %s, which holds the session", behind)
	case progress != nil && progress.LockedBy == "":
		f.noteRequests(ctx, progress.Approvals)
		f.requests.events = progress.Events
	}
	return nil
}

func (f *follower) tell(format string, args ...any) {
	if notice := fmt.Sprintf(format, args...); notice != f.told {
		f.told = notice
		f.say("%s", notice)
	}
}
