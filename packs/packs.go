// Package packs gives the packs that are built into orch.
package packs

import (
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/packs/internal/browser"
	"github.com/orchard/orchard/packs/internal/calculator"
	"github.com/orchard/orchard/packs/internal/clock"
	"github.com/orchard/orchard/packs/internal/files"
	"github.com/orchard/orchard/packs/internal/memory"
	"github.com/orchard/orchard/packs/internal/request"
	"github.com/orchard/orchard/packs/internal/shell"
	"github.com/orchard/orchard/packs/internal/web"
	"github.com/orchard/orchard/packs/internal/workspace"
	"github.com/orchard/orchard/packs/skill"
)

// All gives the built-in packs, in a slice that the caller may add to.
func All() []skill.Pack {
	return []skill.Pack{
		browser.Pack(),
		calculator.Pack(),
		clock.Pack(),
		files.Pack(),
		memory.Pack(),
		request.Pack(),
		shell.Pack(),
		web.Pack(),
		workspace.Pack(),
		{Name: effect.BuiltinPack, Skills: append(clock.Builtins(), request.Builtin(), shell.Builtin())},
	}
}

// Catalog describes the built-in packs to the compiler.
func Catalog() []ir.Pack {
	builtIn, err := registry.New(All()...)
	if err != nil {
		panic(err) // our own bug: nothing of the user's is in these packs
	}
	return builtIn.Catalog()
}
