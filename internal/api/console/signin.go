package console

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/orchard/orchard/internal/service"
)

const (
	signInPath     = Root + "sign-in"
	maxSignInBytes = 16 << 10
)

func (c *console) addSignIn() {
	c.mux.Handle("GET "+signInPath, c.public(func(v *visit) error {
		return v.show("signin", signInPage{Next: ownAddress(v.r.URL.Query().Get("next"))})
	}))
	c.mux.Handle("POST "+signInPath, c.public(signIn))
	c.mux.Handle("POST "+Root+"sign-out", c.public(signOut))
}

type signInPage struct{ Next, Problem string }

func signIn(v *visit) error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxSignInBytes) // Anybody may send this form.
	if v.r.ParseForm() != nil {
		return refusal{http.StatusBadRequest, "The form could not be read, or is too long to hold a token."}
	}
	secret, next := strings.TrimSpace(v.r.PostForm.Get("token")), ownAddress(v.r.PostForm.Get("next"))
	_, err := v.Admit(v.ctx, secret)
	if service.KindOf(err) == service.Unauthorized {
		return v.showWith(http.StatusForbidden, "signin", signInPage{next, "This token is unknown, or has been revoked."})
	}
	if err != nil {
		return err
	}
	http.SetCookie(v.w, newCookie(v.r, secret))
	return v.redirect(next)
}

func signOut(v *visit) error {
	cookie := newCookie(v.r, "")
	cookie.MaxAge = -1
	http.SetCookie(v.w, cookie)
	return v.redirect(signInPath)
}

// askToSignIn leads back to the page afterwards, unless that was a form's target.
func (v *visit) askToSignIn() error {
	if v.r.Method != http.MethodGet || v.r.URL.Path == Root {
		return v.redirect(signInPath)
	}
	return v.redirect(signInPath + "?next=" + url.QueryEscape(v.r.URL.RequestURI()))
}

// newCookie is for the answer to a form, whose Origin shows TLS even where a proxy has ended it.
func newCookie(r *http.Request, secret string) *http.Cookie {
	return &http.Cookie{
		Name: cookieName(r), Value: secret, Path: Root, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	}
}

// cookieName has the port, since a browser keeps one set of cookies for all of a host's ports.
func cookieName(r *http.Request) string {
	return "orch_console" + (&url.URL{Host: r.Host}).Port()
}

// ownAddress gives an address that a visitor named if it is in the console, and else the first page.
func ownAddress(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || !strings.HasPrefix(address, Root) || strings.Contains(address, `\`) || !strings.HasPrefix(path.Clean(parsed.Path)+"/", Root) {
		return Root
	}
	return address
}
