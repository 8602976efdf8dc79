// Package load reads a main file and its imports, and checks them.
package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/infer"
	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/internal/pdf"
)

const (
	maxFiles = 1000
	// maxTextBytes is the size of the largest mock script or knowledge file.
	maxTextBytes = 16 << 20
)

// Options adjusts Check.
type Options struct {
	Home string // as for pdf.Read
	// SkipPDFs takes each PDF as empty, since reading one is too slow to do at each keystroke.
	SkipPDFs bool
	// Checker lacks only ReadText.
	Checker checker.Options
	// ReadFile may be nil, which means Regular.
	ReadFile func(path string) ([]byte, error)
	Parse    func(*source.File) *ast.File
	// Types, if set, is filled in with the inferred types.
	Types infer.Table
}

// Program is a checked program. Each module's source has its problems.
type Program struct {
	Modules []*checker.Module // the main file first
	Names   []string          // of Modules, from the main file's folder
	Info    *checker.Info
}

// Check fails only if the main file cannot be read.
func Check(main string, opts Options) (*Program, error) {
	l := &loader{root: absolute(filepath.Dir(main)), readFile: opts.ReadFile, parse: opts.Parse, home: opts.Home, skipPDFs: opts.SkipPDFs, byName: map[string]*checker.Module{}}
	if l.readFile == nil {
		l.readFile = Regular
	}
	if _, err := l.load(main); err != nil {
		return nil, err
	}
	opts.Checker.ReadText = l.readText
	info := checker.Check(l.finished, opts.Checker)
	infer.Check(l.finished, info, opts.Types)
	return &Program{Modules: l.modules, Names: l.names, Info: info}, nil
}

// loader reads a main file and its imports.
type loader struct {
	root     string // the main file's folder
	readFile func(string) ([]byte, error)
	parse    func(*source.File) *ast.File
	home     string // Options.Home
	skipPDFs bool

	modules  []*checker.Module // the main file first
	names    []string          // of modules, from root
	byName   map[string]*checker.Module
	open     []string          // the chain of imports being loaded
	finished []*checker.Module // each after those it imports
}

func absolute(file string) string {
	if abs, err := filepath.Abs(file); err == nil {
		return abs
	}
	return file
}

func (l *loader) load(file string) (*checker.Module, error) {
	name, err := filepath.Rel(l.root, absolute(file))
	if err != nil {
		return nil, err
	}
	name = filepath.ToSlash(name)
	if i := slices.Index(l.open, name); i >= 0 {
		return nil, fmt.Errorf("import cycle: %s -> %s", strings.Join(l.open[i:], " -> "), name)
	}
	if m := l.byName[name]; m != nil {
		return m, nil
	}
	if len(l.modules) == maxFiles {
		return nil, fmt.Errorf("too many imports: the limit is %d files", maxFiles)
	}
	data, err := l.read(file, source.MaxBytes)
	if err != nil {
		return nil, err
	}
	text, readable := source.NewFile(file, data)
	m := &checker.Module{Source: text, Index: len(l.modules), Name: name, Dir: path.Dir(name), Imports: map[*ast.Use]*checker.Module{}}
	l.modules, l.names, l.byName[name] = append(l.modules, m), append(l.names, name), m
	if readable {
		m.Tree = l.parse(text)
	}
	if m.Tree != nil {
		l.open = append(l.open, name)
		l.loadImports(m, m.Tree.Uses)
		for _, a := range m.Tree.Agents {
			l.loadImports(m, a.Uses)
		}
		l.open = l.open[:len(l.open)-1]
	}
	l.finished = append(l.finished, m)
	return m, nil
}

func (l *loader) loadImports(m *checker.Module, uses []*ast.Use) {
	for _, u := range uses {
		if u.Kind != ast.UseImport {
			continue
		}
		name, plain := ast.Plain(u.Target)
		if !plain {
			m.Source.Error(u.Target.Range(), "the path of an import cannot be interpolated", "")
		} else if imported, err := l.load(beside(m, name)); err != nil {
			m.Source.Error(u.Target.Range(), fmt.Sprintf("cannot import %q: %v", name, err), "")
		} else {
			m.Imports[u] = imported
		}
	}
}

// beside resolves a path that a module names.
func beside(m *checker.Module, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(m.Source.Path), filepath.FromSlash(name))
}

// readText reads a mock script or a knowledge file by the same rules of encoding as source. Of a PDF it gives the text.
func (l *loader) readText(from *checker.Module, name string) (string, error) {
	data, err := l.read(beside(from, name), maxTextBytes)
	if err != nil {
		return "", err
	}
	if pdf.Is(data) {
		if l.skipPDFs {
			return "", nil
		}
		return pdf.Text(context.Background(), data, l.home)
	}
	text, readable := source.NewFile(name, data)
	if !readable {
		return "", errors.New(text.Problems[0].Message)
	}
	return text.Text, nil
}

func (l *loader) read(file string, limit int) ([]byte, error) {
	data, err := l.readFile(file)
	if pathErr := (*fs.PathError)(nil); errors.As(err, &pathErr) {
		return nil, pathErr.Err // the diagnostic names the file already
	}
	if len(data) > limit {
		return nil, fmt.Errorf("it is too large: the limit is %d MiB", limit>>20)
	}
	return data, err
}

// Regular reads a file, up to one byte past the largest limit. It looks before it opens, since opening a FIFO blocks.
func Regular(file string) ([]byte, error) {
	info, err := os.Stat(file)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, errors.New("it is a directory")
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	}
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, maxTextBytes+1))
	return data, errors.Join(err, f.Close())
}
