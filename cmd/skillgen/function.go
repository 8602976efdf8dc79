package main

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// function is a marked function. Its types are written as the generated file spells them.
type function struct {
	at                  token.Pos
	goName, name        string
	description         string
	traits              []string
	parameters          []*parameter
	result              string // empty if there is none
	takesContext, fails bool
}

type parameter struct {
	goName, name, typ string
	variadic          bool
	described         bool
	description       string
	fallback          *string // the default
}

var (
	traits    = map[string]string{"writes": "Writes", "unsafe": "Unsafe", "external": "External"}
	validName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,63}$`)
	// A word starts at a capital after a small letter, or at the last of several capitals, unless only a plural's s follows.
	afterSmall   = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	afterAcronym = regexp.MustCompile(`([A-Z])([A-Z](?:[a-rt-z]|s[a-z]))`)
)

func snakeCase(name string) string {
	return strings.ToLower(afterAcronym.ReplaceAllString(afterSmall.ReplaceAllString(name, "${1}_$2"), "${1}_$2"))
}

func (g *generator) add(file *ast.File, decl *ast.FuncDecl, mark *ast.Comment) {
	f := &function{at: decl.Pos(), goName: decl.Name.Name, name: snakeCase(decl.Name.Name)}
	for _, word := range strings.Fields(mark.Text)[1:] {
		if name, ok := strings.CutPrefix(word, "name="); ok {
			f.name = name
		} else if trait, ok := traits[word]; ok {
			f.traits = append(f.traits, trait)
		} else {
			g.errorf(mark.Pos(), "unknown word %q: the directive takes name=NAME, writes, unsafe and external", word)
		}
	}
	if !validName.MatchString(f.name) {
		g.errorf(mark.Pos(), "the name %q must match [a-z][a-z0-9_]*, in 64 characters at most: give another with name=NAME", f.name)
	}
	if i := slices.IndexFunc(g.skills, func(other *function) bool { return other.name == f.name }); i >= 0 {
		g.errorf(f.at, "there is already a skill named %s, at %s", f.name, g.positions.Position(g.skills[i].at))
	}
	g.readParameters(f, file, decl.Type.Params.List)
	g.readResults(f, file, decl.Type.Results)
	g.readDoc(f, decl.Doc)
	g.skills = append(g.skills, f)
}

func (g *generator) readParameters(f *function, file *ast.File, fields []*ast.Field) {
	for i, field := range fields {
		if g.isContext(file, field.Type) {
			f.takesContext = true
			if i > 0 || len(field.Names) > 1 {
				g.errorf(field.Pos(), "only the first parameter may be a context")
			}
			continue
		}
		if field.Names == nil {
			g.errorf(field.Pos(), "a parameter needs a name, for the model to give it by")
			continue
		}
		if unfit := g.unfit(field.Type, map[string]bool{}); unfit != "" {
			g.errorf(field.Pos(), "parameter %s: %s cannot be described to a model; use a precise type, or json.RawMessage for free-form JSON", field.Names[0], unfit)
		}
		typ := field.Type
		rest, variadic := typ.(*ast.Ellipsis)
		if variadic {
			typ = &ast.ArrayType{Elt: rest.Elt}
		}
		spelled := g.spell(file, typ)
		for _, name := range field.Names {
			p := &parameter{goName: name.Name, name: snakeCase(name.Name), typ: spelled, variadic: variadic}
			if !validName.MatchString(p.name) || f.parameter(p.name) != nil {
				g.errorf(name.Pos(), "parameter %s: its name in snake case must match [a-z][a-z0-9_]* and differ from the others", name)
			}
			f.parameters = append(f.parameters, p)
		}
	}
}

func (f *function) parameter(name string) *parameter {
	for _, p := range f.parameters {
		if p.goName == name || p.name == name {
			return p
		}
	}
	return nil
}

func (g *generator) readResults(f *function, file *ast.File, list *ast.FieldList) {
	if list == nil {
		return
	}
	var results []ast.Expr
	for _, field := range list.List {
		results = append(results, slices.Repeat([]ast.Expr{field.Type}, max(len(field.Names), 1))...)
	}
	isError := func(e ast.Expr) bool { return types.ExprString(e) == "error" }
	if last := len(results) - 1; last >= 0 && isError(results[last]) {
		f.fails, results = true, results[:last]
	}
	if len(results) > 1 || slices.ContainsFunc(results, isError) {
		g.errorf(list.Pos(), "%s may return one value, an error, or both in that order: put several values in a struct", f.goName)
	} else if len(results) == 1 {
		f.result = g.spell(file, results[0])
	}
}
