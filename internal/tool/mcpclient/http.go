package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/tool/egress"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

const (
	maxRedirects   = 10
	maxHeaderBytes = 1 << 20
	versionHeader  = "Mcp-Protocol-Version"
	sessionHeader  = "Mcp-Session-Id"
)

// remote is a server that is reached over HTTP.
type remote struct {
	endpoint *url.URL
	header   http.Header
	guard    egress.Guard // for requests that belong to no call
	redactor *secret.Redactor
	wire     *wire
}

func newRemote(ctx context.Context, server Server, w *wire) (*remote, error) {
	endpoint, err := url.Parse(server.URL)
	if err != nil || endpoint.Hostname() == "" {
		return nil, errors.New("its URL is not valid") // which may hold a secret
	}
	return &remote{endpoint, server.Header, egress.For(ctx), toolenv.From(ctx).Redactor, w}, nil
}

func (r *remote) transport() mcp.Transport {
	return &mcp.StreamableClientTransport{
		Endpoint:             r.endpoint.String(),
		HTTPClient:           &http.Client{Transport: r, CheckRedirect: r.redirect},
		MaxRetries:           1, // of the GET that takes up a broken stream; no call is sent again
		MaxEventSize:         maxMessage,
		DisableStandaloneSSE: true,
	}
}

func (*remote) explain(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

func (*remote) end() {}

// redirect keeps the headers and the session at the server that they are for.
func (r *remote) redirect(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) > maxRedirects:
		return fmt.Errorf("it redirected more than %d times", maxRedirects)
	case next.URL.Scheme != r.endpoint.Scheme || next.URL.Host != r.endpoint.Host:
		return fmt.Errorf("it redirects to %s://%s: give that URL if you trust it", next.URL.Scheme, next.URL.Host)
	}
	return nil
}

func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	x, guard := exchangeOf(req.Context()), r.guard
	if x != nil {
		guard = x.guard
	}
	req = req.Clone(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { x.note(func(o *outcome) { o.sent = true }) },
	}))
	for name, values := range r.header {
		if req.Header.Get(name) == "" && name != "Accept-Encoding" {
			req.Header[name] = values
		}
	}
	// The SDK tells the version only to a connection of its own, which wire is not.
	if version := r.wire.agreedVersion(); version != "" {
		req.Header.Set(versionHeader, version)
	}
	// net/http sends a request again by itself on a reused connection and over HTTP/2, so neither is used.
	response, err := (&http.Transport{DialContext: guard.Dial, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes}).RoundTrip(req)
	if err != nil {
		x.note(func(o *outcome) { o.failure = fmt.Errorf("the request to %s failed: %w", req.URL.Host, err) })
		return nil, err
	}
	response.Body = &boundedBody{ReadCloser: response.Body, wire: r.wire, exchange: x, declared: response.ContentLength}
	if response.StatusCode >= http.StatusBadRequest && req.Method == http.MethodPost {
		r.rejected(req, response, x)
	}
	return response, nil
}

func (r *remote) rejected(req *http.Request, response *http.Response, x *exchange) {
	body, _ := io.ReadAll(io.LimitReader(response.Body, logKept)) // the status is enough
	_ = response.Body.Close()
	response.Body = io.NopCloser(bytes.NewReader(body))
	status := response.StatusCode
	failure := fmt.Errorf("it answered HTTP %d: %q", status, value.Clip(r.redactor.Text(string(bytes.TrimSpace(body))), logShown))
	x.note(func(o *outcome) {
		o.failure, o.status, o.sent = failure, status, status >= http.StatusInternalServerError
	})

	// The protocol has 404 for a session that is gone, and the project's own servers answer 400.
	if req.Header.Get(sessionHeader) != "" && (status == http.StatusNotFound || status == http.StatusBadRequest) {
		r.wire.lose(failure)
	} else if r.wire.agreedVersion() != "" {
		// The SDK gives up the session at most other statuses, though only this request failed.
		response.StatusCode = http.StatusServiceUnavailable
	}
}

// boundedBody fails once a reply, with the notifications before it, is too large. Once it is not small, it waits for room.
type boundedBody struct {
	io.ReadCloser
	wire     *wire
	exchange *exchange
	declared int64 // its length, or -1
	size     int
}

func (b *boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.size += n
	if b.size > maxMessage {
		b.wire.lose(errTooLarge)
		return 0, errTooLarge
	}
	if b.exchange != nil && b.size > toolenv.Small && b.size-n <= toolenv.Small {
		weight := int64(maxMessage)
		if b.declared >= 0 {
			weight = min(weight, b.declared)
		}
		if err := b.exchange.takeRoom(weight); err != nil {
			return 0, err
		}
	}
	return n, err
}
