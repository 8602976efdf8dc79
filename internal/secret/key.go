package secret

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// APIKey gives a model's key, which is empty only if its provider needs none.
func (e *Env) APIKey(m ir.Model) (string, error) {
	own := ir.ProviderNamed(m.Provider).KeyVariable
	needed := own != ""
	setting := m.APIKey
	if setting.IsNull() {
		if !needed {
			return "", nil
		}
		setting = value.Env(own)
	}
	if e.allow != nil && !e.allow(own) && reads(setting, own) && !e.vouchesFor(m) {
		return "", fmt.Errorf("this worker does not send %s to a base_url that a program chose; start it with --allow-env %s", own, own)
	}
	forKey := *e
	forKey.allow = func(name string) bool { return name == own || e.allow == nil || e.allow(name) }
	key, err := forKey.Text(setting)
	key = strings.TrimSpace(key)
	if key != "" {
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

func reads(setting value.Value, name string) bool {
	for _, part := range setting.Parts() {
		if part.Env != "" && part.Env == name {
			return true
		}
	}
	return false
}

// vouchesFor reports whether a model's address is out of the hands of whoever deployed the
// program: the provider's own, this machine's, or exactly a variable that the worker allows.
func (e *Env) vouchesFor(m ir.Model) bool {
	address, err := e.Text(m.BaseURL)
	if err != nil || address == "" {
		return true // an address that cannot be read fails with its own error
	}
	for _, part := range m.BaseURL.Parts() {
		if text, _ := e.find(part.Env); part.Env != "" && text == address {
			return true
		}
	}
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil {
		return false
	}
	own, _ := url.Parse(ir.ProviderNamed(m.Provider).BaseURL) // a test checks the addresses in the table
	ip, _ := netip.ParseAddr(u.Hostname())
	return ip.IsLoopback() || u.Hostname() == "localhost" || u.Scheme == "https" && u.Host == own.Host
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
// file, or a key for any of the models in a block of an agent that calls one.
func Preflight(p *ir.Program, from Source) error {
	env := Load(p, from)
	if err := env.Err(); err != nil {
		return err
	}
	for _, agent := range p.Agents {
		if !agent.UsesModel {
			continue
		}
		for _, block := range agent.ModelBlocks() {
			if err := env.anyKey(block); err != nil && block[0].Block != "" {
				return fmt.Errorf("agent %s: model %s: %w", agent.Name, block[0].Block, err)
			} else if err != nil {
				return fmt.Errorf("agent %s: %w", agent.Name, err)
			}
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
