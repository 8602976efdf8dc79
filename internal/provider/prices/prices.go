// Package prices knows what models cost.
package prices

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
)

//go:embed prices.json
var data []byte

type table struct {
	Sources   map[string]string
	Providers map[string]map[string]entry
}

// entry has the rates for a million tokens.
type entry struct {
	policy.Price
	Source string
	Except []string // snapshots that are sold at another price
}

var listed = sync.OnceValue(func() (t table) {
	if err := json.Unmarshal(data, &t); err != nil {
		panic("the built-in prices are damaged: " + err.Error())
	}
	return t
})

// snapshotDates is how each provider ends the name of a model's dated snapshot.
var snapshotDates = map[string]*regexp.Regexp{
	"openai":    regexp.MustCompile(`-20\d\d-\d\d-\d\d$`),
	"anthropic": regexp.MustCompile(`-20\d{6}$`),
}

// Of gives a model's price, or nil if it is not known. The name is the model's, with any variable filled in.
func Of(m ir.Model, name string) *policy.Price {
	switch {
	case m.Pricing != nil:
		input := policy.MoneyOf(m.Pricing.Input)
		return &policy.Price{Rates: perToken(policy.Rates{Input: input, Cached: input, CacheWrite: input, Output: policy.MoneyOf(m.Pricing.Output)})}
	case ir.ProviderNamed(m.Provider).Free:
		return &policy.Price{}
	}
	models := listed().Providers[m.Provider]
	e, found := models[name]
	if date := snapshotDates[m.Provider]; !found && date != nil {
		e, found = models[date.ReplaceAllString(name, "")]
	}
	if !found || slices.Contains(e.Except, name) {
		return nil
	}
	return &policy.Price{Rates: perToken(e.Rates), Long: perToken(e.Long), LongAbove: e.LongAbove}
}

// perToken rounds up, so that a cap is never passed by rounding.
func perToken(r policy.Rates) policy.Rates {
	const million = 1_000_000
	one := func(rate policy.Money) policy.Money { return (rate + million - 1) / million }
	return policy.Rates{Input: one(r.Input), Cached: one(r.Cached), CacheWrite: one(r.CacheWrite), Output: one(r.Output)}
}

// Check fails if the program caps spend and calls a model whose price is not known. The function fills in a model's name.
func Check(p *ir.Program, text func(value.Value) (string, error)) error {
	if !p.HasSpendCap() {
		return nil
	}
	for _, agent := range p.Agents {
		for _, m := range agent.Models {
			switch name, err := text(m.Name); {
			case !agent.UsesModel || Of(m, name) != nil:
			case err != nil:
				return fmt.Errorf("the model's name: %w", err)
			default:
				return policy.Unpriced(m.Provider + "/" + m.Name.String())
			}
		}
	}
	return nil
}
