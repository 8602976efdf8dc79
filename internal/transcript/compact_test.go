package transcript

import (
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
)

func TestFactsThatFillTheWindowAreCut(t *testing.T) {
	const rules = "You are A.\n\nFacts that you remember:"
	c := &Conversation{
		System:   rules + fenceOpen + strings.Repeat("fact ", 4000) + "\n" + fenceClose,
		Messages: []provider.Message{{Message: effect.Message{Role: effect.User, Text: "the goal"}}},
	}
	smaller, old := c.Compact(&effect.Compact{Target: 6000, Limit: 10_000})
	if old != "" || smaller.Size() > 6000 || !strings.HasPrefix(smaller.System, rules+fenceOpen+"fact") || !strings.HasSuffix(smaller.System, fenceClose) {
		t.Errorf("got %d bytes, and %q to summarise", smaller.Size(), old)
	}
	if roomy, _ := c.Compact(&effect.Compact{Target: 15_000, Limit: 25_000}); roomy.System != c.System {
		t.Error("facts that fit were cut")
	}
}
