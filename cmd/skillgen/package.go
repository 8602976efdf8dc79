package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/build"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strings"
)

const directive = "//orchard:skill"

// generator reads one package by its syntax alone, since the package may not compile until its skills are generated.
type generator struct {
	dir       string
	name      string
	positions *token.FileSet
	types     map[string]ast.Expr // the package's own, by name
	taken     map[string]bool     // names that the generated file may not introduce
	imports   map[string]string   // of the generated file: the name for each path
	skills    []*function
	mistakes  []error
}

// generate gives the code for the package in dir, or all its mistakes.
func generate(dir string) ([]byte, error) {
	g := &generator{dir: dir, positions: token.NewFileSet(), types: map[string]ast.Expr{}, taken: map[string]bool{}, imports: map[string]string{}}
	files, err := g.parse()
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		g.declare(file)
	}
	for _, file := range files {
		g.collect(file)
	}
	if g.mistakes != nil {
		return nil, errors.Join(g.mistakes...)
	}
	if g.skills == nil {
		return nil, fmt.Errorf("%s: no function has %s in its doc comment", dir, directive)
	}
	return g.write()
}

func (g *generator) errorf(at token.Pos, format string, args ...any) {
	g.mistakes = append(g.mistakes, fmt.Errorf("%s: %s", g.positions.Position(at), fmt.Sprintf(format, args...)))
}

func (g *generator) parse() (files []*ast.File, _ error) {
	entries, err := os.ReadDir(g.dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := entry.Name()
		if entry.IsDir() || filepath.Ext(name) != ".go" || name == outputFile || name[0] == '.' || name[0] == '_' {
			continue
		}
		file, err := parser.ParseFile(g.positions, filepath.Join(g.dir, name), nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		built, err := build.Default.MatchFile(g.dir, name)
		if err != nil {
			return nil, err
		}
		if built && !strings.HasSuffix(name, "_test.go") {
			files, g.name = append(files, file), file.Name.Name
			continue
		}
		for _, mark := range directives(file.Comments...) {
			g.errorf(mark.Pos(), "a skill cannot be in a test file, or in one that this build leaves out")
		}
	}
	return files, nil
}

func (g *generator) declare(file *ast.File) {
	take := func(name *ast.Ident) {
		g.taken[name.Name] = true
		if name.Name == listFunction {
			g.errorf(name.Pos(), "%s is the name of the function that skillgen writes", listFunction)
		}
	}
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			if n.Recv == nil {
				take(n.Name)
			}
		case *ast.TypeSpec:
			take(n.Name)
			g.types[n.Name.Name] = n.Type
		case *ast.ValueSpec:
			for _, name := range n.Names {
				take(name)
			}
		default:
			return true
		}
		return false
	})
}

// directives finds the directive and its near misses, which must not pass for ordinary comments.
func directives(groups ...*ast.CommentGroup) (marks []*ast.Comment) {
	for _, group := range groups {
		for _, comment := range group.List {
			if strings.HasPrefix(strings.TrimLeft(comment.Text[2:], " "), "orchard:") {
				marks = append(marks, comment)
			}
		}
	}
	return marks
}

func (g *generator) collect(file *ast.File) {
	documented := map[*ast.CommentGroup]*ast.FuncDecl{}
	for _, decl := range file.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok {
			documented[fn.Doc] = fn
		}
	}
	for _, group := range file.Comments {
		for i, mark := range directives(group) {
			switch fn := documented[group]; {
			case strings.Fields(mark.Text)[0] != directive:
				g.errorf(mark.Pos(), "write the directive as %s, with no space in it", directive)
			case fn == nil:
				g.errorf(mark.Pos(), "%s must be in the doc comment of a function, with no blank line between", directive)
			case i > 0:
				g.errorf(mark.Pos(), "%s has a second directive", fn.Name)
			case fn.Recv != nil:
				g.errorf(fn.Pos(), "%s is a method: mark a plain function, or pass the method to skill.Func", fn.Name)
			case fn.Type.TypeParams != nil:
				g.errorf(fn.Pos(), "%s is generic: mark a function that calls it with precise types", fn.Name)
			default:
				g.add(file, fn, mark)
			}
		}
	}
}
