// Package modeltest is a scripted OpenAI-style model server on loopback, for tests.
package modeltest

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/orchard/orchard/internal/core/policy"
)

// Server answers chat completions from a callback.
type Server struct {
	URL string // a base_url, /v1 included

	answer func(Request) Reply
	closed context.Context

	mu       sync.Mutex
	requests []Request
	rejected []string
	bill     policy.Tokens
	calls    int // tool calls given an ID
}

// New starts a server that stops with the test. The callback runs concurrently
// for concurrent requests, and may block on the request's Context. A request
// that OpenAI would reject gets a 400 and never reaches it.
func New(t testing.TB, answer func(Request) Reply) *Server {
	t.Helper()
	return start(t, answer, func(s *Server, mux *http.ServeMux) { mux.HandleFunc("POST /v1/chat/completions", s.serve) })
}

func start(t testing.TB, answer func(Request) Reply, route func(*Server, *http.ServeMux)) *Server {
	closed, stop := context.WithCancel(context.Background())
	s := &Server{answer: answer, closed: closed}
	mux := http.NewServeMux()
	route(s, mux)
	server := httptest.NewServer(mux)
	s.URL = server.URL + "/v1"
	t.Cleanup(func() {
		stop()
		server.Close()
		for _, reason := range s.Rejected() {
			t.Logf("the model server rejected a request: %s", reason)
		}
	})
	return s
}

// Requests lists the requests that reached the callback, in order of arrival.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Rejected gives the reason for each request that was invalid.
func (s *Server) Rejected() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.rejected)
}

// Bill sums the usage of the replies sent so far. Raw replies, and those whose
// client left before the callback returned, cost nothing.
func (s *Server) Bill() policy.Tokens {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.bill
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.serveAPI(w, r, parseRequest, Reply.write)
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request, parse func([]byte) (Request, error), write func(Reply, http.ResponseWriter, Request)) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	req, err := parse(body)
	if err != nil {
		s.mu.Lock()
		s.rejected = append(s.rejected, err.Error())
		s.mu.Unlock()
		Error(http.StatusBadRequest, err.Error()).writeRaw(w)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.closed, cancel)()
	req.Context, req.Header = ctx, r.Header.Clone()

	s.mu.Lock()
	req.Index = len(s.requests)
	s.requests = append(s.requests, req)
	s.mu.Unlock()

	reply := s.answer(req)
	switch {
	case ctx.Err() != nil:
		panic(http.ErrAbortHandler)
	case reply.Status != 0:
		reply.writeRaw(w)
	default:
		write(s.settle(req, reply), w, req)
	}
}

// settle fills in a reply's defaults and bills it.
func (s *Server) settle(req Request, reply Reply) Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply = reply.withDefaults(req, s.calls)
	s.calls += len(reply.Calls)
	s.bill.Input += reply.Usage.Input
	s.bill.Cached += reply.Usage.Cached
	s.bill.CacheWrite += reply.Usage.CacheWrite
	s.bill.Output += reply.Usage.Output
	return reply
}
