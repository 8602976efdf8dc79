// Package sight knows which models take images and PDFs, and how their providers bill for a picture.
package sight

import (
	"regexp"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
)

// openAIPatches is the rule of OpenAI's newer models, which refuse an image of more patches.
// How far each of them shrinks an image first is left out, which errs on the high side.
func openAIPatches(perHundred int64) effect.Sight {
	return effect.Sight{PDFs: true, Patch: 32, PerHundred: perHundred, MaxPatches: 30_000}
}

func openAITiles(base, perTile int64) effect.Sight {
	return effect.Sight{PDFs: true, Base: base, PerTile: perTile}
}

// families has the rules of OpenAI's and Anthropic's guides to vision. The first that matches a name counts.
// Where a guide has given two figures for a model, the higher is here.
var families = []struct {
	names *regexp.Regexp
	sight effect.Sight
}{
	{regexp.MustCompile(`^(o1-mini|o3-mini|gpt-3|gpt-4($|-0|-32k)|gpt-oss)`), textOnly},
	{regexp.MustCompile(`^gpt-4o-mini`), openAITiles(2833, 5667)},
	{regexp.MustCompile(`^gpt-[0-9.]+-nano`), openAIPatches(246)},
	{regexp.MustCompile(`^(gpt-[0-9.]+(-codex)?-mini|o4-mini)`), openAIPatches(172)},
	{regexp.MustCompile(`^((chat)?gpt-4|gpt-5(\.1)?($|-)|o[13]($|-))`), openAITiles(85, 170)},
	{regexp.MustCompile(`^gpt-[5-9]`), openAIPatches(120)},
	// Claude bills a token for each 28 pixels square, and its earlier models one for each 750 pixels.
	{regexp.MustCompile(`claude`), effect.Sight{PDFs: true, Patch: 28, PerHundred: 105, MaxPatches: 4784}},
}

// unknown is a generous guess, for models that bill a flat sum and for those that bill by area.
var unknown = effect.Sight{Base: 4096, Patch: 28, PerHundred: 100, MaxPatches: 16_384}

// textOnly keeps a rule, in case the catalogue says that such a model takes pictures after all.
var textOnly = effect.Sight{NoImages: true, Base: 85, PerTile: 170}

// takePDFs are the providers whose chat API has a form for a PDF.
var takePDFs = []string{"openai", "anthropic", "openrouter"}

// Of gives the sight of a provider's model. What the catalogue lists counts before what its name suggests.
func Of(provider, name string, listed effect.ModelInfo) effect.Sight {
	if provider == ir.MockProvider {
		return effect.Sight{PDFs: true}
	}
	found := byName(name)
	if listed.Images != "" {
		found.NoImages = listed.Images == effect.Cannot
	}
	if listed.PDFs != "" {
		found.PDFs = listed.PDFs == effect.Can
	}
	found.PDFs = found.PDFs && slices.Contains(takePDFs, provider)
	return found
}

func byName(name string) effect.Sight {
	name = strings.TrimPrefix(strings.ToLower(name[strings.LastIndexByte(name, '/')+1:]), "ft:")
	for _, family := range families {
		if family.names.MatchString(name) {
			return family.sight
		}
	}
	return unknown
}
