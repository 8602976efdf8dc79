package machine

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/rules"
)

// thinkingRoom is how many tokens of its reply a model may need for thinking.
func (c choice) thinkingRoom(m *Machine, agent, model int) int {
	effort := c.effort(m.program.Agents[agent].Models[model])
	if !m.Version.Has(rules.RepliesFit) || effort == "" && !m.program.Models[agent][model].Reasons {
		return 0
	}
	return effort.ThinkingTokens()
}

// replyLimit is max_tokens, which may take no more than half of the window from a conversation that must go on.
func (c *modelCall) replyLimit(m *Machine, agent, model int) int {
	declared, window := m.program.Agents[agent].Models[model], m.contextWindow(agent, model)
	usual := declared.MaxTokens + c.thinkingRoom(m, agent, model)
	if most := m.known(agent, model).MaxOutput; most > 0 {
		usual = min(usual, most)
	}
	// A stated limit stands, since the server behind a name may allow more than the catalogue knows.
	limit := cmp.Or(c.MaxTokens, declared.StatedMaxTokens(), usual)
	if c.Shrinks && window > 0 {
		return min(limit, int(max(window/2, 1)))
	}
	return limit
}

// fittedLimit is the replyLimit, or what the window leaves beside a prompt that cannot be made smaller.
func (c *modelCall) fittedLimit(m *Machine, talk *conversation, agent, model int) int {
	limit, window := c.replyLimit(m, agent, model), m.contextWindow(agent, model)
	if ceiling := c.Models[model].Ceiling; ceiling > 0 {
		limit = min(limit, ceiling)
	}
	if c.Shrinks || window == 0 || !m.Version.Has(rules.RepliesFit) {
		return limit
	}
	schema := int64(len(c.Schema))
	certain, likely := window-talk.bound(model)-schema, window-talk.Likely-schema/bytesPerToken
	// The bound is taken where it leaves enough, since a text may have far more tokens than is likely.
	// A prompt that seems to fill the window may yet fit, which only the server can tell.
	left := max(certain, likely*3/4, window/8, policy.UsefulTokens)
	return int(min(int64(limit), left))
}

// refit reports whether a request that was too large may fit with a lower max_tokens, which the next attempt then has.
func (c *modelCall) refit(m *Machine, talk *conversation, agent int, said int64) bool {
	if c.Shrinks || !m.Version.Has(rules.RepliesFit) {
		return false
	}
	if said > 0 {
		m.lowerWindow(agent, c.Model, said)
	}
	window, lower := m.contextWindow(agent, c.Model), ir.DefaultMaxTokens
	if window > 0 {
		lower = c.Limit / 2
	}
	hopeless := window > 0 && talk.Likely > window*3/2
	if hopeless || lower >= c.Limit || lower < policy.UsefulTokens {
		return false
	}
	c.Models[c.Model].Ceiling = lower
	return true
}

// known is what the catalogue said of a model, as far as the run's version goes by it.
func (m *Machine) known(agent, model int) effect.ModelInfo {
	if !m.Version.Has(rules.RepliesFit) {
		return effect.ModelInfo{}
	}
	return m.program.Models[agent][model]
}

// explainCut tells why a reply was cut off at the limit that it was sent, and what would help.
func (c *modelCall) explainCut(m *Machine, agent int, reply *effect.ModelReply) string {
	const cut = "the model's reply was cut off at max_tokens"
	switch {
	case !m.Version.Has(rules.RepliesFit):
	case c.Limit < c.replyLimit(m, agent, c.Model):
		return fmt.Sprintf("%s, which was %d to fit the model's window; ask for less, or shorten the prompt", cut, c.Limit)
	case strings.TrimSpace(reply.Text) == "" && len(reply.Calls) == 0 && c.thinkingRoom(m, agent, c.Model) > 0:
		return fmt.Sprintf("%s (%d) while it was still thinking; raise max_tokens, or lower effort", cut, c.Limit)
	case c.Limit == m.known(agent, c.Model).MaxOutput:
		return fmt.Sprintf("%s (%d), the most that this model can write; ask for less", cut, c.Limit)
	}
	return cut + "; raise max_tokens, or ask for less"
}

// warnOfCappedThought explains a cap that stops a run though the model has given nothing to show for it.
func (c *modelCall) warnOfCappedThought(m *Machine, t *task, agent int) {
	if c.thinkingRoom(m, agent, c.Model) > 0 {
		name := modelName(m.program.Agents[agent].Models[c.Model])
		m.warn(t, fmt.Sprintf("%s thinks before it answers, and the spend cap left it only %d tokens for both; raise the cap, or lower effort", name, c.Limit))
	}
}
