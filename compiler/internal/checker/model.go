// Package checker resolves names, checks types, effects and configuration, and
// records what lowering needs to know.
package checker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// Module is a parsed file.
type Module struct {
	Source  *source.File
	Tree    *ast.File // nil if it could not be parsed
	Index   int       // in Program.Files
	Name    string    // there
	Dir     string    // its folder, as Program.Files are written
	Imports map[*ast.Use]*Module

	Agents   []*Agent
	Fns      []*Proc
	EnvFiles []string
	names    *namespace
}

// Agent is a checked agent. Config lacks only its Tools and Handlers.
type Agent struct {
	Config    ir.Agent
	Module    *Module
	Procs     []*Proc
	Handlers  []*Proc
	States    []*Symbol
	Env       []string // read by its configuration
	workspace *ast.Use
	EnvFiles  []string

	names       *namespace
	packTools   map[string]*Symbol
	mcp         map[string]bool
	limits      budgetLimits
	hasModel    bool
	unknownPack bool
}

// Proc is a checked procedure or handler. Func lacks its code, slots, parameters and agent.
type Proc struct {
	Func    ir.Func
	Handler ir.Handler
	Decl    *ast.Proc
	Module  *Module
	Agent   *Agent // nil at file level
	Params  []*Param

	uses      []*Proc // that its code names
	delegates bool
}

// Param is a parameter, a record's field or a state variable.
type Param struct {
	ir.Field
	decl      *ast.Param
	labelOnly bool
	folding   foldState
	broken    bool // its default has an error, which has been reported

	// caller is the strictest procedure that calls this parameter's value, and
	// passedBy are the parameters whose values are handed on to this one.
	caller   *Proc
	passedBy []*Param
}

// Fields returns params as the IR holds them.
func Fields(params []*Param) (fields []ir.Field) {
	for _, p := range params {
		fields = append(fields, p.Field)
	}
	return fields
}

// signature is a list of parameters or fields, indexed by name.
type signature struct {
	params   []*Param
	index    map[string]int
	required int
}

func newSignature(params []*Param) *signature {
	s := &signature{params: params, index: make(map[string]int, len(params))}
	for i, p := range params {
		s.index[p.Name] = i
		if p.Required() {
			s.required++
		}
	}
	return s
}

func (s *signature) names() (names []string) {
	for _, p := range s.params {
		names = append(names, p.Name)
	}
	return names
}

// SymbolKind says what a name stands for.
type SymbolKind uint8

// The kinds of symbol.
const (
	Local SymbolKind = iota
	State
	AllState // `state` or `this` alone
	Procedure
	Variant
	PackTool
	MCPTool
	Builtin
	EnvVar
	Constant
	record
	enum
	module
	server              // an MCP alias
	namespaceOfBuiltins // env, http or run
	unresolved          // already reported
)

// Symbol is what a name, or a dotted name, stands for.
type Symbol struct {
	Kind     SymbolKind
	Name     string
	Captured bool       // Local: a lambda or a task uses it
	Field    *Param     // State, Constant, or a Local that is a procedure's parameter
	Proc     *Proc      // Procedure
	Enum     string     // Variant: empty if several enums have it
	Builtin  ir.Builtin // Builtin
	Tool     *ir.Tool   // PackTool
	Def      int        // of a record type, in Program.Types

	at       source.Span
	facts    facts
	sig      *signature // nil if its arguments are not known
	variants []*Symbol  // of an enum
	byName   map[string]*Symbol
	module   *Module

	frame                     *frame
	constant, annotated, read bool
	interpolated              bool // bound to a string with holes
}

// Type gives the type that is written for a variable, that of a constant or a variant, or that of a builtin's result.
func (s *Symbol) Type() ir.Type { return s.facts.Type }

// Params returns the parameters of something callable, or a record's fields.
func (s *Symbol) Params() []*Param {
	if s.sig == nil {
		return nil
	}
	return s.sig.params
}

// Capture is an outer variable that a lambda or a task uses.
type Capture struct {
	Symbol *Symbol
	// Shared is false when a task only reads the variable itself, so that a copy will do.
	Shared bool
}

