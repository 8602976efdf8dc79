package providers

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/provider"
)

// liveModels are cheap models with tools and structured output. Ollama and Azure have none until one is named.
var liveModels = map[string]string{
	"openai":     "gpt-5-mini",
	"anthropic":  "claude-haiku-4-5",
	"groq":       "openai/gpt-oss-120b",
	"together":   "openai/gpt-oss-120b",
	"openrouter": "openai/gpt-5-mini",
	"gemini":     "gemini-2.5-flash",
	"azure":      "",
	"ollama":     "",
}

func TestLive(t *testing.T) {
	if os.Getenv("ORCH_TEST_LIVE") != "1" {
		t.Skip("set ORCH_TEST_LIVE=1 and a provider's key to make real, billed requests")
	}
	for name, usual := range liveModels {
		t.Run(name, func(t *testing.T) {
			keyVariable, modelVariable := ir.ProviderNamed(name).KeyVariable, "ORCH_TEST_"+strings.ToUpper(name)+"_MODEL"
			cfg := provider.Config{Provider: name, Name: cmp.Or(os.Getenv(modelVariable), usual), APIKey: os.Getenv(keyVariable)}
			cfg.BaseURL = os.Getenv("ORCH_TEST_" + strings.ToUpper(name) + "_BASE_URL")
			if cfg.Name == "" || (keyVariable != "" && cfg.APIKey == "") {
				t.Skipf("set %s", cmp.Or(keyVariable, modelVariable))
			}
			model, err := New(cfg)
			if err != nil {
				t.Fatal(err)
			}
			for _, path := range happyPaths {
				t.Run(path.name, func(t *testing.T) { path.check(t, model) })
			}
		})
	}
}
