package main

import (
	"go/ast"
	"go/format"
	"go/types"
	"os/exec"
	"path"
	"strconv"
	"strings"
)

// unfit names the part of a parameter's type that has no schema, or gives "". Structs and
// other packages' types are left to registration, which sees their tags and methods.
func (g *generator) unfit(typ ast.Expr, seen map[string]bool) string {
	switch t := typ.(type) {
	case *ast.InterfaceType, *ast.FuncType, *ast.ChanType:
		return types.ExprString(t)
	case *ast.StarExpr:
		return g.unfit(t.X, seen)
	case *ast.ParenExpr:
		return g.unfit(t.X, seen)
	case *ast.ArrayType:
		return g.unfit(t.Elt, seen)
	case *ast.Ellipsis:
		return g.unfit(t.Elt, seen)
	case *ast.MapType:
		return g.unfit(t.Value, seen)
	case *ast.Ident:
		if declared := g.types[t.Name]; declared != nil && !seen[t.Name] {
			seen[t.Name] = true
			return g.unfit(declared, seen)
		} else if declared == nil && (t.Name == "any" || t.Name == "error") {
			return t.Name
		}
	}
	return ""
}

func (g *generator) isContext(file *ast.File, typ ast.Expr) bool {
	selector, ok := typ.(*ast.SelectorExpr)
	return ok && selector.Sel.Name == "Context" && g.importPath(file, types.ExprString(selector.X)) == "context"
}

// spell writes a type for the generated file, whose imports may have other names. It changes typ to do so.
func (g *generator) spell(file *ast.File, typ ast.Expr) string {
	var visit func(ast.Node) bool
	visit = func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.Field:
			ast.Inspect(n.Type, visit)
		case *ast.SelectorExpr:
			if from := g.importPath(file, types.ExprString(n.X)); from != "" {
				n.X = &ast.Ident{NamePos: n.Pos(), Name: g.use(from, types.ExprString(n.X))}
			} else {
				g.errorf(n.Pos(), "no import is named %s", types.ExprString(n.X))
			}
		case *ast.Ident:
			if !g.taken[n.Name] && types.Universe.Lookup(n.Name) == nil {
				g.errorf(n.Pos(), "%s is not declared in this package, and skillgen does not follow dot imports", n.Name)
			}
		default:
			return true
		}
		return false
	}
	ast.Inspect(typ, visit)
	var text strings.Builder
	if err := format.Node(&text, g.positions, typ); err != nil {
		g.errorf(typ.Pos(), "%v", err)
	}
	return text.String()
}

// importPath gives the path of the package that a file knows by this name, or "".
func (g *generator) importPath(file *ast.File, name string) string {
	var unnamed []string
	for _, spec := range file.Imports {
		from := strings.Trim(spec.Path.Value, "\"`")
		if spec.Name != nil && spec.Name.Name == name {
			return from
		} else if spec.Name == nil {
			unnamed = append(unnamed, from)
		}
	}
	for _, from := range unnamed {
		if path.Base(from) == name {
			return from
		}
	}
	// A package's name need not be the end of its path, and only the go command knows it.
	list := exec.Command("go", append([]string{"list", "-e", "-find", "-f", "{{.Name}} {{.ImportPath}}", "--"}, unnamed...)...)
	list.Dir = g.dir
	out, _ := list.Output() // what it could not find is reported by the caller
	for line := range strings.Lines(string(out)) {
		if from, ok := strings.CutPrefix(line, name+" "); ok {
			return strings.TrimSpace(from)
		}
	}
	return ""
}

// use imports a package into the generated file, and gives its name there.
func (g *generator) use(from, name string) string {
	if g.imports[from] == "" {
		g.imports[from] = g.fresh(name)
	}
	return g.imports[from]
}

// fresh gives a name that hides nothing of the package.
func (g *generator) fresh(wanted string) string {
	name := wanted
	for n := 2; g.taken[name]; n++ {
		name = wanted + strconv.Itoa(n)
	}
	g.taken[name] = true
	return name
}
