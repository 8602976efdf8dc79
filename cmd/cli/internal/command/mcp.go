package command

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/orchard/orchard/internal/api/mcpserver"
	"github.com/orchard/orchard/internal/service"
)

// mcpDrain is short, since a client that has closed its server's input soon kills it.
const mcpDrain = time.Second

func (a *app) mcpCommand() *cobra.Command {
	var role string
	cmd := &cobra.Command{
		Use:     "mcp FILE",
		Short:   "Serve an agent and its skills as tools to an MCP client",
		Example: "  orch mcp /srv/desk/desk.orch --home /srv/desk/.orchard",
		Long: `Serve the file's agent to the MCP client that starts this command. It needs no other
process and deploys nothing. A run that is open when it exits is carried on by the next
'orch mcp' of the same file and data folder.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.serveMCP(cmd.Context(), args[0], service.Role(role))
		},
	}
	cmd.Flags().StringVar(&role, "role", string(service.ApproveRole), "the client's `role`: approve, or run to keep approvals out of its forms")
	return cmd
}

func (a *app) serveMCP(ctx context.Context, file string, role service.Role) error {
	if role != service.RunRole && role != service.ApproveRole {
		return usagef("--role must be run or approve, not %q", role)
	}
	p, err := a.loadAgent(file)
	if err != nil {
		return err
	}
	caller := a.service.LocalCaller(userName(), role, "")
	worker, err := a.service.ServeOwn(ctx, caller, p, service.WorkerSpec{Workdir: p.Folder, Trusted: true, Drain: mcpDrain, Hooks: a.sayHooks()})
	if err != nil {
		return err
	}
	defer worker.Stop()
	a.say("serving %s by MCP on standard input and output", p.Agent())

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return worker.Wait(ctx) })
	both.Go(func() error {
		defer stop()
		return mcpserver.ServeStdio(ctx, caller, a.In, a.Out, mcpserver.Options{Version: version(), Logger: a.service.Logger})
	})
	return both.Wait()
}
