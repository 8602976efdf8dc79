package machine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// server is what the run knows of an MCP server. Its tools are listed once, and then fixed.
type server struct {
	Approved   bool      `json:"approved,omitempty"`
	Connecting bool      `json:"connecting,omitempty"`
	Listed     bool      `json:"listed,omitempty"`
	Tools      []ir.Tool `json:"tools,omitempty"`
}

func (m *Machine) server(agent int, alias string) *server {
	key := fmt.Sprintf("%d/%s", agent, alias)
	if m.Servers == nil {
		m.Servers = map[string]*server{}
	}
	if m.Servers[key] == nil {
		m.Servers[key] = new(server)
	}
	return m.Servers[key]
}

// connectFirst starts connecting to a server that one of the names may belong to (any, if names is nil), and
// reports whether it did. The caller is resumed with one more value on its stack.
func (m *Machine) connectFirst(t *task, agent int, names []string) bool {
	for i, declared := range m.program.Agents[agent].MCP {
		needs := func(name string) bool {
			return name == declared.Alias || (strings.HasPrefix(name, declared.Alias+"_") && m.findTool(agent, name, false) == nil)
		}
		if !m.server(agent, declared.Alias).Listed && (names == nil || slices.ContainsFunc(names, needs)) {
			t.enter(&connection{Agent: agent, Server: i}, 0)
			return true
		}
	}
	return false
}

// connection lists a server's tools, or waits for the task that is doing so.
type connection struct {
	Agent  int  `json:"agent"`
	Server int  `json:"server"`
	Leads  bool `json:"leads,omitempty"`
}

func (c *connection) resume(m *Machine, t *task) error {
	declared := m.program.Agents[c.Agent].MCP[c.Server]
	s := m.server(c.Agent, declared.Alias)
	if s.Listed {
		return m.finish(t, value.Null)
	}
	if s.Connecting && !c.Leads {
		m.awaitSettlement(t)
		return nil
	}
	s.Connecting, c.Leads = true, true
	if !s.Approved && !m.policy(t).AllowMCP {
		summary := fmt.Sprintf("use the MCP server %s: %s", declared.Alias, declared.Target)
		if !declared.Env.IsNull() {
			summary += " with the environment " + declared.Env.String()
		}
		if !declared.Headers.IsNull() {
			summary += " with the headers " + declared.Headers.String()
		}
		var err error
		s.Approved, err = m.approved(t, "mcp", summary)
		if !s.Approved {
			return err
		}
	}
	result := t.takeResult()
	if result == nil {
		call := &effect.ToolCall{Pack: effect.MCPPack, Args: json.RawMessage("{}"), Resource: effect.MCPResource + declared.Alias, Egress: m.egress(t)}
		m.placeInWorkspace(t, call)
		if m.takeTurn(t, call) {
			m.ask(t, effect.Effect{Name: "mcp.connect", Summary: "connect to the MCP server " + declared.Alias, Tool: call})
		}
		return nil
	}
	if err := errorOf(result, "tool", "connecting to "+declared.Alias); err != nil {
		return err
	}
	if err := json.Unmarshal(result.Value, &s.Tools); err != nil {
		return value.Errorf("tool", "the tools of %s cannot be read%s", declared.Alias, m.foreign(err))
	}
	s.Listed = true
	delete(m.tools, c.Agent)
	c.abort(m, t, nil)
	return m.finish(t, value.Null)
}

func (c *connection) abort(m *Machine, _ *task, _ *thrown) {
	if c.Leads {
		m.server(c.Agent, m.program.Agents[c.Agent].MCP[c.Server].Alias).Connecting = false
		m.wakeOnSettlement()
	}
}
