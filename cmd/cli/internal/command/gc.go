package command

import (
	"fmt"

	"github.com/spf13/cobra"
)

type gcReport struct {
	DryRun   bool  `json:"dry_run"`
	Runs     int   `json:"runs"`
	Sessions int   `json:"sessions"`
	Blobs    int   `json:"blobs"`
	Bytes    int64 `json:"bytes"`
}

func (a *app) gcCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:     "gc [--dry-run]",
		Short:   "Delete the stored data of runs that Temporal no longer has",
		Example: "  orch gc --dry-run",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			g, err := a.service.Collect(cmd.Context(), dryRun)
			if err != nil {
				return err
			}
			verb := "deleted"
			if dryRun {
				verb = "would delete"
			}
			text := fmt.Sprintf("%s: blobs %d (%d bytes), private sessions %d, records of runs %d", verb, g.Blobs, g.Bytes, g.Sessions, g.Runs)
			return a.printResult(gcReport{dryRun, g.Runs, g.Sessions, g.Blobs, g.Bytes}, text)
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would be deleted")
	a.bindJSON(cmd)
	return cmd
}
