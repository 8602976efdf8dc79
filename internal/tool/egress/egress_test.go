package egress

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/tool/toolenv"
)

const public = "203.0.113.7"

// standIn gives a guard whose every connection goes to a server on loopback. Names resolve
// to a public address, but for inside.example.
func standIn(t *testing.T, handler http.HandlerFunc) Guard {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Guard{
		Resolve: func(_ context.Context, host string) ([]netip.Addr, error) {
			if host == "inside.example" {
				return []netip.Addr{netip.MustParseAddr("10.0.0.1")}, nil
			}
			return []netip.Addr{netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr(public)}, nil
		},
		Connect: func(_ context.Context, to netip.AddrPort) (net.Conn, error) {
			if to.Addr().String() != public {
				t.Errorf("dialled %s", to)
			}
			return net.Dial("tcp", server.Listener.Addr().String())
		},
	}
}

func wantFailure(t *testing.T, err error, kind, text string) {
	t.Helper()
	if err == nil || toolenv.Failure(err).Kind != kind || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %s with %q", err, kind, text)
	}
}

func TestAddresses(t *testing.T) {
	dialled := errors.New("dialled")
	dial := func(address string, local, ceiling bool) error {
		g := Guard{Connect: func(context.Context, netip.AddrPort) (net.Conn, error) { return nil, dialled }}
		g.Rules.Local, g.Ceiling.NoLocalHTTP = local, ceiling
		_, err := g.Dial(t.Context(), "tcp", net.JoinHostPort(address, "80"))
		return err
	}
	for address := range strings.FieldsSeq("127.9.0.1 ::1 0.0.0.0 :: 10.1.1.1 172.16.0.1 192.168.0.1 100.64.0.1 fd00::1 fec0::1%eth0 ::ffff:10.0.0.1 ::7f00:1 64:ff9b::a00:1 2002:c0a8:1::") {
		wantFailure(t, dial(address, false, false), "policy", "allow_local_http: true")
		wantFailure(t, dial(address, true, true), "policy", "--allow-local-http")
		wantFailure(t, dial(address, true, false), "tool", "dialled")
	}
	for address := range strings.FieldsSeq("169.254.1.1 fe80::1%eth0 ::ffff:169.254.1.1 64:ff9b::a9fe:101 224.0.0.1 ff02::1 255.255.255.255 0.1.2.3") {
		wantFailure(t, dial(address, true, false), "policy", "even with allow_local_http")
	}
	for _, address := range []string{public, "2001:db8::1", "64:ff9b::cb00:7107"} {
		wantFailure(t, dial(address, false, true), "tool", "dialled")
	}
}

func TestDomains(t *testing.T) {
	var g Guard
	g.Rules.Domains = [][]string{{"Shop.Example.", "bücher.example", "*.cdn.example", "0.113.7", "other.example"}, {"example", "113.7"}}
	for host, want := range map[string]bool{
		"shop.example": true, "API.shop.example.": true, "xn--bcher-kva.example": true, "www.BÜCHER.example": true, "a.cdn.example": true,
		"cdn.example": false, "myshop.example": false, "shop.example.evil.example": false, public: false, "": false,
	} {
		if err := g.CheckHost(host); (err == nil) != want {
			t.Errorf("%q: %v", host, err)
		}
	}
	g.Rules.Domains = append(g.Rules.Domains, []string{"other.example"})
	wantFailure(t, g.CheckHost("shop.example"), "policy", "allowed_domains")
}

func TestAWorkerIsUnableOnlyBeforeItSends(t *testing.T) {
	g := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://inside.example/", http.StatusFound)
	})
	g.Rules.Local, g.Ceiling.NoLocalHTTP = true, true
	for address, want := range map[string]bool{"http://inside.example/": true, "http://a.example/": false} {
		_, err := g.Do(t.Context(), Request{URL: address})
		wantFailure(t, err, "policy", "--allow-local-http")
		if toolenv.IsUnable(err) != want {
			t.Errorf("%s: unable is not %t", address, want)
		}
	}
}

