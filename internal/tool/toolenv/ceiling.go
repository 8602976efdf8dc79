package toolenv

import (
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
)

// Ceiling is what a worker forbids, whatever a program's policy says. The zero Ceiling trusts the program.
type Ceiling struct {
	NoShell, NoMCP, NoLocalHTTP bool
	// Unconfined lets a workspace's commands run where the system cannot confine them.
	Unconfined bool
}

// Refusal tells why a tool with this ir.Tool.Host may not run on the worker, or is nil.
func (c Ceiling) Refusal(host string) *effect.Failure {
	switch {
	case c.NoShell && host == ir.ShellHost:
		return &effect.Failure{Kind: "policy", Message: "this worker does not run shell commands: start it with --allow-shell"}
	case c.NoMCP && strings.HasPrefix(host, effect.MCPResource):
		return &effect.Failure{Kind: "policy", Message: "this worker does not use MCP servers: start it with --allow-mcp"}
	}
	return nil
}
