//go:build unix

package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	installed "github.com/orchard/orchard/internal/tool/chromium"
	"github.com/orchard/orchard/internal/tool/egress"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/internal/tool/resident"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// visit is a run whose every host name leads to one local server, and which can dial nothing else.
type visit struct {
	*testing.T
	tools tools
	env   toolenv.Env
	site  *http.ServeMux
	local string // the server's own URL

	mu       sync.Mutex
	resolved []string
	requests []string // as host/path
}

func newVisit(t *testing.T, pages map[string]string) *visit {
	if _, err := installed.Find(); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	v := &visit{T: t, site: http.NewServeMux()}
	for path, html := range pages {
		v.site.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			_, _ = fmt.Fprint(w, html)
		})
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v.record(&v.requests, r.Host+r.URL.Path)
		if r.Header.Get("Proxy-Authorization") != "" {
			t.Error("the proxy's password reached a site")
		}
		v.site.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	v.local = server.URL
	v.env = toolenv.Env{
		Dir: t.TempDir(), Residents: new(resident.Set), Egress: effect.Egress{Local: true},
		SettingsOf: func(string) (json.RawMessage, error) { return json.RawMessage(`{"root":"out"}`), nil },
	}
	t.Cleanup(v.env.Residents.Close)
	v.tools = tools{time.Minute, func(ctx context.Context) egress.Guard {
		guard := egress.For(ctx)
		guard.Resolve = func(_ context.Context, host string) ([]netip.Addr, error) {
			if v.record(&v.resolved, host); !strings.HasSuffix(host, ".test") {
				return nil, errors.New("no such host")
			}
			if host == "public.test" { // the guard takes it for public, and Connect still dials our server
				return []netip.Addr{netip.MustParseAddr("203.0.113.7")}, nil
			}
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		}
		guard.Connect = func(context.Context, netip.AddrPort) (net.Conn, error) {
			return net.Dial("tcp", server.Listener.Addr().String())
		}
		return guard
	}}
	return v
}

func (v *visit) record(list *[]string, item string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	*list = append(*list, item)
}

func (v *visit) seen(list *[]string) []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(*list)
}

func (v *visit) call(tool, args string) (string, error) {
	all, err := registry.New(v.tools.pack())
	if err != nil {
		return "", err
	}
	found, _ := all.Lookup("browser", "browser_"+tool)
	out, err := found.Call(toolenv.With(v.Context(), v.env), json.RawMessage(args))
	return string(out), err
}

func (v *visit) want(tool, args, part string) {
	v.Helper()
	if got, err := v.call(tool, args); err != nil || !strings.Contains(got, part) {
		v.Fatalf("%s %s = %.300s, %v; want %s", tool, args, got, err, part)
	}
}

func (v *visit) wantValue(script, value string) {
	v.Helper()
	quoted, _ := json.Marshal(script)
	v.want("eval", `{"script":`+string(quoted)+`}`, `{"result":`+value+`}`)
}

func (v *visit) wantError(tool, args, kind, part string) {
	v.Helper()
	got, err := v.call(tool, args)
	if err == nil || toolenv.Failure(err).Kind != kind || !strings.Contains(err.Error(), part) {
		v.Errorf("%s %s = %s, %v; want a %s error with %q", tool, args, got, err, kind, part)
	}
}

func (v *visit) session() *session {
	v.Helper()
	s, err := resident.Get(v.Context(), v.env.Residents, host, func() (*session, error) { return nil, errors.New("no browser is open") })
	if err != nil {
		v.Fatal(err)
	}
	return s
}
