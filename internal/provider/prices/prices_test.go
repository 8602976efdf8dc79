package prices

import (
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
)

func TestCost(t *testing.T) {
	short := policy.Tokens{Input: 1000, Output: 1000}
	for _, c := range []struct {
		provider, name string
		tokens         policy.Tokens
		want           string
	}{
		{"openai", "gpt-5-mini", short, "0.00225"},
		{"openai", "gpt-5-mini-2025-08-07", short, "0.00225"},
		{"openai", "gpt-5-mini", policy.Tokens{Cached: 1000}, "0.000025"},
		{"openai", "gpt-4o-2024-08-06", short, "0.0125"},
		{"openai", "gpt-6.2-sol", policy.Tokens{CacheWrite: 1000}, "0.0025"},
		{"openai", "gpt-6.2-sol", policy.Tokens{Input: 272_000, Output: 1000}, "0.554"},
		{"openai", "gpt-6.2-sol", policy.Tokens{Input: 272_000, Cached: 1000, Output: 1000}, "1.1032"},
		{"anthropic", "claude-opus-5", short, "0.03"},
		{"anthropic", "claude-opus-5-5", short, "0.024"},
		{"anthropic", "claude-haiku-4-5-20251001", short, "0.006"},
		{"anthropic", "claude-haiku-5-5", policy.Tokens{Input: 200_000, Output: 1000}, "0.1025"},
		{"ollama", "gpt-5", short, "0.00"},
		{"openai", "gpt-4o-2024-05-13", short, "unknown"},
		{"openai", "gpt-5-pro", short, "unknown"},
		{"openai", "GPT-5", short, "unknown"},
		{"openai", "claude-opus-5", short, "unknown"},
		{"openrouter", "gpt-5", short, "unknown"},
		{"anthropic", "claude-opus-5-9", short, "unknown"},
	} {
		got := "unknown"
		if price := Of(ir.Model{Provider: c.provider}, c.name); price != nil {
			got = price.Cost(c.tokens).String()
		}
		if got != c.want {
			t.Errorf("%s/%s for %+v costs %s, want %s", c.provider, c.name, c.tokens, got, c.want)
		}
	}
}

func TestPricingOverridesTheTable(t *testing.T) {
	price := Of(ir.Model{Provider: "openai", Pricing: &ir.Pricing{Input: value.Float(0.5), Output: value.Int(1)}}, "gpt-6.2-sol")
	if got := price.Cost(policy.Tokens{Input: 1e6, Cached: 1e6, Output: 1e6}).String(); got != "2.00" {
		t.Errorf("the cost is %s", got)
	}
}

// A reservation for a bound on the prompt's size covers any shorter prompt only if long rates are no lower.
func TestEveryEntryIsWhole(t *testing.T) {
	for _, models := range listed().Providers {
		for name, e := range models {
			if listed().Sources[e.Source] == "" || e.Cached <= 0 || e.Input < e.Cached || e.CacheWrite < e.Input || e.Output <= 0 {
				t.Errorf("%s: %+v", name, e)
			}
			if e.LongAbove > 0 && (e.Long.Input < e.Input || e.Long.Cached < e.Cached || e.Long.CacheWrite < e.CacheWrite || e.Long.Output < e.Output) {
				t.Errorf("%s is cheaper for long prompts: %+v", name, e)
			}
		}
	}
}

func TestRateThatIsNoAmountIsRefused(t *testing.T) {
	for _, rate := range []value.Value{value.Str("free"), value.Bool(true), value.Null, value.Int(-1)} {
		model := ir.Model{Provider: "openai", Pricing: &ir.Pricing{Input: value.Int(1), Output: rate}}
		if err := ir.Verify(&ir.Program{Agents: []ir.Agent{{Models: []ir.Model{model}}}}); err == nil || !strings.Contains(err.Error(), "pricing") {
			t.Errorf("the rate %s gave %v", rate, err)
		}
	}
}

func TestPricesAreOfKnownProviders(t *testing.T) {
	for name := range listed().Providers {
		if ir.ProviderNamed(name).Name == "" || snapshotDates[name] == nil {
			t.Errorf("%s has prices, so it needs an entry in ir.Providers and in snapshotDates", name)
		}
	}
}
