package egress

import "net/netip"

// special lists the ranges that are not the public internet and that netip has no test for.
var special = []struct {
	prefix netip.Prefix
	kind   string
	local  bool
}{
	{netip.MustParsePrefix("100.64.0.0/10"), "private", true},  // carrier-grade NAT
	{netip.MustParsePrefix("198.18.0.0/15"), "private", true},  // benchmarking
	{netip.MustParsePrefix("fec0::/10"), "private", true},      // site-local
	{netip.MustParsePrefix("64:ff9b:1::/48"), "private", true}, // a network's own NAT64
	{netip.MustParsePrefix("0.0.0.0/8"), "reserved", false},
	{netip.MustParsePrefix("192.0.0.0/24"), "reserved", false},
	{netip.MustParsePrefix("240.0.0.0/4"), "reserved", false},
	{netip.MustParsePrefix("2001::/32"), "reserved", false}, // Teredo, which tunnels to any IPv4 address
}

// carriers are the IPv6 ranges that hold an IPv4 address, and the byte at which it starts.
var carriers = []struct {
	prefix netip.Prefix
	at     int
}{
	{netip.MustParsePrefix("::/96"), 12},           // compatible
	{netip.MustParsePrefix("::ffff:0:0:0/96"), 12}, // translated
	{netip.MustParsePrefix("64:ff9b::/96"), 12},    // NAT64
	{netip.MustParsePrefix("2002::/16"), 2},        // 6to4
}

// classify gives the kind of a blocked address, or "" for a public one, and whether allow_local_http opens it.
func classify(ip netip.Addr) (kind string, local bool) {
	ip = ip.WithZone("").Unmap() // no prefix contains an address with a zone
	switch {
	case ip.IsLoopback(), ip.IsUnspecified(): // dialling the unspecified address reaches this host
		return "loopback", true
	case ip.IsPrivate():
		return "private", true
	case ip.IsMulticast():
		return "multicast", false
	case ip.IsLinkLocalUnicast(): // where clouds serve a machine's credentials
		return "link-local", false
	}
	for _, s := range special {
		if s.prefix.Contains(ip) {
			return s.kind, s.local
		}
	}
	for _, c := range carriers {
		if c.prefix.Contains(ip) {
			return classify(netip.AddrFrom4([4]byte(ip.AsSlice()[c.at:])))
		}
	}
	return "", false
}