// Template is a string literal rewritten so that each hole stays plain data.
type Template struct {
	Texts   []string
	Escapes []value.Escape
}

// Info is what the checker learned.
type Info struct {
	Types []ir.TypeDef
	// Symbols has each name that is bound or read, each dotted name that is
	// resolved here, the variant of each pattern, and the type of each record literal.
	Symbols map[ast.Node]*Symbol
	// Positions gives the parameter for each argument of a call, or each field of a record literal.
	Positions map[*ast.Field]int
	Captures  map[ast.Node][]Capture // by lambda, spawn or parallel branch
	GenTypes  map[ast.Expr]ir.Type   // by gen, ask or receive that has an `as`
	Templates map[*ast.String]Template
	ToolNames map[ast.Expr]string // the items of a delegate's `tools`
	Words     map[ast.Expr]string // bare words that stand for themselves, such as a model's name
	Jumps     map[*ast.Loop]bool  // loops that have a break or a continue
}

// Options is what the checker needs from outside the source.
type Options struct {
	Packs []ir.Pack
	// ReadText reads a file that a module names.
	ReadText func(from *Module, path string) (string, error)
	// FilesOptional makes a mock script or knowledge file that cannot be read a warning.
	FilesOptional bool
	// Notes, if set, is filled in for an editor.
	Notes *Notes
}

type checker struct {
	*Info
	opts  Options
	defs  []*Symbol // records and enums, as in Types
	file  *source.File
	mod   *Module
	agent *Agent // whose names are visible; at file level the first
	body

	fileType *Symbol // nil until the program uses it
	defaults []pendingDefault
	handoffs []handoff
	breaches map[breach]bool
	walked   map[*ast.Lambda]facts // the list whose items a lambda is given
}

// Check checks modules, each of which must come after those it imports, so that the main one is last, and reports to their sources.
func Check(modules []*Module, opts Options) *Info {
	c := &checker{opts: opts, breaches: map[breach]bool{}, walked: map[*ast.Lambda]facts{}, Info: &Info{
		Symbols: make(map[ast.Node]*Symbol, likelyNames(modules)), Positions: map[*ast.Field]int{}, Captures: map[ast.Node][]Capture{},
		GenTypes: map[ast.Expr]ir.Type{}, Templates: map[*ast.String]Template{},
		ToolNames: map[ast.Expr]string{}, Words: map[ast.Expr]string{}, Jumps: map[*ast.Loop]bool{},
	}}
	for _, m := range modules {
		if m.Tree != nil {
			c.module(m)
		}
	}
	c.checkHandoffs()
	warnSharedState(modules)
	checkImportedWorkspaces(modules)
	warnSharedFiles(modules[len(modules)-1])
	for _, def := range c.defs {
		t := ir.TypeDef{Name: def.Name, Fields: Fields(def.Params()), IsFile: def == c.fileType}
		for _, v := range def.variants {
			t.Variants = append(t.Variants, ir.Variant{Name: v.Name, Payload: Fields(v.Params())})
		}
		c.Types = append(c.Types, t)
	}
	return c.Info
}

// likelyNames guesses how many names the modules use, so that their table need not grow step by step.
func likelyNames(modules []*Module) (names int) {
	const bytesPerName = 16
	for _, m := range modules {
		names += len(m.Source.Text) / bytesPerName
	}
	return names
}

func (c *checker) errorf(at ast.Node, format string, args ...any) {
	c.file.Error(at.Range(), fmt.Sprintf(format, args...), "")
}

func (c *checker) hintf(at ast.Node, hint, format string, args ...any) {
	c.file.Error(at.Range(), fmt.Sprintf(format, args...), hint)
}

// suggest gathers candidates only while the file may still spend work on hints.
func (c *checker) suggest(name string, candidates func() []string) string {
	if !c.file.CanSuggest() {
		return ""
	}
	return c.file.Suggest(name, candidates())
}

// oneOf hints at the nearest of a few choices, or else lists them.
func (c *checker) oneOf(name string, choices []string) string {
	if len(choices) == 0 {
		return ""
	}
	return cmp.Or(c.file.Suggest(name, choices), "expected one of: "+strings.Join(choices, ", "))
}

func keys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
