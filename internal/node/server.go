package node

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/orchard/orchard/internal/store"
)

// noteServer tells the store where its runs are, so that gc never asks another server which of them are gone.
func (c *Connection) noteServer() (id string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	described, err := c.Client.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: c.Namespace})
	name := fmt.Sprintf("the namespace %q at %s", c.Namespace, c.Address)
	if err != nil {
		return "", fmt.Errorf("starting a worker for %s: %w", name, err)
	}
	if c.lease != nil {
		name = "the embedded server in " + c.home
	}
	id = described.GetNamespaceInfo().GetId()
	return id, c.Store.AddServer(ctx, store.Server{ID: id, Name: name})
}
