package command

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

func (a *app) deployCommand() *cobra.Command {
	var rollback, reset, dryRun, upgrade bool
	cmd := &cobra.Command{
		Use:     "deploy FILE... | --rollback AGENT | --reset-spend AGENT",
		Short:   "Deploy programs as their agents' current versions",
		Example: "  orch deploy desk.orch\n  orch deploy desk.orch --dry-run\n  orch deploy desk.orch --upgrade\n  orch deploy --rollback Desk",
		Long: `Check every file, then store each as its agent's current version and bring its
schedule up to date. Runs in flight keep the version that they began with,
unless --upgrade moves them. --dry-run tells what that would do to each.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case (rollback || reset) && (dryRun || upgrade):
				return usagef("--dry-run and --upgrade go with files, not with --rollback or --reset-spend")
			case dryRun:
				return a.previewDeploy(cmd.Context(), args)
			case !rollback && !reset:
				return a.deployFiles(cmd.Context(), args, upgrade)
			case rollback && reset:
				return usagef("give --rollback or --reset-spend, not both")
			case len(args) > 1:
				return usagef("unexpected argument %q: name one agent", args[1])
			case rollback:
				return a.rollBack(cmd.Context(), args[0])
			}
			return a.resetSpend(cmd.Context(), args[0])
		},
	}
	cmd.Flags().BoolVar(&rollback, "rollback", false, "go back to the agent's version before the current one")
	cmd.Flags().BoolVar(&reset, "reset-spend", false, "forget what the agent's triggers have spent, so that they go on")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "store nothing, and tell what the files would do to open runs and stored state")
	cmd.Flags().BoolVar(&upgrade, "upgrade", false, "also move the agents' open runs that can move")
	a.bindJSON(cmd)
	return cmd
}

func (a *app) loadForDeploy(paths []string) ([]*service.Program, error) {
	found := a.service.LoadForDeploy(paths)
	a.sayAll(found.Messages)
	if found.Broken {
		return nil, errBadProgram
	}
	return found.Programs, nil
}

// deployed is a version, and with --upgrade what came of its agent's open runs.
type deployed struct {
	service.Version
	Runs []*service.Move `json:"runs,omitzero"`
}

func (a *app) deployFiles(ctx context.Context, paths []string, upgrade bool) error {
	programs, err := a.loadForDeploy(paths)
	if err != nil {
		return err
	}
	var versions []deployed
	for _, p := range programs {
		current, changed, err := a.service.Deploy(ctx, p, service.DeployOptions{})
		if err != nil && current.Version > 0 {
			return fmt.Errorf("%s version %d is stored, but deploy it again: %w", current.Agent, current.Version, err)
		}
		if err != nil {
			return err
		}
		v, err := a.service.Describe(ctx, current)
		if err != nil {
			return err
		}
		a.sayIfCapped(v)
		versions = append(versions, deployed{Version: v})
		if a.json {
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
	a.warn(a.service.FleetWarning(ctx))
	if upgrade {
		for i, p := range programs {
			if versions[i].Runs, err = a.upgradeAgent(ctx, p, false); err != nil {
				return err
			}
		}
	}
	if a.json {
		return a.printJSON(versions)
	}
	return nil
}

// deployPreview is what a program would do to its agent's open runs and stored state.
type deployPreview struct {
	Agent string           `json:"agent"`
	Runs  []*service.Move  `json:"runs"`
	State []service.Misfit `json:"state"`
}

func (a *app) previewDeploy(ctx context.Context, paths []string) error {
	programs, err := a.loadForDeploy(paths)
	if err != nil {
		return err
	}
	var previews []deployPreview
	for _, p := range programs {
		preview := deployPreview{Agent: p.Agent()}
		if preview.Runs, err = a.upgradeAgent(ctx, p, true); err != nil {
			return err
		}
		if preview.State, err = a.service.Misfits(ctx, p); err != nil {
			return err
		}
		for _, misfit := range preview.State {
			a.warn(misfitWarning(misfit))
		}
		previews = append(previews, preview)
	}
	if a.json {
		return a.printJSON(previews)
	}
	return nil
}

func misfitWarning(m service.Misfit) string {
	where := fmt.Sprintf("the session %q", m.Sessions[0])
	if others := len(m.Sessions) - 1; others > 0 {
		where += fmt.Sprintf(" and %d more", others)
	}
	return fmt.Sprintf("state %s of %s does not fit its new type in %s: %s", m.Name, m.Memory, where, term.Line(m.Reason))
}

// upgradeAgent moves all of an agent's open runs. One that cannot move goes on as it was, which fails no deploy.
func (a *app) upgradeAgent(ctx context.Context, p *service.Program, dryRun bool) ([]*service.Move, error) {
	a.say("the open runs of %s:", p.Agent())
	ids, err := a.selectIDs(ctx, runs.Filter{Agent: p.Agent(), Open: true})
	if err != nil {
		return nil, err
	}
	return a.upgradeAll(ctx, ids, service.MoveRequest{To: p}, dryRun)
}

func (a *app) rollBack(ctx context.Context, agent string) error {
	v, err := a.service.Rollback(ctx, agent)
	if err != nil {
		return err
	}
	a.warn(a.service.FleetWarning(ctx))
	return a.reportVersion(v, fmt.Sprintf("rolled %s back to version %d", v.Agent, v.Version))
}

func (a *app) resetSpend(ctx context.Context, agent string) error {
	v, err := a.service.ResetSpend(ctx, agent)
	if err != nil {
		return err
	}
	return a.reportVersion(v, "reset the spend of the triggers of "+v.Agent)
}

func (a *app) reportVersion(v service.Version, line string) error {
	a.sayIfCapped(v)
	return a.printResult([]service.Version{v}, line)
}

func (a *app) sayIfCapped(versions ...service.Version) {
	for _, v := range versions {
		if v.CapNote != "" {
			a.say("%s", v.CapNote)
		}
	}
}

func (a *app) agentsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "agents",
		Short:   "List the deployed agents, their versions and triggers' spend",
		Example: "  orch agents",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			versions, err := a.service.Agents(cmd.Context())
			a.sayIfCapped(versions...)
			switch {
			case err != nil:
				return err
			case len(versions) == 0 && !a.json:
				a.say("no agent is deployed")
				return nil
			}
			return a.printResult(versions, table(versionRows(versions)))
		},
	}
	a.bindJSON(cmd)
	return cmd
}

func versionRows(versions []service.Version) [][]string {
	rows := [][]string{{"AGENT", "VERSION", "PROGRAM", "DEPLOYED", "TRIGGERS"}}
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
		rows = append(rows, []string{v.Agent, version, fmt.Sprintf("%.12s", v.Program), v.Deployed.Local().Format(time.DateTime), about})
	}
	return rows
}
