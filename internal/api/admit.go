package api

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"

	"github.com/orchard/orchard/internal/service"
)

// tokenKey tells tokens apart without holding their secrets.
type tokenKey [sha256.Size]byte

// guest is whom a request has been admitted as.
type guest struct {
	caller *service.Caller
	token  tokenKey
}

type guestKey struct{}

func guestOf(ctx context.Context) guest {
	g, _ := ctx.Value(guestKey{}).(guest)
	return g
}

// callerOf gives the caller of a request. It is nil only on a public path.
func callerOf(ctx context.Context) *service.Caller { return guestOf(ctx).caller }

// admit stands before every route, known or not: it authenticates, limits the rate, and reads the body.
func (s *server) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if slices.Contains(publicPaths, r.URL.EscapedPath()) {
			next.ServeHTTP(w, r)
			return
		}
		g, err := s.authenticate(r)
		if err == nil {
			err = s.limits.takeRequest(g.token)
		}
		if err == nil {
			err = readBody(w, r)
		}
		if err != nil {
			s.writeProblem(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), guestKey{}, g)))
	})
}

func (s *server) authenticate(r *http.Request) (guest, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	secret = strings.TrimSpace(secret)
	if !strings.EqualFold(scheme, "Bearer") || secret == "" {
		return guest{}, huma.Error401Unauthorized("send a token in the header 'Authorization: Bearer TOKEN'; 'orch token create' makes one")
	}
	return s.holderOf(r.Context(), secret)
}

func (s *server) holderOf(ctx context.Context, secret string) (guest, error) {
	token := sha256.Sum256([]byte(secret))
	if s.OwnToken != "" && subtle.ConstantTimeCompare([]byte(secret), []byte(s.OwnToken)) == 1 {
		return guest{s.OwnCaller, token}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, workPatience)
	defer cancel()
	caller, err := s.service.Authenticate(ctx, secret)
	return guest{caller, token}, err
}

// readBody is bufferBody for a body that must be text.
func readBody(w http.ResponseWriter, r *http.Request) error {
	body, err := bufferBody(w, r)
	if err == nil && !utf8.Valid(body) { // Go's JSON decoder would change the text without a word.
		return huma.Error400BadRequest("the body is not valid UTF-8")
	}
	return err
}

// bufferBody takes in the whole body, so that every protocol has the same limits and no handler waits for a slow client.
func bufferBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	tooLarge := huma.NewError(http.StatusRequestEntityTooLarge, fmt.Sprintf("a request's body may have at most %d MiB", maxBodyBytes>>20))
	if r.ContentLength > maxBodyBytes {
		return nil, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return nil, tooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, huma.NewError(http.StatusRequestTimeout, fmt.Sprintf("a request must arrive within %s", readPatience))
	case err != nil:
		return nil, huma.Error400BadRequest("the body could not be read: " + err.Error())
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body, nil
}
