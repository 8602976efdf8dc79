package secret

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/ir"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/value"
)

func providerKeys() (names []string) {
	for _, name := range provider.Keyed {
		names = append(names, provider.KeyVariable(name))
	}
	return names
}

// APIKey gives a model's key, which is empty only if its provider needs none.
func (e *Env) APIKey(m ir.Model) (string, error) {
	own := provider.KeyVariable(m.Provider)
	needed := own != ""
	setting := m.APIKey
	if setting.IsNull() {
		if !needed {
			return "", nil
		}
		setting = value.Env(own)
	}
	forKey := *e
	forKey.allow = func(name string) bool { return name == own || e.allow == nil || e.allow(name) }
	key, err := forKey.Text(setting)
	if key = strings.TrimSpace(key); key != "" {
		return key, nil
	}
	if !needed {
		return "", nil
	}
	if err == nil {
		err = fmt.Errorf("%s is empty", keySource(setting))
	}
	hint := ""
	if !m.BaseURL.IsNull() {
		hint = " (a server that needs no key accepts any value)"
	}
	return "", fmt.Errorf("no API key for %s: %w%s", m.Provider, err, hint)
}

func keySource(setting value.Value) string {
	for _, part := range setting.Parts() {
		if part.Env != "" {
			return "environment variable " + part.Env
		}
	}
	return "api_key"
}

// Preflight fails if a run of the program is sure to lack something: a dotenv
// file, or a key for any of the models of an agent that calls one.
func Preflight(p *ir.Program, from Source) error {
	env := Load(p, from)
	if err := env.Err(); err != nil {
		return err
	}
	for _, agent := range p.Agents {
		if !agent.UsesModel {
			continue
		}
		if err := env.anyKey(agent.Models); err != nil {
			return fmt.Errorf("agent %s: %w", agent.Name, err)
		}
	}
	return nil
}

func (e *Env) anyKey(models []ir.Model) error {
	var missing []string
	for _, m := range models {
		_, err := e.APIKey(m)
		if err == nil {
			return nil
		}
		if !slices.Contains(missing, err.Error()) {
			missing = append(missing, err.Error())
		}
	}
	if missing == nil {
		return nil
	}
	return errors.New(strings.Join(missing, "; "))
}
