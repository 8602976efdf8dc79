package infer

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/internal/core/ir"
)

// flow is what is known of each place at one point of a procedure. Every change goes on
// a trail, so that a branch costs as much as it changes, however many variables there are.
type flow struct {
	variables map[*checker.Symbol]*place
	parts     map[partKey]*place
	assigned  map[string]bool // the names that the procedure assigns to
	trail     []change        // with the facts from before
	writes    []change        // the assignments so far, with the facts that they made
	unset     []narrowing     // state that was tested for null, which a skill may fill in
	versions  int
	effects   int  // counts what does more than give a value
	dead      bool // no run gets here
}

// place is a variable, or a path from one such as a.b[0].
type place struct {
	fact
	declared *Type    // nil if no type is written
	changes  bool     // it is assigned somewhere
	escaped  bool     // a lambda or a task assigns it, at a time that is not known
	lambdas  int      // around its declaration
	test     *outcome // of the condition that it is bound to
}

type fact struct {
	t       *Type // nil for a path of which nothing more is known than its owner tells
	version int   // changes with each assignment, which outdates the paths from it
}

type partKey struct {
	owner   *place
	version int
	step    string
}

type change struct {
	place *place
	fact  fact
}

func (f *flow) reset(assigned map[string]bool) {
	*f = flow{variables: map[*checker.Symbol]*place{}, assigned: assigned, trail: f.trail[:0], writes: f.writes[:0]}
}

func (f *flow) set(p *place, to fact) {
	f.trail = append(f.trail, change{p, p.fact})
	p.fact = to
}

// write notes an assignment.
func (f *flow) write(p *place, to fact) {
	f.set(p, to)
	f.writes = append(f.writes, change{p, to})
}

func (f *flow) fresh(t *Type) fact {
	f.versions++
	return fact{t, f.versions}
}

func (f *flow) undo(mark int) {
	for i := len(f.trail) - 1; i >= mark; i-- {
		f.trail[i].place.fact = f.trail[i].fact
	}
	f.trail = f.trail[:mark]
}

func (f *flow) either(a, b fact) fact {
	if a.version != b.version {
		a = f.fresh(a.t)
	}
	if a.t == nil || b.t == nil {
		return fact{nil, a.version}
	}
	return fact{oneOf(a.t, b.t), a.version}
}

// mayHaveWritten allows for any of the assignments since a mark in writes. If the
// code surely ran, it is trusted to have replaced a null and filled a collection.
func (f *flow) mayHaveWritten(since int, surely bool) {
	for _, w := range f.writes[since:] {
		now := f.either(w.place.fact, w.fact)
		if surely && now.t != nil {
			now.t = now.t.notNull().withFilled(true)
		}
		if now != w.place.fact {
			f.set(w.place, now)
		}
	}
}

// fork joins the branches of an if, a match or a try. Between two branches,
// what the earlier tests ruled out stays on the trail for all that follow.
type fork struct {
	*flow
	start, seen int // marks on the trail
	wasDead     bool
	arrived     int // branches that reached their end
	result      *Type
	joined      map[*place]*tally
	order       []*place
}

// tally is a place's fact over the first few branches that arrived.
type tally struct {
	fact     fact
	branches int
}

func (f *flow) fork() fork {
	return fork{flow: f, start: len(f.trail), seen: len(f.trail), wasDead: f.dead, result: nothing}
}

// count notes that p had this fact in each branch up to the nth that it has not been counted for.
func (k *fork) count(p *place, had fact, n int) {
	t := k.joined[p]
	if t == nil {
		if k.joined == nil {
			k.joined = map[*place]*tally{}
		}
		t = &tally{}
		k.joined[p], k.order = t, append(k.order, p)
	}
	switch {
	case t.branches >= n:
		return
	case t.branches == 0:
		t.fact = had
	default:
		t.fact = k.either(t.fact, had)
	}
	t.branches = n
}

// leave ends the branch that began at mark, and gave a value of type t.
func (k *fork) leave(mark int, t *Type) {
	end := len(k.trail)
	if k.dead {
		end = mark
	}
	for _, c := range k.trail[k.seen:end] {
		k.count(c.place, c.fact, k.arrived)
	}
	if !k.dead {
		k.arrived++
		k.result = oneOf(k.result, t)
		for _, c := range k.trail[mark:] {
			k.count(c.place, c.place.fact, k.arrived)
		}
	}
	k.undo(mark)
	k.seen, k.dead = mark, k.wasDead
}

// close carries on after the branches, and gives the type of their value.
func (k *fork) close() *Type {
	for _, c := range k.trail[k.seen:] {
		k.count(c.place, c.fact, k.arrived)
	}
	for _, p := range k.order {
		k.count(p, p.fact, k.arrived)
	}
	k.undo(k.start)
	k.dead = k.arrived == 0
	for _, p := range k.order {
		if t := k.joined[p]; !k.dead && t.fact != p.fact {
			k.set(p, t.fact)
		}
	}
	return k.result
}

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
