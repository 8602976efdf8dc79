package service

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/value"
)

// Batch is what loading several files gave.
type Batch struct {
	Programs []*Program // those that have an agent and no error
	Messages []string
	Broken   bool
	Folders  []string // those in which a change may matter

	fileOf map[string]string // by agent
}

// Scan loads every .orch file in and below dir, passing over hidden names.
func (s *Service) Scan(dir string) (*Batch, error) {
	if _, err := ExistingFolder(dir); err != nil {
		return nil, err
	}
	found := &Batch{fileOf: map[string]string{}}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(dir, filepath.FromSlash(name))
		passedOver := name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules")
		switch {
		case err != nil && name == ".":
			return err
		case err != nil:
			found.note("warning: passing over %s: %v", path, err)
		case entry.IsDir() && passedOver:
			return fs.SkipDir
		case entry.IsDir() && name != "." && isCustomBuild(path):
			found.note("passing over %s, whose main.go makes it a build of its own", path)
			return fs.SkipDir
		case entry.IsDir():
			found.Folders = append(found.Folders, path)
		case !passedOver && filepath.Ext(name) == ".orch":
			found.add(path, s.Load(path))
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", dir, err)
	}
	if len(found.Programs) == 0 && !found.Broken {
		found.note("warning: there is no agent in %s", dir)
	}
	return found, nil
}

// isCustomBuild reports whether a folder builds an orch of its own, whose packs this one may lack.
func isCustomBuild(dir string) bool {
	main, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, "main.go"), nil, parser.ImportsOnly)
	return err == nil && slices.ContainsFunc(main.Imports, func(imported *ast.ImportSpec) bool {
		return imported.Path.Value == `"github.com/orchard/orchard/cmd/cli"`
	})
}

// LoadForDeploy loads files that must each have an agent that a worker can run.
func (s *Service) LoadForDeploy(paths []string) *Batch {
	found := &Batch{fileOf: map[string]string{}}
	for _, path := range paths {
		loaded := s.Load(path)
		found.add(path, loaded)
		switch p := loaded.Program; {
		case p == nil:
		case len(p.Agents) == 0:
			found.fail("%s has no agent to deploy", path)
		default:
			// Only a missing price is sure to fail on a worker too, whose variables are not ours.
			if refused, ok := errors.AsType[*value.Error](p.CheckPrices()); ok && refused.Kind == "policy" {
				found.fail("%s: %s", path, refused.Error())
			}
		}
	}
	return found
}

func (b *Batch) add(path string, loaded Loaded) {
	b.Messages = append(b.Messages, loaded.Messages()...)
	switch p := loaded.Program; {
	case p == nil:
		b.Broken = true
	case len(p.Agents) == 0:
	case b.fileOf[p.Agent()] != "":
		b.fail("%s and %s both have the agent %s", b.fileOf[p.Agent()], path, p.Agent())
	default:
		b.fileOf[p.Agent()] = path
		b.Programs = append(b.Programs, p)
		for _, file := range p.Files {
			b.Folders = append(b.Folders, filepath.Dir(filepath.Join(filepath.Dir(path), filepath.FromSlash(file))))
		}
	}
}

func (b *Batch) note(format string, args ...any) {
	b.Messages = append(b.Messages, fmt.Sprintf(format, args...))
}

func (b *Batch) fail(format string, args ...any) {
	b.Broken = true
	b.note("error: "+format, args...)
}
