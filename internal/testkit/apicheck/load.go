package apicheck

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// API is what a module lets other modules import.
type API struct {
	module   string
	packages map[string]*types.Package // by import path
}

// Load compiles the module in a folder, and reads the compiler's description of each package that others can import.
func Load(dir string) (*API, error) {
	own, err := list(dir, "-f", "{{if .GoFiles}}{{.Module.Path}} {{.Name}} {{.ImportPath}}{{end}}", "./...")
	if err != nil {
		return nil, err
	}
	api := &API{packages: map[string]*types.Package{}}
	var public []string
	for _, line := range own {
		fields := strings.Fields(line)
		module, name, path := fields[0], fields[1], fields[2]
		api.module = module
		if name != "main" && !isInternal(path) {
			public = append(public, path)
		}
	}

	compiled, err := list(dir, append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...)
	if err != nil {
		return nil, err
	}
	exportFiles := map[string]string{}
	for _, line := range compiled {
		path, file, _ := strings.Cut(line, " ")
		exportFiles[path] = file
	}
	reader := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exportFiles[path]) })
	for _, path := range public {
		if api.packages[path], err = reader.Import(path); err != nil {
			return nil, err
		}
	}
	return api, nil
}

// list gives the lines that go list prints.
func list(dir string, args ...string) ([]string, error) {
	var complaint strings.Builder
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir, cmd.Stderr = dir, &complaint
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list in %s: %w\n%s", dir, err, &complaint)
	}
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' }), nil
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

func (a *API) owns(p *types.Package) bool {
	return p != nil && strings.HasPrefix(p.Path()+"/", a.module+"/")
}
