// Package compiler checks Orchard source and compiles it to IR.
package compiler

import (
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/infer"
	"github.com/orchard/orchard/compiler/internal/lower"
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
}

// Compile compiles the file at path with its imports. The program is nil if
// there is any error. Diagnostics are sorted by file and position.
func Compile(path string, opts Options) (*ir.Program, []Diagnostic) {
	l := newLoader(path, opts.ReadFile)
	main, err := l.load(path)
	if err != nil {
		return nil, []Diagnostic{{File: path, Severity: SeverityError, Message: "cannot read the file: " + err.Error()}}
	}
	info := checker.Check(l.finished, checker.Options{Packs: opts.Packs, ReadText: l.readText, FilesOptional: opts.CheckOnly})
	infer.Check(l.finished, info, nil)
	var diagnostics []Diagnostic
	for _, m := range l.modules {
		diagnostics = append(diagnostics, diagnose(m.Source)...)
	}
	if opts.CheckOnly || HasErrors(diagnostics) {
		return nil, diagnostics
	}
	return lower.Program(main, l.names, info), diagnostics
}
