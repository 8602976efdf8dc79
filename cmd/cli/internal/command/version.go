package command

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/machine"
)

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Show the versions of orch and of what it stores",
		Example: "  orch version --json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return a.printResult(struct {
				Version string `json:"version"`
				IR      int    `json:"ir"`
				Machine int    `json:"machine"`
				Go      string `json:"go"`
			}{version(), ir.Version, machine.Version, runtime.Version()}, versionLine())
		},
	}
	a.bindJSON(cmd)
	return cmd
}

func versionLine() string {
	return fmt.Sprintf("orch %s (Orchard 3.0, IR %d, machine %d, %s)", version(), ir.Version, machine.Version, runtime.Version())
}

// release is set by the linker for a release archive.
var release string

// version is that of this module, also inside someone else's build.
func version() string {
	info, ok := debug.ReadBuildInfo()
	if release != "" || !ok {
		return release
	}
	for _, module := range info.Deps {
		if module.Path == "github.com/orchard/orchard" {
			return module.Version
		}
	}
	return info.Main.Version
}
