// Package infer works out the type of each expression, and warns of what is likely to go wrong.
//
// It runs after the checker and only reads what that found, so knowing more here never
// refuses a program or changes its code. What it does not know is any, which draws no warning.
// Each expression is visited once.
package infer

import (
	"cmp"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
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
	broken  bool // the procedure has a syntax error
	lambdas int  // how many lambdas and tasks are around it
	kept    int  // the count of those at the innermost lambda that may be called later
}

// Check reports warnings to the modules' sources. It fills in table, unless that is nil.
func Check(modules []*checker.Module, info *checker.Info, table Table) {
	in := &inferrer{
		info: info, table: table, defs: map[int]*Type{}, symbols: map[*checker.Symbol]*Type{},
		quitter: map[*checker.Proc]bool{}, signatures: map[methodKey]*shape{},
	}
	for _, m := range modules {
		in.report = newReport(m.Source)
		if m.Tree != nil {
			in.constants(m.Tree)
		}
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
		in.reset(p.Decl.Assigned)
		result := &goal{want: in.declared(p.Func.Result), subject: "the return value of %[1]q", name: p.Func.Name, proc: p}
		in.frame = frame{result: result, broken: p.Decl.Broken}
		for _, param := range p.Decl.Params {
			in.defaultOf(param, in.bindDeclared(param.Name, anyType).declared)
		}
		in.value(p.Decl.Body, result)
	}
}

// constants visits a file's constants, and the defaults of its fields and its state.
func (in *inferrer) constants(file *ast.File) {
	in.reset(nil)
	in.frame = frame{result: discard}
	for _, d := range file.Constants {
		if s := in.info.Symbols[d.Name]; s != nil && d.Type == nil {
			in.symbols[s] = in.note(d.Name, in.expr(d.Default))
		} else if s != nil {
			declared := in.writtenType(d.Name)
			in.symbols[s] = in.note(d.Name, within(declared, in.defaultOf(d, declared)))
		}
	}
	in.defaults(&file.Members)
	for _, a := range file.Agents {
		in.defaults(&a.Members)
	}
}

func (in *inferrer) defaults(members *ast.Members) {
	for _, d := range members.States {
		in.defaultOf(d, in.writtenType(d.Name))
	}
	for _, d := range members.Records {
		for _, field := range d.Fields {
			if field.Default != nil {
				in.defaultOf(field, cmp.Or(in.writtenType(d.Name).shape.find(field.Name.Name), anyType))
			}
		}
	}
}

func (in *inferrer) defaultOf(d *ast.Param, declared *Type) *Type {
	if d.Default == nil {
		return anyType
	}
	return in.value(d.Default, &goal{want: declared, subject: "%[1]q", name: d.Name.Name})
}

func (in *inferrer) note(at ast.Node, t *Type) *Type {
	if in.table != nil {
		in.table[at] = t
	}
	return t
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
