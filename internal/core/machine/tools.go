package machine

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/core/value"
)

// tool is anything that a model can call: a declared procedure, or a tool of a pack.
type tool struct {
	ir.Tool
	pack      string // empty for a procedure
	alias     string // of an MCP tool's server
	fn        int
	hidden    bool
	borrowed  bool
	validator *typejson.Validator
}

// toolIndex has each agent's tools. It follows from the program, so no snapshot holds it.
type toolIndex map[int][]*tool

// taskComplete lets a model end a delegation.
var taskComplete = effect.ToolDef{
	Name:        "task_complete",
	Description: "Finish the task, and give its result.",
	Schema:      json.RawMessage(`{"type":"object","properties":{"result":{"type":"string"}},"required":["result"],"additionalProperties":false}`),
}

func (m *Machine) toolsOf(index int) []*tool {
	if tools, ok := m.tools[index]; ok {
		return tools
	}
	var tools []*tool
	agent := &m.program.Agents[index]
	for _, fn := range agent.Tools {
		tools = append(tools, m.declaredTool(fn))
	}
	for _, skill := range agent.Borrowed {
		borrowed := m.declaredTool(skill.Func)
		borrowed.Name, borrowed.borrowed = skill.Name, true
		tools = append(tools, borrowed)
	}
	for _, use := range agent.Packs {
		for _, spec := range use.Pack.Tools {
			tools = append(tools, &tool{Tool: spec, pack: use.Pack.Name})
		}
	}
	for _, declared := range agent.MCP {
		for _, spec := range m.server(index, declared.Alias).Tools {
			tools = append(tools, &tool{Tool: spec, pack: effect.MCPPack, alias: declared.Alias})
		}
	}
	if m.tools == nil {
		m.tools = toolIndex{}
	}
	m.tools[index] = tools
	return tools
}

func (m *Machine) declaredTool(fn int) *tool {
	f := &m.program.Funcs[fn]
	description := cmp.Or(f.Description, "The "+string(f.Kind)+" "+f.Name+".")
	return &tool{Tool: ir.Tool{Name: f.ToolName(), Description: description, Schema: typejson.OfParams(m.program.Program, f)}, fn: fn, hidden: f.Hidden}
}

// findTool looks among an agent's tools, in which its own come before a pack's of the same name.
func (m *Machine) findTool(agent int, name string, packsOnly bool) *tool {
	for _, candidate := range m.toolsOf(agent) {
		if candidate.Name == name && (!packsOnly || candidate.pack != "") {
			return candidate
		}
	}
	return nil
}

// offer lists the tools that a delegation's model may call: those that the names pick, or all if names is nil.
func (m *Machine) offer(agent int, names []string) (offered []effect.ToolDef, err error) {
	used := make([]bool, len(names))
	for i, name := range names { // a server may have no tools
		used[i] = slices.ContainsFunc(m.program.Agents[agent].MCP, func(s ir.MCPServer) bool { return s.Alias == name })
	}
	for _, candidate := range m.toolsOf(agent) {
		picked := names == nil && !candidate.borrowed
		for i, name := range names {
			if name == candidate.Name || name == cmp.Or(candidate.alias, candidate.pack) || "skill_"+name == candidate.Name {
				picked, used[i] = true, true
			}
		}
		if picked && !candidate.hidden && candidate.Name != taskComplete.Name && m.findTool(agent, candidate.Name, false) == candidate {
			offered = append(offered, effect.ToolDef{Name: candidate.Name, Description: candidate.Description, Schema: candidate.Schema})
		}
	}
	if i := slices.Index(used, false); i >= 0 {
		return nil, value.Errorf("name", "the agent has no tool, skill or pack %q", value.Clip(names[i], 80))
	}
	return append(offered, taskComplete), nil
}

// validate is the one check of arguments, whoever calls and whatever is called.
func (m *Machine) validate(callee *tool, args json.RawMessage) (err error) {
	m.charge(8 * len(args))
	if callee.validator == nil {
		callee.validator, err = typejson.NewValidator(callee.Schema)
	}
	if err != nil && callee.alias != "" { // such as a pattern that only JavaScript reads; the server checks for itself
		callee.validator, err = typejson.NewValidator(json.RawMessage("{}"))
	}
	if err == nil {
		err = callee.validator.Validate(args, m.Version)
	}
	return badArguments(callee.Name, err)
}

func badArguments(name string, err error) error {
	if err == nil {
		return nil
	}
	return value.Errorf("argument", "bad arguments for %s: %v", name, err)
}

// nullable names the arguments of an MCP tool for which null may mean "clear", and so is not the same as leaving them out.
func (m *Machine) nullable(callee *tool, args value.Value) []string {
	if callee.alias == "" || !m.Version.Has(rules.WholeCalls) || !slices.ContainsFunc(args.Items(), value.Value.IsNull) {
		return nil
	}
	m.fuel -= int64(len(callee.Schema) * parseFuel)
	return typejson.NullableProperties(callee.Schema)
}

// validateSent lets a null stand that the schema allows in OpenAPI's way, which the validator does not know.
func (m *Machine) validateSent(callee *tool, given value.Value, sent json.RawMessage) error {
	err := m.validate(callee, sent)
	if err == nil || m.nullable(callee, given) == nil {
		return err
	}
	bare, _ := value.OrderedJSON(callee.withoutOmitted(given, nil)) // it is no longer than what is sent
	return m.validate(callee, bare)
}

// withoutOmitted drops each null that stands for an optional argument left out.
func (t *tool) withoutOmitted(args value.Value, nullable []string) value.Value {
	if !slices.ContainsFunc(args.Items(), value.Value.IsNull) {
		return args
	}
	var declared struct{ Required []string }
	_ = json.Unmarshal(t.Schema, &declared) // then nothing is required
	return value.Map(slices.DeleteFunc(args.Entries(), func(e value.Entry) bool {
		return e.Value.IsNull() && !slices.Contains(declared.Required, e.Key) && !slices.Contains(nullable, e.Key)
	})...)
}

// TraitsOf gives the traits of the tool that an effect calls, if it calls one.
func (m *Machine) TraitsOf(e effect.Effect) ir.Traits {
	if e.Tool == nil {
		return ir.Traits{}
	}
	if declared := m.findTool(e.Agent, e.Tool.Tool, true); declared != nil && declared.pack == e.Tool.Pack && declared.alias == "" {
		return declared.Traits
	}
	return e.Tool.LanguageTraits()
}
