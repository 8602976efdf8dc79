package ir

import "slices"

// DefaultMaxTokens is the MaxTokens of a model whose block gives none.
const DefaultMaxTokens = 4096

// StatedMaxTokens is the max_tokens that the program gives for the model, or 0.
func (m Model) StatedMaxTokens() int {
	if m.MaxTokens == DefaultMaxTokens && !m.StatesDefault {
		return 0
	}
	return m.MaxTokens
}

// Effort is how much a model is asked to think before it answers.
type Effort string

// The efforts.
const (
	NoEffort      Effort = "none"
	MinimalEffort Effort = "minimal"
	LowEffort     Effort = "low"
	MediumEffort  Effort = "medium"
	HighEffort    Effort = "high"
	XHighEffort   Effort = "xhigh"
	MaxEffort     Effort = "max"
)

// Efforts has the words for each Effort, from the least.
var Efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// ThinkingTokens is the room that a reply needs beside its answer. No effort counts as medium.
func (e Effort) ThinkingTokens() int {
	switch e {
	case NoEffort:
		return 0
	case MinimalEffort:
		return 2_048
	case LowEffort:
		return 8_192
	case HighEffort:
		return 59_904
	case XHighEffort, MaxEffort:
		return 123_904
	default:
		return 28_672
	}
}

// ModelBlocks gives the models of each `model` block, the default first.
func (a *Agent) ModelBlocks() (blocks [][]Model) {
	start := 0
	for i := range a.Models {
		if i+1 == len(a.Models) || a.Models[i+1].Block != a.Models[i].Block {
			blocks = append(blocks, a.Models[start:i+1])
			start = i + 1
		}
	}
	return blocks
}

// ModelNames lists the names of its `model` blocks.
func (a *Agent) ModelNames() (names []string) {
	for _, model := range a.Models {
		if model.Block != "" && !slices.Contains(names, model.Block) {
			names = append(names, model.Block)
		}
	}
	return names
}
