package command

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/node/telemetry"
	"github.com/orchard/orchard/internal/service"
)

func (a *app) workerCommand() *cobra.Command {
	var o workerOptions
	cmd := &cobra.Command{
		Use:     "worker [--agents DIR]",
		Short:   "Do the deployed agents' runs, from the shared task queue",
		Example: "  orch worker --agents agents --allow-env SHOP_KEY",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.work(cmd.Context(), o) },
	}
	o.bind(cmd)
	return cmd
}

func (a *app) work(ctx context.Context, o workerOptions) error {
	level, err := o.parse()
	if err != nil {
		return err
	}
	logger := o.newLogger(a.Err, level)
	a.service.Logger = logger
	if level >= slog.LevelInfo { // the SDK's own notes are only for debugging
		a.service.Logger = o.newLogger(a.Err, max(level, slog.LevelWarn))
	}
	if err = a.serveFleet(ctx, o, logger); err == nil || o.logFormat != "json" {
		return err
	}
	exit := exitOf(err)
	if exit.cause != nil {
		logger.Error("worker failed", "error", err)
	}
	return exitError{code: exit.code}
}

func (a *app) serveFleet(ctx context.Context, o workerOptions, logger *slog.Logger) (err error) {
	if o.spec.Drain < 0 {
		return usagef("--drain is negative")
	}
	o.spec.Workdir, err = service.ExistingFolder(cmp.Or(o.workdir, "."))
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
	endpoints, err := observed.Listen(o.listen)
	if err != nil {
		return err
	}
	defer endpoints.Close()
	logger.Info("serving health and metrics", "url", endpoints.URL)
	a.service.Metrics = observed.SDK()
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

	o.spec.WorkdirOf = func(agent string) string { return folders[agent] }
	o.spec.Hooks, o.spec.Telemetry = node.LogHooks(logger), observed
	w, err := a.service.Serve(ctx, o.spec)
	if err != nil {
		return err
	}
	defer w.Stop()
	a.service.WarnOfLacks(ctx, o.spec)
	endpoints.SetReady(a.service.Node.Ready)
	logger.Info("worker started", "address", a.service.Node.Address, "namespace", a.service.Node.Namespace, "task_queue", a.service.Queue)
	if err := w.Wait(ctx); err != nil {
		return err
	}
	endpoints.SetReady(func(context.Context) error { return errors.New("draining") })
	logger.Info("draining", "for_at_most", o.spec.Drain)
	return nil
}
