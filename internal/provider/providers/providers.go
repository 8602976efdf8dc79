// Package providers picks the implementation of a model provider.
package providers

import (
	"fmt"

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
