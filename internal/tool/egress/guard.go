// Package egress is the one way in which a program's tools reach the network.
package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// headStart is how long one address is tried alone before the next joins in.
const headStart = 250 * time.Millisecond

// Guard applies one call's rules. Its refusals wrap an *effect.Failure of kind policy.
type Guard struct {
	Rules   effect.Egress
	Ceiling toolenv.Ceiling

	// Resolve and Connect, if set, stand in for the system's network.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Connect func(ctx context.Context, to netip.AddrPort) (net.Conn, error)
}

// For gives the guard of the tool call that ctx belongs to.
func For(ctx context.Context) Guard {
	env := toolenv.From(ctx)
	return Guard{Rules: env.Egress, Ceiling: env.Ceiling}
}

func refuse(format string, args ...any) error {
	return &effect.Failure{Kind: "policy", Message: fmt.Sprintf(format, args...)}
}

// Dial opens a TCP connection to host:port, and fits http.Transport's DialContext. It resolves
// the host once and connects to the addresses that it checked, so DNS cannot change its answer in between.
func (g Guard) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "tcp", portText)
	if err != nil {
		return nil, err
	}
	if err := g.CheckHost(host); err != nil {
		return nil, err
	}
	found, err := g.resolve(ctx, canonical(host))
	if err != nil {
		return nil, err
	}
	var allowed []netip.AddrPort
	refusal := fmt.Errorf("%s has no address", host)
	for _, ip := range found {
		switch err := g.checkAddress(host, ip.Unmap()); {
		case err == nil:
			allowed = append(allowed, netip.AddrPortFrom(ip.Unmap(), uint16(port)))
		case !toolenv.IsUnable(refusal): // one address that another worker may reach is enough
			refusal = err
		}
	}
	if allowed == nil {
		return nil, refusal
	}
	return g.connectAny(ctx, allowed)
}

// CheckHost applies allowed_domains to a host without a port.
func (g Guard) CheckHost(host string) error {
	name := canonical(host)
	for _, list := range g.Rules.Domains {
		if !slices.ContainsFunc(list, func(domain string) bool { return covers(domain, name) }) {
			return refuse("%s is not in allowed_domains (%s)", host, strings.Join(list, ", "))
		}
	}
	return nil
}

func covers(domain, name string) bool {
	domain, onlyBelow := strings.CutPrefix(strings.TrimSpace(domain), "*.")
	domain = canonical(strings.TrimPrefix(domain, "."))
	if domain == "" {
		return false
	}
	if _, err := netip.ParseAddr(name); err == nil {
		return name == domain
	}
	return name == domain && !onlyBelow || strings.HasSuffix(name, "."+domain)
}

// canonical gives the one spelling of a host that is both compared and resolved.
func canonical(host string) string {
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return ip.Unmap().String()
	}
	if utf8.RuneCountInString(host) != len(host) {
		if ascii, err := idna.Lookup.ToASCII(host); err == nil {
			host = ascii
		}
	}
	return strings.TrimSuffix(strings.ToLower(host), ".")
}

func (g Guard) checkAddress(host string, ip netip.Addr) error {
	kind, local := classify(ip)
	if host != ip.String() {
		host += " (" + ip.String() + ")"
	}
	switch {
	case kind == "":
		return nil
	case !local:
		return refuse("%s is a %s address, which is blocked even with allow_local_http", host, kind)
	case !g.Rules.Local:
		return refuse("%s is a %s address, which is blocked: set allow_local_http: true in the agent's policy", host, kind)
	case g.Ceiling.NoLocalHTTP:
		return toolenv.Unable(refuse("%s is a %s address, which this worker blocks: start it with --allow-local-http", host, kind))
	}
	return nil
}

func (g Guard) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip}, nil
	}
	if g.Resolve != nil {
		return g.Resolve(ctx, host)
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

func (g Guard) connect(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	if g.Connect != nil {
		return g.Connect(ctx, to)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", to.String())
}

// connectAny gives the first connection made, so that an address that drops packets does not use up the deadline.
func (g Guard) connectAny(ctx context.Context, addresses []netip.AddrPort) (net.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type attempt struct {
		conn net.Conn
		err  error
	}
	attempts := make(chan attempt)
	try := func(to netip.AddrPort) {
		conn, err := g.connect(ctx, to)
		select {
		case attempts <- attempt{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close() // nothing was written to it
			}
		}
	}
	for started, failed := 0, 0; ; {
		var next <-chan time.Time
		if started < len(addresses) {
			go try(addresses[started])
			started, next = started+1, time.After(headStart)
		}
		select {
		case a := <-attempts:
			failed++
			if a.err == nil || failed == len(addresses) {
				return a.conn, a.err
			}
		case <-next:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
