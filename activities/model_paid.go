package activities

import (
	"context"
	"errors"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/provider/prices"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/transcript"
)

// modelRequest makes the one request of a model call, with the job's MaxTokens as it then is.
type modelRequest func() effect.Result

// payFor makes a request within every cap that runs share, and writes it to the ledger before and after.
func (j *job) payFor(ctx context.Context, conversation *transcript.Conversation, request modelRequest) effect.Result {
	model, shared := j.agent.Models[j.Model.Model], j.Model.Shared
	known := prices.Of(model, j.env.Text).Price
	if shared != nil {
		known = &shared.Price
	}
	name, _ := j.env.Text(model.Name) // The provider has read it already.
	r := j.reservation(model.Provider, name, known)
	var price policy.Price
	if known != nil {
		price = *known
	}
	input, perToken := price.Worst(j.promptBound(conversation))
	asked := int64(j.Model.MaxTokens)
	r.Least, r.Most = input.Plus(perToken.Times(min(asked, policy.UsefulTokens))), input.Plus(perToken.Times(asked))
	if r.Most == 0 && !r.Unpriced {
		return j.requestFree(ctx, r, request)
	}

	var before store.TriggerSpend
	if shared != nil {
		var err error
		if before, err = j.Store.TriggerSpend(ctx, shared.Agent); err != nil {
			return fault(err, true)
		}
		r.Triggered, r.TriggersCap = true, &shared.Cap
	}
	paid, err := j.reserve(ctx, r)
	if errors.Is(err, store.ErrCapped) {
		refused := effect.Result{Unsent: true}
		if err = j.noteCap(ctx, &refused, paid.Tightest, before); err == nil {
			return refused
		}
	}
	if failure, ok := errors.AsType[*effect.Failure](err); ok {
		return effect.Result{Error: failure}
	}
	if err != nil {
		return fault(err, true)
	}
	lowered := paid.Amount < r.Most
	if lowered {
		j.Model.MaxTokens = int((paid.Amount - input) / perToken)
	}

	result := request()
	if lowered {
		result.MaxTokens = j.Model.MaxTokens
	}
	paid.settle(ctx, billOf(result, price))
	if lowered && result.Reply != nil && result.Reply.Finish == effect.CutOff {
		noting, cancel := afterPaying(ctx)
		defer cancel()
		if err := j.noteCap(noting, &result, paid.Tightest, before); err != nil {
			j.warnOfLedger(ctx, err)
		}
	}
	return result
}

// requestFree touches the store only if the provider says that it charged after all.
func (j *job) requestFree(ctx context.Context, r store.Reservation, request modelRequest) effect.Result {
	result := request()
	if bill := billOf(result, policy.Price{}); bill.Cost > 0 {
		ctx, cancel := afterPaying(ctx)
		defer cancel()
		if paid, err := j.reserve(ctx, r); err != nil {
			j.warnOfLedger(ctx, err)
		} else {
			paid.settle(ctx, bill)
		}
	}
	return result
}

// promptBound is the most tokens that the prompt can have. A run of release 1 may not say, and then each byte counts as one.
func (j *job) promptBound(conversation *transcript.Conversation) int64 {
	switch call := j.Model; {
	case call.Prompt > 0:
		return call.Prompt
	case call.Shared != nil:
		return call.Shared.Prompt
	case call.Showing != nil:
		return call.Showing.Prompt
	}
	size := conversation.Size() + 2*int64(len(j.Model.Schema)) // A schema may be sent both as such and in the prompt.
	for _, m := range conversation.Messages {
		size += int64(len(m.Opaque.Data))
	}
	return size
}

func billOf(result effect.Result, price policy.Price) store.Bill {
	if reply := result.Reply; reply != nil {
		return store.Bill{Answered: true, Tokens: reply.Tokens, Cost: price.Cost(reply.Tokens)}
	}
	return store.Bill{Doubtful: result.Fault != nil && result.Fault.MaybeBilled}
}

// noteCap says in a result which cap has stopped the call. The triggers' own cap also stops the triggers.
func (j *job) noteCap(ctx context.Context, result *effect.Result, reached *policy.Budget, before store.TriggerSpend) error {
	result.Capped = true
	if reached.Of == policy.Triggers {
		return j.stopTriggers(ctx, before.Resets)
	}
	result.Budget = reached
	return nil
}
