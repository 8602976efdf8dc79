package api

import (
	"net/http"

	"github.com/danielgtaylor/huma/v2"
)

// dispatch hands a request to its route. Without one, it words the mux's refusal as every other error is worded.
func (s *server) dispatch(w http.ResponseWriter, r *http.Request) {
	fallback, pattern := s.mux.Handler(r)
	if pattern != "" {
		s.mux.ServeHTTP(w, r)
		return
	}
	refusal := &statusOnly{ResponseWriter: w}
	fallback.ServeHTTP(refusal, r)
	if refusal.status == http.StatusMethodNotAllowed {
		s.writeProblem(w, r, huma.Error405MethodNotAllowed("this route takes "+w.Header().Get("Allow")))
		return
	}
	w.Header().Del("Location") // The mux would redirect a path that is not clean to one that is just as unknown.
	s.writeProblem(w, r, huma.Error404NotFound("there is no such route; /v1/openapi.json lists them"))
}

// statusOnly passes on an answer's headers, keeps its status, and drops its body.
type statusOnly struct {
	http.ResponseWriter
	status int
}

func (w *statusOnly) WriteHeader(status int) { w.status = status }

func (w *statusOnly) Write(data []byte) (int, error) { return len(data), nil }
