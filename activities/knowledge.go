package activities

import (
	"context"
	"fmt"
	"slices"

	"github.com/orchard/orchard/activities/internal/recall"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/tool/egress"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

// How far back semantic recall looks.
const (
	maxSearchedMessages = 10_000
	maxSearchedBytes    = 16 << 20 // of facts, and as much of conversation
)

// search gives the passages for the goal, from the agent's knowledge and the memory given. It notes their cost in the result.
func (j *job) search(ctx context.Context, memory []recall.Source, result *effect.Result) ([]string, error) {
	if len(j.agent.Knowledge)+len(memory) == 0 {
		return nil, nil
	}
	query := recall.Query{
		Goal: j.Context.Goal, Memory: memory, TopK: j.agent.Memory.TopK,
		Redactor: j.redactor, Secrets: fmt.Sprint(j.Run.Program, j.Run.Revealed),
		By: store.Member{Run: j.workflowID, Session: j.Run.Session},
	}
	var err error
	if model := j.agent.Memory.Embeddings; model != nil {
		if query.Embedder, err = j.embedder(*model); err != nil {
			return nil, &effect.Failure{Kind: "provider", Message: "embeddings: " + err.Error()}
		}
	}
	guard := egress.Guard{Rules: j.Context.Egress, Ceiling: j.Ceiling}
	for i, knowledge := range j.agent.Knowledge {
		source := recall.Source{Text: knowledge.Text, ID: fmt.Sprintf("%s/%d/%d", j.Run.Program, j.Agent, i)}
		if knowledge.URL != "" {
			if source, err = j.library.Page(toolenv.With(ctx, toolenv.Env{Home: j.Home}), guard, knowledge.URL, j.redactor); err != nil {
				return nil, err
			}
		}
		query.Knowledge = append(query.Knowledge, source)
	}
	return j.meteredSearch(ctx, query, result)
}

func (j *job) embedder(m ir.Model) (_ *recall.Embedder, err error) {
	cfg := provider.Config{Provider: m.Provider}
	if cfg.APIKey, err = j.env.APIKey(m); err != nil {
		return nil, err
	}
	if cfg.Name, err = j.env.Text(m.Name); err != nil {
		return nil, fmt.Errorf("model: %w", err)
	}
	if cfg.BaseURL, err = j.env.Text(m.BaseURL); err != nil {
		return nil, fmt.Errorf("base_url: %w", err)
	}
	return recall.NewEmbedder(cfg)
}

func factSources(facts []store.Fact) (sources []recall.Source) {
	room := maxSearchedBytes
	for _, f := range facts {
		if size := len(f.Key) + len(f.Value); size <= room {
			room -= size
			sources = append(sources, recall.Source{Label: "A remembered fact: ", Text: f.Key + ": " + f.Value})
		}
	}
	return sources
}

// exchangeSources makes a source of each goal with its answer, newest first so that the newer wins a tie.
func exchangeSources(messages []store.Message) (sources []recall.Source) {
	room, answer := maxSearchedBytes, ""
	for _, m := range slices.Backward(messages) {
		if effect.Role(m.Role) != effect.User {
			answer = "\n\nAssistant: " + m.Text
			continue
		}
		if size := len(m.Text) + len(answer); size <= room {
			room -= size
			sources = append(sources, recall.Source{Label: "Earlier in this conversation:\n", Text: "User: " + m.Text + answer})
		}
		answer = ""
	}
	return sources
}
