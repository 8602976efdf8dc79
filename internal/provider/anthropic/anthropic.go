// Package anthropic speaks Anthropic's Messages API.
package anthropic

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/ssestream"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/dialect"
	"github.com/orchard/orchard/internal/provider/toolfit"
	"github.com/orchard/orchard/internal/provider/transport"
)

const (
	// apiVersion is older than the SDK's own, whose requests have no temperature. Gateways speak this one too.
	apiVersion = "2023-06-01"
	// stopWait is how long a finished reply waits for the end of its stream.
	stopWait = 10 * time.Second
)

var errNotMessage = errors.New("the answer is not from the Messages API (check base_url)")

type model struct {
	config   provider.Config
	endpoint transport.Endpoint
}

// New makes a model at Anthropic, or at a server that imitates it.
func New(cfg provider.Config) (provider.Provider, error) {
	endpoint, err := transport.NewEndpoint(cfg)
	if err != nil {
		return nil, err
	}
	base := endpoint.URL
	base.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/v1/messages"), "/v1")
	return &model{config: cfg, endpoint: endpoint}, nil
}

// Complete streams one message.
func (m *model) Complete(ctx context.Context, req provider.Request) (provider.Reply, *effect.ModelFault) {
	return toolfit.Complete(ctx, req, toolfit.Anthropic, func(ctx context.Context, fitted provider.Request) (provider.Reply, *effect.ModelFault) {
		return provider.CompleteSigned(ctx, fitted, m.complete)
	})
}

func (m *model) complete(ctx context.Context, req provider.Request) (provider.Reply, *effect.ModelFault) {
	asked := newRequest(m.config, req)
	body, err := json.Marshal(asked)
	if err != nil {
		return provider.Reply{}, m.endpoint.Explain(&effect.ModelFault{Message: "cannot write the request: " + err.Error()})
	}
	exchange := transport.New(ctx, transport.DefaultLimits)
	defer exchange.Close()

	got := &assembly{}
	if !asked.wrapped {
		got.onText = req.OnText
	}
	if err := m.send(ctx, exchange, body, got, req.Quirks); err != nil {
		fault := exchange.Fault(err)
		asked.refine(fault, err, req.Quirks)
		m.suggestBearer(fault, req.Quirks)
		return provider.Reply{}, m.endpoint.Explain(fault)
	}
	reply := got.reply(req, asked, len(body), m.config.Maker())
	if asked.wrapped && req.OnText != nil && reply.Text != "" {
		req.OnText(reply.Text)
	}
	return reply, nil
}

// send posts our own body, since the SDK's types have no temperature and would sort a schema's fields.
func (m *model) send(ctx context.Context, exchange *transport.Exchange, body []byte, got *assembly, quirks []string) error {
	client := sdk.NewClient(m.options(exchange, quirks)...)
	var resp *http.Response
	if err := client.Post(ctx, "v1/messages", nil, &resp, option.WithRequestBody("application/json", body)); err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()

	content := bufio.NewReader(resp.Body)
	first, err := skipBlank(content)
	switch {
	case err != nil:
		return fmt.Errorf("the stream was empty: %w", err)
	case first == '{' || first == '<':
		return readWhole(content, got)
	}
	// The blank line ends a last event that has none.
	events := ssestream.NewDecoder(&http.Response{Body: io.NopCloser(io.MultiReader(content, strings.NewReader("\n\n")))})
	return readStream(events, exchange, got)
}

func (m *model) options(exchange *transport.Exchange, quirks []string) []option.RequestOption {
	base := *m.endpoint.URL
	base.RawQuery, base.Fragment = "", ""
	options := []option.RequestOption{
		option.WithoutEnvironmentDefaults(), option.WithMaxRetries(0), option.WithHTTPClient(exchange), option.WithBaseURL(base.String()),
		option.WithHeader("Anthropic-Version", apiVersion),
	}
	// The key goes in one header only, since Claude on AWS refuses a request that has both.
	if key := m.endpoint.Key; key != "" && slices.Contains(quirks, bearerKey) {
		options = append(options, option.WithAPIKey(key))
	} else if key != "" {
		options = append(options, option.WithHeader("X-Api-Key", key))
	}
	for name, values := range m.endpoint.URL.Query() {
		for _, value := range values {
			options = append(options, option.WithQueryAdd(name, value))
		}
	}
	return options
}

// skipBlank gives the first character that is not white space or a byte order mark, and leaves it unread.
func skipBlank(content *bufio.Reader) (rune, error) {
	for {
		c, _, err := content.ReadRune()
		if err != nil {
			return 0, err
		}
		if !strings.ContainsRune(" \t\r\n\ufeff", c) {
			return c, content.UnreadRune()
		}
	}
}

func readStream(events ssestream.Decoder, exchange *transport.Exchange, got *assembly) error {
	for !got.ended && events.Next() {
		data := bytes.TrimSpace(events.Event().Data)
		if events.Event().Type == "error" {
			return &transport.Rejection{Body: data}
		}
		if len(data) == 0 || string(data) == "[DONE]" { // some gateways end as OpenAI does
			continue
		}
		unfinished := got.stop == ""
		if err := got.add(data); err != nil {
			return err
		}
		if unfinished && got.stop != "" {
			exchange.EndWithin(stopWait)
		}
	}
	switch err := events.Err(); {
	case got.stop != "": // the usage came with it, so nothing is missing
		return got.check()
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("%w: one event is too long", transport.ErrTooLarge)
	case err != nil:
		return err
	}
	return fmt.Errorf("the stream ended early: %w", io.ErrUnexpectedEOF)
}

// readWhole reads the answer of a server that ignored the wish for a stream.
func readWhole(content io.Reader, got *assembly) error {
	body, err := io.ReadAll(io.LimitReader(content, transport.MaxReply+1))
	switch {
	case err != nil:
		return err
	case len(body) > transport.MaxReply:
		return errOverLimit
	case body[0] == '{' && !json.Valid(body):
		return io.ErrUnexpectedEOF
	}
	fields, _ := dialect.Parse(body)
	if fields.Text("stop_reason") == "" {
		rejection := &transport.Rejection{Body: body}
		if fields.Get("error") != nil {
			return rejection
		}
		return fmt.Errorf("%w: %s", errNotMessage, rejection.Error())
	}
	var whole wireMessage
	if err := json.Unmarshal(body, &whole); err != nil {
		return fmt.Errorf("a malformed message: %w", err)
	}
	got.addMessage(whole)
	return got.check()
}
