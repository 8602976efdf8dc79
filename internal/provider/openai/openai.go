// Package openai speaks OpenAI-style chat completions, to OpenAI and to the servers that imitate it.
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
	"strings"
	"time"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/orchard/orchard/internal/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/transport"
)

// usageWait is how long a finished reply waits for the chunk with its usage.
const usageWait = 10 * time.Second

var ownURLs = map[string]string{
	"openai":     "https://api.openai.com/v1",
	"groq":       "https://api.groq.com/openai/v1",
	"together":   "https://api.together.xyz/v1",
	"openrouter": "https://openrouter.ai/api/v1",
	"ollama":     "http://localhost:11434",
}

// Serves tells whether a provider is one of this package's.
func Serves(name string) bool { return ownURLs[name] != "" }

type model struct {
	config    provider.Config
	endpoint  transport.Endpoint
	limits    transport.Limits
	usageWait time.Duration
}

// New makes a model of a provider that this package Serves.
func New(cfg provider.Config) (provider.Provider, error) {
	endpoint, err := transport.NewEndpoint(cfg, ownURLs[cfg.Provider])
	if err != nil {
		return nil, err
	}
	base := endpoint.URL
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/chat/completions")
	if cfg.Provider == "ollama" && !strings.HasSuffix(base.Path, "/v1") {
		base.Path += "/v1"
	}
	return &model{config: cfg, endpoint: endpoint, limits: transport.DefaultLimits, usageWait: usageWait}, nil
}

// Complete streams one chat completion.
func (m *model) Complete(ctx context.Context, req provider.Request) (provider.Reply, *effect.ModelFault) {
	chat := m.newChat(req)
	body, err := json.Marshal(chat)
	if err != nil {
		return provider.Reply{}, m.endpoint.Explain(&effect.ModelFault{Message: "cannot write the request: " + err.Error()})
	}
	exchange := transport.New(ctx, m.limits)
	defer exchange.Close()

	got := &assembly{}
	if !chat.wrapped {
		got.onText = req.OnText
	}
	if err := m.stream(ctx, exchange, body, got); err != nil {
		fault := exchange.Fault(err)
		if errors.Is(err, errNotChat) {
			fault.Message, fault.Retryable, fault.MaybeBilled = err.Error(), false, false
		}
		chat.suggestQuirk(fault, err, req.Quirks)
		return provider.Reply{}, m.endpoint.Explain(fault)
	}
	reply := got.reply(req, chat.wrapped, len(body), m.config.Maker())
	if chat.wrapped && req.OnText != nil && reply.Text != "" {
		req.OnText(reply.Text)
	}
	return reply, nil
}

func (m *model) stream(ctx context.Context, exchange *transport.Exchange, body []byte, got *assembly) error {
	base := *m.endpoint.URL
	link := &link{exchange: exchange, body: body, query: base.RawQuery}
	base.RawQuery, base.Fragment = "", ""
	config := sdk.DefaultConfig(m.endpoint.Key)
	config.BaseURL, config.HTTPClient = base.String(), link

	stream, err := sdk.NewClientWithConfig(config).CreateChatCompletionStream(ctx, sdk.ChatCompletionRequest{})
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	for {
		chunk, err := stream.RecvRaw()
		switch {
		case err != nil && got.finish != "" && ctx.Err() == nil:
			return got.check() // at worst the usage is lost
		case errors.Is(err, io.EOF) && link.events.ended:
			return got.check()
		case errors.Is(err, io.EOF):
			return fmt.Errorf("the stream ended early: %w", io.ErrUnexpectedEOF)
		case err != nil:
			return cmp.Or(ctx.Err(), err)
		}
		unfinished := got.finish == ""
		if err := got.add(chunk); err != nil {
			return err
		}
		if unfinished && got.finish != "" {
			exchange.EndWithin(m.usageWait)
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
