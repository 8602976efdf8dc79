package sight_test

import (
	"math/rand/v2"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider/sight"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

func TestTheBoundCoversEachProvidersRule(t *testing.T) {
	patches := func(w, h, side int) int64 { return int64((w + side - 1) / side * ((h + side - 1) / side)) }
	bills := map[string]func(w, h int) int64{
		"gpt-4o":                   func(w, h int) int64 { return 85 + 170*modeltest.Tiles(w, h) },
		"openai/gpt-4o-mini":       func(w, h int) int64 { return 2833 + 5667*modeltest.Tiles(w, h) },
		"ft:gpt-4o-mini-2024:acme": func(w, h int) int64 { return 2833 + 5667*modeltest.Tiles(w, h) },
		"o3":                       func(w, h int) int64 { return 75 + 150*modeltest.Tiles(w, h) },
		"gpt-4.1-nano":             func(w, h int) int64 { return min(patches(w, h, 32), 1536) * 246 / 100 },
		"o4-mini":                  func(w, h int) int64 { return min(patches(w, h, 32), 1536) * 172 / 100 },
		"gpt-5.5":                  func(w, h int) int64 { return min(patches(w, h, 32), 30_000) * 120 / 100 },
		"claude-sonnet-4-5":        func(w, h int) int64 { return int64(min(w*h/750, 1600)) },
		"claude-opus-4-7":          func(w, h int) int64 { return min(patches(w, h, 28), 4784) },
	}
	random := rand.New(rand.NewPCG(1, 2))
	for name, bill := range bills {
		seen := sight.Of("openrouter", name, effect.ModelInfo{})
		for range 2000 {
			w, h := 1+random.IntN(1<<(1+random.IntN(13))), 1+random.IntN(1<<(1+random.IntN(13)))
			if bound := seen.Tokens(effect.File{Type: "image/png", Width: int64(w), Height: int64(h)}); bound < bill(w, h) {
				t.Fatalf("%s bills %d tokens for %dx%d, but the bound is %d", name, bill(w, h), w, h, bound)
			}
		}
	}
}

func TestOnlyAModelKnownToTakePDFsIsSentOne(t *testing.T) {
	for model, want := range map[[2]string]bool{
		{"openai", "gpt-4o"}: true, {"anthropic", "claude-haiku-4-5"}: true,
		{"openai", "o3-mini"}: false, {"openai", "deepseek-chat"}: false, {"ollama", "llava"}: false, {"groq", "openai/gpt-oss-20b"}: false,
	} {
		if got := sight.Of(model[0], model[1], effect.ModelInfo{}).PDFs; got != want {
			t.Errorf("%s: PDFs = %t", model, got)
		}
	}
}
