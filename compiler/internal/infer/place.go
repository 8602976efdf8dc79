package infer

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/internal/core/ir"
)

// bind declares a variable that has no written type.
func (in *inferrer) bind(name ast.Node, t *Type) *place {
	p := &place{lambdas: in.lambdas}
	if s := in.info.Symbols[name]; s != nil {
		in.variables[s], p.changes = p, in.assigned[s.Name]
	}
	if p.changes {
		t = growing(t)
	}
	p.t = in.note(name, t)
	return p
}

// bindDeclared declares a variable that has a written type, and a first value of type got.
func (in *inferrer) bindDeclared(name *ast.Ident, got *Type) *place {
	declared := in.writtenType(name)
	p := in.bind(name, declared)
	p.declared = declared
	if !got.unknown() {
		p.t = within(declared, got)
	}
	return p
}

func (in *inferrer) writtenType(name *ast.Ident) *Type {
	if s := in.info.Symbols[name]; s != nil {
		return in.declared(s.Type())
	}
	return anyType
}

// within is what a place of a declared type holds once it is given a value.
func within(declared, got *Type) *Type {
	switch {
	case got.mayBeNull():
		return declared
	case declared.Kind == ir.TypeRecord && got.shape == declared.shape:
		return got
	}
	return declared.notNull().withFilled(got.filled)
}

// growing is t in a variable whose keys may be added to.
func growing(t *Type) *Type {
	if t.shape == nil || t.shape.origin != fromLiteral {
		return t
	}
	open := &shape{origin: fromVariable}
	for _, f := range t.shape.fields {
		open.add(Field{f.Name, growing(f.Type)}, false)
	}
	t = t.copy()
	t.shape = open
	return t
}

// variable gives the place of a name. State and procedures get theirs when they are first met.
func (in *inferrer) variable(s *checker.Symbol) *place {
	p := in.variables[s]
	if p == nil {
		p = &place{fact: fact{t: in.symbolType(s)}}
		if s.Kind == checker.State {
			p.declared = p.t
		}
		in.variables[s] = p
	}
	return p
}

// current gives the type that reading a variable has here.
func (in *inferrer) current(p *place) *Type {
	stale := p.escaped || p.changes && p.lambdas < in.kept
	switch {
	case stale && p.declared != nil:
		return within(p.declared, p.t)
	case stale, p.changes && in.repeats && p.t.Kind == ir.TypeNull:
		return anyType
	}
	return p.t
}

const (
	maxSteps    = 8  // of a path
	maxStepText = 80 // bytes of an index or of a call's arguments
)

// placeOf finds the place that e reads, or nil. An index or a call is told apart by its text.
func (in *inferrer) placeOf(e ast.Expr, create bool, steps int) *place {
	var owner ast.Expr
	step := ""
	switch e := e.(type) {
	case *ast.Ident, *ast.Member:
		if s := in.info.Symbols[e]; s != nil {
			return in.variable(s)
		}
		if member, ok := e.(*ast.Member); ok {
			owner, step = member.X, member.Name.Name
		}
	case *ast.Index:
		owner = e.X
		step, _ = ast.Plain(e.Key)
	case *ast.Call:
		owner = e.Callee
	}
	if owner == nil || steps == maxSteps {
		return nil
	}
	if step == "" {
		from, to := owner.Range().End, e.Range().End
		if to <= from || to-from > maxStepText {
			return nil
		}
		step = in.file.Text[from:to]
	}
	p := in.placeOf(owner, create, steps+1)
	if p == nil {
		return nil
	}
	key := partKey{p, p.version, step}
	if in.parts[key] == nil && create {
		if in.parts == nil {
			in.parts = map[partKey]*place{}
		}
		in.parts[key] = &place{}
	}
	return in.parts[key]
}

// narrowed adds to the type of a path what tests and assignments have shown.
func (in *inferrer) narrowed(e ast.Expr, t *Type) *Type {
	if len(in.parts) == 0 || !t.mayBeNull() && t.Elem == nil {
		return t
	}
	p := in.placeOf(e, false, 0)
	if p == nil || p.t == nil || p.t.mayBeNull() {
		return t
	}
	return t.notNull().withFilled(t.filled || p.t.filled)
}
