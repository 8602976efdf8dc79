package command

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/triggers"
)

func (a *app) deployCommand() *cobra.Command {
	var rollback, reset bool
	cmd := &cobra.Command{
		Use:     "deploy FILE... | --rollback AGENT | --reset-spend AGENT",
		Short:   "Make programs their agents' current versions",
		Example: "  orch deploy desk.orch\n  orch deploy --rollback Desk",
		Long: `Check every file, then store each as its agent's current version and bring its
schedule up to date. Runs in flight keep the version that they began with.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case !rollback && !reset:
				return a.deployFiles(cmd.Context(), args)
			case rollback && reset:
				return usagef("give --rollback or --reset-spend, not both")
			case len(args) > 1:
				return usagef("unexpected argument %q: name one agent", args[1])
			case rollback:
				return a.withAgent(cmd.Context(), args[0], a.rollBack)
			}
			return a.withAgent(cmd.Context(), args[0], a.resetSpend)
		},
	}
	cmd.Flags().BoolVar(&rollback, "rollback", false, "go back to the agent's version before the current one")
	cmd.Flags().BoolVar(&reset, "reset-spend", false, "forget what the agent's triggers have spent, so that they go on")
	a.bindJSON(cmd)
	return cmd
}

// agentVersion is a deployment, in the shape that --json prints.
type agentVersion struct {
	Agent    string    `json:"agent"`
	Version  int       `json:"version"`
	Program  string    `json:"program"`
	Deployed time.Time `json:"deployed"`
	Current  bool      `json:"current"`

	Triggers *triggerReport `json:"triggers,omitempty"` // of a current version that has any
}

type triggerReport struct {
	Schedule string       `json:"schedule,omitempty"`
	Folder   string       `json:"folder,omitempty"`
	Spend    policy.Money `json:"spend"`
	MaxSpend policy.Money `json:"max_spend"`
	Note     string       `json:"note,omitempty"` // only at the cap
}

func (l *link) triggersOf(agent string) *triggers.Agent {
	return &triggers.Agent{Name: agent, Store: l.Store, Client: l.Client, Namespace: l.Namespace}
}

// describeVersion also says so if the agent's triggers are at their cap.
func (a *app) describeVersion(ctx context.Context, l *link, d store.Deployment) (agentVersion, error) {
	v := agentVersion{Agent: d.Agent, Version: d.Version, Program: d.Program, Deployed: d.Deployed.UTC(), Current: d.Current}
	if !d.Current {
		return v, nil
	}
	standing, err := l.triggersOf(d.Agent).Standing(ctx)
	if err != nil {
		return v, err
	}
	report := &triggerReport{Spend: standing.Spend.Spent, MaxSpend: standing.Cap}
	if h := standing.Handler(ir.OnSchedule); h != nil {
		v.Triggers, report.Schedule = report, triggers.Timing(h)
	}
	if h := standing.Handler(ir.OnFile); h != nil {
		v.Triggers, report.Folder = report, h.Folder
	}
	if standing.Capped() {
		report.Note = standing.Note()
		a.say("%s", report.Note)
	}
	return v, nil
}

func (a *app) deployFiles(ctx context.Context, paths []string) error {
	programs, err := a.checkForDeploy(paths)
	if err != nil {
		return err
	}
	l, err := a.connect(ctx, create, nil)
	if err != nil {
		return err
	}
	defer l.Close()
	var versions []agentVersion
	for _, p := range programs {
		current, changed, err := l.Store.Deploy(ctx, p.agent(), p.encoded)
		if err != nil {
			return err
		}
		if err := l.triggersOf(p.agent()).Sync(ctx, a.sharedQueue()); err != nil {
			return fmt.Errorf("%s version %d is stored, but deploy it again: %w", current.Agent, current.Version, err)
		}
		v, err := a.describeVersion(ctx, l, current)
		if err != nil {
			return err
		}
		if versions = append(versions, v); a.json {
			continue
		}
		line := fmt.Sprintf("deployed %s version %d", v.Agent, v.Version)
		if !changed {
			line += " (unchanged)"
		}
		if err := a.print(line); err != nil {
			return err
		}
	}
	if a.json {
		return a.printJSON(versions)
	}
	return nil
}

// checkForDeploy reports what is wrong with any of the files, and gives their programs if nothing is.
func (a *app) checkForDeploy(paths []string) ([]*program, error) {
	var found agentFolder
	fileOf := map[string]string{}
	for _, path := range paths {
		c := a.compile(path)
		if found.add(c, fileOf); c.program == nil {
			continue
		}
		// Only a missing price is sure to fail on a worker too, whose variables are not ours.
		if len(c.program.Agents) == 0 {
			found.broken, found.diagnostics = true, append(found.diagnostics, "error: "+path+" has no agent to deploy")
		} else if refusal, ok := errors.AsType[*value.Error](c.program.checkPrices()); ok && refusal.Kind == "policy" {
			found.broken, found.diagnostics = true, append(found.diagnostics, "error: "+path+": "+refusal.Error())
		}
	}
	if a.sayAll(found.diagnostics); found.broken {
		return nil, errBadProgram
	}
	return found.programs, nil
}

// withAgent acts on an agent's current version, or says which agents there are.
func (a *app) withAgent(ctx context.Context, agent string, act func(context.Context, *link, store.Deployment) error) error {
	none := usagef("unknown agent %q: no agent is deployed; see 'orch deploy --help'", agent)
	l, err := a.connect(ctx, existing, nil)
	if errors.Is(err, node.ErrNoData) {
		return none
	}
	if err != nil {
		return err
	}
	defer l.Close()
	if l.Store == nil {
		return none
	}
	deployed, err := l.Store.Agents(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, d := range deployed {
		if d.Agent == agent {
			return act(ctx, l, d)
		}
		names = append(names, d.Agent)
	}
	if names == nil {
		return none
	}
	return usagef("unknown agent %q: the deployed agents are %s", agent, strings.Join(names, ", "))
}

func (a *app) rollBack(ctx context.Context, l *link, d store.Deployment) error {
	d, err := l.Store.Rollback(ctx, d.Agent)
	if err != nil {
		return err
	}
	if err := l.triggersOf(d.Agent).Sync(ctx, a.sharedQueue()); err != nil {
		return fmt.Errorf("%s is back at version %d, but its schedule is not: %w", d.Agent, d.Version, err)
	}
	return a.reportVersion(ctx, l, d, fmt.Sprintf("rolled %s back to version %d", d.Agent, d.Version))
}

func (a *app) resetSpend(ctx context.Context, l *link, d store.Deployment) error {
	if err := l.Store.ResetTriggerSpend(ctx, time.Now(), d.Agent); err != nil {
		return err
	}
	if err := l.triggersOf(d.Agent).SyncPause(ctx); err != nil {
		return err
	}
	return a.reportVersion(ctx, l, d, "reset the spend of the triggers of "+d.Agent)
}

func (a *app) reportVersion(ctx context.Context, l *link, d store.Deployment, line string) error {
	v, err := a.describeVersion(ctx, l, d)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON([]agentVersion{v})
	}
	return a.print(line)
}

func (a *app) agentsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "agents",
		Short:   "List the deployed agents' versions, and what their triggers have spent",
		Example: "  orch agents",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			versions, err := a.agentVersions(cmd.Context())
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printJSON(append([]agentVersion{}, versions...))
			case versions == nil:
				a.say("no agent is deployed")
				return nil
			}
			return a.printVersions(versions)
		},
	}
	a.bindJSON(cmd)
	return cmd
}

func (a *app) agentVersions(ctx context.Context) (versions []agentVersion, err error) {
	l, err := a.connect(ctx, existing, nil)
	if errors.Is(err, node.ErrNoData) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer l.Close()
	if l.Store == nil {
		return nil, nil
	}
	deployed, err := l.Store.Deployments(ctx)
	if err != nil {
		return nil, err
	}
	for _, d := range deployed {
		v, err := a.describeVersion(ctx, l, d)
		if err != nil {
			return nil, err
		}
		versions = append(versions, v)
	}
	return versions, nil
}

func (a *app) printVersions(versions []agentVersion) error {
	table := tabwriter.NewWriter(a.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "AGENT\tVERSION\tPROGRAM\tDEPLOYED\tTRIGGERS")
	for _, v := range versions {
		version, about := fmt.Sprint(v.Version), "-"
		if v.Current {
			version += " (current)"
		}
		if t := v.Triggers; t != nil {
			about = fmt.Sprintf("$%s of $%s spent", t.Spend, t.MaxSpend)
			if t.Folder != "" {
				about = fmt.Sprintf("files in %q, %s", t.Folder, about)
			}
			if t.Schedule != "" {
				about = t.Schedule + ", " + about
			}
		}
		fmt.Fprintf(table, "%s\t%s\t%.12s\t%s\t%s\n", v.Agent, version, v.Program, v.Deployed.Local().Format(time.DateTime), about)
	}
	return table.Flush()
}
