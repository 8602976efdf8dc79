package contract_test

import (
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/contract"
)

func TestSplitTenant(t *testing.T) {
	for fullName, want := range map[string][2]string{
		"@acme:order-17": {"acme", "order-17"},
		"@acme:@other:x": {"acme", "@other:x"},
		"order-17":       {"", "order-17"},
		"@acme":          {"", "@acme"},
		"@:x":            {"", "@:x"},
		"@a b:x":         {"", "@a b:x"},
		"me@acme:x":      {"", "me@acme:x"},
	} {
		if owner, name := contract.SplitTenant(fullName); string(owner) != want[0] || name != want[1] {
			t.Errorf("%q is %q of %q, want %q", fullName, name, owner, want)
		}
	}
	for _, name := range []string{"", "a:b", "a/b", "é", "a'b", strings.Repeat("a", contract.MaxTenant+1)} {
		if _, err := contract.ParseTenant(name); err == nil {
			t.Errorf("%q passed as a tenant's name", name)
		}
	}
}

func FuzzNoNameLeavesItsTenant(f *testing.F) {
	for _, name := range []string{"x", "@acme:x", "@other:x", "@acme2:x", ":"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		if owner := contract.TenantOf(contract.Tenant("acme").Full(name)); name != "" && owner != "acme" {
			t.Errorf("acme's %q belongs to %q", name, owner)
		}
	})
}
