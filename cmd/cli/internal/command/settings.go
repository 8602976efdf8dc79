package command

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/service"
)

// settings are the flags of every command. Each wins over its variable.
type settings struct {
	config          service.Config // as the flags give it, without defaults
	json            bool
	allowUnconfined bool
}

func (s *settings) bind(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&s.config.Home, "home", "", "the data `folder` (ORCH_HOME, default .orchard)")
	flags.StringVar(&s.config.StoreURL, "store", "", "the store's `URL` (ORCH_STORE, default SQLite in the data folder)")
	flags.StringVar(&s.config.Queue, "task-queue", "", "the shared task `queue` (ORCH_TASK_QUEUE, default orchard)")
	flags.StringVar(&s.config.Address, "address", "", "Temporal's `host:port` (TEMPORAL_ADDRESS, default the embedded server)")
	flags.StringVar(&s.config.Namespace, "namespace", "", "the `namespace` on that server (TEMPORAL_NAMESPACE)")
	flags.StringVar(&s.config.Profile, "profile", "", "a `profile` in Temporal's configuration file (TEMPORAL_PROFILE)")
}

func (s *settings) bindJSON(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.json, "json", false, "print JSON")
}

// bindUnconfined gives the flag to each command that may run a program's commands itself.
func (s *settings) bindUnconfined(root *cobra.Command) {
	for _, cmd := range root.Commands() {
		if slices.Contains([]string{"worker", "dev", "serve", "mcp", "run", "resume", "retry", "upgrade", "fork"}, cmd.Name()) {
			cmd.Flags().BoolVar(&s.allowUnconfined, "allow-unconfined", false, "run a workspace's commands even where this system cannot confine them")
		}
	}
}

// commandLine writes a command about a run as the user would type it, with the flags that find that run.
func (s *settings) commandLine(verb, id string) string {
	line := "orch " + verb
	for _, flag := range [][2]string{{"home", s.config.Home}, {"address", s.config.Address}, {"namespace", s.config.Namespace}, {"profile", s.config.Profile}} {
		if flag[1] != "" {
			line += " --" + flag[0] + " " + term.ShellWord(flag[1])
		}
	}
	if id[0] == '-' {
		line += " --"
	}
	return line + " " + term.ShellWord(id)
}
