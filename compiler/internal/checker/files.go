package checker

import (
	"fmt"

	"github.com/orchard/orchard/internal/core/ir"
)

// warnSharedFiles warns of an `on file` that reaches a delegate which recalls the conversation.
// All its runs have one session, so the model would be shown what it was told of other files.
func warnSharedFiles(main *Module) {
	if len(main.Agents) == 0 {
		return
	}
	for _, h := range main.Agents[0].Handlers {
		if h.Handler.On != ir.OnFile {
			continue
		}
		if a := recallingAgent(h); a != nil {
			hint := fmt.Sprintf("give the agent %s memory { conversation: false }, or use gen", a.Config.Name)
			main.Source.Warn(h.Decl.Name.Span, "every run of `on file` shares one conversation, so its delegate sees the goals and answers of other files", hint)
		}
	}
}

// recallingAgent finds an agent that recalls its conversation, and delegates in code that start reaches.
func recallingAgent(start *Proc) *Agent {
	reached, seen := []*Proc{start}, map[*Proc]bool{start: true}
	for i := 0; i < len(reached); i++ {
		p := reached[i]
		if p.delegates && recalls(p.Agent.Config.Memory) {
			return p.Agent
		}
		for _, next := range p.uses {
			if !seen[next] {
				seen[next], reached = true, append(reached, next)
			}
		}
	}
	return nil
}

// recalls reports whether a delegation is shown earlier exchanges, each of which is two messages.
func recalls(m ir.Memory) bool { return m.Conversation && (m.Window >= 2 || m.Semantic) }
