package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/orchard/orchard/internal/service"
)

const (
	alivePath = "/healthz"
	readyPath = "/v1/health"
)

// publicPaths need no token.
var publicPaths = []string{alivePath, readyPath}

type health struct {
	Status string `json:"status" enum:"ok"`
}

func (s *server) addHealth() {
	noToken := []map[string][]string{{}}
	route(s, huma.Operation{
		OperationID: "check-alive", Method: http.MethodGet, Path: alivePath, Security: noToken,
		Summary: "Check that the process is up",
	}, func(context.Context, *service.Caller, *struct{}) (*reply[health], error) {
		return &reply[health]{health{"ok"}}, nil
	})
	route(s, huma.Operation{
		OperationID: "check-ready", Method: http.MethodGet, Path: readyPath, Security: noToken,
		Summary: "Check that Temporal and the store answer",
	}, s.checkReady)
}

func (s *server) checkReady(ctx context.Context, _ *service.Caller, _ *struct{}) (*reply[health], error) {
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := s.service.Node.Ready(ctx); err != nil {
		s.Logger.Warn("not ready", "error", err)
		return nil, huma.Error503ServiceUnavailable("Temporal or the store does not answer")
	}
	return &reply[health]{health{"ok"}}, nil
}