func TestRedirects(t *testing.T) {
	g := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/loop" {
			http.Redirect(w, r, "/loop", http.StatusFound)
		} else if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		} else {
			_, _ = io.WriteString(w, r.Header.Get("Authorization")+r.Header.Get("X-Key")+r.Referer())
		}
	})
	g.Rules.Domains = [][]string{{"example"}}
	via := func(to string) (*Response, error) {
		return g.Do(t.Context(), Request{URL: "http://a.example/?to=" + url.QueryEscape(to), Header: http.Header{"Authorization": {"a"}, "X-Key": {"k"}}})
	}
	for to, want := range map[string]string{
		"/": "ak", "http://a.example:80/": "ak",
		"http://b.example/": "", "http://sub.a.example/": "", "http://a.example:81/": "", "http://b.example/?to=http://a.example/": "",
	} {
		if got, err := via(to); err != nil || got.Text() != want {
			t.Errorf("to %s: %+v, %v; want %q", to, got, err, want)
		}
	}
	for to, want := range map[string]string{"http://inside.example/": "allow_local_http", "http://a.test/": "allowed_domains", "file:///notes": "only http"} {
		_, err := via(to)
		wantFailure(t, err, "policy", want)
	}
	_, err := via("/loop")
	wantFailure(t, err, "tool", "more than 10")
	_, err = g.Do(t.Context(), Request{URL: "http://a.example/", Header: http.Header{"Host": {"a.test"}}})
	wantFailure(t, err, "policy", "allowed_domains")
	if trusted(&url.URL{Scheme: "https", Host: "a.example"}, &url.URL{Scheme: "http", Host: "a.example:443"}) {
		t.Error("credentials would follow https to http")
	}
}

func TestFaults(t *testing.T) {
	var cut atomic.Int32
	g := standIn(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/bomb":
			w.Header().Set("Content-Encoding", "gzip")
			packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
			_, _ = packed.Write(make([]byte, toolenv.MaxResult+1))
			_ = packed.Close()
		case "/endless":
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case "/cut":
			cut.Add(1)
			panic(http.ErrAbortHandler)
		}
	})
	_, err := g.Do(t.Context(), Request{URL: "http://a.example/bomb", Header: http.Header{"Accept-Encoding": {"gzip"}}})
	wantFailure(t, err, "tool", "larger than 16 MiB")
	_, err = g.Do(t.Context(), Request{URL: "http://a.example/endless", Timeout: time.Second})
	if wantFailure(t, err, "timeout", "1 s"); !toolenv.IsInterrupted(err) {
		t.Errorf("a timeout is not marked: %v", err)
	}

	// The first request would leave a connection to reuse.
	if _, err := g.Do(t.Context(), Request{URL: "http://a.example/?q=a b"}); err != nil {
		t.Fatal(err)
	}
	post := Request{Method: "POST", URL: "http://a.example/cut?key=hunter2", Header: http.Header{"Idempotency-Key": {"k"}}, Body: []byte("x")}
	if _, err = g.Do(t.Context(), post); !toolenv.IsTransient(err) || cut.Load() != 1 || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("sent %d times: %v", cut.Load(), err)
	}
	g.Connect = func(context.Context, netip.AddrPort) (net.Conn, error) { return nil, io.EOF }
	if _, err = g.Do(t.Context(), post); err == nil || toolenv.IsTransient(err) || toolenv.IsInterrupted(err) {
		t.Errorf("without a connection: %v", err)
	}
}

func TestText(t *testing.T) {
	late := strings.Repeat(" ", 2000)
	for _, c := range []struct{ contentType, body, want string }{
		{"text/plain; charset=ISO-8859-1", "caf\xe9", "café"},
		{"text/plain; charset=Shift_JIS", "\x93\xfa\x96\x7b", "日本"},
		{"text/html", "<meta charset=koi8-r>\xc4\xc1", "<meta charset=koi8-r>да"},
		{"text/html", late + "é", late + "é"},
		{"application/json", "\uFEFF{}", "{}"},
		{"", "\xff\xfea\x00", "a"},
		{"", "a\x00\xff", "a\x00\uFFFD"},
	} {
		if got := (&Response{Header: http.Header{"Content-Type": {c.contentType}}, Body: []byte(c.body)}).Text(); got != c.want {
			t.Errorf("%s %q = %q", c.contentType, c.body, got)
		}
	}
}
