package command

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/service"
)

func (a *app) eraseCommand() *cobra.Command {
	var (
		request service.EraseRequest
		tenant  string
	)
	cmd := &cobra.Command{
		Use:   "erase [--tenant T] [--session S | --run ID] [--dry-run]",
		Short: "Delete a session, a tenant or a run from the store and Temporal",
		Long: `Remove a session, a tenant, or with both flags that tenant's session: memory,
vectors, transcripts, files, workspaces, forks and Temporal's histories. Open runs
are ended first. It cannot be undone. If it fails or is stopped, run it again.`,
		Example: `  orch erase --session ticket-17 --dry-run
  orch erase --tenant acme`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			given := cmd.Flags().Changed
			if !given("tenant") && !given("session") && !given("run") {
				return usagef("say what to erase, with --session, --tenant or both, or with --run")
			}
			// An empty variable must not widen one session to its whole tenant.
			if err := service.CheckName("--session", request.Session); given("session") && err != nil {
				return err
			}
			if err := service.CheckName("--run", request.Run); given("run") && err != nil {
				return err
			}
			if request.Tenant, err = contract.ParseTenant(tenant); given("tenant") && err != nil {
				return usagef("--tenant: %w", err)
			}
			if request.Wait <= 0 {
				return usagef("--wait must be more than 0, such as 5m")
			}
			erased, err := a.service.Erase(cmd.Context(), request)
			if err != nil {
				return err
			}
			return a.reportErased(erased)
		},
	}
	cmd.Flags().StringVar(&request.Session, "session", "", "the session's `name`")
	cmd.Flags().StringVar(&request.Run, "run", "", "the `ID` of a run that was started with no session")
	cmd.Flags().StringVar(&tenant, "tenant", "", "the tenant's `name`")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "only say what would be erased")
	cmd.Flags().DurationVar(&request.Wait, "wait", 5*time.Minute, "how long to wait for Temporal to delete the histories")
	a.bindJSON(cmd)
	return cmd
}

func (a *app) reportErased(e *service.Erased) error {
	verb := "erased"
	if e.DryRun {
		verb = "would erase"
	}
	lines := []string{fmt.Sprintf("%s: sessions %d, runs %d, histories %d, vectors %d, blobs %d (%d bytes)",
		verb, len(e.Sessions), len(e.Runs), e.Histories, e.Vectors, e.Blobs, e.Bytes)}
	if e.DryRun {
		for _, session := range e.Sessions {
			lines = append(lines, "session "+term.ShellWord(session))
		}
		for _, run := range e.Runs {
			lines = append(lines, "run "+term.ShellWord(run))
		}
	}
	if e.ExpiredRuns > 0 {
		lines = append(lines, fmt.Sprintf("the blobs include those of expired runs whose session is not on record: %d", e.ExpiredRuns))
	}
	if err := a.printResult(e, strings.Join(lines, "\n")); err != nil {
		return err
	}
	if len(e.UntracedForks) > 0 {
		a.warn("nothing says any more what these sessions were forked from, so they stay; erase any by its name: " + strings.Join(e.UntracedForks, ", "))
	}
	if len(e.Left) > 0 {
		return errors.New("not everything can be erased: " + strings.Join(e.Left, "; "))
	}
	return nil
}
