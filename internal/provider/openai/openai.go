// Package openai speaks chat completions and the Responses API, to OpenAI and to the servers that imitate it.
package openai

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/prompttools"
	"github.com/orchard/orchard/internal/provider/transport"
)

// usageWait is how long a finished reply waits for the chunk with its usage.
const usageWait = 10 * time.Second

type model struct {
	config    provider.Config
	endpoint  transport.Endpoint
	limits    transport.Limits
	usageWait time.Duration
}

// New makes a model of a provider that speaks OpenAI's protocol.
func New(cfg provider.Config) (provider.Provider, error) {
	endpoint, err := transport.NewEndpoint(cfg)
	if err != nil {
		return nil, err
	}
	base := endpoint.URL
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/chat/completions")
	if path := ir.ProviderNamed(cfg.Provider).ChatPath; !strings.HasSuffix(base.Path, path) {
		base.Path += path
	}
	return &model{config: cfg, endpoint: endpoint, limits: transport.DefaultLimits, usageWait: usageWait}, nil
}

// Complete makes one request, to whichever API the model needs.
func (m *model) Complete(ctx context.Context, req provider.Request) (provider.Reply, *effect.ModelFault) {
	if !slices.Contains(req.Quirks, toolsInPrompt) {
		return m.complete(ctx, req)
	}
	if len(req.Tools) > 0 { // a reply held to the schema could not be a call
		req.Quirks = append(slices.Clip(req.Quirks), schemaInPrompt)
	}
	return prompttools.Complete(ctx, req, m.complete)
}

// attempt is a request in the terms of one API.
type attempt struct {
	request any // for encoding
	open    func(context.Context, *sdk.Client) (rawStream, error)
	reader  replyReader
	maker   string
	wrapped bool
	// remedies lists the changes that might answer a refusal, the likeliest first.
	remedies func(refusal) []remedy
	linger   time.Duration // how long to read on once the reply has finished
}

type rawStream interface {
	RecvRaw() ([]byte, error)
	io.Closer
}

type replyReader interface {
	add(event []byte) error
	finished() bool
	check() error
	reply(req provider.Request, wrapped bool, requestBytes int, maker string) provider.Reply
}

func (m *model) newAttempt(req provider.Request) attempt {
	live := func(wrapped bool) func(string) {
		if wrapped {
			return nil
		}
		return req.OnText
	}
	if m.usesResponses(req) {
		r := m.newResponsesRequest(req)
		return attempt{
			request: r, reader: &responseAssembly{assembly: assembly{onText: live(r.wrapped)}}, maker: m.responsesMaker(), wrapped: r.wrapped,
			remedies: func(no refusal) []remedy { return r.remedies(no, m.atOpenAI()) },
			open: func(ctx context.Context, client *sdk.Client) (rawStream, error) {
				return client.CreateResponseStream(ctx, sdk.CreateResponseRequest{})
			},
		}
	}
	c := m.newChat(req)
	return attempt{
		request: c, reader: &assembly{onText: live(c.wrapped)}, maker: m.config.Maker(), wrapped: c.wrapped,
		remedies: c.remedies, linger: m.usageWait,
		open: func(ctx context.Context, client *sdk.Client) (rawStream, error) {
			return client.CreateChatCompletionStream(ctx, sdk.ChatCompletionRequest{})
		},
	}
}

func (m *model) complete(ctx context.Context, req provider.Request) (provider.Reply, *effect.ModelFault) {
	a := m.newAttempt(req)
	body, err := json.Marshal(a.request)
	if err != nil {
		return provider.Reply{}, m.endpoint.Explain(&effect.ModelFault{Message: "cannot write the request: " + err.Error()})
	}
	exchange := transport.New(ctx, m.limits)
	defer exchange.Close()

	if err := m.stream(ctx, exchange, body, a); err != nil {
		fault := exchange.Fault(err)
		if errors.Is(err, errNotChat) {
			fault.Message, fault.Retryable, fault.MaybeBilled = err.Error(), false, false
		}
		suggestQuirk(fault, a.remedies(refusal{fault, err}), req.Quirks)
		return provider.Reply{}, m.endpoint.Explain(fault)
	}
	reply := a.reader.reply(req, a.wrapped, len(body), a.maker)
	if a.wrapped && req.OnText != nil && reply.Text != "" {
		req.OnText(reply.Text)
	}
	return reply, nil
}

func (m *model) stream(ctx context.Context, exchange *transport.Exchange, body []byte, a attempt) error {
	base := *m.endpoint.URL
	link := &link{exchange: exchange, body: body, query: base.RawQuery}
	base.RawQuery, base.Fragment = "", ""
	config := sdk.DefaultConfig(m.endpoint.Key)
	config.BaseURL, config.HTTPClient = base.String(), link

	stream, err := a.open(ctx, sdk.NewClientWithConfig(config))
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	for got := a.reader; ; {
		event, err := stream.RecvRaw()
		switch {
		case err != nil && got.finished() && ctx.Err() == nil:
			return got.check() // at worst the usage is lost
		case errors.Is(err, io.EOF) && link.events.ended:
			return got.check()
		case errors.Is(err, io.EOF):
			return fmt.Errorf("the stream ended early: %w", io.ErrUnexpectedEOF)
		case err != nil:
			return cmp.Or(ctx.Err(), err)
		}
		unfinished := !got.finished()
		if err := got.add(event); err != nil {
			return err
		}
		if unfinished && got.finished() {
			if a.linger == 0 {
				return got.check()
			}
			exchange.EndWithin(a.linger)
		}
	}
}

// link is the SDK's HTTP client. It supplies the body, because the SDK's own
// would lack zero temperatures, empty strings and providers' extra fields, and
// it hands back the response in the only framing that the SDK reads in full.
type link struct {
	exchange *transport.Exchange
	body     []byte
	query    string
	events   *events
}

func (l *link) Do(req *http.Request) (*http.Response, error) {
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(l.body)), nil }
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(l.body)), int64(len(l.body))
	req.URL.RawQuery = l.query
	resp, err := l.exchange.Do(req)
	if err != nil {
		return nil, err
	}
	l.events = newEvents(resp.Body)
	resp.Body = l.events
	return resp, nil
}
