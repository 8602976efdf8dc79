package checker

import (
	"slices"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/internal/core/ir"
)

func required(name string, kind ir.TypeKind) *Param {
	return &Param{Field: ir.Field{Name: name, Type: typeOf(kind)}}
}

// option is an argument that may be left out, and is given only by label.
func option(name string, kind ir.TypeKind) *Param {
	p := required(name, kind)
	p.Type.Optional, p.labelOnly = true, true
	return p
}

func builtin(name string, id ir.Builtin, result ir.TypeKind, params ...*Param) *Symbol {
	return &Symbol{Kind: Builtin, Name: name, Builtin: id, facts: of(result), sig: newSignature(params)}
}

var builtins = map[string]*Symbol{
	"recall":     builtin("recall", ir.BuiltinRecall, ir.TypeMap, required("query", ir.TypeAny)),
	"recall_one": builtin("recall_one", ir.BuiltinRecallOne, ir.TypeAny, required("query", ir.TypeAny)),
	"shell":      builtin("shell", ir.BuiltinShell, ir.TypeStr, required("cmd", ir.TypeStr), option("check", ir.TypeBool)),
	"sleep":      builtin("sleep", ir.BuiltinSleep, ir.TypeNull, required("duration", ir.TypeDuration)),
	"approve":    builtin("approve", ir.BuiltinApprove, ir.TypeBool, required("summary", ir.TypeAny)),
	"now":        builtin("now", ir.BuiltinNow, ir.TypeTime),
	"uuid":       builtin("uuid", ir.BuiltinUUID, ir.TypeStr),
	"min":        builtin("min", ir.BuiltinMin, ir.TypeAny, required("a", ir.TypeAny), required("b", ir.TypeAny)),
	"max":        builtin("max", ir.BuiltinMax, ir.TypeAny, required("a", ir.TypeAny), required("b", ir.TypeAny)),
	"env":        {Kind: namespaceOfBuiltins, Name: "env"},
	"http":       {Kind: namespaceOfBuiltins, Name: "http"},
	"run":        {Kind: namespaceOfBuiltins, Name: "run"},
}

var (
	httpMethods = []string{"get", "post", "put", "patch", "delete", "head", "options"}
	runFields   = map[string]ir.Builtin{"id": ir.BuiltinRunID, "session": ir.BuiltinRunSession, "spend": ir.BuiltinRunSpend}
)

func (c *checker) builtinMember(owner string, id *ast.Ident) *Symbol {
	name := owner + "." + id.Name
	switch owner {
	case "env":
		return &Symbol{Kind: EnvVar, Name: id.Name, facts: facts{Type: typeOf(ir.TypeStr), secret: true}}
	case "http":
		if slices.Contains(httpMethods, strings.ToLower(id.Name)) {
			return builtin(name, ir.BuiltinHTTP, ir.TypeJSON,
				required("url", ir.TypeStr), option("headers", ir.TypeMap), option("body", ir.TypeAny), option("check", ir.TypeBool),
				option("retries", ir.TypeInt), option("full", ir.TypeBool))
		}
		c.hintf(id, c.oneOf(id.Name, httpMethods), "unknown method %s", name)
	default:
		if id.Name == "spend" {
			return &Symbol{Kind: Builtin, Name: name, Builtin: ir.BuiltinRunSpend, facts: of(ir.TypeMoney)}
		}
		if field, ok := runFields[id.Name]; ok {
			return &Symbol{Kind: Builtin, Name: name, Builtin: field, facts: of(ir.TypeStr)}
		}
		c.hintf(id, c.oneOf(id.Name, keys(runFields)), "unknown field %s", name)
	}
	return unknown
}

// IsFunction reports whether s is declared code, a tool, a builtin or a variant that takes arguments.
func (s *Symbol) IsFunction() bool {
	switch s.Kind {
	case Procedure, PackTool, MCPTool:
		return true
	case Builtin:
		return s.sig != nil
	case Variant:
		return len(s.Params()) > 0
	}
	return false
}
