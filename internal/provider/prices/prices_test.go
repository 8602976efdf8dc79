package prices

import (
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
)

func of(provider, name string) effect.ModelInfo {
	return Of(ir.Model{Provider: provider, Name: value.Str(name)}, AsWritten)
}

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
		{"ollama", "cloud", short, "0.00"},
		{"ollama", "gemma4:cloud", short, "unknown"},
		{"ollama", "gpt-oss:120b-cloud", short, "unknown"},
		{"openai", "gpt-4o-2024-05-13", short, "0.02"},
		{"openai", "gpt-5-pro", short, "0.135"},
		{"openai", "gpt-5.2", short, "0.01575"},
		{"openai", "o3", short, "0.01"},
		{"openai", "text-embedding-3-small", policy.Tokens{Input: 1000}, "0.00002"},
		{"azure", "gpt-5.2", short, "0.01575"},
		{"gemini", "models/gemini-2.5-pro", short, "0.01125"},
		{"together", "openai/gpt-oss-120b", short, "0.00075"},
		{"openrouter", "openai/gpt-5-mini", short, "0.00225"},
		{"openrouter", "openrouter/auto", short, "unknown"},
		{"openai", "GPT-5", short, "unknown"},
		{"openai", "claude-opus-5", short, "unknown"},
		{"openrouter", "gpt-5", short, "unknown"},
		{"anthropic", "claude-opus-5-9", short, "unknown"},
	} {
		got := "unknown"
		if price := of(c.provider, c.name).Price; price != nil {
			got = price.Cost(c.tokens).String()
		}
		if got != c.want {
			t.Errorf("%s/%s for %+v costs %s, want %s", c.provider, c.name, c.tokens, got, c.want)
		}
	}
}

func TestPricingOverridesTheTable(t *testing.T) {
	price := Of(ir.Model{Provider: "openai", Name: value.Str("gpt-6.2-sol"), Pricing: &ir.Pricing{Input: value.Float(0.5), Output: value.Int(1)}}, AsWritten).Price
	if got := price.Cost(policy.Tokens{Input: 1e6, Cached: 1e6, Output: 1e6}).String(); got != "2.00" {
		t.Errorf("the cost is %s", got)
	}
}

// A reservation for a bound on the prompt's size covers any shorter prompt only if long rates are no lower.
func TestEveryEntryIsWhole(t *testing.T) {
	priced := map[string]int{}
	for k := range rows() {
		e := listed(k.provider, k.name).Price
		if e == nil || strings.HasSuffix(k.name, ":free") {
			continue
		}
		priced[k.provider]++
		if e.Cached <= 0 || e.CacheWrite < e.Input || e.Output <= 0 && !strings.Contains(k.name, "embed") && k.provider != "together" && k.name != "ada" {
			t.Errorf("%v: %+v", k, e)
		}
		if e.LongAbove > 0 && (e.Long.Input < e.Input || e.Long.Cached < e.Cached || e.Long.CacheWrite < e.CacheWrite || e.Long.Output < e.Output) {
			t.Errorf("%v is cheaper for long prompts: %+v", k, e)
		}
	}
	for _, provider := range []string{"openai", "anthropic", "groq", "together", "openrouter", "gemini", "azure"} {
		if priced[provider] < 10 {
			t.Errorf("%s has only %d prices", provider, priced[provider])
		}
	}
}

func TestLimitsAndAbilities(t *testing.T) {
	o3 := effect.ModelInfo{Window: 200_000, MaxOutput: 100_000, Reasons: true, Images: effect.Can, PDFs: effect.Can}
	for k, want := range map[key]effect.ModelInfo{
		{"openai", "o3"}:            o3,
		{"openrouter", "openai/o3"}: o3,
		{"openai", "gpt-3.5-turbo"}: {Window: 16_385, MaxOutput: 4096, Images: effect.Cannot, PDFs: effect.Cannot},
		{"ollama", "qwen3:8b"}:      {Reasons: true},
		{"openai", "my-own"}:        {},
	} {
		got := of(k.provider, k.name)
		if got.Price, got.Sight = nil, (effect.Sight{}); got != want {
			t.Errorf("%v is %+v, want %+v", k, got, want)
		}
	}
}

func TestOllamasOwnServiceIsNotFree(t *testing.T) {
	model := ir.Model{Provider: "ollama", Name: value.Str("gpt-oss:120b"), BaseURL: value.Str("https://ollama.com")}
	if price := Of(model, AsWritten).Price; price != nil {
		t.Errorf("its price is %+v", price)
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
