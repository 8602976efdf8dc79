package ir

import (
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/value"
)

// WorkspacePack is the pack whose `use` gives a run a workspace.
const WorkspacePack = "workspace"

// WorkspaceState names the state variable that has a session's tree. No program can write that name.
const WorkspaceState = "(workspace)"

// The values of Tool.Host for what works in a folder.
const (
	FilesHost   = "files"
	ShellHost   = "shell"
	BrowserHost = "browser"
)

// Workspace is the options of a `use workspace`.
type Workspace struct {
	From       value.Value // text, or null
	Ignore     []string
	PerSession bool
	Network    bool
}

// IsWorkspace tells the built-in pack from one written in Go under the same name, whose tools have no Host.
func (p Pack) IsWorkspace() bool {
	return p.Name == WorkspacePack && !slices.ContainsFunc(p.Tools, func(t Tool) bool { return t.Host != FilesHost })
}

// Workspace gives nil unless the agent uses one. That of a program's first agent is the whole run's.
func (a *Agent) Workspace() *Workspace {
	at := slices.IndexFunc(a.Packs, func(use PackUse) bool { return use.Pack.IsWorkspace() })
	if at < 0 {
		return nil
	}
	options := a.Packs[at].Settings
	w := &Workspace{From: options.Get("from"), PerSession: options.Get("scope").Str() == "session", Network: options.Get("network").Truthy()}
	for _, pattern := range options.Get("ignore").Items() {
		w.Ignore = append(w.Ignore, pattern.Str())
	}
	return w
}

// IsRemote reports whether the server is known to be reached by a URL, and so has no working folder of ours.
func (s MCPServer) IsRemote() bool {
	target := strings.ToLower(strings.TrimSpace(s.Target.String()))
	return strings.HasPrefix(target, "http://") || strings.HasPrefix(target, "https://")
}
