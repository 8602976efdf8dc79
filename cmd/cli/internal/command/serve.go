package command

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/activities"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/triggers"
)

func (a *app) serveCommand() *cobra.Command {
	var drain time.Duration
	cmd := &cobra.Command{
		Use:     "serve FILE",
		Short:   "Deploy an agent, and serve it and its triggers",
		Example: "  orch serve inbox.orch",
		Long: `Deploy the file's agent, run its 'on start' once, and then work for it on the shared
task queue: its schedule, the files that come to its folder, and 'orch start'.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.serveAgent(cmd.Context(), args[0], drain) },
	}
	cmd.Flags().DurationVar(&drain, "drain", 5*time.Second, "how long calls in flight may go on after a signal to stop")
	return cmd
}

func (a *app) serveAgent(ctx context.Context, file string, drain time.Duration) error {
	if drain < 0 {
		return usagef("--drain is negative")
	}
	p, err := a.loadAgent(file)
	if err != nil {
		return err
	}
	if err := p.checkRunnable(); err != nil {
		return err
	}
	l, err := a.connect(ctx, create, a.logFile().logger())
	if err != nil {
		return err
	}
	defer l.Close()
	current, _, err := l.Store.Deploy(ctx, p.agent(), p.encoded)
	if err != nil {
		return err
	}
	var started atomic.Bool
	w, err := l.StartWorker(node.Options{
		Queue: a.sharedQueue(),
		Drain: drain,
		Hooks: a.sayHooks(),
		Activities: activities.Config{
			Registry: a.packs, Workdir: p.folder, Dotenv: true,
			Only: &activities.Served{Agent: p.agent(), Started: started.Load},
		},
	})
	if err != nil {
		return err
	}
	defer w.Stop()
	if err := a.runOnStart(ctx, l, p, current.Program); err != nil {
		return err
	}
	started.Store(true)
	if err := l.triggersOf(p.agent()).Sync(ctx, a.sharedQueue()); err != nil {
		return err
	}
	a.say("serving %s version %d on the task queue %s", current.Agent, current.Version, a.sharedQueue())

	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watcher := a.fileWatcher(l, p.agent(), func() string { return p.folder })
	watcher.SkipStart = true
	watching.Go(func() { watcher.Watch(ctx) })
	select {
	case err := <-w.Failed():
		return err
	case <-ctx.Done():
		return nil
	}
}

func (a *app) runOnStart(ctx context.Context, l *link, p *program, hash string) error {
	if p.Agents[0].Handler(ir.OnStart) == nil {
		return nil
	}
	request := runs.Request{ID: runs.NewID(p.agent()), Agent: p.agent(), Options: triggers.Options(ir.OnStart)}
	request.Options.Program = hash
	if err := l.runs.StartOn(ctx, a.sharedQueue(), request); err != nil {
		return err
	}
	run, err := l.runs.Wait(ctx, request.ID)
	if err != nil || run.State == runs.Completed {
		return err
	}
	if standing, err := l.triggersOf(p.agent()).Standing(ctx); err == nil && standing.Capped() {
		a.say("%s", standing.Note())
	}
	return a.report(run)
}

func (a *app) fileWatcher(l *link, agent string, workdir func() string) *triggers.Watcher {
	return &triggers.Watcher{Agent: *l.triggersOf(agent), Runs: l.runs, Queue: a.sharedQueue(), Workdir: workdir, Say: a.say}
}

// sayHooks show what each of many runs has to tell a person.
func (a *app) sayHooks() contract.Hooks {
	return contract.Hooks{
		Record: func(run string, record effect.Record) {
			if text, ok := notice(record); ok {
				a.say("%s: %s", run, text)
			}
		},
		Asked: func(run string, request effect.Approval) {
			a.say("%s: waits for approval %s (%s). To see it:\n    %s", run, request.ID, request.Kind, a.commandLine("approvals", run))
		},
		Failed: func(run, kind, at, message string) {
			failed := &runs.Run{Error: &message, ErrorKind: kind}
			if failed.State, failed.At = runs.Failed, at; kind == contract.Halted {
				failed.State = runs.Halted
			}
			a.say("%s: %s", run, failure(failed))
		},
	}
}
