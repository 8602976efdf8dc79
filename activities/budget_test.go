package activities

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// The built-in table prices a token of gpt-4o so.
const (
	inputToken  = policy.Dollar * 25 / 1e7
	outputToken = policy.Dollar / 1e5
)

func paidDesk(url string) ir.Agent {
	agent := desk()
	agent.Models = []ir.Model{{Provider: "openai", Name: value.Str("gpt-4o"), APIKey: value.Str("key"), BaseURL: value.Str(url)}}
	return agent
}

func (h *harness) setBudget(most policy.Money) policy.Budget {
	h.Helper()
	budget := policy.Budget{Of: policy.Agent, Name: "Desk", Per: policy.Month, Max: most}
	must(h.T, h.cfg.Store.SetBudget(h.Context(), budget))
	return budget
}

func (h *harness) ledger() store.Sums {
	h.Helper()
	rows, err := h.cfg.Store.Spend(h.Context(), store.SpendQuery{})
	must(h.T, err)
	return rows[0].Sums
}

func TestABudgetLowersACallAndThenRefusesOne(t *testing.T) {
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: "words", Finish: "length", Usage: policy.Tokens{Input: 20, Output: int64(r.MaxTokens)}}
	})
	h, call := newHarness(t, paidDesk(server.URL)), ask("", "hi")
	call.Model.Prompt = 20
	if result := h.do(call); result.Reply == nil || result.Capped {
		t.Fatalf("under no budget, got %+v", result)
	}
	const bill = 40*inputToken + 180*outputToken
	budget := h.setBudget(bill)
	if result := h.do(call); result.Reply == nil || result.Reply.Tokens.Output != 80 || result.MaxTokens != 80 || !result.Capped || *result.Budget != budget {
		t.Errorf("with 80 tokens left, got %+v", result)
	}
	if result := h.do(call); !result.Unsent || !result.Capped || *result.Budget != budget || len(server.Requests()) != 2 {
		t.Errorf("with nothing left, got %+v", result)
	}
	if got, want := h.ledger(), (store.Sums{Calls: 2, InputTokens: 40, OutputTokens: 180, Spend: bill}); got != want {
		t.Errorf("the ledger has %+v, want %+v", got, want)
	}
}

// The call is one of release 1, which gives no bound on its prompt.
func TestAnAttemptIsInTheLedgerBeforeItIsSent(t *testing.T) {
	var h *harness
	during, statuses := make(chan store.Sums, 2), make(chan int, 2)
	statuses <- http.StatusTooManyRequests
	statuses <- http.StatusOK
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		during <- h.ledger()
		if status := <-statuses; status != http.StatusOK {
			w.WriteHeader(status)
			return
		}
		sendText(w, "half a")
		panic(http.ErrAbortHandler)
	}))
	defer server.Close()
	h = newHarness(t, paidDesk(server.URL+"/v1"))
	call := ask("", "hi")
	prompt := effect.OpeningSize(call.Model.System, nil) + call.Model.Messages[0].Size()
	held := store.Sums{UnconfirmedCalls: 1, Unconfirmed: inputToken.Times(prompt) + 100*outputToken}
	for _, after := range []store.Sums{{}, held} {
		result := h.do(call)
		if before, got := <-during, h.ledger(); result.Fault == nil || before != held || got != after {
			t.Errorf("for %+v the ledger had %+v and then %+v, want %+v and %+v", result.Fault, before, got, held, after)
		}
	}
}

func TestABudgetNeedsAPrice(t *testing.T) {
	h := withServer(t, func(w http.ResponseWriter, _ *http.Request) { sendReply(w, "hello") })
	h.do(ask("", "hi"))
	h.setBudget(policy.Dollar)
	wantFailure(t, h.do(ask("", "hi")).Error, "policy", "$1.00 a month for agent Desk cannot be kept: the price of openai/local is not known")
	if got := h.ledger(); got.Calls != 1 || got.UnpricedCalls != 1 || got.UnconfirmedCalls != 0 {
		t.Errorf("the ledger has %+v", got)
	}
}

func TestAFreeCallPassesEveryBudgetUnwritten(t *testing.T) {
	h := newHarness(t, desk())
	h.setBudget(0)
	if result := h.do(ask("", "hi")); result.Reply == nil || h.ledger() != (store.Sums{}) {
		t.Errorf("got %+v, and the ledger has %+v", result, h.ledger())
	}
}

// The search is one of release 1, which has no allowance.
func TestEmbeddingsKeepToABudget(t *testing.T) {
	server := new(embeddingServer)
	agent := embeddingAgent(t, "openai", server)
	agent.Knowledge = agent.Knowledge[:1]
	h := newHarness(t, agent)
	budget := h.setBudget(0)
	if result := h.do(recallFor("money")); !result.Capped || *result.Budget != budget || server.requests != 0 {
		t.Errorf("%d requests gave %+v", server.requests, result)
	}
	h.setBudget(policy.Dollar)
	result := h.do(recallFor("money"))
	if got, want := h.ledger(), (store.Sums{Calls: 2, InputTokens: 7, Spend: 7 * policy.Dollar / 50 / 1e6}); got != want || result.Spent != 0 {
		t.Errorf("got %+v, and the ledger has %+v, want %+v", result, got, want)
	}

	agent.Memory.Embeddings.Name = value.Str("my-own")
	h = newHarness(t, agent)
	h.setBudget(policy.Dollar)
	wantFailure(t, h.do(recallFor("money")).Error, "policy", "the price of openai/my-own is not known")
}
