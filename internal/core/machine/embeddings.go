package machine

import (
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/rules"
)

// allowance is what t may spend on embeddings, and nil if they do not count.
func (m *Machine) allowance(t *task, memory ir.Memory) *effect.Allowance {
	if memory.Embeddings == nil || !m.Version.Has(rules.EmbeddingsCost) {
		return nil
	}
	allowed := new(effect.Allowance)
	if left, tightest := m.Ledger.Left(t.Ambient.Scope); tightest != nil {
		allowed.Most = &left
	}
	if m.Triggered {
		allowed.Triggers = m.program.Agents[0].Name
	}
	return allowed
}

// chargeEmbeddings counts what a result says was spent, whether or not its task still wants it.
func (m *Machine) chargeEmbeddings(p *pending, result effect.Result) {
	if result.Spent > 0 && m.Version.Has(rules.EmbeddingsCost) {
		m.Ledger.Settle(policy.Reservation{Scope: p.Scope}, result.Spent, 0)
		m.decided(p.Effect.At, "settle", "counted", "step %d spent $%s on embeddings", p.Effect.Step, result.Spent)
	}
}

// embeddingsCapped follows a search that needed more than its allowance or a budget. Without an error, the search is made again.
func (m *Machine) embeddingsCapped(t *task, result *effect.Result) error {
	if result.Budget != nil {
		return m.sharedBreach(t, result)
	}
	if _, tightest := m.Ledger.Left(t.Ambient.Scope); tightest != nil {
		return m.breached(t, tightest)
	}
	return nil
}
