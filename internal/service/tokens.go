package service

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/store"
)

// Role is what a token may do. Each role includes those before it.
type Role string

// The roles.
const (
	RunRole     Role = "run"     // starts, follows, answers, steers, stops and retries runs
	ApproveRole Role = "approve" // also approves, edits and denies requests
	AdminRole   Role = "admin"   // also retries in ways that may repeat what a run has done
)

var roles = []Role{RunRole, ApproveRole, AdminRole}

// secretPrefix lets people and scanners tell what a leaked secret is for.
const secretPrefix = "orch_"

// Token is a bearer token without its secret, in the shape that faces give as JSON.
type Token struct {
	Name    string          `json:"name"`
	Role    Role            `json:"role"`
	Tenant  contract.Tenant `json:"tenant,omitempty"`
	Created time.Time       `json:"created"`
}

// CreateToken gives a new token's secret, of which the store keeps only a hash.
func (s *Service) CreateToken(ctx context.Context, name string, role Role, tenant contract.Tenant) (secret string, err error) {
	if err := CheckName("the token's name", name); err != nil {
		return "", err
	}
	if !slices.Contains(roles, role) {
		return "", refuse(Invalid, "a token's role is run, approve or admin, not %q", role)
	}
	st, err := s.anyStore(ctx)
	if err != nil {
		return "", err
	}
	secret = secretPrefix + rand.Text()
	added, err := st.AddToken(ctx, store.Token{Name: name, Role: string(role), Tenant: string(tenant)}, secret)
	if err != nil {
		return "", err
	}
	if !added {
		return "", refuse(Exists, "there is a token named %q already; revoke it, or choose another name", name)
	}
	return secret, nil
}

// Tokens gives every token that has not been revoked.
func (s *Service) Tokens(ctx context.Context) ([]Token, error) {
	tokens := []Token{}
	st, err := s.existingStore(ctx)
	if st == nil {
		return tokens, err
	}
	stored, err := st.Tokens(ctx)
	for _, t := range stored {
		tokens = append(tokens, Token{t.Name, Role(t.Role), contract.Tenant(t.Tenant), time.UnixMilli(t.Created).UTC()})
	}
	return tokens, err
}

// RevokeToken ends a token on every API process, and frees its name.
func (s *Service) RevokeToken(ctx context.Context, name string) error {
	st, err := s.existingStore(ctx)
	removed := false
	if st != nil {
		removed, err = st.RemoveToken(ctx, name)
	}
	if err == nil && !removed {
		return refuse(NotFound, "there is no token named %q", name)
	}
	return err
}

// anyStore gives the store, and makes one if there is none.
func (s *Service) anyStore(ctx context.Context) (*store.Store, error) {
	if st, err := s.existingStore(ctx); st != nil || err != nil {
		return st, err
	}
	if err := s.Connect(ctx); err != nil {
		return nil, err
	}
	return s.Node.Store, nil
}
