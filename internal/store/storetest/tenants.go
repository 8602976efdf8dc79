package storetest

import (
	"testing"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/store"
)

func tokens(t *testing.T, open Opener) {
	s, ctx := open.must(t), t.Context()
	shop := store.Token{Name: "shop's 日本語", Role: "run", Tenant: "acme"}
	expect(t, true)(s.AddToken(ctx, shop, "first"))
	expect(t, false)(s.AddToken(ctx, store.Token{Name: shop.Name, Role: "admin"}, "second"))
	expect(t, (*store.Token)(nil))(s.TokenOf(ctx, "second"))

	found, err := s.TokenOf(ctx, "first")
	ok(t, err)
	shop.Created = found.Created
	expect(t, shop)(*found, nil)
	expect(t, []store.Token{shop})(s.Tokens(ctx))

	expect(t, true)(s.RemoveToken(ctx, shop.Name))
	expect(t, false)(s.RemoveToken(ctx, shop.Name))
	expect(t, (*store.Token)(nil))(s.TokenOf(ctx, "first"))
}

func tenantRuns(t *testing.T, open Opener) {
	s, ctx := open.must(t), t.Context()
	for _, id := range []string{"@b:r", "@a:r", "@a:r", "@a:other", "r"} {
		ok(t, s.NoteTenantRun(ctx, id))
	}
	expect(t, []contract.Tenant{"a", "b"})(s.TenantsWithRun(ctx, "r"))
	expect(t, []contract.Tenant(nil))(s.TenantsWithRun(ctx, "@a:r"))
}
