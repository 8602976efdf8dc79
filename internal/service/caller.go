package service

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs"
)

// Caller is the holder of a token. Its methods are all that a face may do for one, and each applies its role and tenant.
// A tenant's caller gives and gets short names. Its service must have connected.
type Caller struct {
	Name   string // what runs record as the sender of its letters
	Role   Role
	Tenant contract.Tenant // none means that it acts for every tenant

	service *Service
	secret  string   // none for a local caller
	own     *Program // if set, it is offered in place of what is deployed
}

// Authenticate gives the holder of a token's secret, or an error of the kind Unauthorized.
func (s *Service) Authenticate(ctx context.Context, secret string) (*Caller, error) {
	token, err := s.Node.Store.TokenOf(ctx, secret)
	if err != nil {
		return nil, err
	}
	if token == nil {
		return nil, refuse(Unauthorized, "the token is unknown, or has been revoked")
	}
	return &Caller{Name: token.Name, Role: Role(token.Role), Tenant: contract.Tenant(token.Tenant), service: s, secret: secret}, nil
}

// LocalCaller gives a caller with no token, for somebody who can reach the store anyway.
func (s *Service) LocalCaller(name string, role Role, tenant contract.Tenant) *Caller {
	return &Caller{Name: name, Role: role, Tenant: tenant, service: s}
}

// Recheck gives an error of the kind Unauthorized once the caller's token has been revoked.
func (c *Caller) Recheck(ctx context.Context) error {
	if c.secret == "" {
		return nil
	}
	_, err := c.service.Authenticate(ctx, c.secret)
	return err
}

// May reports whether the caller's role includes another.
func (c *Caller) May(role Role) bool { return slices.Index(roles, c.Role) >= slices.Index(roles, role) }

func (c *Caller) need(role Role, action string) error {
	if c.May(role) {
		return nil
	}
	return refuse(Forbidden, "%s needs the role %s, and the token %q has %s", action, role, c.Name, c.Role)
}

// find gives the full ID of what the caller calls id. For a tenant, that is never another's run.
func (c *Caller) find(ctx context.Context, id string) (fullID string, err error) {
	if c.Tenant == "" {
		return c.service.FindRun(ctx, id)
	}
	if err := CheckName("the run's ID", id); err != nil {
		return "", err
	}
	if fullID = c.Tenant.Full(id); len(fullID) > maxName {
		return "", runs.NotFound(id)
	}
	return fullID, nil
}

// onRun does something to a run that the caller names.
func onRun[T any](ctx context.Context, c *Caller, id string, act func(fullID string) (T, error)) (result T, err error) {
	fullID, err := c.find(ctx, id)
	if err == nil {
		result, err = act(fullID)
	}
	if errors.Is(err, runs.ErrNotFound) {
		return result, runs.NotFound(id)
	}
	return result, c.showError(err)
}

// showError words a refusal with the names by which the caller knows its runs and sessions.
// Any other error keeps the full names, since it goes to the server's log.
func (c *Caller) showError(err error) error {
	if c.Tenant == "" || KindOf(err) == Internal {
		return err
	}
	prefix := c.Tenant.Prefix()
	shorten := strings.NewReplacer("run "+prefix, "run ", `session "`+prefix, `session "`)
	return reworded{err, shorten.Replace(err.Error())}
}

// reworded is an error with another text, and the same kind and causes.
type reworded struct {
	cause error
	text  string
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.cause }

// show gives a copy of a run with the names by which the caller knows it.
func (c *Caller) show(run *runs.Run) *runs.Run {
	shown := *run
	shown.Summary, shown.Holder = c.showSummary(run.Summary), c.Tenant.Short(run.Holder)
	return &shown
}

func (c *Caller) showSummary(run runs.Summary) runs.Summary {
	run.ID, run.Session = c.Tenant.Short(run.ID), c.Tenant.Short(run.Session)
	return run
}

// actingFor gives the tenant that a request is for, from the name that it gives, if any.
func (c *Caller) actingFor(named string) (contract.Tenant, error) {
	if named == "" {
		return c.Tenant, nil
	}
	tenant, err := ParseTenant(named)
	if err == nil && c.Tenant != "" && tenant != c.Tenant {
		return "", refuse(Forbidden, "the token %q acts only for the tenant %s", c.Name, c.Tenant)
	}
	return tenant, err
}
