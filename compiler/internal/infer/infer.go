// Package infer works out the type of each expression, and warns of what is likely to go wrong.
//
// It runs after the checker and only reads what that found, so knowing more here never
// refuses a program or changes its code. What it does not know is any, which draws no warning.
// Each expression is visited once.
package infer

import (
	"fmt"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/internal/core/ir"
)

// Table has the type of each expression, and of each name where it is bound.
type Table map[ast.Node]*Type

type inferrer struct {
	info  *checker.Info
	table Table // nil if nobody wants it

	defs       map[int]*Type
	symbols    map[*checker.Symbol]*Type
	quitter    map[*checker.Proc]bool
	thrown     thrownFields
	signatures map[methodKey]*shape

	negated *Type // the operand of the last not

	*report
	flow
	frame
}

// frame is what is known of the code around an expression.
type frame struct {
	result  *goal  // of the procedure
	task    **Type // gathers what a spawn or a parallel branch returns
	loop    *loop
	repeats bool // in a loop or a lambda, which may see what later code assigns
	inTry   bool
	lambdas int // how many lambdas and tasks are around it
	kept    int // the count of those at the innermost lambda that may be called later
}

// Check reports warnings to the modules' sources. It fills in table, unless that is nil.
func Check(modules []*checker.Module, info *checker.Info, table Table) {
	in := &inferrer{
		info: info, table: table, defs: map[int]*Type{}, symbols: map[*checker.Symbol]*Type{},
		quitter: map[*checker.Proc]bool{}, signatures: map[methodKey]*shape{},
	}
	for _, m := range modules {
		in.report = newReport(m.Source)
		in.procedures(m.Fns)
		for _, a := range m.Agents {
			in.procedures(a.Procs)
			in.procedures(a.Handlers)
		}
	}
	in.thrown.checkReads()
}

func (in *inferrer) procedures(procs []*checker.Proc) {
	for _, p := range procs {
		if p.Decl.Body == nil {
			continue
		}
		in.flow.reset(p.Decl.Assigned)
		result := &goal{want: in.declared(p.Func.Result), subject: "the return value of %[1]q", name: p.Func.Name, proc: p}
		in.frame = frame{result: result}
		for _, param := range p.Decl.Params {
			in.bindDeclared(param.Name, anyType)
		}
		in.value(p.Decl.Body, result)
	}
}

func (in *inferrer) note(at ast.Node, t *Type) *Type {
	if in.table != nil {
		in.table[at] = t
	}
	return t
}

// report gives warnings to one file, apart from what the checker has said already.
type report struct {
	file       *source.File
	errorLines map[int]bool
	warned     map[source.Span]bool
}

func newReport(file *source.File) *report {
	r := &report{file: file, errorLines: map[int]bool{}, warned: map[source.Span]bool{}}
	for _, p := range file.Problems {
		if p.Warning {
			r.warned[p.Span] = true
		} else {
			r.errorLines[file.Line(p.Start)] = true
		}
	}
	return r
}

func (r *report) add(at ast.Node, hint, format string, args ...any) {
	span := at.Range()
	if r.warned[span] || r.errorLines[r.file.Line(span.Start)] || len(r.warned) > source.MaxProblems {
		return
	}
	r.warned[span] = true
	r.file.Warn(span, fmt.Sprintf(format, args...), hint)
}

func (r *report) suggest(name string, candidates func() []string) string {
	if !r.file.CanSuggest() {
		return ""
	}
	return r.file.Suggest(name, candidates())
}

// quote gives short code as it is written, and otherwise a word for it.
func (r *report) quote(e ast.Node) string {
	const longest = 40
	span := e.Range()
	switch e.(type) {
	case *ast.Ident, *ast.Member, *ast.Index, *ast.Call:
		if span.End-span.Start <= longest && r.file.Line(span.Start) == r.file.Line(span.End) && balanced(r.file.Text[span.Start:span.End]) {
			return r.file.Text[span.Start:span.End]
		}
	}
	return "this value"
}

// balanced is false for the text of (a).b, whose span starts inside the brackets.
func balanced(code string) bool {
	open := 0
	for _, c := range code {
		if c == '(' {
			open++
		} else if c == ')' {
			open--
		}
	}
	return open == 0
}

// warn keeps quiet about code that no run reaches, and about a procedure that has lost a statement to a syntax error.
func (in *inferrer) warn(at ast.Node, hint, format string, args ...any) {
	if !in.dead && !in.result.proc.Decl.Broken {
		in.add(at, hint, format, args...)
	}
}

// declared gives the type for one that is written in the source.
func (in *inferrer) declared(written ir.Type) *Type {
	var t *Type
	switch written.Kind {
	case ir.TypeList, ir.TypeMap:
		t = holding(written.Kind, in.declared(*written.Elem))
	case ir.TypeRecord, ir.TypeEnum:
		t = in.definition(written)
	default:
		t = basic(written.Kind)
	}
	if written.Optional {
		return t.orNull()
	}
	return t
}

func (in *inferrer) definition(written ir.Type) *Type {
	if t := in.defs[written.Def]; t != nil {
		return t
	}
	def := in.info.Types[written.Def]
	t := &Type{Kind: written.Kind, shape: &shape{name: def.Name, origin: fromDeclaration, def: written.Def}}
	in.defs[written.Def] = t // before its fields, which may lead back to it
	in.addFields(t.shape, def.Fields)
	for _, v := range def.Variants {
		t.shape.add(Field{Name: v.Name, Type: t}, false)
	}
	return t
}

func (in *inferrer) addFields(s *shape, fields []ir.Field) {
	for _, f := range fields {
		s.add(Field{Name: f.Name, Type: in.declared(f.Type)}, f.Required())
	}
}
