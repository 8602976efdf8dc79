package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	readyPatience = 2 * time.Second
	httpPatience  = 30 * time.Second
)

// ListenAddress reads PORT, :PORT or HOST:PORT. Without a host it means loopback.
func ListenAddress(text string) (string, error) {
	address := text
	if !strings.Contains(text, ":") {
		address = ":" + text
	}
	host, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return "", fmt.Errorf("%q is not PORT or HOST:PORT", text)
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}

// Endpoints serves /healthz, /readyz and /metrics.
type Endpoints struct {
	URL    string
	server *http.Server
	ready  atomic.Pointer[func(context.Context) error]
}

// Listen starts serving. The worker is not ready until SetReady says how to tell.
func (t *Telemetry) Listen(address string) (*Endpoints, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serving health and metrics: %w", err)
	}
	mux := http.NewServeMux()
	e := &Endpoints{
		URL:    "http://" + listener.Addr().String(),
		server: &http.Server{Handler: mux, ReadTimeout: httpPatience, WriteTimeout: httpPatience},
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", e.serveReady)
	mux.Handle("GET /metrics", promhttp.HandlerFor(t.registry, promhttp.HandlerOpts{}))
	go func() { _ = e.server.Serve(listener) }() // until Close
	return e, nil
}

// SetReady gives the check behind /readyz. Anyone who can ask sees the text of its error.
func (e *Endpoints) SetReady(check func(context.Context) error) { e.ready.Store(&check) }

func (e *Endpoints) serveReady(w http.ResponseWriter, r *http.Request) {
	check := e.ready.Load()
	if check == nil {
		http.Error(w, "starting", http.StatusServiceUnavailable)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), readyPatience)
	defer cancel()
	if err := (*check)(ctx); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// Close stops serving.
func (e *Endpoints) Close() { _ = e.server.Close() }
