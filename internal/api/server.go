// Package api serves agents over HTTP. It keeps no state, and does all its work through a service.Caller.
package api

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/orchard/orchard/internal/service"
)

// Options configure a server. A limit of zero stands for its default.
type Options struct {
	Version         string   // of orch
	Origins         []string // those whose pages may call; CORS is off without any
	Rate            int      // requests a second, for each token
	Streams         int      // open at once in the process
	StreamsPerToken int
	Logger          *slog.Logger

	// OwnToken is one more token, which no store holds. It stands for OwnCaller.
	OwnToken  string
	OwnCaller *service.Caller
}

// registrars add the routes. Each route asks for a token unless it is in publicPaths.
var registrars = []func(*server){
	(*server).addHealth,
	(*server).addDocument,
	(*server).addAgents,
	(*server).addRuns,
	(*server).addLetters,
	(*server).addEvents,
	(*server).addChat,
	(*server).addMCP,
}

type server struct {
	Options
	service *service.Service // nil while only the document is made
	mux     *http.ServeMux   // for a route that is not in the document
	api     huma.API
	limits  *limits
	// stopping ends when the process begins to shut down, and takes the open streams with it.
	stopping context.Context
}

// New gives the API of a service that has connected. Its streams end with ctx.
func New(ctx context.Context, svc *service.Service, options Options) http.Handler {
	s := newServer(ctx, svc, options)
	return withWriteDeadlines(s.withConsole(allowOrigins(s.Origins, s.admit(http.HandlerFunc(s.dispatch)))))
}

// Document gives the OpenAPI document, and needs no service.
func Document(version string) ([]byte, error) {
	s := newServer(context.Background(), nil, Options{Version: version})
	return json.MarshalIndent(s.api.OpenAPI(), "", "  ")
}

func newServer(ctx context.Context, svc *service.Service, options Options) *server {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	s := &server{Options: options, service: svc, mux: http.NewServeMux(), limits: newLimits(options), stopping: ctx}
	s.api = humago.New(s.mux, newConfig(options.Version))
	for _, register := range registrars {
		register(s)
	}
	allowNullForAbsent(s.api.OpenAPI())
	return s
}

type handler[In, Out any] = func(context.Context, *service.Caller, *In) (*Out, error)

// route adds an operation to the server and to its document. The handler returns the service's errors as they are.
// One that streams returns a huma.StreamResponse, and holds a place from openStream until that has ended.
func route[In, Out any](s *server, op huma.Operation, handle handler[In, Out]) {
	op.MaxBodyBytes, op.BodyReadTimeout = -1, -1 // The body has been read, within its limits, by admit.
	op.Errors = append(op.Errors, commonErrors...)
	huma.Register(s.api, op, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, callerOf(ctx), in)
		if err != nil {
			return nil, s.problem(ctx, err)
		}
		return out, nil
	})
}

// reply is an answer that has only a body.
type reply[T any] struct{ Body T }
