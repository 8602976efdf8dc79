package machine

import (
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
)

// sharedBreach gives the cap behind a result that is Capped by a budget, or else by the triggers' cap.
// No approval lifts either, as other runs share it.
func (m *Machine) sharedBreach(t *task, result *effect.Result) *policy.Breach {
	if result.Budget != nil {
		breach := result.Budget.Breach(runScope)
		m.decide(t, "cap", "refused", "%s", breach)
		return breach
	}
	breach := &policy.Breach{Scope: runScope, Limit: spendLimit(m.spendCap())}
	m.decide(t, "cap", "refused", "%s, by all of the agent's triggers together", breach)
	return breach
}
