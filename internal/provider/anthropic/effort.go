package anthropic

import (
	"regexp"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/provider"
)

const leastThinkingBudget = 1024

var (
	// Claude 4.5 and older take a budget of tokens, and later models an effort.
	takesBudget = regexp.MustCompile(`claude-(3|[a-z]+-4([-.][0-5])?($|[-@]20\d{6}|-latest))`)
	namesEffort = regexp.MustCompile(`(?i)effort|thinking`)
)

type thinkingSetting struct {
	Type   string `json:"type"`
	Budget int    `json:"budget_tokens,omitempty"`
}

// askForEffort puts the request's effort in the terms of the model's generation.
func (r *request) askForEffort(req provider.Request) {
	effort, byBudget := req.EffortToSend(), takesBudget.MatchString(r.Model)
	// The budget is a part of max_tokens, and must leave some for the answer.
	budget := min(effort.ThinkingTokens(), r.MaxTokens-min(ir.DefaultMaxTokens, r.MaxTokens/2))
	switch {
	case effort == "", byBudget && budget < leastThinkingBudget:
		return
	case effort == ir.NoEffort:
		r.Thinking.Type = "disabled"
	case byBudget:
		r.Thinking, r.Temperature = thinkingSetting{"enabled", budget}, nil
	default:
		if effort == ir.MinimalEffort {
			effort = ir.LowEffort
		}
		r.Thinking.Type, r.Output.Effort, r.Temperature = "adaptive", effort, nil
	}
	r.noEffort = req.NoEffortQuirk()
}
