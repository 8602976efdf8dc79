// Package ir defines a compiled Orchard program: plain data, linear code, and
// everything that a run needs from the source folder.
package ir

import (
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/value"
)

// Version is the format of stored IR. Decode upgrades an older one.
const Version = 2

// Program is a main file with its imports. It holds no absolute path, so the
// same source gives the same bytes anywhere.
type Program struct {
	Version  int           `json:"version"`
	Files    []string      `json:"files"`            // slash paths from the main file's folder; the main file first
	Agents   []Agent       `json:"agents,omitempty"` // the one that runs, then imported ones; none in a library
	Funcs    []Func        `json:"funcs,omitempty"`
	Types    []TypeDef     `json:"types,omitempty"`
	States   []State       `json:"states,omitempty"` // of all agents
	Consts   []value.Value `json:"consts,omitempty"`
	Lists    [][]string    `json:"lists,omitempty"` // labels and field names
	Places   []Place       `json:"places,omitempty"`
	GenTypes []Type        `json:"gen_types,omitempty"`
	Env      []string      `json:"env,omitempty"` // every env.NAME in code and configuration, sorted
	// CapsSpend is set when a budget or a delegation has a cap on spend.
	CapsSpend bool     `json:"caps_spend,omitempty"`
	EnvFiles  []string `json:"env_files,omitempty"` // from `use env`, as Files are; none means an optional .env.local
}

// FuncKind tells what a function was written as.
type FuncKind string

// The kinds of function.
const (
	FuncFn      FuncKind = "fn"
	FuncTool    FuncKind = "tool"
	FuncSkill   FuncKind = "skill"
	FuncHandler FuncKind = "handler"
	FuncLambda  FuncKind = "lambda" // also wraps a pack tool, builtin or variant used as a value
	FuncThunk   FuncKind = "thunk"  // the body of a spawn or a parallel branch
)

// Func is a procedure, handler or lambda. Its slots hold the parameters, then
// the captured cells, then its locals. Its code ends in OpReturn.
type Func struct {
	Name     string   `json:"name"` // a handler's is its trigger: start, message, schedule or file
	Kind     FuncKind `json:"kind"`
	Agent    int      `json:"agent"` // whose model, packs and memory it uses; -1 outside any agent
	File     int      `json:"file"`
	Line     int      `json:"line"`
	Params   []Field  `json:"params,omitempty"`
	Result   Type     `json:"result"`
	Captures []int32  `json:"captures,omitempty"` // slots of the enclosing function that hold cells
	Slots    int      `json:"slots"`

	Description string `json:"description,omitempty"`
	Hidden      bool   `json:"hidden,omitempty"`      // @expose(false)
	TimeoutMS   int64  `json:"timeout_ms,omitempty"`  // @timeout
	Unsafe      bool   `json:"unsafe,omitempty"`      // @unsafe
	Preapproved bool   `json:"preapproved,omitempty"` // @unsafe(approve: false)

	Code Code `json:"code"`
}

// ToolName is the name under which a model sees a tool or skill.
func (f *Func) ToolName() string {
	if f.Kind == FuncSkill {
		return "skill_" + f.Name
	}
	return f.Name
}

// Code is instructions, with the source position of each.
type Code struct {
	Instrs    []Instr
	Positions []Pos
}

// Pos is a line and a column in code points, both from 1.
type Pos struct{ Line, Col int32 }

// Where gives "file:line" for an instruction.
func (p *Program) Where(f *Func, pc int) string {
	return fmt.Sprintf("%s:%d", p.Files[f.File], f.Code.Positions[pc].Line)
}

// Root tells where a Place's variable lives.
type Root string

// The roots.
const (
	RootSlot  Root = "slot"
	RootCell  Root = "cell"
	RootState Root = "state"
)

