package machine

import (
	"encoding/json"
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// workspace is the run's files, and the calls that are at work on them: one that writes, or any number that read.
type workspace struct {
	Tree    string `json:"tree,omitempty"` // empty until the template is saved
	Readers int    `json:"readers,omitempty"`
	Writers int    `json:"writers,omitempty"`
}

func (w *workspace) count(e effect.Effect, change int) {
	switch {
	case e.Tool == nil || e.Tool.Workspace == nil:
	case e.Tool.Workspace.Saves:
		w.Writers += change
	default:
		w.Readers += change
	}
}

// placeInWorkspace marks a call that works in the run's workspace. What changes only that can be rolled back, and so may be repeated.
func (m *Machine) placeInWorkspace(t *task, call *effect.ToolCall) {
	w := m.program.Agents[0].Workspace()
	if w == nil {
		return
	}
	_, agent := m.here(t)
	isLocal := func(s ir.MCPServer) bool { return effect.MCPResource+s.Alias == call.Resource && !s.IsRemote() }
	switch {
	case call.Resource == ir.FilesHost:
		call.Workspace, call.NeverAgain = &effect.WorkspaceUse{Saves: call.Writes}, false
	case call.Resource == ir.ShellHost:
		call.Workspace = &effect.WorkspaceUse{Saves: true, Confined: !m.program.Unconfined}
		call.NeverAgain = call.NeverAgain && (w.Network || m.program.Unconfined)
	case call.Resource == ir.BrowserHost && call.Writes, slices.ContainsFunc(m.program.Agents[agent].MCP, isLocal):
		call.Workspace = &effect.WorkspaceUse{Saves: true}
	}
}

// takeTurn reports whether a call may be sent now, and gives it the tree to begin from.
// If not, the caller is resumed later, perhaps with one more value on its stack.
func (m *Machine) takeTurn(t *task, call *effect.ToolCall) bool {
	switch w := &m.Workspace; {
	case call.Workspace == nil:
		return true
	case w.Writers > 0, w.Readers > 0 && call.Workspace.Saves:
		m.awaitSettlement(t)
	case w.Tree == "":
		t.enter(&workspaceOpening{}, 0)
		m.ask(t, effect.Effect{Name: "workspace.open", Summary: "open the workspace", Tool: &effect.ToolCall{
			Pack: ir.WorkspacePack, Args: json.RawMessage("{}"), Resource: ir.FilesHost, Workspace: &effect.WorkspaceUse{Saves: true},
		}})
	default:
		call.Workspace = new(*call.Workspace)
		call.Workspace.Tree = w.Tree
		return true
	}
	return false
}

// workspaceOpening waits for the template to be saved as the run's first tree.
type workspaceOpening struct{}

func (*workspaceOpening) resume(m *Machine, t *task) error {
	if err := errorOf(t.takeResult(), "workspace", "opening the workspace"); err != nil {
		return err
	}
	return m.finish(t, value.Null)
}

// sessionTree gives the index of the variable that keeps the tree between turns, or -1.
func (m *Machine) sessionTree() int {
	return slices.IndexFunc(m.program.States, func(s ir.State) bool { return s.Name == ir.WorkspaceState })
}

func (m *Machine) setTree(tree string) {
	m.Workspace.Tree = tree
	if at := m.sessionTree(); at >= 0 && m.Variables[at].Str() != tree {
		m.Variables[at], m.Changed[at] = value.Str(tree), true
	}
}
