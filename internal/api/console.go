package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/orchard/orchard/internal/api/console"
	"github.com/orchard/orchard/internal/service"
)

// withConsole stands before CORS and admit: the console is for no other origin, and its cookie opens nothing else.
func (s *server) withConsole(next http.Handler) http.Handler {
	pages := console.New(console.Host{
		Admit: s.admitToConsole, ReadBody: readForm, Explain: s.explain, Patience: workPatience,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if console.Serves(r.URL.EscapedPath()) {
			pages.ServeHTTP(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *server) admitToConsole(ctx context.Context, secret string) (*service.Caller, error) {
	g, err := s.holderOf(ctx, secret)
	if err == nil {
		err = s.limits.takeRequest(g.token)
	}
	return g.caller, err
}

// readForm takes any bytes, since a form may hold files.
func readForm(w http.ResponseWriter, r *http.Request) error {
	_, err := bufferBody(w, r)
	return err
}

func (s *server) explain(ctx context.Context, err error) (status int, text string) {
	model, _ := errors.AsType[huma.StatusError](s.problem(ctx, err))
	return model.GetStatus(), model.Error()
}
