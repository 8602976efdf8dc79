// Package transport carries a provider SDK's request, and keeps what SDKs drop:
// headers, error bodies, and how far the request got.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
)

// Limits bound one exchange.
type Limits struct {
	Silence time.Duration // the longest wait for the next byte
	Bytes   int64         // of the response, framing included
}

// DefaultLimits allow for a model that thinks long, and for streams that spend 300 bytes on a token.
var DefaultLimits = Limits{Silence: 10 * time.Minute, Bytes: 256 << 20}

const (
	maxErrorBytes = 64 << 10
	maxRedirects  = 3
)

// MaxReply bounds what is kept of one reply, in bytes.
const MaxReply = 16 << 20

// ErrTooLarge marks a reply that is over a limit. Asking again would only cost as much again.
var ErrTooLarge = errors.New("the reply is too large")

// ErrSpliced marks a stream in which a second reply begins, as when a proxy has tried again. Neither can be trusted.
var ErrSpliced = errors.New("a second reply began inside the stream")

var client = newClient()

func newClient() *http.Client {
	pool := http.DefaultTransport.(*http.Transport).Clone()
	pool.MaxIdleConnsPerHost = 64
	return &http.Client{Transport: pool, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		// Neither the key nor the prompt may reach a server that the program did not name.
		first := via[0]
		if next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || next.Method != first.Method || len(via) > maxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

// Exchange is the HTTP client for one request. Close it when the reply is read.
type Exchange struct {
	ctx       context.Context
	cancel    context.CancelCauseFunc
	limits    Limits
	watchdog  *time.Timer
	connected atomic.Bool
}

// New starts an exchange that ends with ctx.
func New(ctx context.Context, limits Limits) *Exchange {
	e := &Exchange{limits: limits}
	e.ctx, e.cancel = context.WithCancelCause(ctx)
	e.watchdog = time.AfterFunc(limits.Silence, func() {
		e.cancel(fmt.Errorf("nothing arrived for %s", limits.Silence))
	})
	return e
}

// Close ends the exchange.
func (e *Exchange) Close() {
	e.watchdog.Stop()
	e.cancel(nil)
}

// EndWithin gives the rest of the response this long, however much it sends.
func (e *Exchange) EndWithin(wait time.Duration) {
	deadline := time.AfterFunc(wait, func() { e.cancel(context.DeadlineExceeded) })
	context.AfterFunc(e.ctx, func() { deadline.Stop() })
}

// Do sends the request. A status other than 2xx comes back as a *Rejection.
func (e *Exchange) Do(req *http.Request) (*http.Response, error) {
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { e.connected.Store(true) }}
	resp, err := client.Do(req.WithContext(httptrace.WithClientTrace(e.ctx, trace)))
	if err != nil {
		return nil, err
	}
	resp.Body = &watchedBody{ReadCloser: resp.Body, exchange: e}
	if resp.StatusCode < http.StatusMultipleChoices {
		return resp, nil
	}
	// The status is the answer. The body only explains it, so a slow or broken one is given up.
	e.EndWithin(5 * time.Second)
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
	_ = resp.Body.Close()
	return nil, &Rejection{Status: resp.StatusCode, Header: resp.Header, Body: body}
}

// Fault classifies whatever error ended the exchange.
func (e *Exchange) Fault(err error) *effect.ModelFault {
	var rejection *Rejection
	if errors.As(err, &rejection) {
		return rejection.fault(time.Now())
	}
	var withURL *url.Error
	if e.ctx.Err() != nil {
		err = context.Cause(e.ctx)
	} else if errors.As(err, &withURL) {
		err = withURL.Err // the URL may hold a secret
	}
	var certificate *tls.CertificateVerificationError
	lasting := errors.Is(err, ErrTooLarge) || errors.Is(err, http.ErrSchemeMismatch) || errors.As(err, &certificate)
	if !e.connected.Load() {
		return &effect.ModelFault{Message: "cannot connect: " + err.Error(), Retryable: !lasting}
	}
	return &effect.ModelFault{Message: "no complete reply: " + err.Error(), Retryable: !lasting, MaybeBilled: true}
}

type watchedBody struct {
	io.ReadCloser
	exchange *Exchange
	read     int64
}

func (b *watchedBody) Read(p []byte) (int, error) {
	limits := b.exchange.limits
	b.exchange.watchdog.Reset(limits.Silence)
	n, err := b.ReadCloser.Read(p)
	b.read += int64(n)
	if b.read > limits.Bytes {
		return 0, fmt.Errorf("%w: over %d MiB were sent", ErrTooLarge, limits.Bytes>>20)
	}
	return n, err
}
