package service

import (
	"context"
	"fmt"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs"
)

// asPrivateSessions turns a request to erase a run into one for the private sessions that its ID has had.
// It refuses a run of a named session, whose memory has what the run was told.
func (s *Service) asPrivateSessions(ctx context.Context, r EraseRequest) (_ EraseRequest, err error) {
	id := r.Tenant.Full(r.Run)
	v := &survey{executions: map[string][]runs.Execution{}}
	if v.Inventory, err = s.Node.Store.Inventory(ctx); err != nil {
		return r, fmt.Errorf("nothing was erased: %w", err)
	}
	if v.executions[id], err = s.Runs.AllExecutions(ctx, id, nil); err != nil {
		return r, fmt.Errorf("nothing was erased: %w", err)
	}
	private := map[string]bool{}
	for _, link := range v.links() {
		if link.Run != id || link.Session == "" {
			continue
		}
		_, short := contract.SplitTenant(link.Session)
		if !isPrivate(short) {
			return r, refuse(Invalid, "the run %s is in the session %q, which remembers it, so erase that session", id, link.Session)
		}
		private[short] = true
	}
	names := sortedKeys(private)
	if len(names) == 0 {
		return r, refuse(NotFound, "there is no run with the full ID %q", id)
	}
	// A private session's name has no tenant's prefix.
	r.Tenant, r.Run, r.Session, r.private = "", id, names[0], names
	return r, nil
}