// Place is the target of an assignment through Keys indexes and fields, which
// may be none. The variable is read only after the right side is known, so that
// concurrent branches lose no update.
type Place struct {
	Root     Root   `json:"root"`
	Index    int32  `json:"index"`
	Keys     int    `json:"keys,omitempty"`
	Operator string `json:"operator,omitempty"` // one of + - * / for a compound assignment
}

// TypeKind is a type's constructor.
type TypeKind string

// The kinds of type. A map's keys are always strings.
const (
	TypeAny      TypeKind = "any"
	TypeJSON     TypeKind = "json"
	TypeNull     TypeKind = "null"
	TypeBool     TypeKind = "bool"
	TypeInt      TypeKind = "int"
	TypeFloat    TypeKind = "float"
	TypeStr      TypeKind = "str"
	TypeBytes    TypeKind = "bytes"
	TypeMoney    TypeKind = "money"
	TypeDuration TypeKind = "duration"
	TypeTime     TypeKind = "time"
	TypeList     TypeKind = "list"
	TypeMap      TypeKind = "map"
	TypeRecord   TypeKind = "record"
	TypeEnum     TypeKind = "enum"
)

// Type is a declared type. One that was left out is TypeAny.
type Type struct {
	Kind     TypeKind `json:"kind"`
	Optional bool     `json:"optional,omitempty"`
	Elem     *Type    `json:"elem,omitempty"` // of a list or a map
	Def      int      `json:"def,omitempty"`  // of a record or an enum, in Program.Types
}

// TypeName writes t as source does.
func (p *Program) TypeName(t Type) string {
	name := string(t.Kind)
	switch t.Kind {
	case TypeList:
		name = "list<" + p.TypeName(*t.Elem) + ">"
	case TypeMap:
		name = "map<str, " + p.TypeName(*t.Elem) + ">"
	case TypeRecord, TypeEnum:
		name = p.Types[t.Def].Name
	}
	if t.Optional {
		name += "?"
	}
	return name
}

// Signature writes a function's name and parameters as source does.
func (p *Program) Signature(f *Func) string {
	params := make([]string, len(f.Params))
	for i, param := range f.Params {
		params[i] = param.Name + ": " + p.TypeName(param.Type)
	}
	return f.Name + "(" + strings.Join(params, ", ") + ")"
}

// TypeDef is a record type with its fields, or an enum with its variants.
type TypeDef struct {
	Name     string    `json:"name"`
	Fields   []Field   `json:"fields,omitempty"`
	Variants []Variant `json:"variants,omitempty"`
	IsFile   bool      `json:"is_file,omitempty"` // it is the built-in record
}

// Variant is one case of an enum.
type Variant struct {
	Name    string  `json:"name"`
	Payload []Field `json:"payload,omitempty"`
}

// Field is a record's field or a parameter.
type Field struct {
	Name       string      `json:"name"`
	Type       Type        `json:"type"`
	HasDefault bool        `json:"has_default,omitempty"`
	Default    value.Value `json:"default,omitzero"`

	Description string `json:"description,omitempty"` // of a record's field
}

// Required reports whether a value must be given; if not, Default stands in.
func (f Field) Required() bool { return !f.HasDefault && !f.Type.Optional }

// State is a state variable of an agent.
type State struct {
	Agent int `json:"agent"`
	Field
}

// RunsCommands reports whether the program has a way to run a shell command, and a policy that may allow it.
func (p *Program) RunsCommands() bool {
	if len(p.Agents) == 0 || p.Agents[0].Policy.AllowShell == "never" {
		return false
	}
	for _, agent := range p.Agents {
		for _, use := range agent.Packs {
			if slices.ContainsFunc(use.Pack.Tools, func(t Tool) bool { return t.Shell }) {
				return true
			}
		}
	}
	isShell := func(in Instr) bool { return in.Op == OpBuiltin && Builtin(in.A) == BuiltinShell }
	return slices.ContainsFunc(p.Funcs, func(f Func) bool { return slices.ContainsFunc(f.Code.Instrs, isShell) })
}
