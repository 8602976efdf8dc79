// Package prices knows what models cost, how much they take and give, and of what kinds.
package prices

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/provider/sight"
)

// Text fills in the variables of a model's setting.
type Text func(value.Value) (string, error)

// AsWritten is the Text of a caller that can read no variables.
func AsWritten(setting value.Value) (string, error) {
	if setting.HasSecret() {
		return "", errors.New("it comes from env")
	}
	return setting.Str(), nil
}

// thinkers matches the families of reasoning models, for those that the catalogue does not describe.
var thinkers = regexp.MustCompile(`(?i)(^|/)(o[1-9]|gpt-([5-9]|oss)|deepseek-r(1|easoner)|qwq|magistral|qwen3)($|[-.:])|thinking`)

// Of gives what is known of a model. Nothing is known of one whose name cannot be read.
func Of(m ir.Model, text Text) effect.ModelInfo {
	name, _ := text(m.Name)
	info := listed(m.Provider, name)
	if info.MaxOutput == 0 && m.Provider != ir.MockProvider && thinkers.MatchString(name) {
		info.Reasons = true
	}
	info.Sight = sight.Of(m.Provider, name, info)
	switch {
	case m.Pricing != nil:
		input := policy.MoneyOf(m.Pricing.Input)
		info.Price = &policy.Price{Rates: perToken(policy.Rates{Input: input, Cached: input, CacheWrite: input, Output: policy.MoneyOf(m.Pricing.Output)})}
	case ir.ProviderNamed(m.Provider).Free && !inOllamaCloud(m, name, text):
		info.Price = &policy.Price{}
	}
	return info
}

// inOllamaCloud reports whether Ollama's paid service runs the model, directly or behind a local server.
func inOllamaCloud(m ir.Model, name string, text Text) bool {
	if m.Provider != "ollama" {
		return false
	}
	if _, tag, _ := strings.Cut(strings.ToLower(name), ":"); strings.HasSuffix(tag, "cloud") {
		return true
	}
	address, _ := text(m.BaseURL) // one that cannot be read is never called
	u, err := url.Parse(strings.TrimSpace(address))
	return err == nil && strings.HasSuffix("."+strings.ToLower(u.Hostname()), ".ollama.com")
}

// perToken rounds up, so that a cap is never passed by rounding.
func perToken(r policy.Rates) policy.Rates {
	const million = 1_000_000
	one := func(rate policy.Money) policy.Money { return (rate + million - 1) / million }
	return policy.Rates{Input: one(r.Input), Cached: one(r.Cached), CacheWrite: one(r.CacheWrite), Output: one(r.Output)}
}

// Check fails if the program caps spend and calls a model whose price is not known.
func Check(p *ir.Program, text Text) error {
	if !p.HasSpendCap() {
		return nil
	}
	for _, agent := range p.Agents {
		for _, m := range agent.Models {
			switch _, err := text(m.Name); {
			case !agent.UsesModel || Of(m, text).Price != nil:
			case err != nil:
				return fmt.Errorf("the model's name: %w", err)
			default:
				return policy.Unpriced(m.Provider + "/" + m.Name.String())
			}
		}
	}
	return nil
}
