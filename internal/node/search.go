package node

import (
	"context"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/orchard/orchard/internal/core/contract"
)

const (
	probeTimeout  = 2 * time.Second
	probeInterval = time.Minute
)

// searchProbe remembers whether the server has our search attributes.
type searchProbe struct {
	mu    sync.Mutex
	found bool
	next  time.Time // when to look again for attributes that were missing
}

// searchable tries a query, which a server refuses if it names an attribute that it lacks.
// Listing the attributes would take the operator API, which hosted servers keep to themselves.
func (c *Connection) searchable(ctx context.Context) bool {
	if c.lease != nil {
		return true // the embedded server is set up with them
	}
	probe := &c.search
	probe.mu.Lock()
	defer probe.mu.Unlock()
	if probe.found || time.Now().Before(probe.next) {
		return probe.found
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), probeTimeout)
	defer cancel()
	query := strings.Join(contract.SearchAttributes(), " = 'probe' AND ") + " = 'probe'"
	_, err := c.Client.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{Query: query, PageSize: 1})
	probe.found, probe.next = err == nil, time.Now().Add(probeInterval)
	return probe.found
}
