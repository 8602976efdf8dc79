package checker

import (
	"fmt"
	"strings"
	"time"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

func defaultAgent(name, dir string) ir.Agent {
	return ir.Agent{
		Name: name, Dir: dir,
		Memory: ir.Memory{Name: name, Facts: true, Conversation: true, Window: 40, TopK: 5},
		Policy: ir.Policy{
			MaxSteps: 25, MaxRequests: 50, MaxToolCalls: 100, MaxDelegateDepth: 4, MaxGenRetries: 2,
			AllowShell: "never", ApprovalTimeoutMS: (7 * 24 * time.Hour).Milliseconds(),
		},
	}
}

// configure reads the config blocks and `use` lines of a file, or of its agent a.
func (c *checker) configure(members *ast.Members, a *Agent) {
	seen := map[string]bool{}
	for _, block := range members.Configs {
		if block.Name.Name != "model" && !c.once(seen, block.Name, "block") {
			continue
		}
		switch block.Name.Name {
		case "model":
			c.modelBlock(block, a)
		case "persona":
			c.persona(block, &a.Config.Persona)
		case "memory":
			c.memory(block, &a.Config.Memory)
		case "knowledge":
			c.knowledge(block, &a.Config)
		case "policy":
			c.policy(block, a)
		}
	}
	c.uses(members.Uses, a)
}

func (c *checker) persona(block *ast.Config, p *ir.Persona) {
	c.settings("persona", block.Fields, map[string]setter{
		"tone": c.text(&p.Tone), "traits": c.texts(&p.Traits), "language": c.text(&p.Language),
		"instructions": c.text(&p.Instructions), "system_prompt": c.text(&p.SystemPrompt),
	})
}

func (c *checker) memory(block *ast.Config, m *ir.Memory) {
	embeddings := c.nestedBlock(func(_ *ast.Ident, fields []*ast.Field) {
		model := &ir.Model{Provider: "none"}
		c.settings("embeddings", fields, map[string]setter{
			"provider": c.choice(&model.Provider, append([]string{"none"}, ir.EmbeddingProviderNames()...)...),
			"model":    c.sealedText(&model.Name), "api_key": c.sealedText(&model.APIKey), "base_url": c.sealedText(&model.BaseURL),
			"pricing": c.nestedBlock(func(_ *ast.Ident, fields []*ast.Field) {
				model.Pricing = &ir.Pricing{Input: value.Int(0), Output: value.Int(0)}
				c.settings("pricing", fields, map[string]setter{"input_per_mtok": c.rate(&model.Pricing.Input)})
			}),
		})
		if model.Provider != "none" {
			m.Embeddings = model
		}
	})
	c.settings("memory", block.Fields, map[string]setter{
		"store":        c.word(&m.Name),
		"facts":        c.boolean(&m.Facts),
		"conversation": c.feature(&m.Conversation, map[string]setter{"window": integer(c, &m.Window, 0)}),
		"semantic":     c.feature(&m.Semantic, map[string]setter{"top_k": integer(c, &m.TopK, 1), "embeddings": embeddings}),
	})
}

func (c *checker) knowledge(block *ast.Config, a *ir.Agent) {
	add := func(f *ast.Field) {
		var text string
		before := c.file.Errors()
		c.text(&text)(f)
		if c.file.Errors() > before {
			return
		}
		k := ir.Knowledge{Text: text}
		switch f.Name.Name {
		case "file":
			k = ir.Knowledge{File: text, Text: c.readText(f.Value, "knowledge file", text)}
		case "url":
			k, a.ReadsOutside = ir.Knowledge{URL: text}, true
		}
		a.Knowledge = append(a.Knowledge, k)
	}
	c.settings("knowledge", block.Fields, map[string]setter{"text": add, "file": add, "url": add})
}

func (c *checker) policy(block *ast.Config, a *Agent) {
	p := &a.Config.Policy
	var onViolation string
	var wait int64
	steps, calls := int64(-1), int64(-1)
	seen := c.settings("policy", block.Fields, map[string]setter{
		"max_steps":            integer(c, &steps, 0),
		"max_tool_calls":       integer(c, &calls, 0),
		"max_requests_per_run": integer(c, &p.MaxRequests, 0),
		"max_delegate_depth":   integer(c, &p.MaxDelegateDepth, 0),
		"max_gen_retries":      integer(c, &p.MaxGenRetries, 0),
		"max_spend": c.checked("money, such as $1.00", func(v value.Value) bool {
			if v.Kind() == value.KindMoney && v.Rat().Sign() >= 0 {
				p.MaxSpend = v
			}
			return !p.MaxSpend.IsNull()
		}),
		"allow_shell":                 c.choice(&p.AllowShell, "never", "ask", "always"),
		"i_understand_injection_risk": c.boolean(&p.InjectionRisk),
		"allow_unsafe_tools":          c.boolean(&p.AllowUnsafeTools),
		"allow_mcp":                   c.boolean(&p.AllowMCP),
		"allowed_domains":             c.texts(&p.AllowedDomains),
		"allow_local_http":            c.boolean(&p.AllowLocalHTTP),
		"provider_wait":               c.duration(&wait, 0),
		"approval_timeout":            c.duration(&p.ApprovalTimeoutMS, 1),
		"on_violation":                c.choice(&onViolation, "stop", "ask"),
	})
	p.Where = c.capLines(block)
	p.AskOnViolation = onViolation == "ask"
	if seen["provider_wait"] {
		p.ProviderWaitMS = &wait
	}
	a.limits[0].amount = p.MaxSpend
	if steps >= 0 {
		p.MaxSteps, a.limits[1].amount = steps, value.Int(steps)
	}
	if calls >= 0 {
		p.MaxToolCalls, a.limits[2].amount = calls, value.Int(calls)
	}
	for i, key := range BudgetKeys {
		a.limits[i].origin = "the policy's max_" + key
	}
	if !seen["max_requests_per_run"] {
		p.MaxRequests = max(p.MaxRequests, p.MaxSteps)
	}
}

// capLines gives the file:line of each cap in a policy block, so that a run can name the one that stopped it.
func (c *checker) capLines(block *ast.Config) map[string]string {
	var lines map[string]string
	for _, f := range block.Fields {
		if f.Name == nil || !strings.HasPrefix(f.Name.Name, "max_") {
			continue
		}
		if lines == nil {
			lines = map[string]string{}
		}
		lines[f.Name.Name] = fmt.Sprintf("%s:%d", c.mod.Name, c.file.Line(f.Name.Start))
	}
	return lines
}
