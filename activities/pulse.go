package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
)

const (
	// stallAllowance is the part of a heartbeat timeout that is left free for a stall, and for connecting again after it.
	stallAllowance = 9 * time.Second
	shortestBeat   = time.Second
	watchFor       = 2 * time.Second
	beatRetry      = 200 * time.Millisecond
)

// pulse tells Temporal that an attempt is at work, and learns whether it is still wanted.
// It goes round the SDK's heartbeat, which cancels the attempt when a single request takes over a second.
type pulse struct {
	send    func(ctx context.Context, taskToken []byte) error
	token   []byte
	timeout time.Duration
	// watchFrom, if set, is when a cancellation is likely. Only a heartbeat can bring it.
	watchFrom time.Time
}

func (a *activities) pulseOf(ctx context.Context) pulse {
	info := activity.GetInfo(ctx)
	return pulse{send: a.Heartbeat, token: info.TaskToken, timeout: info.HeartbeatTimeout}
}

// gap is how long to wait for the next beat.
func (p pulse) gap() time.Duration {
	usual := max(p.timeout-stallAllowance, shortestBeat)
	if left := time.Until(p.watchFrom); left > -watchFor {
		return min(usual, max(left, 0)+shortestBeat)
	}
	return usual
}

// keepAlive beats until it is stopped. The start counts as the first beat, so a quick activity costs no extra request.
func (p pulse) keepAlive(ctx context.Context) (stop func()) {
	// A cancelled tool may still be winding up, and must not look dead.
	steady := context.WithoutCancel(ctx)
	beating, cancel := context.WithCancel(steady)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for heard := time.Now(); sleep(beating, p.gap()); heard = time.Now() {
			if p.beat(beating, heard.Add(p.timeout)) != nil && beating.Err() == nil {
				// The SDK now meets the same answer or the same silence, and cancels the attempt with the right cause.
				activity.RecordHeartbeat(steady)
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

// beat gives nil once the server has said that the attempt is live. It tries until the deadline, and at least for a moment.
func (p pulse) beat(ctx context.Context, deadline time.Time) error {
	if p.send == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, max(time.Until(deadline), shortestBeat))
	defer cancel()
	for {
		err := p.send(ctx, p.token)
		if err == nil || isVerdict(err) || !sleep(ctx, beatRetry) {
			return err
		}
	}
}

// isVerdict tells the server's word that an attempt is over from a failure to reach the server.
func isVerdict(err error) bool {
	return temporal.IsCanceledError(err) || errors.As(err, new(*serviceerror.NotFound)) ||
		errors.Is(err, activity.ErrActivityPaused) || errors.Is(err, activity.ErrActivityReset)
}

// prove gives a handBack unless the attempt is live now. A worker that was paused may hold one that timed out long ago.
func (p pulse) prove(ctx context.Context) error {
	for {
		asked := time.Now()
		if err := p.beat(ctx, asked.Add(p.timeout)); err != nil {
			return handBack{fmt.Errorf("its worker could not confirm that the call is still wanted: %w", err)}
		}
		// An answer that is read late proves nothing, since the pause may have come while it was on its way.
		if p.send == nil || time.Since(asked) < p.timeout/2 {
			return nil
		}
	}
}

// sleep reports false if the context ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}
