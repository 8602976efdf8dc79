package service

import (
	"context"
	"errors"
	"strings"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs"
)

// ParseTenant checks a tenant's name.
func ParseTenant(name string) (contract.Tenant, error) {
	tenant, err := contract.ParseTenant(name)
	if err != nil {
		return "", refusal{err, Invalid}
	}
	return tenant, nil
}

// FullName gives the full name of a tenant's run or session, or nothing for none. The error calls it what.
func FullName(what string, tenant contract.Tenant, name string) (string, error) {
	if name == "" {
		return "", nil
	}
	if err := CheckName(what, name); err != nil || tenant == "" {
		return name, err
	}
	if short := tenant.Short(name); short == "" || contract.TenantOf(short) != "" {
		return "", refuse(Invalid, "%s must not begin as a tenant's full names do, with @NAME:", what)
	}
	return tenant.Full(name), CheckName(what+", with "+tenant.Prefix()+" before it,", tenant.Full(name))
}

// FindRun connects for a use case about a run that should exist, and gives its full ID.
// A tenant's short ID will do, unless another run has that ID too.
func (s *Service) FindRun(ctx context.Context, id string) (fullID string, err error) {
	if err := CheckName("the run's ID", id); err != nil {
		return "", err
	}
	connected, err := s.ConnectExisting(ctx)
	switch {
	case err != nil:
		return "", err
	case !connected:
		return "", runs.NotFound(id)
	case s.Node.Store == nil:
		return id, nil
	}
	if _, err := s.Runs.Describe(ctx, id); !errors.Is(err, runs.ErrNotFound) {
		return id, nil // Any other failure is for the use case to meet.
	}
	tenants, err := s.Node.Store.TenantsWithRun(ctx, id)
	if len(tenants) == 0 {
		return id, err
	}
	var fullIDs []string
	for _, tenant := range tenants {
		fullIDs = append(fullIDs, tenant.Full(id))
	}
	if len(fullIDs) > 1 {
		return "", refuse(Conflict, "several tenants have a run %q; give its full ID, such as %s", id, strings.Join(fullIDs, " or "))
	}
	return fullIDs[0], nil
}
