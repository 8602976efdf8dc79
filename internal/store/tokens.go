package store

import (
	"context"
	"time"
)

// Token is what the store knows of a bearer token, besides the hash of its secret.
type Token struct {
	Name, Role, Tenant string
	Created            int64 // Unix milliseconds
}

func tokenFields(t *Token) []any { return []any{&t.Name, &t.Role, &t.Tenant, &t.Created} }

// AddToken reports false if another token has the name. A secret is long and random, so a plain hash hides it.
func (s *Store) AddToken(ctx context.Context, token Token, secret string) (added bool, err error) {
	name, hash := []byte(token.Name), digest([]byte(secret))
	err = s.writeIdempotent(ctx, func(t *tx) error {
		t.exec(`INSERT INTO tokens (name, hash, role, tenant, created) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
			name, hash, token.Role, token.Tenant, time.Now().UnixMilli())
		added = t.scan(column(new(int64)), `SELECT 1 FROM tokens WHERE name = $1 AND hash = $2`, name, hash)
		return nil
	})
	return added, err
}

// TokenOf gives the token that has a secret, or nil.
func (s *Store) TokenOf(ctx context.Context, secret string) (*Token, error) {
	found, err := collect(ctx, s, tokenFields, `SELECT name, role, tenant, created FROM tokens WHERE hash = $1`, digest([]byte(secret)))
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// Tokens gives every token, by name.
func (s *Store) Tokens(ctx context.Context) ([]Token, error) {
	return collect(ctx, s, tokenFields, `SELECT name, role, tenant, created FROM tokens ORDER BY name`)
}

// RemoveToken reports whether there was a token of this name.
func (s *Store) RemoveToken(ctx context.Context, name string) (removed bool, err error) {
	err = s.write(ctx, func(t *tx) error {
		removed = t.exec(`DELETE FROM tokens WHERE name = $1`, []byte(name))
		return nil
	})
	return removed, err
}
