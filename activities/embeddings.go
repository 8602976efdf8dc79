package activities

import (
	"context"
	"fmt"

	"go.temporal.io/sdk/activity"

	"github.com/orchard/orchard/activities/internal/recall"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/provider/prices"
)

// meteredSearch makes a search within the job's allowance, and notes in a result what its embeddings cost.
func (j *job) meteredSearch(ctx context.Context, query recall.Query, result *effect.Result) ([]string, error) {
	allowance := j.Context.Allowance
	if query.Embedder == nil || allowance == nil {
		return j.library.Search(ctx, query)
	}
	model, meter := *j.agent.Memory.Embeddings, &query.Embedder.Meter
	if name, _ := j.env.Text(model.Name); name == "" { // The embedder has read it already.
		model.Name = value.Str(ir.ProviderNamed(model.Provider).EmbeddingModel)
	}
	price := prices.Of(model, j.env.Text).Price
	if price != nil {
		meter.Price, meter.Most = *price, allowance.Most
	}
	passages, err := j.library.Search(ctx, query)
	result.Spent = meter.Spent()
	if price == nil && meter.Tokens > 0 {
		result.Warnings = append(result.Warnings, fmt.Sprintf("the price of %s/%s is not known, so its embeddings are not counted as spend; "+
			"add `pricing { input_per_mtok: 0.02 }` to `embeddings`, with its real rate", model.Provider, model.Name))
	}
	if allowance.Triggers != "" && result.Spent > 0 {
		j.addTriggerSpend(ctx, allowance.Triggers, result)
	}
	return passages, err
}

// addTriggerSpend does not fail the search, whose embeddings are paid for and would not be counted by another attempt.
func (j *job) addTriggerSpend(ctx context.Context, agent string, result *effect.Result) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), savePatience)
	defer cancel()
	if err := j.Store.AddTriggerSpend(ctx, agent, result.Spent); err != nil {
		activity.GetLogger(ctx).Warn("the triggers' spend is not up to date", "error", j.errorText(err.Error()))
	}
}
