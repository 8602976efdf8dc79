package providers

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/provider"
)

func TestEveryProviderIsWhole(t *testing.T) {
	docs, err := os.ReadFile("../../../docs/models.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range ir.Providers {
		cfg, address := provider.Config{Provider: p.Name, Name: "echo", APIKey: testKey}, "`"+p.BaseURL+"`"
		if p.BaseURL == "" {
			cfg.BaseURL, address = "http://127.0.0.1", "none"
		}
		if _, err := New(cfg); err != nil {
			t.Errorf("%s needs a valid BaseURL, and a Protocol that New knows: %v", p.Name, err)
		}
		if p.Protocol == ir.MockProtocol {
			continue
		}
		key := "none"
		if p.KeyVariable != "" {
			key = "`" + p.KeyVariable + "`"
		}
		if row := fmt.Sprintf("| `%s` | %s | %s", p.Name, key, address); !strings.Contains(string(docs), row) {
			t.Errorf("docs/models.md lacks the row %s", row)
		}
		if !slices.ContainsFunc(subjects, func(s subject) bool { return s.provider == p.Name }) {
			t.Errorf("%s is not among the subjects of the contract suite", p.Name)
		}
		if _, listed := liveModels[p.Name]; !listed {
			t.Errorf("%s is not in liveModels", p.Name)
		}
	}
}

func TestNewNamesTheMistake(t *testing.T) {
	for cfg, want := range map[provider.Config]string{
		{Provider: "openai", Name: "m"}:                             "OPENAI_API_KEY",
		{Provider: "groq", Name: "m", APIKey: " "}:                  "GROQ_API_KEY",
		{Provider: "together", Name: "m"}:                           "TOGETHER_API_KEY",
		{Provider: "openrouter", Name: "m"}:                         "OPENROUTER_API_KEY",
		{Provider: "openai", Name: "m", APIKey: "a\nb"}:             "line break",
		{Provider: "ollama", Name: "m", BaseURL: "localhost:11434"}: "base_url must be",
		{Provider: "gemini", Name: "m"}:                             "GEMINI_API_KEY",
		{Provider: "azure", Name: "m", APIKey: testKey}:             "azure needs a base_url",
		{Provider: "ollama"}:                                        "needs a name",
		{Provider: "mock", Name: "s.yaml", Script: "- txt: a"}:      "s.yaml: line 1",
		{Provider: "acme"}:                                          `"acme"`,
	} {
		if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", cfg, err, want)
		}
	}
}
