package openai

import (
	"encoding/json"

	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/dialect"
)

// Thoughts gives the reasoning that was kept with a reply of either API. What is encrypted gives an empty text, or none.
func Thoughts(kept provider.Opaque) (texts []string) {
	var chat opaque
	if json.Unmarshal([]byte(kept.Data), &chat) == nil {
		if chat.Reasoning != "" {
			return []string{chat.Reasoning}
		}
		for _, raw := range chat.ReasoningDetails {
			fields, _ := dialect.Parse(raw)
			texts = append(texts, fields.Text(textKey(fields)))
		}
		return texts
	}
	var items layout
	_ = json.Unmarshal([]byte(kept.Data), &items) // Most replies keep nothing.
	for _, s := range items {
		var item struct{ Summary, Content []struct{ Text string } }
		_ = json.Unmarshal(s.Reasoning, &item) // Only an item of reasoning has any.
		for _, part := range append(item.Summary, item.Content...) {
			texts = append(texts, part.Text)
		}
	}
	return texts
}
