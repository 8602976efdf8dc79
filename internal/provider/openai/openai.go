// Package openai speaks chat completions and the Responses API, to OpenAI and to the servers that imitate it.
//
// It uses go-openai's types and not its client. The client cannot send a zero temperature, an empty
// content or a provider's extra fields, and it reads only one of the framings that servers use.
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

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/prompttools"
	"github.com/orchard/orchard/internal/provider/toolfit"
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
	if cfg.Provider == azure {
		base.Path = azurePath(base, cfg.Name)
	}
	return &model{config: cfg, endpoint: endpoint, limits: transport.DefaultLimits, usageWait: usageWait}, nil
}

// Complete makes one request, to whichever API the model needs.
func (m *model) Complete(ctx context.Context, req provider.Request) (provider.Reply, *effect.ModelFault) {
	req.Quirks = slices.Concat(req.Quirks, m.knownQuirks())
	if !slices.Contains(req.Quirks, toolsInPrompt) {
		return toolfit.Complete(ctx, req, m.toolRules(), m.complete)
	}
	if len(req.Tools) > 0 { // a reply held to the schema could not be a call
		req.Quirks = append(slices.Clip(req.Quirks), schemaInPrompt)
	}
	return prompttools.Complete(ctx, req, m.complete)
}

// attempt is a request in the terms of one API.
type attempt struct {
	request any    // for encoding
	path    string // after the base URL
	reader  replyReader
	maker   string
	wrapped bool
	// remedies lists the changes that might answer a refusal, the likeliest first.
	remedies func(refusal) []remedy
	linger   time.Duration // how long to read on once the reply has finished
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
			path:     "/responses",
		}
	}
	c := m.newChat(req)
	return attempt{
		request: c, reader: &assembly{onText: live(c.wrapped), author: provider.Digest(m.config.Name)}, maker: m.config.Maker(), wrapped: c.wrapped,
		remedies: c.remedies, linger: m.usageWait,
		path: "/chat/completions",
	}
}

func (m *model) complete(ctx context.Context, req provider.Request) (provider.Reply, *effect.ModelFault) {
	if m.isClaude() {
		return provider.CompleteSigned(ctx, req, m.send)
	}
	return m.send(ctx, req)
}

func (m *model) send(ctx context.Context, req provider.Request) (provider.Reply, *effect.ModelFault) {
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
	if !m.atOpenRouter() { // Another server's cost may be in other units.
		reply.Tokens.Billed = 0
	}
	if a.wrapped && req.OnText != nil && reply.Text != "" {
		req.OnText(reply.Text)
	}
	return reply, nil
}

func (m *model) newPost(ctx context.Context, path string, body []byte) (*http.Request, error) {
	base := *m.endpoint.URL
	base.RawQuery, base.Fragment = "", ""
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimRight(base.String(), "/")+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	post.URL.RawQuery = m.endpoint.URL.RawQuery
	post.Header.Set("Content-Type", "application/json")
	post.Header.Set("Accept", "text/event-stream")
	post.Header.Set("Cache-Control", "no-cache")
	if m.endpoint.Key != "" && m.config.Provider == azure {
		post.Header.Set("Api-Key", m.endpoint.Key)
	} else if m.endpoint.Key != "" {
		post.Header.Set("Authorization", "Bearer "+m.endpoint.Key)
	}
	return post, nil
}

// stream posts the body, and gives each event of the response to the attempt's reader.
func (m *model) stream(ctx context.Context, exchange *transport.Exchange, body []byte, a attempt) error {
	post, err := m.newPost(ctx, a.path, body)
	if err != nil {
		return err
	}
	resp, err := exchange.Do(post)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	events, got := newEvents(resp.Body), a.reader
	for {
		event, err := events.next()
		switch {
		case err != nil && got.finished() && ctx.Err() == nil:
			return got.check() // at worst the usage is lost
		case errors.Is(err, io.EOF) && events.ended:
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
