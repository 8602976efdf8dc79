// Package compiler checks Orchard source and compiles it to IR.
package compiler

import (
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/load"
	"github.com/orchard/orchard/compiler/internal/lower"
	"github.com/orchard/orchard/compiler/internal/parser"
	"github.com/orchard/orchard/internal/core/ir"
)

// Options adjusts Compile.
type Options struct {
	// Packs are the packs that a program may use.
	Packs []ir.Pack
	// ReadFile reads the source, its imports, mock scripts and knowledge files. Nil means the operating system.
	ReadFile func(path string) ([]byte, error)
	// CheckOnly skips lowering, so the program is always nil. A mock script or
	// knowledge file that cannot be read is then only a warning.
	CheckOnly bool
	// Home is a data folder in which to keep the compiled PDF reader, if a knowledge file needs that. It may be empty.
	Home string
}

// Compile compiles the file at path with its imports. The program is nil if
// there is any error. Diagnostics are sorted by file and position.
func Compile(path string, opts Options) (*ir.Program, []Diagnostic) {
	checking := checker.Options{Packs: opts.Packs, FilesOptional: opts.CheckOnly}
	checked, err := load.Check(path, load.Options{Checker: checking, ReadFile: opts.ReadFile, Parse: parser.Parse, Home: opts.Home})
	if err != nil {
		return nil, []Diagnostic{{File: path, Severity: SeverityError, Message: "cannot read the file: " + err.Error()}}
	}
	var diagnostics []Diagnostic
	for _, m := range checked.Modules {
		diagnostics = append(diagnostics, diagnose(m.Source)...)
	}
	if opts.CheckOnly || HasErrors(diagnostics) {
		return nil, diagnostics
	}
	return lower.Program(checked.Modules[0], checked.Names, checked.Info), diagnostics
}
