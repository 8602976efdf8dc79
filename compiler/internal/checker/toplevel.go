package checker

import (
	"errors"
	"fmt"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// checkConstants checks the constants at the top of the file. They are folded later, since they and defaults may need each other.
func (c *checker) checkConstants() {
	for _, d := range c.mod.Tree.Constants {
		s := c.Symbols[d.Name]
		s.Field = &Param{decl: d, Field: ir.Field{Name: s.Name, Type: c.resolveType(d.Type), HasDefault: true}}
		before := c.file.Errors()
		s.facts = c.expr(d.Default)
		if d.Type != nil {
			c.checkBinding(&ast.Let{Name: d.Name, Value: d.Default}, s.facts.Type, s.Field.Type)
			s.facts = facts{Type: s.Field.Type}
		}
		if c.file.Errors() > before {
			s.Field.folding, s.Field.broken = folded, true
		}
	}
}

// errReported keeps the error of a constant from being told again at each use.
var errReported = errors.New("a constant has an error")

func (c *checker) valueOfConstant(s *Symbol) (value.Value, error) {
	v := c.defaultOf(s.Field)
	if s.Field.broken {
		return value.Null, errReported
	}
	return v, nil
}

func (c *checker) foldConstants() {
	for _, d := range c.mod.Tree.Constants {
		if c.defaultOf(c.Symbols[d.Name].Field).HasSecret() {
			c.hintf(d.Default, "write env.NAME where it is needed", "a constant cannot read env, since a fn may use it")
		}
	}
}

// findConstant gives the constant that a name stands for, or nil.
func (c *checker) findConstant(id *ast.Ident) *Symbol {
	if s := c.find(id.Name); s != nil && s.Kind == Constant {
		return s
	}
	return nil
}

// wordy lets a setting that takes text, or a list of it, be given bare words, as in Orchard 3.1.
func (c *checker) wordy(set setter) setter {
	return func(f *ast.Field) {
		words := []ast.Expr{f.Value}
		if list, ok := f.Value.(*ast.List); ok {
			words = list.Items
		}
		for _, word := range words {
			if id, ok := word.(*ast.Ident); ok && c.findConstant(id) == nil {
				c.readAsText(id)
			}
		}
		set(f)
	}
}

func (c *checker) readAsText(id *ast.Ident) {
	text := &Param{Field: ir.Field{Default: value.Str(id.Name)}}
	c.Symbols[id] = &Symbol{Kind: Constant, Name: id.Name, Field: text, facts: of(ir.TypeStr)}
	hint := c.suggest(id.Name, func() (names []string) {
		for _, d := range c.mod.Tree.Constants {
			names = append(names, d.Name.Name)
		}
		return names
	})
	if hint == "" && id.Name == strings.ToUpper(id.Name) {
		hint = fmt.Sprintf("put it in quotes, or write env.%s for a variable", id.Name)
	}
	if hint != "" {
		c.file.Warn(id.Span, fmt.Sprintf("%s names no constant, so it is read as the text %[1]q", id.Name), hint)
	}
}

// requireLoosely lets a float stand for an int with a warning, since Orchard 3.1 runs that, and / always gives one.
func (c *checker) requireLoosely(at ast.Node, got, want ir.Type, subject string, args ...any) {
	if got.Kind != ir.TypeFloat || want.Kind != ir.TypeInt {
		c.require(at, got, want, subject, args...)
		return
	}
	c.file.Warn(at.Range(), fmt.Sprintf(subject, args...)+" must be int, not float", "/ gives a float; div and to_int give an int")
}
