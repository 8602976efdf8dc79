package infer

import (
	"slices"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
)

// narrowing is the knowledge that an expression of type t is not null.
type narrowing struct {
	e      ast.Expr
	t      *Type
	filled bool // nor empty
}

// outcome is what a condition shows when it holds, and when it does not.
type outcome struct{ yes, no []narrowing }

func (o outcome) negated() outcome { return outcome{o.no, o.yes} }

func (in *inferrer) assume(known []narrowing) {
	for _, n := range known {
		in.narrow(n)
	}
}

// narrow also covers the owners on the path, since a?.b is null when a is.
func (in *inferrer) narrow(n narrowing) {
	for steps := 0; n.e != nil && steps < maxSteps; steps++ {
		if p := in.placeOf(n.e, true, 0); p != nil {
			t := p.t
			if t == nil {
				t = n.t
			}
			if t = t.notNull().withFilled(t.filled || n.filled); t != p.t {
				in.set(p, fact{t, p.version})
			}
		}
		n = narrowing{e: ownerOf(n.e), t: nothing}
	}
}

func ownerOf(e ast.Expr) ast.Expr {
	switch e := e.(type) {
	case *ast.Member:
		return e.X
	case *ast.Index:
		return e.X
	case *ast.Call:
		if member, ok := e.Callee.(*ast.Member); ok {
			return member.X
		}
	}
	return nil
}

// condition visits an expression whose truth is tested.
func (in *inferrer) condition(e ast.Expr) outcome {
	t, o := in.test(e)
	in.shown(e, t.Kind == KindFuture, t)
	return o
}

func (in *inferrer) negation(e *ast.Unary) outcome {
	t, o := in.test(e.X)
	in.shown(e.X, t.Kind == KindFuture, t)
	in.negated = t
	return o.negated()
}

// test visits an expression, and also gives what its truth would show.
func (in *inferrer) test(e ast.Expr) (*Type, outcome) {
	switch e := e.(type) {
	case *ast.Unary:
		if e.Op == token.Not {
			return in.note(e, boolType), in.negation(e)
		}
	case *ast.Binary:
		switch e.Op {
		case token.And, token.Or:
			return in.chain(e)
		case token.Eq, token.NotEq, token.Less, token.LessEq, token.Greater, token.GreaterEq:
			return in.note(e, boolType), in.comparison(e)
		}
	}
	t := in.expr(e)
	if id, ok := e.(*ast.Ident); ok && t.Kind == ir.TypeBool {
		if p := in.placeOf(id, false, 0); p != nil && p.test != nil {
			return t, *p.test
		}
	}
	in.noteUnset(e, t)
	o := outcome{yes: in.vouchedBy(e)}
	if t.mayBeNull() || t.Elem != nil || t.unknown() || ownerOf(e) != nil {
		o.yes = append(o.yes, narrowing{e, t, true})
	}
	return t, o
}

// chain visits all the operands of `a and b and c`, or of the same with or. Each knows what those before it showed.
func (in *inferrer) chain(e *ast.Binary) (*Type, outcome) {
	operands := []ast.Expr{e.Y}
	first := e.X
	for link, ok := first.(*ast.Binary); ok && link.Op == e.Op; link, ok = first.(*ast.Binary) {
		operands, first = append(operands, link.Y), link.X
	}
	operands = append(operands, first)

	mark, writes := len(in.trail), len(in.writes)
	result, all := nothing, outcome{}
	var alternatives [][]narrowing
	for i, operand := range slices.Backward(operands) {
		wasDead := in.dead
		t, o := in.test(operand)
		in.dead = wasDead // the operand may be skipped
		in.shown(operand, t.Kind == KindFuture, t)
		if e.Op == token.Or {
			o = o.negated()
			if i > 0 {
				t = t.notNull()
			}
		}
		alternatives = append(alternatives, o.no)
		in.assume(o.yes)
		result, all.yes = join(result, t), append(all.yes, o.yes...)
	}
	in.undo(mark)
	in.mayHaveWritten(writes, false)
	if len(alternatives) == 2 {
		in.pair(alternatives[0], alternatives[1])
		in.pair(alternatives[1], alternatives[0])
	}
	if e.Op == token.Or {
		all = all.negated()
	}
	return in.note(e, result), all
}

// pair notes, of a test such as `a == null and b == null`, that a later `a == null` vouches for b.
// Which way the first test fell is not followed, since a wrong guess would be a false warning.
func (in *inferrer) pair(one, other []narrowing) {
	if len(one) != 1 || len(other) != 1 {
		return
	}
	if p := in.placeOf(one[0].e, true, 0); p != nil {
		p.orElse = other
	}
}

// compared gives what comparing e with a value of type other shows. An ordering shows what == does.
func (in *inferrer) compared(e ast.Expr, t, other *Type) (o outcome) {
	vouched := in.vouchedBy(e)
	o = outcome{vouched, slices.Clip(vouched)}
	switch {
	case !t.mayBeNull() && !t.unknown() && t.Kind != ir.TypeList && t.Kind != ir.TypeMap:
	case other.Kind == ir.TypeNull:
		in.noteUnset(e, t)
		if p := in.placeOf(e, false, 0); p != nil {
			o.yes = append(o.yes, p.orElse...)
		}
		o.no = append(o.no, narrowing{e: e, t: t})
	case !other.Optional:
		o.yes = append(o.yes, narrowing{e: e, t: t})
		if !t.mayBeNull() && other.Elem == nothing {
			o.no = append(o.no, narrowing{e, t, true})
		}
	}
	return o
}

// vouchedBy gives what a test of e is taken to be about: xs in xs.length or xs.contains(k), and x in x ?? 0.
// Which way the test falls is not followed, since a wrong guess would be a false warning.
func (in *inferrer) vouchedBy(e ast.Expr) []narrowing {
	if call, ok := e.(*ast.Call); ok {
		e = call.Callee
	}
	switch e := e.(type) {
	case *ast.Ident:
		if p := in.variables[in.info.Symbols[e]]; p != nil {
			return slices.Clip(p.measured)
		}
	case *ast.Member:
		switch e.Name.Name {
		case "length", "contains":
			return []narrowing{{e.X, someList, true}}
		case "any", "matches":
			find := &ast.Member{Span: e.Span, X: e.X, Name: &ast.Ident{Name: "find"}}
			return []narrowing{{e.X, someList, true}, {e: find, t: nothing}}
		}
	case *ast.Binary:
		if e.Op == token.Coalesce {
			return append(in.vouchedBy(e.X), narrowing{e: e.X, t: nothing})
		}
	}
	return nil
}

// someList stands for the type of a path where only its being filled matters.
var someList = listOf(anyType)

func (in *inferrer) noteUnset(e ast.Expr, t *Type) {
	if !t.Optional {
		return
	}
	if s := in.info.Symbols[e]; s != nil && s.Kind == checker.State {
		in.unset = append(in.unset, narrowing{e: e, t: t})
	}
}

// passing gives the type of an item for which a lambda with this parameter holds.
func (in *inferrer) passing(item *Type, param *ast.Ident, o outcome) *Type {
	for _, n := range o.yes {
		for steps, e := 0, n.e; e != nil && steps < maxSteps; steps, e = steps+1, ownerOf(e) {
			if member, ok := e.(*ast.Member); ok && in.info.Symbols[member.X] == in.info.Symbols[param] {
				item = item.withPresent(member.Name.Name, true)
			}
		}
	}
	return item.notNull()
}
