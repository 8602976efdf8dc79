// Package console serves the pages in which people answer requests, and watch and start runs.
// It keeps no state, and does all its work through a service.Caller.
package console

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/service"
)

// Root is the path under which the console lies.
const Root = "/console/"

// contentPolicy lets a page load only this server's files, run nothing inline, and be framed by nobody.
const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Host is what the console shares with the API, so that both have the same tokens, limits and errors.
type Host struct {
	// Admit finds the holder of a secret, and counts the request against its rate.
	Admit func(ctx context.Context, secret string) (*service.Caller, error)
	// ReadBody takes in a request's whole body, within the limits.
	ReadBody func(http.ResponseWriter, *http.Request) error
	// Explain gives an error's status and what a client may read of it, and logs the rest.
	Explain func(context.Context, error) (status int, text string)
	// Patience bounds the work for a page.
	Patience time.Duration
}

// registrars add the pages.
var registrars = []func(*console){
	(*console).addSignIn,
	(*console).addInbox,
	(*console).addRun,
	(*console).addList,
	(*console).addAgents,
	(*console).addStart,
	(*console).addChat,
	(*console).addSpend,
}

type console struct {
	Host
	mux *http.ServeMux
}

// Serves reports whether a path is the console's.
func Serves(path string) bool { return path == "/" || strings.HasPrefix(path+"/", Root) }

// New gives the handler of the paths that Serves names.
func New(host Host) http.Handler {
	c := &console{host, http.NewServeMux()}
	c.mux.Handle("GET /{$}", http.RedirectHandler(Root, http.StatusSeeOther))
	c.mux.HandleFunc("GET "+Root+"static/{name}", serveStatic)
	c.page(Root, func(*visit) error { return refusal{http.StatusNotFound, "There is no such page."} })
	for _, register := range registrars {
		register(c)
	}
	guard := http.NewCrossOriginProtection()
	guard.SetDenyHandler(c.public(func(*visit) error {
		return refusal{http.StatusForbidden, "This form was sent from another site, so nothing was done."}
	}))
	guarded := guard.Handler(c.mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Frame-Options", "DENY")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		guarded.ServeHTTP(w, r)
	})
}

// page adds a route for those who have signed in. A form has been parsed, and an error becomes a page.
func (c *console) page(pattern string, handle func(*visit) error) {
	c.mux.Handle(pattern, c.public(func(v *visit) error {
		cookie, err := v.r.Cookie(cookieName(v.r))
		if err != nil {
			return v.askToSignIn()
		}
		v.caller, err = c.Admit(v.ctx, cookie.Value)
		if service.KindOf(err) == service.Unauthorized {
			return v.askToSignIn()
		}
		if err != nil {
			return err
		}
		if err := v.parseForm(); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(v.ctx, c.Patience)
		defer cancel()
		v.ctx = ctx
		return handle(v)
	}))
}

// public gives a handler that asks for no token.
func (c *console) public(handle func(*visit) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{console: c, w: w, r: r, ctx: r.Context()}
		if err := handle(v); err != nil {
			v.showError(err)
		}
	})
}

// refusal is an error that the console has worded itself.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

// explain gives an error's status, and its text for the visitor.
func (v *visit) explain(err error) (status int, text string) {
	if own, ok := errors.AsType[refusal](err); ok {
		return own.status, own.text
	}
	return v.Explain(v.r.Context(), err)
}
