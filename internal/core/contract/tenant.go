package contract

import (
	"fmt"
	"strings"
)

// Tenant is a customer of whoever runs the agents. The empty one is that operator.
//
// Whose a run or a session is stands in its name: the tenant acme's "order-17" is "@acme:order-17" to Temporal and to
// the store. So two tenants never meet under one name, and ownership outlasts every rollover, reset and retry.
type Tenant string

// MaxTenant is the longest name of a tenant, in bytes.
const MaxTenant = 64

// ParseTenant checks a tenant's name.
func ParseTenant(name string) (Tenant, error) {
	if !isTenantName(name) {
		return "", fmt.Errorf("a tenant's name has 1 to %d letters, digits, '.', '_' or '-', and %.80q does not fit", MaxTenant, name)
	}
	return Tenant(name), nil
}

func isTenantName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return name != "" && len(name) <= MaxTenant && strings.Trim(name, allowed) == ""
}

// SplitTenant gives the owner of a run's ID or a session's name, and what that owner calls it.
func SplitTenant(fullName string) (owner Tenant, name string) {
	rest, marked := strings.CutPrefix(fullName, "@")
	tenant, name, separated := strings.Cut(rest, ":")
	if !marked || !separated || !isTenantName(tenant) {
		return "", fullName
	}
	return Tenant(tenant), name
}

// TenantOf gives the owner of a run's ID or a session's name.
func TenantOf(fullName string) Tenant {
	owner, _ := SplitTenant(fullName)
	return owner
}

// Prefix begins every full name of the tenant's.
func (t Tenant) Prefix() string {
	if t == "" {
		return ""
	}
	return "@" + string(t) + ":"
}

// Full gives the full name of what the tenant calls name. A name that is empty, or full already, stays as it is.
func (t Tenant) Full(name string) string {
	if name == "" || strings.HasPrefix(name, t.Prefix()) {
		return name
	}
	return t.Prefix() + name
}

// Short gives what the tenant calls a full name.
func (t Tenant) Short(fullName string) string { return strings.TrimPrefix(fullName, t.Prefix()) }
