package machine

import (
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// readEnv gives a variable's sealed value. If the run's first worker could not read it, the others are asked.
func (m *Machine) readEnv(t *task, name string) error {
	problem, unreadable := m.program.Unreadable[name]
	empty, found := m.FoundEmpty[name]
	switch {
	case !unreadable || found:
		t.push(envValue(name, empty || slices.Contains(m.program.Empty, name)))
	case m.program.Fleet && m.Version.Has(rules.HandBacks):
		t.push(value.Env(name), value.Str(""))
		t.enter(&secretUse{Finds: name}, 2)
	default:
		return value.Errorf("secret", "%s", problem)
	}
	return nil
}

// An empty variable hides no secret, and must count as false.
func envValue(name string, empty bool) value.Value {
	if empty {
		return value.Str("")
	}
	return value.Env(name)
}

// secretUse has a worker reveal its one local, or compare its two.
type secretUse struct {
	Reveal bool `json:"reveal,omitempty"`
	Negate bool `json:"negate,omitempty"`
	// Finds names a variable that is compared with nothing only to learn whether some worker has it.
	Finds string `json:"finds,omitempty"`
}

func (s *secretUse) resume(m *Machine, t *task) error {
	if result := t.takeResult(); result != nil {
		v, err := m.valueOf(result, "secret", "reading a secret")
		if err != nil {
			return err
		}
		if s.Finds != "" {
			if m.FoundEmpty == nil {
				m.FoundEmpty = map[string]bool{}
			}
			m.FoundEmpty[s.Finds] = v.Truthy()
			v = envValue(s.Finds, v.Truthy())
		} else if !s.Reveal {
			v = value.Bool(v.Truthy() != s.Negate)
		}
		return m.finish(t, v)
	}
	operands := t.locals()
	if _, err := value.List(operands).MarshalJSON(); err != nil {
		return err
	}
	use := &effect.SecretUse{Reveal: s.Reveal, Left: operands[0]}
	if !s.Reveal {
		use.Right = operands[1]
		m.ask(t, effect.Effect{Name: "secret.compare", Secret: use})
		return nil
	}
	for _, part := range use.Left.Parts() {
		if part.Env != "" && !slices.Contains(m.Revealed, part.Env) {
			m.Revealed = append(slices.Clip(m.Revealed), part.Env)
		}
	}
	m.ask(t, effect.Effect{Name: "secret.reveal", Summary: "reveal " + use.Left.String(), Secret: use})
	return nil
}
