package workflows

import (
	"encoding/json"
	"sort"

	"github.com/orchard/orchard/internal/core/markdown"
	"github.com/orchard/orchard/internal/core/value"
)

const maxSummary = 380 // the server allows 400 bytes of JSON

// summary gives the label that shows text in Temporal's UI, cut to what the server takes. No replay compares it.
func summary(text string) string {
	label := func(size int) string { return markdown.Inline(value.Clip(text, size)) }
	tooLong := func(size int) bool {
		encoded, _ := json.Marshal(label(size)) // a string cannot fail
		return len(encoded) > maxSummary
	}
	size := min(len(text), maxSummary)
	if tooLong(size) {
		size = sort.Search(size, tooLong) - 1
	}
	return label(size)
}
