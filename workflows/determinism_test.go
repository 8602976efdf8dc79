package workflows_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/orchard/orchard/"

// isDeterministic tells the packages that a replay runs. They may import only each other and what is listed below.
func isDeterministic(path string) bool {
	return path == module+"workflows" || strings.HasPrefix(path, module+"internal/core/")
}

// pure has the packages that may be used whole. The cache is keyed by content, so it cannot change a run.
var pure = strings.Fields(`bytes cmp errors iter math math/big math/bits reflect regexp regexp/syntax slices sort strconv strings
	crypto/sha256 encoding/base64 encoding/binary encoding/hex encoding/json path unicode unicode/utf8 unicode/utf16
	embed fmt io maps net/url time unsafe github.com/santhosh-tekuri/jsonschema/v5
	go.temporal.io/api/common/v1 go.temporal.io/api/enums/v1 go.temporal.io/sdk/converter go.temporal.io/sdk/interceptor go.temporal.io/sdk/temporal go.temporal.io/sdk/workflow
	` + module + "internal/lru")

// impure has what the packages above offer that differs from one replay to the next.
var impure = strings.Fields(`time.Now time.Since time.Until time.Sleep time.After time.AfterFunc time.Tick time.NewTimer
	time.NewTicker time.Local time.LoadLocation fmt.Print fmt.Printf fmt.Println fmt.Scan fmt.Scanf fmt.Scanln io.Pipe
	maps.All maps.Keys maps.Values reflect.MapRange reflect.MapKeys`)

type listedPackage struct {
	ImportPath, Dir, Export string
	GoFiles                 []string
}

func listPackages(t *testing.T) map[string]listedPackage {
	cmd := exec.Command("go", "list", "-export", "-deps", "-json=ImportPath,Dir,Export,GoFiles", ".", "../internal/core/...")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	must(t, err)
	packages := map[string]listedPackage{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listedPackage
		must(t, decoder.Decode(&p))
		packages[p.ImportPath] = p
	}
	return packages
}

// breaches lists what in a package's files could make two replays differ.
func breaches(t *testing.T, packages map[string]listedPackage, paths ...string) (found []string) {
	fset := token.NewFileSet()
	var files []*ast.File
	for _, path := range paths {
		file, err := parser.ParseFile(fset, path, nil, parser.ParseComments)
		must(t, err)
		files = append(files, file)
	}
	info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}}
	exports := func(path string) (io.ReadCloser, error) { return os.Open(packages[path].Export) }
	_, err := (&types.Config{Importer: importer.ForCompiler(fset, "gc", exports)}).Check("checked", fset, files, info)
	must(t, err)
	for _, file := range files {
		excused := map[int]bool{}
		for _, group := range file.Comments {
			for _, comment := range group.List {
				if line := fset.Position(comment.Pos()).Line; strings.HasPrefix(comment.Text, "//workflowcheck:ignore") {
					excused[line], excused[line+1] = true, true
				}
			}
		}
		for node := range ast.Preorder(file) {
			if what, at := breach(info, node), fset.Position(node.Pos()); what != "" && (!excused[at.Line] || !strings.Contains(what, "map")) {
				found = append(found, fmt.Sprintf("%s: %s", at, what))
			}
		}
	}
	return found
}

func breach(info *types.Info, node ast.Node) string {
	switch node := node.(type) {
	case *ast.ImportSpec:
		path := strings.Trim(node.Path.Value, `"`)
		if !slices.Contains(pure, path) && !isDeterministic(path) {
			return "imports " + path
		}
	case *ast.BinaryExpr:
		if t := info.TypeOf(node.X); t != nil && t.String() == module+"internal/core/rules.Version" {
			return "compares versions, where it should ask for a rule"
		}
	case *ast.GoStmt:
		return "starts a goroutine"
	case *ast.SelectStmt:
		return "selects"
	case *ast.ChanType:
		return "has a Go channel"
	case *ast.RangeStmt:
		if _, isMap := info.TypeOf(node.X).Underlying().(*types.Map); isMap {
			return "ranges over a map"
		}
	case *ast.Ident:
		if used := info.Uses[node]; used != nil && used.Pkg() != nil && slices.Contains(impure, used.Pkg().Path()+"."+used.Name()) {
			return "uses " + used.Pkg().Path() + "." + used.Name()
		}
	}
	return ""
}

func TestDeterminism(t *testing.T) {
	packages := listPackages(t)
	for _, p := range packages {
		if !isDeterministic(p.ImportPath) {
			continue
		}
		var paths []string
		for _, file := range p.GoFiles {
			paths = append(paths, filepath.Join(p.Dir, file))
		}
		for _, found := range breaches(t, packages, paths...) {
			t.Error(found)
		}
	}

	path := filepath.Join(t.TempDir(), "bad.go")
	must(t, os.WriteFile(path, []byte(`package bad
import (_ "os"; "time"; "`+module+`internal/core/rules")
func f(m map[int]int, v rules.Version) {
	_ = v > 1
	go time.Now()
	for range m {}
	//workflowcheck:ignore
	for range m {}
	select {}
}`), 0o600))
	if found := breaches(t, packages, path); len(found) != 6 {
		t.Errorf("of six breaches, the guard finds %q", found)
	}
}
