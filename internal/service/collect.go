package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/tool/workspace"
)

// Collect deletes the stored data of runs that Temporal no longer has. In any doubt it deletes nothing.
func (s *Service) Collect(ctx context.Context, dryRun bool) (*store.Garbage, error) {
	g := &store.Garbage{}
	connected, err := s.ConnectExisting(ctx)
	switch {
	case err != nil:
	case !connected && !store.Absent(s.StoreURL, s.Home):
		err = errors.New("there is no server to ask about this store's runs; set TEMPORAL_ADDRESS")
	case !connected || s.Node.Store == nil:
		return g, nil
	default:
		g, err = findGarbage(ctx, s.Node)
	}
	if err != nil {
		return nil, fmt.Errorf("nothing was deleted: %w", err)
	}
	if dryRun {
		return g, nil
	}
	return g, s.Node.Store.Remove(ctx, g)
}

func findGarbage(ctx context.Context, c *node.Connection) (*store.Garbage, error) {
	used, others, err := serversOfStore(ctx, c)
	if err != nil {
		return nil, err
	}
	if len(others) > 0 {
		return nil, fmt.Errorf("this store has had runs on another Temporal server or namespace than the one in use now (it was %s), and they may need its data", others[0].Name)
	}
	if !used {
		return &store.Garbage{}, nil // no worker has used it, so any run that it has is still to begin
	}
	// Each run is asked for by its ID, since the server's list may lack some.
	g, err := c.Store.FindGarbage(ctx, time.Now().Add(-store.Grace), func(id string) (bool, error) {
		_, err := c.Client.DescribeWorkflowExecution(ctx, id, "")
		if errors.As(err, new(*serviceerror.NotFound)) {
			return false, nil
		}
		if err != nil {
			return false, fmt.Errorf("asking Temporal about run %s: %w", id, err)
		}
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	return g, workspace.FindGarbage(ctx, c.Store, g)
}

// serversOfStore reports whether workers have used the store with the connection's namespace, and with which others.
func serversOfStore(ctx context.Context, c *node.Connection) (used bool, others []store.Server, err error) {
	namespace, err := c.Client.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: c.Namespace})
	if err != nil {
		return false, nil, fmt.Errorf("asking Temporal at %s about the namespace %q: %w", c.Address, c.Namespace, err)
	}
	servers, err := c.Store.Servers(ctx)
	for _, server := range servers {
		if server.ID == namespace.GetNamespaceInfo().GetId() {
			used = true
		} else {
			others = append(others, server)
		}
	}
	return used, others, err
}
