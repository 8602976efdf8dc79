package infer

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
)

type loop struct{ broken bool }

func (in *inferrer) block(b *ast.Block, g *goal) *Type {
	if len(b.Stmts) == 0 {
		return in.noValue(b, g)
	}
	last := len(b.Stmts) - 1
	for _, s := range b.Stmts[:last] {
		in.value(s, discard)
	}
	return in.value(b.Stmts[last], g)
}

func (in *inferrer) stmt(s ast.Stmt) {
	switch s := s.(type) {
	case *ast.Let:
		in.let(s)
	case *ast.Assign:
		in.assign(s)
	case *ast.Loop:
		in.loopStmt(s)
	case *ast.Command:
		in.command(s)
	case *ast.Remember:
		in.effects++
		if s.Key != nil {
			in.output(s.Key)
		}
		in.output(s.Value)
	}
}

func (in *inferrer) let(s *ast.Let) {
	if s.Type != nil {
		got := in.value(s.Value, &goal{want: in.writtenType(s.Name), subject: "%[1]q", name: s.Name.Name})
		in.bindDeclared(s.Name, got)
		return
	}
	t, o := in.test(s.Value)
	p := in.bind(s.Name, t)
	if shows := len(o.yes) + len(o.no); t.Kind == ir.TypeBool && !p.changes && shows > 0 && shows <= maxSteps {
		p.test = &outcome{o.yes, o.no}
	}
	if _, isMember := s.Value.(*ast.Member); isMember && !p.changes {
		p.measured = in.vouchedBy(s.Value)
	}
}

func (in *inferrer) command(s *ast.Command) {
	in.effects++
	switch s.Kind {
	case token.Emit, token.Forget:
		in.output(s.Value)
		return
	case token.Return:
		in.leaveWith(s)
	case token.Break:
		if in.loop != nil {
			in.loop.broken = true
		}
	case token.Throw:
		in.thrown.add(in.output(s.Value))
	case token.Reply, token.Halt:
		in.output(s.Value)
	}
	in.dead = true
}

func (in *inferrer) leaveWith(s *ast.Command) {
	switch {
	case in.task != nil && s.Value == nil:
		*in.task = join(*in.task, nullType)
	case in.task != nil:
		t := in.expr(s.Value)
		*in.task = join(*in.task, t)
	case s.Value != nil:
		in.value(s.Value, in.result)
	case !fits(nullType, in.result.want):
		in.warn(s, "", "this return gives null, but %s must be %s", in.result, in.result.want)
	}
}

// loopStmt visits the body once, with the types of the first pass.
func (in *inferrer) loopStmt(s *ast.Loop) {
	outer, l := in.frame, &loop{}
	var head outcome
	surely, endless := false, false
	switch s.Kind {
	case token.While:
		in.repeats = true
		head = in.condition(s.Head)
		literal, ok := s.Head.(*ast.Literal)
		endless = ok && literal.Kind == token.True
	case token.For:
		walked := in.used(s.Head, in.expr(s.Head))
		in.bind(s.Var, in.walkedItem(s.Head, walked))
		head.yes, surely = walkedCollection(s.Head, walked), walked.filled
	default:
		// Text that holds a number is a count too.
		if count := in.used(s.Head, in.expr(s.Head)); !count.unknown() && !count.isNumber() && count.Kind != ir.TypeStr {
			in.warn(s.Head, "", "the count of a repeat must be int, not %s", count)
		}
		_, surely = s.Head.(*ast.Literal)
	}
	mark, writes, wasDead := len(in.trail), len(in.writes), in.dead
	in.loop, in.repeats = l, true
	in.assume(head.yes)
	in.value(s.Body, discard)
	in.undo(mark)
	in.mayHaveWritten(writes, surely || endless)
	if !l.broken {
		in.assume(head.no)
	}
	in.frame, in.dead = outer, wasDead || endless && !l.broken
}

// walkedCollection gives the list or the map that cannot be empty inside a loop over it or its keys.
func walkedCollection(head ast.Expr, t *Type) []narrowing {
	if t.Kind == ir.TypeMap {
		return []narrowing{{head, t, true}}
	}
	if _, isCall := head.(*ast.Call); isCall {
		for steps := 0; steps < maxSteps && ownerOf(head) != nil; steps++ {
			head = ownerOf(head)
			if _, isCall := head.(*ast.Call); !isCall {
				break
			}
		}
	}
	return []narrowing{{head, someList, true}}
}

func (in *inferrer) walkedItem(head ast.Expr, t *Type) *Type {
	switch {
	case t.Kind == ir.TypeList:
		return t.Elem
	case t.Kind == ir.TypeStr || t.hasFields():
		return strType
	case t.Kind == ir.TypeInt:
		in.warn(head, "walk a range, as in 0..n, or use repeat", "for cannot walk int")
	case !t.unknown():
		in.warn(head, "it walks a list, a range, text or a map", "for cannot walk %s", t)
	}
	return anyType
}

func (in *inferrer) ifChain(e *ast.If, g *goal) *Type {
	k := in.fork()
	for _, b := range e.Branches {
		o := in.condition(b.Cond)
		mark := len(in.trail)
		in.assume(o.yes)
		k.leave(mark, in.value(b.Body, g))
		in.assume(o.no)
	}
	mark := len(in.trail)
	if e.Else == nil {
		k.leave(mark, in.noValue(e, g))
	} else {
		k.leave(mark, in.value(e.Else, g))
	}
	return k.close()
}

// tryFinally visits the finally as code that may run after any part of the try.
func (in *inferrer) tryFinally(s *ast.Try, g *goal) *Type {
	var t *Type
	k, mark, writes := in.fork(), len(in.trail), len(in.writes)
	if s.Catch == nil {
		t = in.value(s.Body, g)
	} else {
		t = in.tryCatch(s, g)
	}
	k.leave(mark, t)
	in.mayHaveWritten(writes, false)
	writes = len(in.writes)
	in.value(s.Finally, discard)
	quits := in.dead
	in.dead = true // The way on is that of the try, with what the finally may have written.
	k.leave(mark, anyType)
	t = k.close()
	in.mayHaveWritten(writes, true)
	in.dead = in.dead || quits
	return t
}

func (in *inferrer) try(s *ast.Try, g *goal) *Type {
	if s.Finally != nil {
		return in.tryFinally(s, g)
	}
	return in.tryCatch(s, g)
}

func (in *inferrer) tryCatch(s *ast.Try, g *goal) *Type {
	k, mark, writes, wasInTry := in.fork(), len(in.trail), len(in.writes), in.inTry
	in.inTry = true
	k.leave(mark, in.value(s.Body, g))
	in.inTry = wasInTry
	in.mayHaveWritten(writes, false)
	in.bind(s.Var, errorType)
	k.leave(mark, in.value(s.Catch, g))
	return k.close()
}
