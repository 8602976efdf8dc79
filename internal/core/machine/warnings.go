package machine

import (
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// maxWarnings keeps a warning about each of many files from filling history.
const maxWarnings = 100

// recordWarnings records those warnings of an effect's result that the run has not yet had.
func (m *Machine) recordWarnings(e effect.Effect, warnings []string) {
	if !m.Version.Has(rules.ResultsWarn) {
		return
	}
	for _, warning := range warnings {
		key := digest(warning)
		if len(m.Warned) > maxWarnings || slices.Contains(m.Warned, key) {
			continue
		}
		if len(m.Warned) == maxWarnings {
			warning = "there are more warnings from tools and models, which this run does not show"
		}
		m.Warned = append(m.Warned, key)
		r := effect.Record{Kind: "warning", Parent: e.Parent, At: e.At, Text: value.Clip(warning, maxEmitText)}
		r.Step = m.stepOfRecord(r)
		m.output.Records = append(m.output.Records, r)
	}
}
