package api

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/orchard/orchard/internal/service"
)

var statusOfKind = map[service.Kind]int{
	service.Invalid:      http.StatusUnprocessableEntity,
	service.NotFound:     http.StatusNotFound,
	service.Exists:       http.StatusConflict,
	service.Conflict:     http.StatusConflict,
	service.Unauthorized: http.StatusUnauthorized,
	service.Forbidden:    http.StatusForbidden,
}

// commonErrors are the statuses that the document allows for every route.
var commonErrors = []int{
	http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusRequestTimeout,
	http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity,
	http.StatusTooManyRequests, http.StatusServiceUnavailable,
}

// problem turns any error into one that has a status, and whose text a client may read. It logs what it withholds.
func (s *server) problem(ctx context.Context, err error) error {
	model, worded := errors.AsType[huma.StatusError](err)
	if !worded {
		model = s.word(ctx, err)
	}
	switch model.GetStatus() {
	case http.StatusUnauthorized:
		return huma.ErrorWithHeaders(model, http.Header{"Www-Authenticate": {"Bearer"}})
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return huma.ErrorWithHeaders(model, http.Header{"Retry-After": {"1"}})
	}
	return model
}

func (s *server) word(ctx context.Context, err error) huma.StatusError {
	if status, refused := statusOfKind[service.KindOf(err)]; refused {
		return huma.NewError(status, err.Error())
	}
	if ctx.Err() == nil { // A client that has left is no fault.
		s.Logger.Error("a request failed", "error", err)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return huma.Error503ServiceUnavailable("Temporal or the store did not answer in time; the request may have taken effect")
	}
	return huma.Error500InternalServerError("the request failed; the server's log has the cause")
}

// writeProblem answers with an error where huma does not.
func (s *server) writeProblem(w http.ResponseWriter, r *http.Request, err error) {
	err = s.problem(r.Context(), err)
	if headed, ok := errors.AsType[huma.HeadersError](err); ok {
		maps.Copy(w.Header(), headed.GetHeaders())
	}
	model, _ := errors.AsType[huma.StatusError](err)
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(model.GetStatus())
	_ = json.NewEncoder(w).Encode(model) // The client may have left.
}

// dropEchoes keeps a refusal from repeating the request, which may be many megabytes for each fault in it.
func dropEchoes(_ huma.Context, _ string, body any) (any, error) {
	const mostFaults = 20
	if model, ok := body.(*huma.ErrorModel); ok {
		model.Errors = model.Errors[:min(len(model.Errors), mostFaults)]
		for _, fault := range model.Errors {
			if fault != nil {
				fault.Value = nil
			}
		}
	}
	return body, nil
}
