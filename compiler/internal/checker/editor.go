package checker

import (
	"maps"
	"slices"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/internal/core/ir"
)

// Notes is what an editor needs beyond Info.
type Notes struct {
	// Cursor is the undefined name that stands where completion is asked for.
	Cursor string
	// Visible is what could be named there.
	Visible []*Symbol
	// Mentions has the names that Info.Symbols lacks: those in a written type, and in a list of tools.
	Mentions map[ast.Node]*Symbol
}

func (c *checker) noteVisible(id *ast.Ident) {
	notes := c.opts.Notes
	if notes == nil || id.Name != notes.Cursor {
		return
	}
	for _, name := range c.visibleNames() {
		if s := c.find(name); s != nil {
			notes.Visible = append(notes.Visible, s)
		}
	}
}

func (c *checker) noteMention(at ast.Node, s *Symbol) {
	if c.opts.Notes != nil {
		c.opts.Notes.Mentions[at] = s
	}
}

func (c *checker) noteType(t *ast.Type, def *Symbol) {
	c.noteMention(t.Name, def)
	if t.Module != nil {
		c.noteMention(t.Module, c.findDeclared(t.Module.Name))
	}
}

// DeclaredAt gives the place of a local's name.
func (s *Symbol) DeclaredAt() source.Span { return s.at }

// Known reports whether s stands for anything.
func (s *Symbol) Known() bool { return s != nil && s.Kind != unresolved }

// Members gives the variants of an enum, or all that an import exposes.
func (s *Symbol) Members() []*Symbol {
	if s.Kind != module {
		return s.variants
	}
	var members []*Symbol
	for _, n := range s.module.namespaces() {
		members = slices.AppendSeq(members, maps.Values(n.types))
		for _, member := range n.values {
			if member.Kind == Constant || member.Kind == Procedure && member.Proc.Func.Kind != ir.FuncTool {
				members = append(members, member)
			}
		}
	}
	return members
}
