package command

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/node/telemetry"
	"github.com/orchard/orchard/internal/service"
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
	exit := exitOf(err)
	if exit.cause != nil {
		ops.logger.Error("worker failed", "error", err)
	}
	return exitError{code: exit.code}
}

func (a *app) serveFleet(ctx context.Context, o workerOptions, ops operations) error {
	logger := ops.logger
	if o.drain < 0 {
		return usagef("--drain is negative")
	}
	workdir, err := service.ExistingFolder(cmp.Or(o.workdir, "."))
	if err != nil {
		return err
	}
	found := &service.Batch{}
	if o.agents != "" {
		if found, err = a.service.Scan(o.agents); err != nil {
			return err
		}
		if o.logFormat != "json" {
			a.sayAll(found.Messages)
		} else if len(found.Messages) > 0 {
			logger.Warn("the agents have problems", "diagnostics", found.Messages)
		}
		if found.Broken {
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
	a.service.Logger, a.service.Metrics = ops.sdkLogger, observed.SDK()
	folders := map[string]string{}
	for _, p := range found.Programs {
		current, changed, err := a.service.Deploy(ctx, p, service.DeployOptions{IfNew: true})
		if err != nil {
			return err
		}
		logger.Info("serving an agent", "agent", current.Agent, "version", current.Version, "newly_deployed", changed)
		if o.workdir == "" {
			folders[p.Agent()] = p.Folder
		}
	}

	w, err := a.service.Serve(ctx, service.WorkerSpec{
		Workdir:          workdir,
		WorkdirOf:        func(agent string) string { return folders[agent] },
		Drain:            o.drain,
		Hooks:            node.LogHooks(logger),
		AllowShell:       o.allowShell,
		AllowMCP:         o.allowMCP,
		AllowLocalHTTP:   o.allowLocalHTTP,
		AllowEnv:         o.allowEnv,
		MaxActivities:    o.maxActivities,
		MaxWorkflowTasks: o.maxWorkflowTasks,
		RateLimits:       ops.rateLimits,
		Telemetry:        observed,
	})
	if err != nil {
		return err
	}
	defer w.Stop()
	endpoints.SetReady(a.service.Node.Ready)
	logger.Info("worker started", "address", a.service.Node.Address, "namespace", a.service.Node.Namespace, "task_queue", a.service.Queue)
	if err := w.Wait(ctx); err != nil {
		return err
	}
	endpoints.SetReady(func(context.Context) error { return errors.New("draining") })
	logger.Info("draining", "for_at_most", o.drain)
	return nil
}
