// Package providers picks the implementation of a model provider.
package providers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/anthropic"
	"github.com/orchard/orchard/internal/provider/mock"
	"github.com/orchard/orchard/internal/provider/openai"
)

// New makes the provider that cfg names. It makes no request and is cheap
// enough to call for each one. An error is a mistake in cfg, which no retry mends.
func New(cfg provider.Config) (provider.Provider, error) {
	switch ir.ProviderNamed(cfg.Provider).Protocol {
	case ir.MockProtocol:
		return mock.New(cfg)
	case ir.AnthropicProtocol:
		return anthropic.New(cfg)
	case ir.OpenAIProtocol:
		return openai.New(cfg)
	}
	return nil, fmt.Errorf("the provider %q is not supported", cfg.Provider)
}

// Reasoning gives as much of a reply's reasoning as the named provider has kept in words.
func Reasoning(name string, kept provider.Opaque) string {
	var thoughts []string
	switch ir.ProviderNamed(name).Protocol {
	case ir.AnthropicProtocol:
		thoughts = anthropic.Thoughts(kept)
	case ir.OpenAIProtocol:
		thoughts = openai.Thoughts(kept)
	case ir.MockProtocol:
	}
	return strings.Join(slices.DeleteFunc(thoughts, func(text string) bool { return text == "" }), "\n\n")
}
