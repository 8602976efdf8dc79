// Package mock is the offline provider: an echo, or a script of turns.
package mock

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/provider"
)

const (
	echoName   = "echo"
	echoPrefix = "[mock:echo] You said: "
	echoLength = 400 // characters
	exhausted  = "(mock script exhausted)"
)

var defaultTokens = policy.Tokens{Input: 100, Output: 50}

// model keeps no position: each request brings its own.
type model struct {
	name  string
	turns []turn
}

// New makes the echo, or a model that plays cfg.Script.
func New(cfg provider.Config) (provider.Provider, error) {
	if cfg.Name == echoName {
		return &model{name: echoName}, nil
	}
	turns, err := load(cfg.Script)
	if err != nil {
		return nil, fmt.Errorf("mock script %s: %w", cfg.Name, err)
	}
	return &model{name: cfg.Name, turns: turns}, nil
}

// Complete plays the turn that the request names.
func (m *model) Complete(ctx context.Context, req provider.Request) (provider.Reply, *effect.ModelFault) {
	t := m.turnFor(req)
	if err := wait(ctx, t.delay); err != nil {
		return provider.Reply{}, &effect.ModelFault{Message: "the mock was interrupted: " + err.Error(), Retryable: true, MaybeBilled: true}
	}
	if t.status != 0 {
		return provider.Reply{}, &effect.ModelFault{
			Message:   strings.TrimSpace(fmt.Sprintf("mock script %s, line %d: error %d %s", m.name, t.line, t.status, http.StatusText(t.status))),
			Status:    t.status,
			Retryable: provider.RetryableStatus(t.status),
		}
	}
	answer := effect.ModelReply{Text: t.text, Tokens: t.tokens}
	for i, call := range t.calls {
		if !slices.ContainsFunc(req.Tools, func(tool effect.ToolDef) bool { return tool.Name == call.Name }) {
			return provider.Reply{}, &effect.ModelFault{
				Message: fmt.Sprintf("mock script %s, line %d: the tool %q is not on offer (%s)", m.name, t.line, call.Name, onOffer(req.Tools)),
			}
		}
		call.ID = fmt.Sprintf("mock_%d_%d", req.Turn, i)
		answer.Calls = append(answer.Calls, call)
	}
	if len(req.Schema) > 0 && answer.Text == "" && len(answer.Calls) == 0 {
		invented, err := invent(req.Schema)
		if err != nil {
			return provider.Reply{}, &effect.ModelFault{Message: "the mock cannot invent a value: " + err.Error()}
		}
		answer.Text = string(invented)
	}
	if req.OnText != nil && answer.Text != "" {
		req.OnText(answer.Text)
	}
	return provider.NewReply(answer, provider.Opaque{}), nil
}

func (m *model) turnFor(req provider.Request) turn {
	switch {
	case m.name == echoName && len(req.Schema) > 0:
		return turn{tokens: defaultTokens}
	case m.name == echoName:
		return turn{text: echoPrefix + firstCharacters(lastUserText(req.Messages), echoLength), tokens: defaultTokens}
	case req.Turn >= 0 && req.Turn < len(m.turns):
		return m.turns[req.Turn]
	}
	return turn{text: exhausted, tokens: defaultTokens}
}

func lastUserText(messages []provider.Message) string {
	for _, m := range slices.Backward(messages) {
		if m.Role == effect.User {
			return m.Text
		}
	}
	return ""
}

func firstCharacters(text string, count int) string {
	for offset := range text {
		if count == 0 {
			return text[:offset]
		}
		count--
	}
	return text
}

func onOffer(tools []effect.ToolDef) string {
	if len(tools) == 0 {
		return "this call has no tools"
	}
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	return "this call has " + strings.Join(names, ", ")
}

func wait(ctx context.Context, delay time.Duration) error {
	if delay > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
	}
	return ctx.Err()
}
