package command

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/activities"
	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/node/telemetry"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

type workerOptions struct {
	operationFlags
	agents, workdir string
	drain           time.Duration
	allowEnv        []string

	allowShell, allowMCP, allowLocalHTTP bool
}

func (a *app) workerCommand() *cobra.Command {
	var o workerOptions
	cmd := &cobra.Command{
		Use:     "worker [--agents DIR]",
		Short:   "Serve the deployed agents on the shared task queue",
		Example: "  orch worker --agents agents --allow-env SHOP_KEY",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.work(cmd.Context(), o) },
	}
	o.bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.agents, "agents", "", "first deploy the versions in this `folder` that were never deployed")
	flags.StringVar(&o.workdir, "workdir", "", "the `folder` that programs' paths start from (default each file's own under --agents, or else the current one)")
	flags.DurationVar(&o.drain, "drain", 30*time.Second, "how long calls in flight may go on after a signal to stop")
	flags.BoolVar(&o.allowShell, "allow-shell", false, "let programs run commands, as far as their policy allows")
	flags.BoolVar(&o.allowMCP, "allow-mcp", false, "let programs use MCP servers, as far as their policy allows")
	flags.BoolVar(&o.allowLocalHTTP, "allow-local-http", false, "let programs that set allow_local_http reach loopback and private addresses")
	flags.StringSliceVar(&o.allowEnv, "allow-env", nil, "the `names` of the variables that programs may read; * allows all")
	return cmd
}

func (a *app) work(ctx context.Context, o workerOptions) error {
	ops, err := o.parse(a.Err)
	if err != nil {
		return err
	}
	if err = a.serveFleet(ctx, o, ops); err == nil || o.logFormat != "json" {
		return err
	}
	exit := exitError{exitFailed, err}
	if errors.As(err, &exit); exit.cause != nil {
		ops.logger.Error("worker failed", "error", err)
	}
	return exitError{code: exit.code}
}

func (a *app) serveFleet(ctx context.Context, o workerOptions, ops operations) error {
	logger := ops.logger
	if o.drain < 0 {
		return usagef("--drain is negative")
	}
	workdir, err := existingFolder(cmp.Or(o.workdir, "."))
	if err != nil {
		return err
	}
	var found agentFolder
	if o.agents != "" {
		if found, err = a.scanAgents(o.agents); err != nil {
			return err
		}
		if o.logFormat != "json" {
			a.sayAll(found.diagnostics)
		} else if len(found.diagnostics) > 0 {
			logger.Warn("the agents have problems", "diagnostics", found.diagnostics)
		}
		if found.broken {
			return errBadProgram
		}
	}

	observed, err := telemetry.New(ctx, logger)
	if err != nil {
		return err
	}
	defer observed.Close()
	endpoints, err := observed.Listen(ops.listen)
	if err != nil {
		return err
	}
	defer endpoints.Close()
	logger.Info("serving health and metrics", "url", endpoints.URL)
	a.sdkMetrics = observed.SDK()
	l, err := a.connect(ctx, create, ops.sdkLogger)
	if err != nil {
		return err
	}
	defer l.Close()
	folders := map[string]string{}
	for _, p := range found.programs {
		current, changed, err := l.Store.DeployIfNew(ctx, p.agent(), p.encoded)
		if err != nil {
			return err
		}
		if err := l.triggersOf(p.agent()).Sync(ctx, a.sharedQueue()); err != nil {
			return err
		}
		logger.Info("serving an agent", "agent", current.Agent, "version", current.Version, "newly_deployed", changed)
		if o.workdir == "" {
			folders[p.agent()] = p.folder
		}
	}

	w, err := l.StartWorker(node.Options{
		Queue:            a.sharedQueue(),
		Drain:            o.drain,
		MaxActivities:    o.maxActivities,
		MaxWorkflowTasks: o.maxWorkflowTasks,
		Hooks:            node.LogHooks(logger),
		Activities: activities.Config{
			RateLimits: ops.rateLimits,
			Telemetry:  observed,
			Registry:   a.packs,
			Workdir:    workdir,
			WorkdirOf:  func(agent string) string { return folders[agent] },
			Ceiling:    toolenv.Ceiling{NoShell: !o.allowShell, NoMCP: !o.allowMCP, NoLocalHTTP: !o.allowLocalHTTP},
			AllowEnv:   secret.Allowing(o.allowEnv),
		},
	})
	if err != nil {
		return err
	}
	defer w.Stop()
	endpoints.SetReady(l.Ready)
	logger.Info("worker started", "address", l.Address, "namespace", l.Namespace, "task_queue", a.sharedQueue())
	select {
	case err := <-w.Failed():
		return err
	case <-ctx.Done():
		endpoints.SetReady(func(context.Context) error { return errors.New("draining") })
		logger.Info("draining", "for_at_most", o.drain)
		return nil
	}
}
