// Package assist answers an editor's questions about a program that may be half typed.
package assist

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/infer"
	"github.com/orchard/orchard/compiler/internal/load"
	"github.com/orchard/orchard/compiler/internal/parser"
	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/internal/core/ir"
)

// Workspace is where a program's files and packs come from.
type Workspace struct {
	Packs    []ir.Pack
	ReadFile func(path string) ([]byte, error)
}

// Check gives the file at path and its imports, each with the problems that `orch check` reports.
func (w Workspace) Check(path string) ([]*source.File, error) {
	program, err := w.load(path, load.Options{Parse: parser.Parse})
	if err != nil {
		return nil, err
	}
	var files []*source.File
	for _, m := range program.Modules {
		files = append(files, m.Source)
	}
	return files, nil
}

func (w Workspace) load(path string, opts load.Options) (*load.Program, error) {
	opts.ReadFile, opts.SkipPDFs = w.ReadFile, true
	opts.Checker.Packs, opts.Checker.FilesOptional = w.Packs, true
	return load.Check(path, opts)
}

// View is what could be read of one file, with its imports.
type View struct {
	// Outline has the file's declarations, in source order.
	Outline []*Item

	main  *checker.Module
	info  *checker.Info
	types infer.Table
	notes *checker.Notes
	packs []ir.Pack
	// expected are the words that the parser or the checker would take in place of the cursor.
	expected []string
	// names has each name in the file, by its place.
	names map[source.Span]*ast.Ident

	byName   map[*ast.Ident]*Item // each declaration of the program
	bySymbol map[*checker.Symbol]*Item
	records  map[int]*Item // by ir.Type's Def
}

// View reads the file at path.
func (w Workspace) View(path string) (*View, error) {
	v := &View{
		packs:    w.Packs,
		types:    infer.Table{},
		notes:    &checker.Notes{Cursor: cursor, Mentions: map[ast.Node]*checker.Symbol{}},
		byName:   map[*ast.Ident]*Item{},
		bySymbol: map[*checker.Symbol]*Item{},
		records:  map[int]*Item{},
		names:    map[source.Span]*ast.Ident{},
	}
	program, err := w.load(path, load.Options{Parse: v.parse, Types: v.types, Checker: checker.Options{Notes: v.notes}})
	if err != nil {
		return nil, err
	}
	v.main, v.info = program.Modules[0], program.Info
	v.Outline = v.declareFile(v.main)
	walk(v.main.Tree, func(path []any) {
		if name, ok := path[len(path)-1].(*ast.Ident); ok {
			v.names[name.Span] = name
		}
	})
	for _, imported := range program.Modules[1:] {
		v.declareFile(imported)
	}
	return v, nil
}

func (v *View) parse(file *source.File) *ast.File {
	file.OnSuggest = func(name string, candidates []string) {
		if name == cursor {
			v.expected = append(v.expected, candidates...)
		}
	}
	return parser.Salvage(file)
}

// Kind says what an Item is.
type Kind uint8

// The kinds of item.
const (
	Keyword Kind = iota
	Key          // of configuration, or a label, or one of a setting's choices
	Variable
	Constant
	Function
	Method
	Field
	Record
	Enum
	Variant
	Module // an import, a pack or an MCP server
	Agent
	Handler
	Block // of configuration
)

// Item is something that has a name.
type Item struct {
	Name      string
	Kind      Kind
	Signature string // in Orchard's syntax
	Doc       string // plain text

	File     *source.File // nil for what is built in
	At       source.Span  // its name
	Extent   source.Span  // from its name to the end of its last part
	Children []*Item      // members, fields or variants

	params []*Item
	leads  *source.File // of an import
}

// Definition gives the place to go to for the item, which for an import is its file. The file is nil if there is none.
func (i *Item) Definition() (*source.File, source.Span) {
	if i.leads != nil {
		return i.leads, source.Span{}
	}
	return i.File, i.At
}

func named(items []*Item, name string) *Item {
	for _, item := range items {
		if item.Name == name {
			return item
		}
	}
	return nil
}
