package command

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/client"

	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/runs"
)

// settings are the flags of every command. Each wins over its variable.
type settings struct {
	homeFlag, storeFlag, queueFlag string
	address, namespace, profile    string
	sdkMetrics                     client.MetricsHandler // set by a command that serves them
	json                           bool
}

func (s *settings) bind(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&s.homeFlag, "home", "", "the data `folder` (ORCH_HOME, default .orchard)")
	flags.StringVar(&s.storeFlag, "store", "", "the store's `URL` (ORCH_STORE, default SQLite in the data folder)")
	flags.StringVar(&s.queueFlag, "task-queue", "", "the shared task `queue` (ORCH_TASK_QUEUE, default orchard)")
	flags.StringVar(&s.address, "address", "", "Temporal's `host:port` (TEMPORAL_ADDRESS, default the embedded server)")
	flags.StringVar(&s.namespace, "namespace", "", "the `namespace` on that server (TEMPORAL_NAMESPACE)")
	flags.StringVar(&s.profile, "profile", "", "a `profile` in Temporal's configuration file (TEMPORAL_PROFILE)")
}

func (s *settings) bindJSON(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.json, "json", false, "print JSON")
}

func (s *settings) home() string { return cmp.Or(s.homeFlag, os.Getenv("ORCH_HOME"), ".orchard") }

func (s *settings) sharedQueue() string {
	return cmp.Or(s.queueFlag, os.Getenv("ORCH_TASK_QUEUE"), "orchard")
}

// link is a connection, with the runs that it reaches.
type link struct {
	*node.Connection
	runs *runs.Service
}

// access tells whether a command may make the data folder.
type access bool

const (
	create   access = false
	existing access = true
)

func (s *settings) connect(ctx context.Context, how access, logger *slog.Logger) (*link, error) {
	c, err := node.Connect(ctx, node.Config{
		Home:      s.home(),
		StoreURL:  cmp.Or(s.storeFlag, os.Getenv("ORCH_STORE")),
		Address:   s.address,
		Namespace: s.namespace,
		Profile:   s.profile,
		Existing:  how == existing,
		Metrics:   s.sdkMetrics,
		Logger:    logger,
	})
	if err != nil {
		return nil, err
	}
	claims := runs.Claims(filepath.Join(s.home(), "runs"))
	return &link{c, &runs.Service{Client: c.Client, Namespace: c.Namespace, Storage: c.Storage, Claims: claims}}, nil
}

// commandLine writes a command about a run as the user would type it, with the flags that find that run.
func (s *settings) commandLine(verb, id string) string {
	line := "orch " + verb
	for _, flag := range [][2]string{{"home", s.homeFlag}, {"address", s.address}, {"namespace", s.namespace}, {"profile", s.profile}} {
		if flag[1] != "" {
			line += " --" + flag[0] + " " + shellWord(flag[1])
		}
	}
	if id[0] == '-' {
		line += " --"
	}
	return line + " " + shellWord(id)
}
