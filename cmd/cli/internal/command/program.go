package command

import (
	"fmt"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/service"
)

// load compiles a file, and shows its diagnostics.
func (a *app) load(path string) (*service.Program, error) {
	loaded := a.service.Load(path)
	a.showDiagnostics(loaded.Diagnostics)
	if loaded.Program == nil {
		return nil, errBadProgram
	}
	return loaded.Program, nil
}

func (a *app) loadAgent(path string) (*service.Program, error) {
	p, err := a.load(path)
	if err == nil && len(p.Agents) == 0 {
		return nil, usagef("%s has no agent to run", path)
	}
	return p, err
}

func (a *app) showDiagnostics(diagnostics []compiler.Diagnostic) {
	for _, d := range diagnostics {
		fmt.Fprint(a.unguardedErr, d.Render(a.Color)) // Render spells out control characters itself
	}
}
