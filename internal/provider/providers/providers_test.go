package providers

import (
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/provider"
)

func TestNewNamesTheMistake(t *testing.T) {
	for cfg, want := range map[provider.Config]string{
		{Provider: "openai", Name: "m"}:                             "OPENAI_API_KEY",
		{Provider: "groq", Name: "m", APIKey: " "}:                  "GROQ_API_KEY",
		{Provider: "together", Name: "m"}:                           "TOGETHER_API_KEY",
		{Provider: "openrouter", Name: "m"}:                         "OPENROUTER_API_KEY",
		{Provider: "openai", Name: "m", APIKey: "a\nb"}:             "line break",
		{Provider: "ollama", Name: "m", BaseURL: "localhost:11434"}: "base_url must be",
		{Provider: "ollama"}:                                        "needs a name",
		{Provider: "mock", Name: "s.yaml", Script: "- txt: a"}:      "s.yaml: line 1",
		{Provider: "acme"}:                                          `"acme"`,
	} {
		if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", cfg, err, want)
		}
	}
}
