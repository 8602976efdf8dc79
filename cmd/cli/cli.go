// Package cli is the orch command, for builds that add packs of their own.
package cli

import (
	"os"

	"github.com/orchard/orchard/cmd/cli/internal/command"
	"github.com/orchard/orchard/cmd/cli/internal/term"
	"github.com/orchard/orchard/internal/node/embedded/server"
	"github.com/orchard/orchard/packs/skill"
)

// Main runs orch with these packs beside the built-in ones, and exits.
// Call it first thing in main: the binary also starts itself as the embedded server.
func Main(packs ...skill.Pack) {
	os.Exit(command.Execute(os.Args[1:], command.Host{
		In:          os.Stdin,
		Out:         term.Output(os.Stdout),
		Err:         os.Stderr,
		Interactive: term.IsTerminal(os.Stdin) && term.IsTerminal(os.Stderr),
		Color:       term.Color(os.Stderr),
		Packs:       packs,
		Serve:       server.Serve,
		ServeUI:     server.ServeUI,
	}))
}
