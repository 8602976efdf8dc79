package command

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "doctor [FILE]",
		Short:   "Check the set-up, and what a program needs of it",
		Example: "  orch doctor desk.orch",
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(cmd *cobra.Command, files []string) error { return a.doctor(cmd.Context(), files) },
	}
	a.bindJSON(cmd)
	return cmd
}

var healthMarks = map[doctor.Health]string{doctor.Healthy: "✓", doctor.Warning: "!", doctor.Fault: "✗"}

func (a *app) doctor(ctx context.Context, files []string) error {
	report := doctor.Examine(ctx, a.service, files)
	var lines []string
	for _, f := range report.Checks {
		text := strings.Join(append([]string{f.Detail}, f.Fix...), "\n")
		lines = append(lines, fmt.Sprintf("%s %-17s  %s", healthMarks[f.Status], f.Name, strings.ReplaceAll(text, "\n", "\n    ")))
	}
	err := a.printResult(report, strings.Join(lines, "\n"))
	a.warn(report.Pollers.Warning())
	if err == nil && !report.OK {
		return exitError{code: exitFailed}
	}
	return err
}
