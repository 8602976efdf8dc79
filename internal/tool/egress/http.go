package egress

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/publicsuffix"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

const (
	defaultTimeout = 60 * time.Second
	maxRedirects   = 10
	maxHeaderBytes = 1 << 20
	userAgent      = "orch"
)

var errTooLarge = fmt.Errorf("the response is larger than %d MiB", toolenv.MaxResult>>20)

// Request is one HTTP request.
type Request struct {
	Method  string // GET if empty
	URL     string
	Header  http.Header
	Body    []byte
	Timeout time.Duration // for all of it, redirects and body included; 60 s if zero
}

// Response is a whole answer, of any status.
type Response struct {
	URL    *url.URL // after redirects
	Status int
	Header http.Header
	Body   []byte // decompressed
}

// Do sends a request once and follows its redirects. If the server may have acted on
// it, the error is toolenv.Transient or toolenv.Interrupted, or else the server did answer.
// Errors name the host and never the URL, which may hold a secret.
func (g Guard) Do(ctx context.Context, r Request) (*Response, error) {
	timeout := cmp.Or(r.Timeout, defaultTimeout)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var sent atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Store(true) }}
	req, err := g.build(httptrace.WithClientTrace(limited, trace), r)
	if err != nil {
		return nil, err
	}
	body := toolenv.NewSpool(ctx) // the wait for room is no part of the request's time
	defer body.Close()
	response, err := g.exchange(req, body)
	if err == nil {
		if response.Body, err = body.Bytes(); err != nil {
			return nil, toolenv.Interrupted(err)
		}
		return response, nil
	}
	if refusal, ok := errors.AsType[*effect.Failure](err); ok {
		if toolenv.IsUnable(err) && !sent.Load() {
			return nil, toolenv.Unable(refusal)
		}
		return nil, refusal
	}
	err = fmt.Errorf("the request to %s failed: %w", req.URL.Host, withoutURL(err))
	if limited.Err() != nil && ctx.Err() == nil {
		err = &effect.Failure{Kind: "timeout", Message: fmt.Sprintf("the request to %s did not finish in %g s", req.URL.Host, timeout.Seconds())}
	}
	switch {
	case !sent.Load(), errors.Is(err, errTooLarge):
		return nil, err
	case broken(err):
		return nil, toolenv.Transient(err)
	}
	return nil, toolenv.Interrupted(err)
}

func broken(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "dial"
	}
	// net/http does not export the error for a connection closed just before the request is written.
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || strings.Contains(err.Error(), "server closed idle connection")
}

func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

func (g Guard) build(ctx context.Context, r Request) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, r.Method, strings.TrimSpace(r.URL), bytes.NewReader(r.Body))
	if err != nil {
		return nil, fmt.Errorf("the URL or method is not valid: %w", withoutURL(err))
	}
	if err := prepareURL(req.URL); err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", userAgent)
	maps.Copy(req.Header, r.Header)
	// The transport decompresses only what it asked for itself.
	req.Header.Del("Accept-Encoding")
	if host := req.Header.Get("Host"); host != "" {
		// One server may answer for many sites.
		if err := g.CheckHost((&url.URL{Host: host}).Hostname()); err != nil {
			return nil, err
		}
		req.Host = host
	}
	return req, nil
}

// prepareURL checks a URL, and escapes what net/http would send raw from its query.
func prepareURL(u *url.URL) error {
	switch {
	case u.Scheme == "":
		return errors.New("the URL must start with http:// or https://")
	case u.Scheme != "http" && u.Scheme != "https":
		return refuse("only http and https URLs are allowed, not %s:", u.Scheme)
	case u.Hostname() == "":
		return errors.New("the URL has no host")
	}
	var query []byte
	for _, b := range []byte(u.RawQuery) {
		if b <= ' ' || b > '~' || b == '"' || b == '<' || b == '>' {
			query = fmt.Appendf(query, "%%%02X", b)
		} else {
			query = append(query, b)
		}
	}
	u.RawQuery = string(query)
	return nil
}

// exchange leaves the response's body in the spool.
func (g Guard) exchange(req *http.Request, body *toolenv.Spool) (*Response, error) {
	// net/http sends a request again by itself on a reused connection and over HTTP/2, so neither
	// is used. Nor is a proxy, which would resolve the host where we cannot check it.
	transport := &http.Transport{DialContext: g.Dial, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes}
	defer transport.CloseIdleConnections() // which also ends a dial in progress
	// The jar lasts for one request's redirects, so that no call depends on what a worker remembers.
	jar, err := cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List})
	if err != nil {
		return nil, err
	}
	answer, err := (&http.Client{Transport: transport, CheckRedirect: redirect, Jar: jar}).Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = answer.Body.Close() }()
	if _, err := io.Copy(body, io.LimitReader(answer.Body, toolenv.MaxResult+1)); err != nil {
		return nil, err
	}
	if body.Len() > toolenv.MaxResult {
		return nil, errTooLarge
	}
	return &Response{URL: answer.Request.URL, Status: answer.StatusCode, Header: answer.Header}, nil
}

func redirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return fmt.Errorf("it was redirected more than %d times", maxRedirects)
	}
	next.Header.Del("Referer") // it would hold the last URL's query
	hops := append(slices.Clone(via), next)
	for i, from := range via {
		// Each hop starts from the first request's headers, so every earlier hop counts.
		if !trusted(from.URL, hops[i+1].URL) {
			maps.DeleteFunc(next.Header, func(name string, _ []string) bool { return name != "Content-Type" && name != "Idempotency-Key" })
			next.Header.Set("User-Agent", userAgent)
		}
	}
	return prepareURL(next.URL)
}

// trusted reports whether a redirect stays at its origin, or only goes from a host's http to its https.
func trusted(from, to *url.URL) bool {
	origin := func(u *url.URL) string {
		if u.Scheme == "https" {
			return "https:" + cmp.Or(u.Port(), "443")
		}
		return "http:" + cmp.Or(u.Port(), "80")
	}
	return canonical(from.Hostname()) == canonical(to.Hostname()) &&
		(origin(from) == origin(to) || origin(from) == "http:80" && origin(to) == "https:443")
}
