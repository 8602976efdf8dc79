package doctor

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/tool/chromium"
	"github.com/orchard/orchard/internal/tool/mcpclient"
)

// checkProgram checks what 'orch run' would need. It starts nothing, and calls nobody.
func (d *doctor) checkProgram(path string) {
	loaded := d.Load(path)
	p, messages := loaded.Program, strings.Join(loaded.Messages(), "\n")
	switch {
	case p == nil:
		d.note("program", Fault, messages)
		return
	case messages != "":
		d.note("program", Warning, messages)
	default:
		d.note("program", Healthy, path+" is valid")
	}
	d.judge("model keys", p.CheckSecrets(), Fault, "none is missing")
	d.judge("prices", p.CheckPrices(), Fault, "each spend cap can be kept")
	env := p.LocalEnv()
	for _, name := range p.Env {
		_, err := env.Lookup(name)
		d.judge("env."+name, err, Warning, "set") // a run may never read it
	}
	for _, agent := range p.Agents {
		if slices.ContainsFunc(agent.Packs, func(use ir.PackUse) bool { return use.Pack.Name == "browser" }) {
			_, err := chromium.Find()
			d.judge("browser pack", err, Fault, agent.Name+" has a browser")
		}
		for _, declared := range agent.MCP {
			detail, err := findMCPServer(declared, env, filepath.Join(p.Folder, filepath.FromSlash(agent.Dir)))
			d.judge("mcp "+declared.Alias, err, Fault, detail)
		}
	}
}

// findMCPServer repeats none of the server's address or command, which may hold a secret.
func findMCPServer(declared ir.MCPServer, env *secret.Env, folder string) (string, error) {
	server, err := mcpclient.Declared(declared, env.Lookup)
	if err != nil || len(server.Command) == 0 {
		return "a URL, which was not called", err
	}
	command := server.Command[0]
	if filepath.Base(command) != command && !filepath.IsAbs(command) {
		command = filepath.Join(folder, command)
	}
	if _, err := exec.LookPath(command); err != nil {
		return "", fmt.Errorf("the command on line %d is not installed, or not on PATH", declared.Line)
	}
	return "its command is installed", nil
}
