package machine

import (
	"fmt"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/value"
)

func (m *Machine) decided(at, kind, verdict, format string, args ...any) {
	if m.Decided != nil {
		m.Decided(effect.Decision{Step: m.LastStep, At: at, Kind: kind, Verdict: verdict, Detail: value.Clip(fmt.Sprintf(format, args...), maxRecordText)})
	}
}

// decide is decided, at the place that t has reached.
func (m *Machine) decide(t *task, kind, verdict, format string, args ...any) {
	if m.Decided != nil {
		at, _ := m.here(t)
		m.decided(at, kind, verdict, format, args...)
	}
}

func verdictOf(answer *effect.Answer) string {
	if answer == nil {
		return "timed out"
	}
	verdict := "denied"
	if answer.Approve {
		verdict = "approved"
	}
	if answer.Set != "" {
		verdict += " with the edits " + value.Clip(string(answer.Set), maxSummary)
	}
	return strings.TrimSuffix(verdict+" by "+answer.By, " by ")
}
