package ir

import (
	"fmt"
	"slices"

	"github.com/orchard/orchard/internal/core/value"
)

// HasSpendCap reports whether the program caps spend anywhere, in a policy or in code.
func (p *Program) HasSpendCap() bool {
	return p.CapsSpend || slices.ContainsFunc(p.Agents, func(a Agent) bool { return !a.Policy.MaxSpend.IsNull() })
}

// verifyAmounts refuses a price or a cap that would otherwise be read as some other amount.
func verifyAmounts(p *Program) error {
	for _, agent := range p.Agents {
		if limit := agent.Policy.MaxSpend; !limit.IsNull() && !isAmount(limit) {
			return fmt.Errorf("agent %s: max_spend must be money, and not negative", agent.Name)
		}
		models := slices.Clip(agent.Models)
		if embeddings := agent.Memory.Embeddings; embeddings != nil {
			models = append(models, *embeddings)
		}
		for _, model := range models {
			if price := model.Pricing; price != nil && (!isAmount(price.Input) || !isAmount(price.Output)) {
				return fmt.Errorf("agent %s: each rate in pricing must be a number or money, and not negative", agent.Name)
			}
		}
	}
	return nil
}

func isAmount(v value.Value) bool {
	if !v.IsNumber() && v.Kind() != value.KindMoney {
		return false
	}
	exact := v.Rat() // nil for a float that is not finite
	return exact != nil && exact.Sign() >= 0
}
