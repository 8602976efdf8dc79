package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/store"
)

// gcGrace covers what is written before its run can be seen, and hosts whose clocks differ.
const gcGrace = 24 * time.Hour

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
		Short:   "Delete stored data of runs that Temporal no longer has",
		Example: "  orch gc --dry-run",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			g, err := a.collectGarbage(cmd.Context(), dryRun)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(gcReport{dryRun, g.Runs, g.Sessions, g.Blobs, g.Bytes})
			}
			verb := "deleted"
			if dryRun {
				verb = "would delete"
			}
			return a.print(fmt.Sprintf("%s: blobs %d (%d bytes), private sessions %d, records of runs %d", verb, g.Blobs, g.Bytes, g.Sessions, g.Runs))
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only say what would be deleted")
	a.bindJSON(cmd)
	return cmd
}

func (a *app) collectGarbage(ctx context.Context, dryRun bool) (*store.Garbage, error) {
	l, err := a.connect(ctx, existing, nil)
	if errors.Is(err, node.ErrNoData) {
		return a.nothingToAsk()
	}
	if err != nil {
		return nil, fmt.Errorf("nothing was deleted: %w", err)
	}
	defer l.Close()
	if l.Store == nil {
		return &store.Garbage{}, nil
	}
	g, err := l.findGarbage(ctx)
	if err != nil {
		return nil, fmt.Errorf("nothing was deleted: %w", err)
	}
	if dryRun {
		return g, nil
	}
	return g, l.Store.Remove(ctx, g)
}

// nothingToAsk answers where there is no server, which is in order only if there is no store either.
func (a *app) nothingToAsk() (*store.Garbage, error) {
	if store.Absent(cmp.Or(a.storeFlag, os.Getenv("ORCH_STORE")), a.home()) {
		return &store.Garbage{}, nil
	}
	return nil, errors.New("nothing was deleted: there is no server to ask about this store's runs; set TEMPORAL_ADDRESS")
}

func (l *link) findGarbage(ctx context.Context) (*store.Garbage, error) {
	namespace, err := l.Client.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: l.Namespace})
	if err != nil {
		return nil, fmt.Errorf("asking Temporal at %s about the namespace %q: %w", l.Address, l.Namespace, err)
	}
	servers, err := l.Store.Servers(ctx)
	if err != nil {
		return nil, err
	}
	for _, server := range servers {
		if server.ID != namespace.GetNamespaceInfo().GetId() {
			return nil, fmt.Errorf("this store has had runs on another Temporal server or namespace than the one in use now (it was %s), and they may need its data", server.Name)
		}
	}
	if len(servers) == 0 {
		return &store.Garbage{}, nil // no worker has used it, so any run that it has is still to begin
	}
	// Each run is asked for by its ID, since the server's list may lack some.
	return l.Store.FindGarbage(ctx, time.Now().Add(-gcGrace), func(id string) (bool, error) {
		_, err := l.Client.DescribeWorkflowExecution(ctx, id, "")
		if errors.As(err, new(*serviceerror.NotFound)) {
			return false, nil
		}
		if err != nil {
			return false, fmt.Errorf("asking Temporal about run %s: %w", id, err)
		}
		return true, nil
	})
}
