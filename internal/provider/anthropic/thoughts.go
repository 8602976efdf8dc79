package anthropic

import (
	"encoding/json"

	"github.com/orchard/orchard/internal/provider"
)

// Thoughts gives the thinking that was kept with a reply. A redacted block gives an empty text.
func Thoughts(kept provider.Opaque) (texts []string) {
	var order layout
	_ = json.Unmarshal([]byte(kept.Data), &order) // Most replies keep nothing.
	for _, s := range order {
		var thought struct{ Thinking string }
		if json.Unmarshal(s.Thought, &thought) == nil {
			texts = append(texts, thought.Thinking)
		}
	}
	return texts
}
