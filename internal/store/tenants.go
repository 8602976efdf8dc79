package store

import (
	"context"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
)

// NoteTenantRun records a tenant's run under its short ID. Any other run needs no record.
func (s *Store) NoteTenantRun(ctx context.Context, fullID string) error {
	tenant, name := contract.SplitTenant(fullID)
	if tenant == "" {
		return nil
	}
	return s.writeIdempotent(ctx, func(t *tx) error {
		t.exec(`INSERT INTO tenant_runs (name, tenant, written) VALUES ($1, $2, $3)
			ON CONFLICT (name, tenant) DO UPDATE SET written = excluded.written`, notNull([]byte(name)), string(tenant), time.Now().UnixMilli())
		return nil
	})
}

// TenantsWithRun gives the first few tenants that have had a run with this short ID.
func (s *Store) TenantsWithRun(ctx context.Context, name string) ([]contract.Tenant, error) {
	return collect(ctx, s, func(t *contract.Tenant) []any { return []any{(*string)(t)} },
		`SELECT tenant FROM tenant_runs WHERE name = $1 ORDER BY tenant LIMIT 10`, notNull([]byte(name)))
}

func (t *tx) forgetTenantRun(fullID string, before int64) {
	if tenant, name := contract.SplitTenant(fullID); tenant != "" {
		t.exec(`DELETE FROM tenant_runs WHERE name = $1 AND tenant = $2 AND written < $3`, notNull([]byte(name)), string(tenant), before)
	}
}
