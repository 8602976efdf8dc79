// Package internal_test holds the whole module to the rules of docs/architecture.md.
package internal_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/orchard/orchard/"

// layers go from the bottom up. A package may import its own group, and any in a lower layer.
var layers = [][]string{
	{"internal/lru", "internal/prepared", "internal/text", "internal/pdf"},
	{"internal/core"},
	{"compiler", "internal/secret", "internal/store", "internal/provider", "internal/document"},
	{"internal/tool/resident", "internal/transcript"},
	{"internal/tool/toolenv"},
	{"packs/skill"},
	{"internal/tool"},
	{"packs", "internal/node/telemetry", "internal/node/home"},
	{"workflows", "activities"},
	{"internal/runs"},
	{"internal/triggers", "internal/casetest"},
	{"internal/node"},
	{"internal/service"},
	{"internal/api"},
	{"cmd", "worker"},
	{"examples", "e2e", "scripts", "internal/testkit"},
}

// place gives a folder's group, which is the longest that it lies in, and the group's layer.
func place(folder string) (group string, layer int) {
	for i, groups := range layers {
		for _, g := range groups {
			if strings.HasPrefix(folder+"/", g+"/") && len(g) > len(group) {
				group, layer = g, i
			}
		}
	}
	return group, layer
}

// sources parses every Go file of the module but the tests, by its slash path from the root.
func sources(t *testing.T) map[string]*ast.File {
	files := map[string]*ast.File{}
	err := filepath.WalkDir("..", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && name != ".." && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return filepath.SkipDir
		case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
			files[strings.TrimPrefix(filepath.ToSlash(name), "../")], err = parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		}
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d source files: %v", len(files), err)
	}
	return files
}

func TestImportsPointDown(t *testing.T) {
	for name, file := range sources(t) {
		group, layer := place(path.Dir(name))
		if group == "" {
			t.Errorf("%s is in no layer", name)
		}
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if strings.HasPrefix(imported, "go.temporal.io/") && (group == "compiler" || group == "internal/core") {
				t.Errorf("%s imports Temporal", name)
			}
			if strings.HasPrefix(imported, "go.temporal.io/server") && path.Dir(name) != "internal/node/embedded/server" {
				t.Errorf("%s links the Temporal server, which takes minutes to build", name)
			}
			folder, ours := strings.CutPrefix(imported, module)
			other, otherLayer := place(folder)
			if ours && other != group && otherLayer >= layer {
				t.Errorf("%s imports %s, which is not below it", name, folder)
			}
		}
	}
}

// So that whoever adds an effect is shown each place that must deal with it.
func TestEverySwitchOnAnEffectsKindIsWhole(t *testing.T) {
	files := sources(t)
	var kinds []string
	for node := range ast.Preorder(files["internal/core/effect/kind.go"]) {
		if spec, ok := node.(*ast.ValueSpec); ok {
			kinds = append(kinds, spec.Names[0].Name)
		}
	}
	switches := 0
	for name, file := range files {
		for node := range ast.Preorder(file) {
			handled := kindsHandled(node)
			if len(handled) == 0 {
				continue
			}
			switches++
			for _, kind := range kinds {
				if !slices.Contains(handled, kind) {
					t.Errorf("a switch in %s has no case for effect.%s", name, kind)
				}
			}
		}
	}
	if len(kinds) == 0 || switches == 0 {
		t.Fatalf("found %d kinds and %d switches", len(kinds), switches)
	}
}

func kindsHandled(node ast.Node) (kinds []string) {
	choice, ok := node.(*ast.SwitchStmt)
	if !ok {
		return nil
	}
	for _, clause := range choice.Body.List {
		for _, label := range clause.(*ast.CaseClause).List {
			if kind, ok := strings.CutPrefix(types.ExprString(label), "effect.Kind"); ok {
				kinds = append(kinds, "Kind"+kind)
			}
		}
	}
	return kinds
}
