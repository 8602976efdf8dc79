package machine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// choice is the model and the effort that a gen or a delegate asks for.
type choice struct {
	First  int       `json:"first,omitempty"` // the model that heads its block, in the agent's Models
	Effort ir.Effort `json:"effort,omitempty"`
}

// choose reads a choice from the options of a gen or a delegate.
func (m *Machine) choose(t *task, options value.Value) (chosen choice, err error) {
	_, index := m.here(t)
	agent := &m.program.Agents[index]
	name, err := m.wordOf(options, "model", agent.ModelNames())
	if err != nil {
		return chosen, err
	}
	if name != "" {
		chosen.First = slices.IndexFunc(agent.Models, func(model ir.Model) bool { return model.Block == name })
	}
	effort, err := m.wordOf(options, "effort", ir.Efforts)
	chosen.Effort = ir.Effort(effort)
	return chosen, err
}

func (m *Machine) wordOf(options value.Value, key string, choices []string) (string, error) {
	v := options.Get(key)
	switch {
	case v.IsNull():
		return "", nil
	case v.Kind() == value.KindStr && slices.Contains(choices, v.Str()):
		return v.Str(), nil
	}
	return "", value.Errorf("argument", "%s must be one of [%s], not %s", key, strings.Join(choices, ", "), value.Clip(m.show(v), 80))
}

// candidates gives the health of an agent's models before a step, in which those of other blocks are out.
func (c choice) candidates(models []ir.Model) []modelHealth {
	health := make([]modelHealth, len(models))
	for i, model := range models {
		health[i].Out = model.Block != models[c.First].Block
	}
	return health
}

func (c choice) effort(model ir.Model) ir.Effort { return cmp.Or(c.Effort, model.Effort) }

// describe says in a model's effect what was chosen.
func (c choice) describe(asked *effect.Effect, model ir.Model) {
	asked.Model.Effort = c.effort(model)
	if c.First > 0 {
		asked.Model.Block = model.Block
		asked.Summary += " (" + model.Block + ")"
	}
}
