package service

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/orchard/orchard/activities"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/node/telemetry"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/live"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/internal/triggers"
)

// WorkerSpec describes a worker. The zero value allows programs the least.
type WorkerSpec struct {
	Workdir   string                    // the absolute folder that programs' paths start from
	WorkdirOf func(agent string) string // if set, gives an agent's own Workdir, or "" if it has none
	Drain     time.Duration             // how long calls in flight may go on once the worker stops
	Hooks     contract.Hooks

	// Trusted is for a person's own programs: they get their dotenv files, and all that the next fields could allow.
	Trusted                              bool
	AllowShell, AllowMCP, AllowLocalHTTP bool
	AllowEnv                             []string
	// AllowUnconfined runs a workspace's commands even where the system cannot confine them. Trusted does not imply it.
	AllowUnconfined bool

	MaxActivities, MaxWorkflowTasks int
	RateLimits                      map[string]*rate.Limiter // by provider
	Telemetry                       *telemetry.Telemetry

	only  *activities.Served
	board *live.Board
}

// Serve starts a worker on the shared queue.
func (s *Service) Serve(ctx context.Context, spec WorkerSpec) (*node.Worker, error) {
	if err := s.Connect(ctx); err != nil {
		return nil, err
	}
	return s.startWorker(s.Queue, spec)
}

// WarnOfLacks logs what a worker lacks of what the deployed agents may need.
func (s *Service) WarnOfLacks(ctx context.Context, spec WorkerSpec) {
	const warning = "this worker leaves some calls to other workers"
	deployed, _ := s.Node.Store.Agents(ctx) // a store that fails is reported by all else
	for _, d := range deployed {
		p, err := storedProgram(ctx, s.Node.Store, runs.Origin{Program: d.Program})
		if err != nil {
			s.Logger.Warn(warning, "agent", d.Agent, "cause", err)
			continue
		}
		for _, lack := range activities.Lacks(s.activitiesOf(spec), p.Program) {
			s.Logger.Warn(warning, "agent", d.Agent, "cause", lack)
		}
	}
}

func (s *Service) activitiesOf(spec WorkerSpec) activities.Config {
	config := activities.Config{
		Registry:      s.Packs,
		Workdir:       spec.Workdir,
		WorkdirOf:     spec.WorkdirOf,
		Dotenv:        spec.Trusted,
		Only:          spec.only,
		RateLimits:    spec.RateLimits,
		Telemetry:     spec.Telemetry,
		PauseSchedule: func(ctx context.Context, agent string) error { return s.triggersOf(agent).SyncPause(ctx) },
	}
	if !spec.Trusted {
		config.Ceiling = toolenv.Ceiling{NoShell: !spec.AllowShell, NoMCP: !spec.AllowMCP, NoLocalHTTP: !spec.AllowLocalHTTP}
		config.AllowEnv = secret.Allowing(spec.AllowEnv)
	}
	config.Ceiling.Unconfined = spec.AllowUnconfined || s.AllowUnconfined
	return config
}

func (s *Service) startWorker(queue string, spec WorkerSpec) (*node.Worker, error) {
	return s.Node.StartWorker(node.Options{
		Queue:            queue,
		Alone:            queue != s.Queue, // any other queue is one run's own
		Drain:            spec.Drain,
		Hooks:            spec.Hooks,
		MaxActivities:    spec.MaxActivities,
		MaxWorkflowTasks: spec.MaxWorkflowTasks,
		Board:            spec.board,
		Activities:       s.activitiesOf(spec),
	})
}

// Tell hears what a long use case has to tell a person, a line at a time.
type Tell func(format string, args ...any)

// FileWatcher gives the watcher of a deployed agent's `on file`.
func (s *Service) FileWatcher(agent string, workdir func() string, tell Tell) *triggers.Watcher {
	return &triggers.Watcher{Agent: *s.triggersOf(agent), Runs: s.Runs, Queue: s.Queue, Workdir: workdir, Say: tell}
}

// OnStartError means that an agent is not served, because its `on start` did not complete.
type OnStartError struct{ Run *runs.Run }

func (e *OnStartError) Error() string { return "`on start` ended as " + string(e.Run.State) }

// ServeAgent deploys a program, runs its `on start`, and then serves it and its triggers until ctx is done.
func (s *Service) ServeAgent(ctx context.Context, p *Program, spec WorkerSpec, tell Tell) error {
	if err := p.checkRunnable(); err != nil {
		return err
	}
	current, _, err := s.Deploy(ctx, p, DeployOptions{NoTriggers: true})
	if err != nil {
		return err
	}
	var started atomic.Bool
	spec.only = &activities.Served{Agent: p.Agent(), Started: started.Load}
	w, err := s.Serve(ctx, spec)
	if err != nil {
		return err
	}
	defer w.Stop()
	if err := s.runOnStart(ctx, p, current.Program, tell); err != nil {
		return err
	}
	started.Store(true)
	if err := s.triggersOf(p.Agent()).Sync(ctx, s.Queue); err != nil {
		return err
	}
	tell("serving %s version %d on the task queue %s", current.Agent, current.Version, s.Queue)

	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watcher := s.FileWatcher(p.Agent(), func() string { return spec.Workdir }, tell)
	watcher.SkipStart = true
	watching.Go(func() { watcher.Watch(ctx) })
	return w.Wait(ctx)
}

func (s *Service) runOnStart(ctx context.Context, p *Program, hash string, tell Tell) error {
	if p.Agents[0].Handler(ir.OnStart) == nil {
		return nil
	}
	request := runs.Request{ID: runs.NewID(p.Agent()), Agent: p.Agent(), Options: triggers.Options(ir.OnStart)}
	request.Options.Program = hash
	if err := s.Runs.StartOn(ctx, s.Queue, request); err != nil {
		return err
	}
	run, err := s.Runs.Wait(ctx, request.ID)
	if err != nil || run.State == runs.Completed {
		return err
	}
	if standing, err := s.triggersOf(p.Agent()).Standing(ctx); err == nil && standing.Capped() {
		tell("%s", standing.Note())
	}
	return &OnStartError{run}
}
