package transport

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/provider"
)

const (
	maxMessageBytes = 2000
	shortestSecret  = 6
	resourceURL     = "https://RESOURCE.openai.azure.com" // Only Azure has no address of its own.
)

// Endpoint is a checked address and key for a model.
type Endpoint struct {
	URL    *url.URL
	Key    string
	config provider.Config
}

// NewEndpoint checks cfg, with the provider's own address standing in for a missing base URL.
// A server that the user names may need no key.
func NewEndpoint(cfg provider.Config) (Endpoint, error) {
	own := ir.ProviderNamed(cfg.Provider)
	key, address := strings.TrimSpace(cfg.APIKey), strings.TrimSpace(cfg.BaseURL)
	if address == "" {
		if own.BaseURL == "" {
			return Endpoint{}, fmt.Errorf("%s needs a base_url, such as %s", cfg.Provider, resourceURL)
		}
		if key == "" && own.KeyVariable != "" {
			return Endpoint{}, fmt.Errorf("%s needs an API key: set %s", cfg.Provider, own.KeyVariable)
		}
		address = own.BaseURL
	}
	base, err := url.Parse(address)
	switch {
	case cfg.Name == "":
		return Endpoint{}, errors.New("the model needs a name")
	case err != nil || (base.Scheme != "http" && base.Scheme != "https") || base.Hostname() == "":
		return Endpoint{}, fmt.Errorf("base_url must be an http or https address, such as %s", cmp.Or(own.BaseURL, resourceURL))
	case strings.ContainsFunc(key, unicode.IsControl):
		return Endpoint{}, fmt.Errorf("the API key for %s has a line break or a control character in it", cfg.Provider)
	}
	return Endpoint{URL: base, Key: key, config: cfg}, nil
}

// Explain makes a fault's message fit to show: it names the model, says what to
// check, and is short. The key goes before the cut, which could leave half of it.
func (e Endpoint) Explain(fault *effect.ModelFault) *effect.ModelFault {
	text := fault.Message
	if len(e.Key) >= shortestSecret {
		text = strings.ReplaceAll(text, e.Key, "«API key»")
	}
	if len(text) > maxMessageBytes {
		// Whole words only, so that no other secret is left in part either.
		text = text[:max(0, strings.LastIndexByte(text[:maxMessageBytes], ' '))] + " …"
	}
	variable := ir.ProviderNamed(e.config.Provider).KeyVariable
	switch {
	case fault.Status == http.StatusUnauthorized && variable != "":
		text += fmt.Sprintf(" (check %s, or api_key if the model has one)", variable)
	case fault.Status == http.StatusNotFound && e.config.BaseURL != "":
		text += " (check the model's name and base_url)"
	}
	fault.Message = fmt.Sprintf("%s model %s: %s", e.config.Provider, e.config.Name, text)
	return fault
}
