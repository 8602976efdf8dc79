package machine_test

import (
	"testing"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
)

func TestABudgetStopsARunAsAnyCapDoes(t *testing.T) {
	const reached = "tenant_budget reached ($20.00 a month for tenant acme)"
	budget := &policy.Budget{Of: policy.Tenant, Name: "acme", Per: policy.Month, Max: 20 * policy.Dollar}
	refused := effect.Result{Capped: true, Unsent: true, Budget: budget}
	cut := says("half")
	cut.Reply.Finish, cut.Capped, cut.Budget = effect.CutOff, true, budget
	for name, c := range map[string]struct {
		members, body string
		result        effect.Result
		want          string
	}{
		"refused":    {"", `return gen text`, refused, "policy: " + reached},
		"cut off":    {"", `return gen text`, cut, "policy: " + reached},
		"never asks": {"policy { max_spend: $1, on_violation: ask }", `return gen text`, cut, "policy: " + reached},
		"caught":     {"", `try { return gen text } catch e { return e.detail.cap }`, refused, "tenant_budget"},
		"delegated":  {"", `return delegate text`, refused, "[stopped by policy: " + reached + "]"},
		"embeddings": {"memory { facts: true }", `return delegate text`, effect.Result{Capped: true, Budget: budget}, "[stopped by policy: " + reached + "]"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, probe(c.members, c.body))
			s.expect(func(e effect.Effect) effect.Result {
				if e.Model != nil && e.Model.Prompt == 0 {
					t.Error("a paid call has no bound on its prompt")
				}
				return c.result
			}, c.want)
			want := contract.Cap{Name: "tenant_budget", Limit: "$20.00 a month", At: "tenant acme"}
			if got := s.Totals(); got.StoppedBy != want.Name || *got.Cap != want || got.Usage.Unconfirmed != 0 {
				t.Errorf("the run says %+v, of the cap %+v", got, got.Cap)
			}
		})
	}
}
