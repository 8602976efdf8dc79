// Package registry holds the packs that a binary has. The compiler reads its
// catalog, and the dispatcher looks up its skills.
package registry

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/packs/skill"
)

// Registry is a checked set of packs. It is safe for concurrent use.
type Registry struct {
	packs  []ir.Pack
	skills map[string]entry // by name, which is unique because programs call skills without their pack's
}

type entry struct {
	pack  string
	skill skill.Skill
}

// New checks the packs, and reports every mistake in them.
func New(packs ...skill.Pack) (*Registry, error) {
	r := &Registry{skills: map[string]entry{}}
	var mistakes []error
	for _, pack := range packs {
		for _, err := range r.add(pack) {
			mistakes = append(mistakes, fmt.Errorf("pack %q: %w", pack.Name, err))
		}
	}
	if mistakes != nil {
		return nil, errors.Join(mistakes...)
	}
	return r, nil
}

// Catalog describes the packs that a program may use, in the order given. The pack
// effect.BuiltinPack is not among them, since only the language itself calls it.
func (r *Registry) Catalog() []ir.Pack {
	return slices.DeleteFunc(slices.Clone(r.packs), func(p ir.Pack) bool { return p.Name == effect.BuiltinPack })
}

// Lookup finds a pack's skill.
func (r *Registry) Lookup(pack, tool string) (skill.Skill, bool) {
	if found, ok := r.skills[tool]; ok && found.pack == pack {
		return found.skill, true
	}
	return nil, false
}

// Traits gives those of the tool that a call names.
func (r *Registry) Traits(call *effect.ToolCall) ir.Traits {
	found, _ := r.Lookup(call.Pack, call.Tool)
	if m, ok := found.(marked); ok {
		return m.traits
	}
	return call.LanguageTraits()
}

type marked struct {
	skill.Skill
	host   string
	traits ir.Traits
}

// Mark gives skills what only a built-in pack may have: an ir.Tool.Host, which may be empty, and traits.
func Mark(host string, traits ir.Traits, skills ...skill.Skill) []skill.Skill {
	all := make([]skill.Skill, len(skills))
	for i, s := range skills {
		all[i] = marked{s, host, traits}
	}
	return all
}

func (r *Registry) add(pack skill.Pack) (mistakes []error) {
	if err := checkName(pack.Name, "mcp", "env"); err != nil {
		mistakes = append(mistakes, err)
	}
	r.yieldPack(pack.Name)
	if slices.ContainsFunc(r.packs, func(p ir.Pack) bool { return p.Name == pack.Name }) {
		return append(mistakes, errors.New("another pack has this name"))
	}
	if len(pack.Skills) == 0 {
		mistakes = append(mistakes, errors.New("it has no skills"))
	}
	described := ir.Pack{Name: pack.Name}
	if pack.Options != (skill.Schema{}) {
		var err error
		if described.Options, _, err = readSchema(pack.Options); err != nil {
			mistakes = append(mistakes, fmt.Errorf("options: %w", err))
		}
	}
	for i, s := range pack.Skills {
		if s == nil {
			mistakes = append(mistakes, fmt.Errorf("skill %d is nil", i+1))
			continue
		}
		tool, err := describe(s)
		if other, taken := r.skills[s.Name()]; taken && !r.yield(other) {
			err = fmt.Errorf("pack %q already has a skill of this name", other.pack)
		}
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("skill %q: %w", s.Name(), err))
		}
		r.skills[s.Name()] = entry{pack.Name, s}
		described.Tools = append(described.Tools, tool)
	}
	r.packs = append(r.packs, described)
	return mistakes
}

// The length is the most that providers allow in a tool's name.
var validName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,63}$`)

func checkName(name string, reserved ...string) error {
	if !validName.MatchString(name) {
		return errors.New("a name must match [a-z][a-z0-9_]*, in 64 characters at most")
	}
	if slices.Contains(reserved, name) {
		return errors.New("the language has a use for this name")
	}
	return nil
}

func describe(s skill.Skill) (ir.Tool, error) {
	spec, traits := s.SpecForLLM(), s.Traits()
	if err := checkName(s.Name(), "task_complete"); err != nil {
		return ir.Tool{}, err
	}
	if spec.Name != s.Name() {
		return ir.Tool{}, fmt.Errorf("its SpecForLLM gives another name, %q", spec.Name)
	}
	if strings.TrimSpace(spec.Description) == "" {
		return ir.Tool{}, errors.New("it has no description for the model")
	}
	tool := ir.Tool{
		Kind:        ir.FuncSkill,
		Name:        spec.Name,
		Description: spec.Description,
		Writes:      traits&(skill.Writes|skill.Unsafe) != 0,
		NeverAgain:  traits&skill.Unsafe != 0,
		External:    traits&skill.External != 0,
		Result:      resultOf(s),
	}
	if m, ok := s.(marked); ok {
		tool.Host, tool.Traits = m.host, m.traits
	}
	var err error
	tool.Schema, tool.Params, err = readSchema(spec.ArgsSchema)
	return tool, err
}

// readSchema gives an object's schema, and the names of its properties as they are written.
func readSchema(schema skill.Schema) (text json.RawMessage, names []string, err error) {
	if text, err = schema.MarshalJSON(); err != nil {
		return nil, nil, err
	}
	var top struct {
		Type       string          `json:"type"`
		Properties json.RawMessage `json:"properties"`
	}
	if json.Unmarshal(text, &top) != nil || top.Type != "object" {
		return nil, nil, errors.New(`its schema must have "type": "object"`)
	}
	if top.Properties == nil {
		return text, nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(top.Properties))
	if _, err := decoder.Token(); err != nil {
		return nil, nil, err
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err == nil {
			err = decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return nil, nil, err
		}
		names = append(names, fmt.Sprint(name))
	}
	return text, names, nil
}
