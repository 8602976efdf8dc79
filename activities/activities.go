// Package activities does a run's I/O: model calls, tools, memory and secrets.
//
// Register and Config are for this module only, and may change. To embed a worker, use package worker.
package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/worker"
	"golang.org/x/time/rate"

	"github.com/orchard/orchard/activities/internal/recall"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/lru"
	"github.com/orchard/orchard/internal/node/telemetry"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/internal/tool/resident"
	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/internal/tool/workspace"
	"github.com/orchard/orchard/internal/transcript"
)

// Config is what a worker gives its activities. Store and Registry are required.
type Config struct {
	Store    *store.Store
	Registry *registry.Registry
	Home     string // the data folder
	Workdir  string // the folder of a program's main file on this worker
	Dotenv   bool   // read programs' dotenv files
	// WorkdirOf, if set, gives an agent's own Workdir, or "" if it has none.
	WorkdirOf func(agent string) string
	// Only, if set, keeps the worker from running any other agent with this one's folder and trust.
	Only *Served
	// AllowEnv reports whether programs may read a variable; nil allows all.
	AllowEnv func(name string) bool
	// Ceiling is what else programs may not do on this worker.
	Ceiling toolenv.Ceiling
	// Runs answers for the Temporal server. Without it, a run that waits for its session is never woken,
	// and the lock of a run that ended without releasing it is never taken over.
	Runs Runs
	// IsOpen reports whether a run is open. It stands in for Runs where that is nil, and then no run is woken.
	IsOpen func(ctx context.Context, workflowID, firstRunID string) (bool, error)
	// PauseSchedule, if set, pauses the schedule of an agent whose triggers have reached their cap.
	PauseSchedule func(ctx context.Context, agent string) error
	// HostQueue is the task queue that only this worker serves; none if it is alone on its queue anyway.
	HostQueue string
	// Residents holds runs' browsers and MCP servers; its owner releases those of runs that end unseen.
	Residents *resident.Table
	// Searchable, if set, reports whether the server has our search attributes.
	Searchable func(ctx context.Context) bool
	// Budget bounds the bytes that tools hold at once. All of a worker's queues share one.
	Budget *toolenv.Budget
	// HostSlots bounds the local calls at once, if it is not 0.
	HostSlots int
	// Heartbeat sends one heartbeat. Without it none is sent.
	Heartbeat func(ctx context.Context, taskToken []byte) error
	// HeartbeatTimeout is for the runs that this worker pins.
	HeartbeatTimeout time.Duration
	// Claims is set when the client follows claims to payloads in Store.
	Claims bool
	// Abandoned gives what a run had used before it was reset. stale is a run ID that it had, and current its own.
	Abandoned func(ctx context.Context, workflowID, stale, current string) (policy.Usage, error)
	// Plan plans a retry or an upgrade, from the run's history.
	Plan func(ctx context.Context, req contract.PlanRequest, worker contract.Mover) (contract.Plan, error)
	// RateLimits paces model calls, by provider.
	RateLimits map[string]*rate.Limiter
	// Telemetry, if set, hears of each model and tool call.
	Telemetry *telemetry.Telemetry
	// OnText, if set, gets a model's text as it arrives, redacted. It must return quickly.
	OnText func(run string, step int, delta string)
	// OnTextEnd, if set, hears that a model call has ended, however it did. It must return quickly.
	OnTextEnd func(run string, step int)
}

const (
	maxErrorText = 16 << 10

	programCacheBytes    = 32 << 20 // of encoded IR
	transcriptCacheBytes = 128 << 20
)

// Register adds the activity that pins a program, and the dynamic one that serves every effect.
func Register(r worker.ActivityRegistry, cfg Config) {
	a := newActivities(cfg)
	r.RegisterActivityWithOptions(a.pin, activity.RegisterOptions{Name: effect.PinActivity})
	r.RegisterActivityWithOptions(a.fetch, activity.RegisterOptions{Name: effect.FetchActivity})
	r.RegisterActivityWithOptions(a.signalTime, activity.RegisterOptions{Name: effect.SignalTimeActivity})
	r.RegisterActivityWithOptions(a.plan, activity.RegisterOptions{Name: contract.PlanActivity})
	r.RegisterDynamicActivity(a.serve, activity.DynamicRegisterOptions{})
}

type activities struct {
	Config
	programs    *lru.Cache[program]
	transcripts *transcript.Archive
	library     *recall.Library
	hostSlots   chan struct{}
}

