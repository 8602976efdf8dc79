//go:build unix

package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// serveHTTP starts a server with the tools "hello" and "lecture". Its front sees each request first, and reports whether it has answered.
func serveHTTP(t *testing.T, stateless bool, front func(w http.ResponseWriter, r *http.Request, has func(string) bool) bool) Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "greeter", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "hello"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "hi"}}}, nil, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "lecture"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: strings.Repeat("hi", toolenv.Small)}}}, nil, nil
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: stateless})
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if !front(w, r, func(text string) bool { return bytes.Contains(body, []byte(`"`+text+`"`)) }) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(listener.Close)
	return Server{Alias: "s", URL: listener.URL, Header: http.Header{"Authorization": {"Bearer t"}}}
}

func TestHTTPFaultsSendNoCallAgain(t *testing.T) {
	t.Parallel()
	var calls, deletes atomic.Int32
	server := serveHTTP(t, false, func(w http.ResponseWriter, r *http.Request, has func(string) bool) bool {
		if r.Header.Get("Authorization") != "Bearer t" || (!has("initialize") && r.Header.Get(versionHeader) != handshakeVersion) {
			t.Errorf("%s has the headers %v", r.Method, r.Header)
		}
		if has("tools/call") {
			calls.Add(1)
		} else if r.Method == http.MethodDelete {
			deletes.Add(1)
		}
		switch {
		case has("cut"):
			panic(http.ErrAbortHandler)
		case has("silent"):
			w.Header().Set("Content-Type", "text/event-stream")
		case has("broken"):
			http.Error(w, "oops", http.StatusInternalServerError)
		case has("forbidden"):
			http.Error(w, "not yours", http.StatusForbidden)
		case has("forgotten"):
			http.NotFound(w, r)
		default:
			return false
		}
		return true
	})
	ctx := callContext(t)
	c := connect(ctx, t, server)
	for name, unknown := range map[string]bool{"cut": true, "silent": true, "broken": true, "forbidden": false} {
		if _, err := c.Call(ctx, name, noArgs); err == nil || toolenv.IsTransient(err) != unknown || errors.Is(err, ErrReset) {
			t.Errorf("%s gave %v", name, err)
		}
		wantCall(ctx, t, c, "hello", `"hi"`)
	}
	if _, err := c.Call(ctx, "forgotten", noArgs); !errors.Is(err, ErrReset) || toolenv.IsInterrupted(err) {
		t.Errorf("a forgotten session gave %v", err)
	}
	must(t, connect(ctx, t, server).Close())
	if calls.Load() != 9 || deletes.Load() != 1 {
		t.Errorf("the server got %d calls, and %d sessions were ended", calls.Load(), deletes.Load())
	}
}

func TestServerWithoutTheHandshake(t *testing.T) {
	t.Parallel()
	ctx := callContext(t)
	c := connect(ctx, t, serveHTTP(t, true, func(w http.ResponseWriter, _ *http.Request, has func(string) bool) bool {
		if has("initialize") {
			w.WriteHeader(http.StatusBadRequest)
		}
		return has("initialize")
	}))
	wantCall(ctx, t, c, "hello", `"hi"`)
}

func TestHTTPIsGuarded(t *testing.T) {
	t.Parallel()
	server := serveHTTP(t, false, func(http.ResponseWriter, *http.Request, func(string) bool) bool { return false })
	c := connect(callContext(t), t, server)
	for want, env := range map[string]toolenv.Env{
		"allow_local_http":   {},
		"--allow-local-http": {Egress: effect.Egress{Local: true}, Ceiling: toolenv.Ceiling{NoLocalHTTP: true}},
		"allowed_domains":    {Egress: effect.Egress{Local: true, Domains: [][]string{{"docs.test"}}}},
	} {
		ctx := toolenv.With(t.Context(), env)
		_, connecting := Connect(ctx, server)
		_, calling := c.Call(ctx, "hello", noArgs)
		for _, err := range []error{connecting, calling} {
			if wantError(t, err, want); toolenv.Failure(err).Kind != "policy" || toolenv.IsTransient(err) {
				t.Errorf("it is no refusal: %v", err)
			}
		}
	}
	elsewhere := httptest.NewServer(http.RedirectHandler(server.URL, http.StatusTemporaryRedirect))
	defer elsewhere.Close()
	_, err := Connect(callContext(t), Server{URL: elsewhere.URL})
	wantError(t, err, "redirects to "+server.URL)
}

func TestALocalServerIsForAnotherWorker(t *testing.T) {
	t.Parallel()
	server := serveHTTP(t, false, func(http.ResponseWriter, *http.Request, func(string) bool) bool {
		t.Error("a request was sent")
		return true
	})
	env := toolenv.Env{Egress: effect.Egress{Local: true}, Ceiling: toolenv.Ceiling{NoLocalHTTP: true}}
	if _, err := Connect(toolenv.With(t.Context(), env), server); !toolenv.IsUnable(err) {
		t.Errorf("error = %v", err)
	}
}

func TestALargeReplyWaitsForRoom(t *testing.T) {
	t.Parallel()
	server := serveHTTP(t, false, func(http.ResponseWriter, *http.Request, func(string) bool) bool { return false })
	env, budget := toolenv.From(callContext(t)), toolenv.NewBudget()
	hog := budget.Lease()
	if err := hog.Take(t.Context(), 1<<40); err != nil {
		t.Fatal(err)
	}
	env.Room = budget.Lease()
	ctx := toolenv.With(t.Context(), env)
	c := connect(ctx, t, server)
	var released atomic.Bool
	time.AfterFunc(time.Second, func() {
		released.Store(true)
		hog.Release()
	})
	if got, err := c.Call(ctx, "lecture", noArgs); len(got) <= toolenv.Small || !released.Load() {
		t.Errorf("got %d bytes, %v; there was room: %t", len(got), err, released.Load())
	}
}
