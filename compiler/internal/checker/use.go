package checker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// uses applies the `use` lines of agent a. At file level a is nil, and they apply to every agent.
func (c *checker) uses(uses []*ast.Use, a *Agent) {
	targets, envFiles := c.mod.Agents, &c.mod.EnvFiles
	if a != nil {
		targets, envFiles = []*Agent{a}, &a.EnvFiles
	}
	for _, u := range uses {
		switch u.Kind {
		case ast.UsePack:
			use, ok := c.pack(u)
			for _, target := range targets {
				target.unknownPack = target.unknownPack || !ok
				if ok {
					target.addPack(use)
				}
			}
			if use.Pack.IsWorkspace() {
				c.workspace(u, use, targets)
			}
		case ast.UseMCP:
			server := c.mcpServer(u)
			for _, target := range targets {
				target.mcp[server.Alias], target.Config.ReadsOutside = true, true
				target.Config.MCP = append(target.Config.MCP, server)
			}
		case ast.UseEnv:
			if name, ok := ast.Plain(u.Target); !ok {
				c.errorf(u.Target, "the name of an env file cannot be interpolated")
			} else if path.IsAbs(name) {
				*envFiles = append(*envFiles, name)
			} else {
				*envFiles = append(*envFiles, path.Join(c.mod.Dir, name))
			}
		}
	}
	if pack := c.findPack("memory"); pack != nil && a != nil && a.Config.Memory.Facts {
		a.addPack(ir.PackUse{Pack: *pack})
	}
}

func (c *checker) findPack(name string) *ir.Pack {
	if i := slices.IndexFunc(c.opts.Packs, func(p ir.Pack) bool { return p.Name == name }); i >= 0 {
		return &c.opts.Packs[i]
	}
	return nil
}

// objectSchema is the part of a JSON Schema that the checker reads.
type objectSchema struct {
	Properties map[string]struct{ Type json.RawMessage }
	Required   []string
}

// readSchema gives an empty schema for one that it cannot read, leaving the checks to the run.
func readSchema(data json.RawMessage) (s objectSchema) {
	if json.Unmarshal(data, &s) != nil {
		return objectSchema{}
	}
	return s
}

// optionKinds says which values a JSON Schema type takes.
var optionKinds = map[string][]value.Kind{
	"string":  {value.KindStr, value.KindSecret, value.KindDuration, value.KindMoney},
	"boolean": {value.KindBool},
	"integer": {value.KindInt},
	"number":  {value.KindInt, value.KindFloat},
	"array":   {value.KindList},
	"object":  {value.KindMap, value.KindRecord},
}

func (c *checker) pack(u *ast.Use) (ir.PackUse, bool) {
	name := u.Name.Name
	pack := c.findPack(name)
	if pack == nil {
		var names []string
		for _, p := range c.opts.Packs {
			names = append(names, p.Name)
		}
		hint := "a pack written in Go must be built in: pass it to cli.Main in a main of your own (docs/go-skills.md)"
		if choices := c.oneOf(name, names); choices != "" {
			hint = choices + "; " + hint
		}
		c.hintf(u.Name, cmp.Or(c.file.Suggest(name, names), hint), "unknown pack %q", name)
		return ir.PackUse{}, false
	}
	use, schema := ir.PackUse{Pack: *pack}, readSchema(pack.Options)
	if len(u.Options) > 0 && len(schema.Properties) == 0 {
		c.errorf(u.Options[0].Name, "the pack %s takes no options", name)
		return use, true
	}
	var entries []value.Entry
	setters := map[string]setter{}
	for key, property := range schema.Properties {
		kind := strings.Trim(string(property.Type), `"`)
		setters[key] = c.checked("of type "+kind, func(v value.Value) bool {
			entries = append(entries, value.Entry{Key: key, Value: v})
			return optionKinds[kind] == nil || slices.Contains(optionKinds[kind], v.Kind())
		})
		if kind == "string" {
			setters[key] = c.wordy(setters[key])
		}
	}
	seen := c.settings("the options of "+name, u.Options, setters)
	for _, key := range schema.Required {
		if !seen[key] {
			c.errorf(u.Name, "the pack %s needs the option %q", name, key)
		}
	}
	if len(entries) > 0 {
		use.Settings = value.Map(entries...)
	}
	return use, true
}

// addPack adds a pack once. A later use that has options replaces the earlier ones.
func (a *Agent) addPack(use ir.PackUse) {
	name := use.Pack.Name
	if i := slices.IndexFunc(a.Config.Packs, func(u ir.PackUse) bool { return u.Pack.Name == name }); i >= 0 {
		if !use.Settings.IsNull() {
			a.Config.Packs[i] = use
		}
		return
	}
	a.Config.Packs = append(a.Config.Packs, use)
	for _, tool := range use.Pack.Tools {
		if tool.External && !tool.Shell && !tool.Memory {
			a.Config.ReadsOutside = true
		}
		if a.packTools[tool.Name] == nil {
			a.packTools[tool.Name] = &Symbol{Kind: PackTool, Name: tool.Name, Tool: &tool, facts: dynamic, sig: toolSignature(tool)}
		}
	}
}

// toolSignature leaves the types of arguments to the schema, which is applied when the tool is called.
func toolSignature(tool ir.Tool) *signature {
	schema := readSchema(tool.Schema)
	var params []*Param
	for _, name := range tool.Params {
		params = append(params, required(name, ir.TypeAny))
	}
	for _, name := range keys(schema.Properties) {
		if !slices.Contains(tool.Params, name) {
			params = append(params, option(name, ir.TypeAny))
		}
	}
	for _, p := range params {
		p.Type.Optional = !slices.Contains(schema.Required, p.Name)
	}
	return newSignature(params)
}

func (c *checker) mcpServer(u *ast.Use) ir.MCPServer {
	s := ir.MCPServer{Alias: u.Name.Name, Line: c.file.Line(u.Start)}
	c.sealedText(&s.Target)(&ast.Field{Name: &ast.Ident{Name: "the mcp command or URL"}, Value: u.Target})
	textMap := func(to *value.Value) setter {
		return c.checked("a map of strings", func(v value.Value) bool {
			*to = v
			return v.Kind() == value.KindMap && !slices.ContainsFunc(v.Items(), func(item value.Value) bool { return !item.IsText() })
		})
	}
	c.settings("the options of mcp", u.Options, map[string]setter{"env": textMap(&s.Env), "headers": textMap(&s.Headers)})
	return s
}

// warnSharedState reports variables of different files that would be saved over each other.
func warnSharedState(modules []*Module) {
	type place struct{ memory, name string }
	taken := map[place]bool{}
	for _, m := range modules {
		if len(m.Agents) == 0 {
			continue
		}
		for _, s := range m.Agents[0].States {
			at := place{m.Agents[0].Config.Memory.Name, s.Name}
			if taken[at] {
				message := fmt.Sprintf("an imported agent also keeps state %q in the memory %q, and one will overwrite the other", s.Name, at.memory)
				m.Source.Warn(s.at, message, `rename one, or give this agent memory { store: "another" }`)
			}
			taken[at] = true
		}
	}
}
