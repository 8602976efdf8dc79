package infer

import "github.com/orchard/orchard/compiler/internal/checker"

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
	declared *Type       // nil if no type is written
	changes  bool        // it is assigned somewhere
	escaped  bool        // a lambda or a task assigns it, at a time that is not known
	lambdas  int         // around its declaration
	test     *outcome    // of the condition that it is bound to
	measured []narrowing // the collection whose length it is bound to
	orElse   []narrowing // what is trusted when it is null, since a test ruled out that both are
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
