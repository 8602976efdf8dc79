// Package ast defines the syntax tree.
package ast

import (
	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/compiler/internal/token"
)

// Node is anything with a place in the source.
type Node interface{ Range() source.Span }

// Members are the declarations of a file or an agent, each kind in source order.
type Members struct {
	Uses      []*Use
	Constants []*Param // only of a file
	Records   []*RecordDecl
	Enums     []*EnumDecl
	Procs     []*Proc
	Configs   []*Config
	States    []*Param
	Handlers  []*Proc
}

// File is a parsed source file.
type File struct {
	Members
	Agents []*Agent
}

// Agent is `agent Name { ... }`.
type Agent struct {
	Name *Ident
	Members
}

// Config is a model, memory, persona, knowledge or policy block. A nested block is a field holding a Map.
type Config struct {
	Name   *Ident
	Label  *Ident // of `model cheap { ... }`, or nil
	Fields []*Field
}

// UseKind tells the forms of `use` apart.
type UseKind uint8

// The forms of `use`.
const (
	UsePack UseKind = iota
	UseMCP
	UseEnv
	UseImport
)

// Use is a `use` line.
type Use struct {
	source.Span
	Kind    UseKind
	Name    *Ident // the pack, or the alias
	Target  Expr   // the server, or the path
	Options []*Field
}

// RecordDecl is `type Name { ... }`.
type RecordDecl struct {
	Name   *Ident
	Fields []*Param
}

// EnumDecl is `enum Name { ... }`.
type EnumDecl struct {
	Name     *Ident
	Variants []*Variant
}

// Variant is one case of an enum.
type Variant struct {
	Name    *Ident
	Payload []*Param
}

// Param is `name: Type = default`: a parameter, a record field or a state variable.
type Param struct {
	Name    *Ident
	Type    *Type // nil only in a lambda or a constant
	Default Expr

	Annotations []*Annotation // of a record's field
}

// Type is a written type.
type Type struct {
	source.Span
	Module   *Ident // of lib.Name
	Name     *Ident
	Args     []*Type
	Optional bool
}

// Annotation is `@name(args)`.
type Annotation struct {
	Name *Ident
	Args []*Field
}

// Proc is a fn, a tool, a skill or a handler.
type Proc struct {
	Kind        token.Kind // Fn, Tool, Skill or On
	Name        *Ident
	Annotations []*Annotation
	Params      []*Param
	Result      *Type
	Schedule    []*Field // the arguments of `on schedule`
	Watch       Expr     // the folder of `on file`
	Body        *Block
	Assigned    map[string]bool // the names at the root of its assignments
	Broken      bool            // the body has a syntax error
}
