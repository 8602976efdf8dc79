package browser

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"reflect"
	"sync"
	"time"

	"github.com/orchard/orchard/internal/tool/egress"
)

const (
	proxyUser = "orch"
	// loginHost is answered by the proxy itself. Visiting it teaches the tab the password.
	loginHost   = "login.orch.invalid"
	maxFailures = 1000
)

// proxy is the browser's only way to the network.
type proxy struct {
	address, password string
	server            *http.Server

	mu       sync.Mutex
	guard    egress.Guard
	era      context.Context // ends with the guard's rules, and takes their connections with it
	endEra   context.CancelFunc
	failures map[string]error // by host:port, in the current call
}

func startProxy(guard egress.Guard) (*proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &proxy{address: listener.Addr().String(), password: rand.Text()}
	p.era, p.endEra = context.WithCancel(context.Background())
	p.obey(guard)
	p.server = &http.Server{Handler: p, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	p.server.SetKeepAlivesEnabled(false)         // Chromium sends even a POST again if a reused connection breaks
	go func() { _ = p.server.Serve(listener) }() // it ends with Close
	return p, nil
}

// obey starts a call. Its rules hold until the next one.
func (p *proxy) obey(guard egress.Guard) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !reflect.DeepEqual(guard.Rules, p.guard.Rules) {
		p.endEra()
		p.era, p.endEra = context.WithCancel(context.Background())
	}
	p.guard, p.failures = guard, map[string]error{}
}

func (p *proxy) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.endEra()
	return p.server.Close()
}

func hostPort(u *url.URL) string {
	if u.Scheme == "https" {
		return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80"))
}

// failure tells why the proxy could not reach a URL's host in this call, or is nil.
func (p *proxy) failure(address string) error {
	u, err := url.Parse(address)
	if err != nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failures[hostPort(u)]
}

func (p *proxy) note(u *url.URL, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.failures) >= maxFailures {
		clear(p.failures)
	}
	p.failures[hostPort(u)] = err
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	want := "Basic " + base64.StdEncoding.EncodeToString([]byte(proxyUser+":"+p.password))
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Proxy-Authorization")), []byte(want)) != 1 {
		w.Header().Set("Proxy-Authenticate", `Basic realm="orch"`)
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	p.mu.Lock()
	guard, era := p.guard, p.era
	p.mu.Unlock()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(era, cancel)()
	switch {
	case r.URL.Hostname() == loginHost:
		w.Header().Set("Content-Type", "text/html")
	case r.Method == http.MethodConnect:
		p.tunnel(w, r.WithContext(ctx), guard)
	default:
		p.forward(w, r.WithContext(ctx), guard)
	}
}

// tunnel carries https and every WebSocket.
func (p *proxy) tunnel(w http.ResponseWriter, r *http.Request, guard egress.Guard) {
	remote, err := guard.Dial(r.Context(), "tcp", r.URL.Host)
	if err != nil {
		p.note(r.URL, err)
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer func() { _ = remote.Close() }()
	local, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	hangUp := func() { _, _ = local.Close(), remote.Close() }
	defer hangUp()
	defer context.AfterFunc(r.Context(), hangUp)()
	if _, err := io.WriteString(local, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return
	}
	go func() {
		defer hangUp()
		_, _ = io.Copy(remote, buffered.Reader) // either end may hang up
	}()
	_, _ = io.Copy(local, remote)
}

func (p *proxy) forward(w http.ResponseWriter, r *http.Request, guard egress.Guard) {
	transport := &http.Transport{DialContext: guard.Dial, DisableKeepAlives: true, DisableCompression: true}
	defer transport.CloseIdleConnections() // which also ends a dial in progress
	(&httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery }, // it would drop what Go cannot parse
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      p.server.ErrorLog,
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusProxyAuthRequired { // from a site, it would make the tab forget our password
				response.StatusCode = http.StatusBadGateway
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			p.note(r.URL, err)
			panic(http.ErrAbortHandler) // the page sees a network error, and no answer that the site never gave
		},
	}).ServeHTTP(w, r)
}
