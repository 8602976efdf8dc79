package node

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/interceptor"
	sdk "go.temporal.io/sdk/worker"

	"github.com/orchard/orchard/activities"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs/live"
	"github.com/orchard/orchard/internal/tool/resident"
	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/workflows"
)

// Options describes a worker.
type Options struct {
	Queue string
	Alone bool          // no other worker serves Queue
	Drain time.Duration // how long Stop lets work in hand go on
	Hooks contract.Hooks
	// These bound the work done at once; none means the SDK's 1,000. The worker's own queue has MaxActivities
	// of its own: an idle poller holds a slot, so a shared pool would let one queue starve the other.
	MaxActivities, MaxWorkflowTasks int
	// Board, if set, is where this process can read its model calls' text as it arrives.
	Board *live.Board
	// Activities gets its Store, Home, Runs and Searchable from the connection, and its text goes to the board.
	Activities activities.Config
}

// Worker serves one task queue.
type Worker struct {
	pollers   []sdk.Worker // of the queue, and of the one for calls that must stay on this worker
	residents *resident.Table
	endSweep  context.CancelFunc
	endLive   func()
	running   inFlight
	failed    chan error
}

const (
	// stickyTimeout is how long a task waits for the worker that has its run in memory, which may be dead.
	stickyTimeout = 2 * time.Second
	// defaultSlots is the SDK's own bound on activities.
	defaultSlots = 1000
	// remoteHeartbeatTimeout lets a call beat every 6 s and outlast a stall. Heartbeats to the embedded server cost nothing, so it keeps the driver's own.
	remoteHeartbeatTimeout = 15 * time.Second
	// heartbeatThrottle is for the SDK's heartbeat, by which an attempt is cancelled once our own has found it over.
	heartbeatThrottle = time.Second
	// deadlockTimeout is long, since fuel bounds what a run computes, and one instruction on a large value can take seconds.
	deadlockTimeout = 10 * time.Minute
	// windUp is how long activities get to end their child processes, once the drain is over.
	windUp = time.Second
)

// Left to itself, the SDK would hash the whole executable at each start.
var nameBinary = sync.OnceFunc(func() {
	name := "orch"
	if info, ok := debug.ReadBuildInfo(); ok {
		name += "@" + info.Main.Version
	}
	sdk.SetBinaryChecksum(name)
})

// StartWorker starts serving a queue.
func (c *Connection) StartWorker(options Options) (*Worker, error) {
	server, err := c.noteServer()
	if err != nil {
		return nil, err
	}
	runs := newServerRuns(c, server)
	nameBinary()
	w := &Worker{failed: make(chan error, 1), residents: resident.NewTable()}
	settings := sdk.Options{
		Identity:                               identity(),
		StickyScheduleToStartTimeout:           stickyTimeout,
		MaxHeartbeatThrottleInterval:           heartbeatThrottle,
		DefaultHeartbeatThrottleInterval:       heartbeatThrottle,
		DeadlockDetectionTimeout:               deadlockTimeout,
		DisableEagerActivities:                 options.Activities.Only != nil, // or it would keep drawing what it hands back
		WorkerStopTimeout:                      options.Drain,
		Interceptors:                           []interceptor.WorkerInterceptor{&w.running, workflows.RecordNames()},
		MaxConcurrentActivityExecutionSize:     options.MaxActivities,
		MaxConcurrentWorkflowTaskExecutionSize: options.MaxWorkflowTasks,
		OnFatalError: func(err error) {
			select {
			case w.failed <- fmt.Errorf("the worker stopped: %w", err):
			default:
			}
		},
	}
	config := options.Activities
	if config.Telemetry != nil {
		settings.Interceptors = append(settings.Interceptors, config.Telemetry.Interceptor())
	}
	config.Store, config.Home, config.Runs, config.Searchable, config.Residents = c.Store, c.home, runs, c.searchable, w.residents
	config.Heartbeat, config.Abandoned, config.Claims = c.heartbeat, c.abandoned(), true
	config.Plan = c.plan
	config.Budget = toolenv.NewBudget()
	if c.lease == nil {
		config.HeartbeatTimeout = remoteHeartbeatTimeout
	}
	board := cmp.Or(options.Board, &live.Board{})
	config.OnText, config.OnTextEnd, w.endLive = board.Add, board.End, c.publish(board)
	w.pollers = []sdk.Worker{sdk.New(c.Client, options.Queue, settings)}
	workflows.Register(w.pollers[0], options.Hooks)
	if !options.Alone {
		config.HostQueue, settings.DisableWorkflowWorker = options.Queue+"@"+strings.ToLower(w.residents.ID), true
		// The activities bound this queue's calls themselves, so that it is polled even when they are all busy.
		config.HostSlots = cmp.Or(options.MaxActivities, defaultSlots)
		settings.MaxConcurrentActivityExecutionSize = config.HostSlots + defaultSlots
		w.pollers = append(w.pollers, sdk.New(c.Client, config.HostQueue, settings))
	}
	var sweeping context.Context
	sweeping, w.endSweep = context.WithCancel(context.Background())
	go c.sweep(sweeping, runs, w.residents)
	go shedRuns(sweeping)
	for _, poller := range w.pollers {
		activities.Register(poller, config)
		if err := poller.Start(); err != nil {
			w.Stop()
			return nil, fmt.Errorf("starting a worker for the namespace %q at %s: %w", c.Namespace, c.Address, err)
		}
	}
	return w, nil
}

// publish lets other processes read the board, until stop.
func (c *Connection) publish(board *live.Board) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		board.Publish(ctx, c.Store)
	}()
	return func() {
		cancel()
		select {
		case <-done:
		case <-time.After(windUp):
		}
	}
}

// Failed gives the error of a worker that has stopped by itself.
func (w *Worker) Failed() <-chan error { return w.failed }

// Wait returns when ctx is done, or with the error of a worker that has stopped by itself.
func (w *Worker) Wait(ctx context.Context) error {
	select {
	case err := <-w.failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// Stop takes no more work, and cancels what has not finished within the drain. It may be called again.
func (w *Worker) Stop() {
	w.endSweep()
	defer w.endLive()
	defer func() { w.residents.Release(w.residents.Runs()...) }()
	var stopping sync.WaitGroup
	for _, poller := range w.pollers {
		stopping.Go(poller.Stop)
	}
	stopping.Wait()
	for deadline := time.Now().Add(windUp); w.running.count.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

// inFlight counts the activities that have not returned, which the SDK cancels but does not wait for.
type inFlight struct {
	interceptor.WorkerInterceptorBase
	count atomic.Int64
}

func (f *inFlight) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &countedActivity{interceptor.ActivityInboundInterceptorBase{Next: next}, &f.count}
}

type countedActivity struct {
	interceptor.ActivityInboundInterceptorBase
	count *atomic.Int64
}

func (a *countedActivity) ExecuteActivity(ctx context.Context, in *interceptor.ExecuteActivityInput) (any, error) {
	a.count.Add(1)
	defer a.count.Add(-1)
	return a.Next.ExecuteActivity(ctx, in)
}
