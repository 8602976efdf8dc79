package activities

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/orchard/orchard/activities/internal/recall"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/store"
)

// The most that memory adds to a prompt, in bytes. The store keeps it all.
const (
	maxPromptFact         = 8 << 10
	maxPromptFacts        = 64 << 10
	maxPromptMessage      = 64 << 10
	maxPromptConversation = 256 << 10
	// factOverhead counts the line that a fact takes, so that tiny facts are bounded too.
	factOverhead = 8
)

// facts is the toolenv.Facts of one job's memory.
type facts struct{ *job }

func (f facts) Remember(ctx context.Context, key, text string) error {
	_, err := f.Store.SetFact(ctx, f.attempt(ctx), f.scope(f.agent.Memory.Name), key, &text)
	return err
}

func (f facts) Forget(ctx context.Context, key string) (bool, error) {
	return f.Store.SetFact(ctx, f.attempt(ctx), f.scope(f.agent.Memory.Name), key, nil)
}

func (f facts) All(ctx context.Context) ([]effect.Fact, error) {
	stored, err := f.Store.Facts(ctx, f.scope(f.agent.Memory.Name))
	all := make([]effect.Fact, len(stored))
	for i, fact := range stored {
		all[i] = effect.Fact(fact)
	}
	return all, err
}

func (j *job) recall(ctx context.Context) (effect.Result, error) {
	memory, recalled := j.agent.Memory, new(effect.Recalled)
	var unshown []recall.Source
	if memory.Facts {
		stored, err := j.Store.Facts(ctx, j.scope(memory.Name))
		if err != nil {
			return effect.Result{}, err
		}
		var rest []store.Fact
		recalled.Facts, rest = j.promptFacts(stored)
		if memory.Semantic {
			unshown = factSources(rest)
		}
	}
	if memory.Conversation {
		limit := memory.Window
		if memory.Semantic {
			limit = max(limit, maxSearchedMessages)
		}
		stored, err := j.Store.Conversation(ctx, j.scope(memory.Name), limit)
		if err != nil {
			return effect.Result{}, err
		}
		recalled.Conversation = j.promptConversation(stored[max(0, len(stored)-memory.Window):])
		if memory.Semantic {
			unshown = append(unshown, exchangeSources(stored[:len(stored)-len(recalled.Conversation)])...)
		}
	}
	var result effect.Result
	passages, err := j.search(ctx, unshown, &result)
	result.Error, _ = errors.AsType[*effect.Failure](err)
	if result.Capped = errors.Is(err, recall.ErrOverAllowance); result.Capped || result.Error != nil {
		return result, nil
	}
	recalled.Passages, result.Context = passages, recalled
	return result, err
}

// promptFacts gives the facts that fit, and then one that tells the model of the others.
// The rest are those that it cut or left out.
func (j *job) promptFacts(stored []store.Fact) (shown []effect.Fact, rest []store.Fact) {
	room := maxPromptFacts
	for i, f := range stored {
		whole := j.redactor.Text(f.Value)
		fact := effect.Fact{Key: j.redactor.Text(f.Key), Value: value.Clip(whole, maxPromptFact)}
		room -= len(fact.Key) + len(fact.Value) + factOverhead
		if room < 0 {
			note := effect.Fact{Key: "…", Value: fmt.Sprintf("%d more facts are not shown here; recall finds them", len(stored)-i)}
			return append(shown, note), append(rest, stored[i:]...)
		}
		shown = append(shown, fact)
		if fact.Value != whole {
			rest = append(rest, f)
		}
	}
	return shown, rest
}

// promptConversation gives the newest messages that fit, starting with a user's as providers expect.
func (j *job) promptConversation(stored []store.Message) (shown []effect.Message) {
	room := maxPromptConversation
	for _, m := range slices.Backward(stored) {
		text := value.Clip(j.redactor.Text(m.Text), maxPromptMessage)
		room -= len(text)
		if room < 0 {
			break
		}
		shown = append(shown, effect.Message{Role: effect.Role(m.Role), Text: text})
	}
	slices.Reverse(shown)
	if len(shown) > 0 && shown[0].Role != effect.User {
		return shown[1:]
	}
	return shown
}
