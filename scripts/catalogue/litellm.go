package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// litellmProviders has our name for each of litellm's.
var litellmProviders = map[string]string{
	"openai": "openai", "anthropic": "anthropic", "groq": "groq", "together_ai": "together",
	"openrouter": "openrouter", "gemini": "gemini", "azure": "azure",
}

// litellmEntry has a model's fields undecoded, since the name of a long prompt's rate holds its threshold.
type litellmEntry map[string]json.RawMessage

func field[T any](e litellmEntry, name string) (v T) {
	_ = json.Unmarshal(e[name], &v) // a field that is missing has the zero value
	return v
}

func (c catalogue) addLiteLLM(data []byte) error {
	var entries map[string]litellmEntry
	if err := json.Unmarshal(data, &entries); err != nil {
		return fmt.Errorf("litellm: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		e := entries[name]
		theirs, mode := field[string](e, "litellm_provider"), field[string](e, "mode")
		provider, name := litellmProviders[theirs], strings.TrimPrefix(name, theirs+"/")
		regional := provider == "azure" && strings.Contains(name, "/")
		if provider == "" || regional || strings.HasPrefix(name, "ft:") || !slices.Contains([]string{"chat", "responses", "embedding"}, mode) {
			continue
		}
		m := c.at(provider, name)
		// A rate of 0 is how litellm writes one that it does not know.
		if p := e.price(); p.short.input > 0 && (p.short.output > 0 || mode == "embedding") {
			m.quote(p)
		}
		if mode != "embedding" {
			m.facts = e.facts(provider)
		}
	}
	return nil
}

var longRate = regexp.MustCompile(`^input_cost_per_token(_above_(\d+)k_tokens)$`)

func (e litellmEntry) price() price {
	ratesOf := func(suffix string) rates {
		rate := func(name string) float64 { return field[float64](e, name+suffix) * 1e6 }
		return rates{
			rate("input_cost_per_token"), rate("cache_read_input_token_cost"), rate("cache_creation_input_token_cost"),
			max(rate("output_cost_per_token"), rate("output_cost_per_reasoning_token")),
		}
	}
	p := price{short: ratesOf("")}
	for name := range e {
		if found := longRate.FindStringSubmatch(name); found != nil {
			thousands, _ := strconv.ParseInt(found[2], 10, 64) // the pattern has only digits
			p.long, p.longAbove = p.long.atLeast(ratesOf(found[1])), min(cmp.Or(p.longAbove, thousands*1000), thousands*1000)
		}
	}
	return p
}

func (e litellmEntry) facts(provider string) facts {
	says := func(name string) string {
		return map[string]string{"true": "yes", "false": "no"}[string(e[name])]
	}
	f := facts{
		// The limit on input is the safer window, where it is less than the whole.
		window: int64(field[float64](e, "max_input_tokens")), maxOutput: int64(field[float64](e, "max_output_tokens")),
		reasons: says("supports_reasoning"), images: says("supports_vision"), pdfs: says("supports_pdf_input"),
	}
	// Silence means no only where the list of inputs is given, or for the providers whose entries are complete.
	inputs := field[[]string](e, "supported_modalities")
	complete := (provider == "openai" || provider == "groq") && says("supports_function_calling") != ""
	if slices.Contains(inputs, "image") {
		f.images = cmp.Or(f.images, "yes")
	} else if inputs != nil || complete {
		f.images = cmp.Or(f.images, "no")
	}
	if f.images == "no" {
		f.pdfs = "no"
	}
	return f
}
