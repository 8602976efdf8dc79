package activities

import (
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
)

func TestEmbeddingsAreSpend(t *testing.T) {
	within := func(most policy.Money) effect.Effect {
		e := recallFor("money")
		e.Context.Allowance = &effect.Allowance{Most: &most, Triggers: "Desk"}
		return e
	}
	server := new(embeddingServer)
	agent := embeddingAgent(t, "openai", server)
	agent.Knowledge = agent.Knowledge[:1]
	h := newHarness(t, agent)
	const perToken = policy.Dollar / 50 / 1e6
	if result := h.do(within(perToken)); !result.Capped || result.Spent != 0 || server.requests != 0 {
		t.Errorf("under a cap of one token, %d requests gave %+v", server.requests, result)
	}
	// The server reports no usage, so 16 and 5 bytes count as 5 and 2 tokens. The second search has them stored.
	for _, want := range []policy.Money{7 * perToken, 0} {
		if result := h.do(within(policy.Dollar)); result.Spent != want || result.Context == nil || result.Warnings != nil {
			t.Errorf("got %+v, want a spend of %s", result, want)
		}
	}
	if shared, err := h.cfg.Store.TriggerSpend(t.Context(), "Desk"); err != nil || shared.Spent != 7*perToken {
		t.Errorf("the triggers have spent %+v: %v", shared, err)
	}

	agent.Memory.Embeddings.Name = value.Str("my-own")
	result := newHarness(t, agent).do(within(0))
	if result.Context == nil || result.Spent != 0 || !strings.Contains(strings.Join(result.Warnings, ""), "openai/my-own is not known") {
		t.Errorf("an unpriced model gave %+v", result)
	}
}
