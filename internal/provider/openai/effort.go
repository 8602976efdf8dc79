package openai

import (
	"regexp"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/provider"
)

// Ollama speaks of thinking, and Gemini of a thinking level or budget.
var namesEffort = regexp.MustCompile(`(?i)reasoning|\beffort\b|\bthink(ing)?(\b|_)`)

// effortSetting is how OpenRouter and the Responses API take an effort.
type effortSetting struct {
	Effort ir.Effort `json:"effort"`
}

// askForEffort puts the request's effort in the server's own terms, unless reasoning had to be turned off.
func (c *chat) askForEffort(req provider.Request, providerName string) {
	effort := req.EffortToSend()
	if effort == "" || c.ReasoningEffort != "" {
		return
	}
	c.noEffort = req.NoEffortQuirk()
	if providerName == "openrouter" {
		c.Reasoning.Effort = effort
	} else {
		c.ReasoningEffort = string(effort)
	}
}

// withoutEffort is the remedy for a refusal of the effort that was sent. The quirk is empty if none was.
func withoutEffort(quirk string, no refusal) remedy {
	aboutEarlierTurns := no.says(namesEncrypted) || no.says(namesEarlierReasoning)
	return remedy{quirk != "" && no.says(namesEffort) && !aboutEarlierTurns, quirk, "leaving effort out"}
}

var namesEarlierReasoning = regexp.MustCompile(`(?i)reasoning_(content|details)|signature`)
