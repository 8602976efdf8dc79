package checker

import (
	"fmt"
	"slices"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// modelBlock adds a model and its fallbacks to an agent's.
func (c *checker) modelBlock(block *ast.Config, a *Agent) {
	const hint = "the first model block is the default; name the others, as in model cheap { ... }"
	name := ""
	if block.Label != nil {
		name = block.Label.Name
	}
	switch {
	case name == "" && a.hasModel:
		c.hintf(block.Name, hint, "duplicate block %q", block.Name.Name)
	case slices.Contains(a.Config.ModelNames(), name):
		c.errorf(block.Label, "duplicate model %q", name)
	default:
		a.hasModel = true
		a.Config.Models = append(a.Config.Models, c.models(block, name)...)
	}
}

// wordOption checks the `model` or the `effort` of a gen or a delegate: a bare word, or a string that may be computed.
func (c *checker) wordOption(key string, e ast.Expr) {
	choices := ir.Efforts
	if key == "model" && c.agent != nil {
		choices = c.agent.Config.ModelNames()
	}
	word, written := ast.Plain(e)
	if id, bare := e.(*ast.Ident); bare {
		s := c.find(id.Name)
		word, written = id.Name, slices.Contains(choices, id.Name) || s == nil
		if written {
			c.Words[e] = word
		}
	}
	switch {
	case !written:
		want := typeOf(ir.TypeStr)
		want.Optional = true
		c.require(e, c.expr(e).Type, want, "%s", key)
	case slices.Contains(choices, word):
	case key == "effort":
		c.hintf(e, c.oneOf(word, choices), "effort cannot be %q", word)
	case len(choices) == 0:
		c.hintf(e, fmt.Sprintf("declare it, as in model %s { provider: ..., name: ... }", word), "the agent has no model called %q", word)
	default:
		c.hintf(e, c.oneOf(word, choices), "the agent has no model called %q", word)
	}
}

func (c *checker) models(block *ast.Config, name string) []ir.Model {
	var fallbacks []ast.Expr
	first := c.model(block.Name, block.Fields, ir.Model{Block: name, MaxTokens: ir.DefaultMaxTokens}, func(f *ast.Field) {
		fallbacks = []ast.Expr{f.Value}
		if list, ok := f.Value.(*ast.List); ok {
			fallbacks = list.Items
		}
	})
	models := []ir.Model{first}
	inherited := ir.Model{Block: name, MaxTokens: first.MaxTokens, StatesDefault: first.StatesDefault, Temperature: first.Temperature, Effort: first.Effort}
	for _, e := range fallbacks {
		if m, ok := e.(*ast.Map); ok {
			models = append(models, c.model(m, m.Fields, inherited, nil))
		} else {
			c.errorf(e, "fallback must be a list of models, each as { provider: ..., name: ... }")
		}
	}
	return models
}

func (c *checker) model(at ast.Node, fields []*ast.Field, m ir.Model, fallback setter) ir.Model {
	nameAt := at
	setters := map[string]setter{
		"provider": c.choice(&m.Provider, ir.ProviderNames()...),
		"name": func(f *ast.Field) {
			nameAt = f.Value
			c.sealedText(&m.Name)(f)
		},
		"temperature": func(f *ast.Field) {
			if v, ok := c.constant(f.Value); ok {
				m.Temperature = c.temperatureOf(f.Value, v)
			}
		},
		"max_tokens":     integer(c, &m.MaxTokens, 1),
		"context_window": integer(c, &m.ContextWindow, 1),
		"effort":         c.choice((*string)(&m.Effort), ir.Efforts...),
		"api_key":        c.sealedText(&m.APIKey),
		"base_url":       c.sealedText(&m.BaseURL),
		"pricing":        c.nestedBlock(func(name *ast.Ident, fields []*ast.Field) { m.Pricing = c.pricing(name, fields) }),
	}
	if fallback != nil {
		setters["fallback"] = fallback
	}
	before := c.file.Errors()
	seen := c.settings("model", fields, setters)
	if seen["max_tokens"] {
		m.StatesDefault = m.MaxTokens == ir.DefaultMaxTokens
	}
	switch {
	case !seen["provider"]:
		c.hintf(at, c.oneOf("", ir.ProviderNames()), "the model has no provider")
	case m.Provider == ir.MockProvider && !seen["name"]:
		m.Name = value.Str("echo")
	case m.Provider == ir.MockProvider && m.Name.HasSecret():
		c.errorf(nameAt, "the name of a mock cannot come from env, since its script is read now")
	case m.Provider == ir.MockProvider && m.Name.Kind() == value.KindStr && m.Name.Str() != "echo":
		m.Script = c.readText(nameAt, "mock script", m.Name.Str())
	case !seen["name"] && c.file.Errors() == before:
		c.hintf(at, `add name: "..."`, "the model has no name")
	}
	return m
}

func (c *checker) temperatureOf(at ast.Node, v value.Value) *float64 {
	if !v.IsNumber() || v.Float() < 0 || v.Float() > 2 {
		c.errorf(at, "temperature must be a number from 0 to 2")
		return nil
	}
	t := v.Float()
	return &t
}

func (c *checker) pricing(name *ast.Ident, fields []*ast.Field) *ir.Pricing {
	p, before := &ir.Pricing{Input: value.Int(0), Output: value.Int(0)}, c.file.Errors()
	seen := c.settings("pricing", fields, map[string]setter{"input_per_mtok": c.rate(&p.Input), "output_per_mtok": c.rate(&p.Output)})
	if len(seen) < 2 && c.file.Errors() == before {
		c.file.Warn(name.Span, "pricing lacks input_per_mtok or output_per_mtok, which then counts as free", "")
	}
	return p
}

func (c *checker) rate(to *value.Value) setter {
	return c.checked("a number or money, and not negative", func(v value.Value) bool {
		*to = v
		return (v.IsNumber() || v.Kind() == value.KindMoney) && v.Rat().Sign() >= 0
	})
}