func newActivities(cfg Config) *activities {
	if cfg.Residents == nil {
		cfg.Residents = resident.NewTable()
	}
	if cfg.Runs == nil && cfg.IsOpen != nil {
		cfg.Runs = openRuns(cfg.IsOpen)
	}
	if cfg.Budget == nil {
		cfg.Budget = toolenv.NewBudget()
	}
	a := &activities{
		Config: cfg, programs: lru.New[program](programCacheBytes), transcripts: transcript.New(cfg.Store, transcriptCacheBytes),
		library: recall.New(cfg.Store),
	}
	if cfg.HostSlots > 0 {
		a.hostSlots = make(chan struct{}, cfg.HostSlots)
	}
	return a
}

// job is one effect, with what it needs of its run.
type job struct {
	*activities
	effect.Request
	workflowID string
	workdir    string
	code       *ir.Program
	agent      *ir.Agent
	room       *toolenv.Lease
	copy       *workspace.Copy // once it holds the call's tree
	env        *secret.Env
	redactor   *secret.Redactor
	warnings   toolenv.Warnings // of a tool
}

func (a *activities) prepare(ctx context.Context, req effect.Request) (*job, error) {
	if err := a.Store.Expect(req.Run.Store); err != nil {
		return nil, err
	}
	p, err := a.program(ctx, req.Run.Program)
	if err != nil {
		return nil, err
	}
	if a.Only.excludes(p) {
		return nil, handBack{errors.New(a.Only.refusal())}
	}
	if req.Agent < 0 || req.Agent >= len(p.Agents) {
		return nil, permanent{fmt.Errorf("the program has no agent number %d", req.Agent)}
	}
	env := a.env(p)
	return &job{
		activities: a, Request: req, workflowID: workflowID(ctx), workdir: a.workdirOf(p),
		code: p.Program, agent: &p.Agents[req.Agent], env: env, redactor: env.Redactor(req.Run.Revealed),
	}, nil
}

func (a *activities) env(p program) *secret.Env {
	return secret.Load(p.Program, secret.Source{Workdir: a.workdirOf(p), Dotenv: a.Dotenv, Allow: a.AllowEnv})
}

func (a *activities) workdirOf(p program) string {
	if a.WorkdirOf == nil || len(p.Agents) == 0 {
		return a.Workdir
	}
	return cmp.Or(a.WorkdirOf(p.Agents[0].Name), a.Workdir)
}

func (j *job) perform(ctx context.Context) (effect.Result, error) {
	switch j.Kind() {
	case effect.KindModel:
		return j.callModel(ctx), nil
	case effect.KindTool:
		if j.Tool.Workspace != nil {
			return j.callInWorkspace(ctx)
		}
		if j.Tool.Resource != "" {
			return j.callOnHost(ctx)
		}
		return j.callTool(ctx)
	case effect.KindAffinity:
		return j.useHost(), nil
	case effect.KindCompact:
		return j.compact(ctx)
	case effect.KindBegin:
		return j.begin(ctx)
	case effect.KindContext:
		return j.recall(ctx)
	case effect.KindCommit:
		if err := j.pulseOf(ctx).prove(ctx); err != nil {
			return effect.Result{}, err
		}
		return j.commit(ctx)
	case effect.KindSecret:
		return j.useSecret(), nil
	case effect.KindTimer, effect.KindApproval, effect.KindReceive, effect.KindUnknown:
	}
	return failed("runtime", fmt.Errorf("%q is not an effect that a worker serves", j.Name)), nil
}

// permanent marks an error that no retry mends.
type permanent struct{ error }

func isPermanent(err error) bool {
	return errors.As(err, new(permanent)) || errors.As(err, new(transcript.Unshowable)) || errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrDamaged)
}

// failed gives an error for the program to catch, of the given kind unless it has its own.
func failed(kind string, err error) effect.Result {
	if typed, ok := errors.AsType[*value.Error](err); ok {
		kind = typed.Kind
	}
	return effect.Result{Error: &effect.Failure{Kind: kind, Message: err.Error()}}
}

func (j *job) cleanFailure(result *effect.Result) {
	result.Lost = j.errorText(result.Lost)
	result.Warnings = append(result.Warnings, j.warnings.List()...)
	for i, warning := range result.Warnings {
		result.Warnings[i] = j.errorText(warning)
	}
	if failure := result.Error; failure != nil {
		failure.Message, failure.Detail = j.errorText(failure.Message), j.redactor.JSON(failure.Detail)
	}
	if result.Fault != nil {
		result.Fault.Message = j.errorText(result.Fault.Message)
	}
}

// errorText redacts before it cuts, so that no part of a secret is left at the cut.
func (j *job) errorText(text string) string {
	return value.Clip(j.redactor.Text(text), maxErrorText)
}

func workflowID(ctx context.Context) string { return activity.GetInfo(ctx).WorkflowExecution.ID }
