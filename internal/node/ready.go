package node

import (
	"context"
	"errors"

	"go.temporal.io/sdk/client"
)

// Ready says what keeps a worker on this connection from working. It leaves out the cause, which may name a host or a user.
func (c *Connection) Ready(ctx context.Context) error {
	if _, err := c.Client.CheckHealth(ctx, &client.CheckHealthRequest{}); err != nil {
		return errors.New("the Temporal server does not answer")
	}
	if _, err := c.Store.Agents(ctx); err != nil {
		return errors.New("the store does not answer")
	}
	return nil
}
