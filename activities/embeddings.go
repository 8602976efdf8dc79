package activities

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/orchard/orchard/activities/internal/recall"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/provider/prices"
	"github.com/orchard/orchard/internal/store"
)

// meteredSearch makes a search within the job's allowance and its budgets, and notes in a result what its embeddings cost.
func (j *job) meteredSearch(ctx context.Context, query recall.Query, result *effect.Result) ([]string, error) {
	if query.Embedder == nil {
		return j.library.Search(ctx, query)
	}
	model, meter := *j.agent.Memory.Embeddings, &query.Embedder.Meter
	if name, _ := j.env.Text(model.Name); name == "" { // The embedder has read it already.
		model.Name = value.Str(ir.ProviderNamed(model.Provider).EmbeddingModel)
	}
	price := prices.Of(model, j.env.Text).Price
	if price == nil || price.Input > 0 {
		meter.Pay = j.embeddingsPayer(model, price, result)
	}
	allowance := j.Context.Allowance
	if allowance == nil { // The run does not count them, though the ledger does.
		return j.library.Search(ctx, query)
	}
	if price != nil {
		meter.Price, meter.Most = *price, allowance.Most
	}
	passages, err := j.library.Search(ctx, query)
	result.Spent = meter.Spent()
	if price == nil && meter.Tokens > 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("the price of %s/%s is not known, so its embeddings are not counted as spend; "+
			"add `pricing { input_per_mtok: 0.02 }` to `embeddings`, with its real rate", model.Provider, model.Name))
	}
	return passages, err
}

// embeddingsPayer puts each request in the ledger, and names in the result a budget that refuses one.
// The triggers' cap counts them, and refuses none.
func (j *job) embeddingsPayer(model ir.Model, price *policy.Price, result *effect.Result) recall.Pay {
	name, _ := j.env.Text(model.Name)
	perToken := cmp.Or(price, new(policy.Price)).Input
	return func(ctx context.Context, mostTokens int64) (recall.Settle, error) {
		r := j.reservation(model.Provider, name, price)
		r.Least, r.Most = perToken.Times(mostTokens), perToken.Times(mostTokens)
		r.Triggered = j.Context.Allowance != nil && j.Context.Allowance.Triggers != ""
		paid, err := j.reserve(ctx, r)
		if errors.Is(err, store.ErrCapped) {
			result.Budget = paid.Tightest
			return nil, recall.ErrOverAllowance
		}
		if err != nil {
			return nil, err
		}
		return func(tokens int64, maybeBilled bool) {
			paid.settle(ctx, store.Bill{Answered: tokens > 0, Tokens: policy.Tokens{Input: tokens}, Cost: perToken.Times(tokens), Doubtful: maybeBilled})
		}, nil
	}
}
