package infer

import (
	"fmt"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
)

func (in *inferrer) unary(e *ast.Unary) *Type {
	switch e.Op {
	case token.Not:
		in.negation(e)
		return boolType
	case token.Spawn:
		return holding(KindFuture, in.started(e.X))
	case token.Await:
		return in.await(e)
	}
	t := in.used(e.X, in.expr(e.X))
	if !t.unknown() && !isAmount(t) {
		in.warn(e, "", "cannot apply - to %s", t)
		return anyType
	}
	return t
}

func isAmount(t *Type) bool {
	return t.isNumber() || t.Kind == ir.TypeMoney || t.Kind == ir.TypeDuration
}

func (in *inferrer) await(e *ast.Unary) *Type {
	in.effects++
	t := in.expr(e.X)
	switch {
	case t.Kind == KindFuture:
		return t.Elem
	case holdsFuture(t):
		in.warn(e, "await each, as in fs.map((f) => await f)", "await takes one future, not %s", t)
	case !t.unknown():
		in.warn(e, "only spawn gives a future; a call needs no await", "await takes a future, not %s", t)
	}
	return anyType
}

func (in *inferrer) binary(e *ast.Binary) *Type {
	switch e.Op {
	case token.And, token.Or, token.Eq, token.NotEq, token.Less, token.LessEq, token.Greater, token.GreaterEq:
		t, _ := in.test(e)
		return t
	case token.Coalesce:
		x := in.expr(e.X)
		k, mark := in.fork(), len(in.trail)
		k.leave(mark, in.expr(e.Y))
		if x.Optional {
			in.narrow(narrowing{e: e.X, t: x})
		}
		k.leave(mark, x.notNull())
		return k.close()
	case token.Range, token.RangeEq:
		bound := wanting(countType, "the bound of a range")
		in.value(e.X, bound)
		in.value(e.Y, bound)
		_, fixed := e.Y.(*ast.Literal)
		return listOf(intType).withFilled(fixed)
	}
	x := in.used(e.X, in.expr(e.X))
	y := in.used(e.Y, in.expr(e.Y))
	return in.arithmetic(e.OpAt, e.Op, x, y)
}

func (in *inferrer) arithmetic(at ast.Node, op token.Kind, x, y *Type) *Type {
	if t := resultOf(op, x, y); t != nil {
		return t
	}
	hint := ""
	switch {
	case op == token.Plus && x.Kind == ir.TypeList:
		hint = "to add one item, put it in a list: xs + [item]"
	case op == token.Plus && (x.Kind == ir.TypeStr || y.Kind == ir.TypeStr):
		hint = `put the value in the text, as in "total: {n}"`
	case x.Kind == ir.TypeMoney && y.isNumber(), x.isNumber() && y.Kind == ir.TypeMoney:
		hint = "write an amount of money with $, as in $0"
	}
	in.warn(at, hint, "cannot apply %s to %s and %s", op, x, y)
	return anyType
}

// resultOf gives nil for operands that the machine refuses.
func resultOf(op token.Kind, x, y *Type) *Type {
	if x.unknown() || y.unknown() {
		return resultBeside(op, x, y)
	}
	additive := op == token.Plus || op == token.Minus
	switch {
	case x.isNumber() && y.isNumber():
		return numberResult(op, x, y)
	case x.Kind == ir.TypeTime && y.Kind == ir.TypeTime && op == token.Minus:
		return durationType
	case x.Kind == ir.TypeTime && y.Kind == ir.TypeDuration && additive:
		return x
	case x.Kind == ir.TypeDuration && y.Kind == ir.TypeTime && op == token.Plus:
		return y
	case (x.Kind == y.Kind || y == zeroType) && isAmount(x) && additive:
		return x
	case x == zeroType && isAmount(y) && additive:
		return y
	case x.Kind == y.Kind && isAmount(x) && op == token.Slash:
		return floatType
	case isAmount(x) && y.isNumber() && (op == token.Star || op == token.Slash):
		return x
	case x.isNumber() && isAmount(y) && op == token.Star:
		return y
	case op != token.Plus || x.Kind != y.Kind:
	case x.Kind == ir.TypeStr:
		return x
	case x.Kind == ir.TypeList:
		return concatenated(x, y)
	}
	return nil
}

// resultBeside gives the result when one operand is not known.
func resultBeside(op token.Kind, x, y *Type) *Type {
	known := x
	if x.unknown() {
		known = y
	}
	switch {
	case known.unknown() || isAmount(known) || known.Kind == ir.TypeTime:
		return anyType
	case op == token.Plus && known.Kind == ir.TypeStr:
		return strType
	case op == token.Plus && known.Kind == ir.TypeList:
		return concatenated(x, y)
	}
	return nil
}

func numberResult(op token.Kind, x, y *Type) *Type {
	switch {
	case op == token.Slash, x.Kind == ir.TypeFloat && !x.mixed, y.Kind == ir.TypeFloat && !y.mixed:
		return floatType
	case x.mixed || y.mixed:
		return numberType
	}
	return intType
}

func concatenated(x, y *Type) *Type {
	return listOf(join(x.item(), y.item())).withFilled(x.filled || y.filled)
}

func (in *inferrer) comparison(e *ast.Binary) outcome {
	x := in.expr(e.X)
	negated := in.negated
	y := in.expr(e.Y)
	left, right := in.compared(e.X, x, y), in.compared(e.Y, y, x)
	o := outcome{append(left.yes, right.yes...), append(left.no, right.no...)}
	if in.negatesOnlyLeft(e, negated, y) {
		hint := fmt.Sprintf("write not (a %s b)", e.Op)
		in.warn(e, hint, "not applies only to the left side of %s, so this compares a bool", e.Op)
		return outcome{}
	}
	if e.Op != token.Eq && e.Op != token.NotEq {
		if x, y = in.used(e.X, x), in.used(e.Y, y); !ordered(x, y) {
			in.warn(e.OpAt, "", "cannot apply %s to %s and %s", e.Op, x, y)
		}
		return o
	}
	// Two literals are compared to see what the language does, but two amounts look as if they could be equal.
	if !isLiteral(e.X) || !isLiteral(e.Y) || isAmount(x) && isAmount(y) {
		in.equatable(e, x, y)
	}
	if e.Op == token.NotEq {
		return o.negated()
	}
	return o
}

func isLiteral(e ast.Expr) bool {
	_, isNumber := e.(*ast.Literal)
	_, isText := ast.Plain(e)
	return isNumber || isText
}

// negatesOnlyLeft reports whether e is `not a == b`, with no brackets around `not a`.
func (in *inferrer) negatesOnlyLeft(e *ast.Binary, negated, right *Type) bool {
	not, ok := e.X.(*ast.Unary)
	if !ok || not.Op != token.Not || strings.Contains(in.file.Text[not.End:e.OpAt.Start], ")") {
		return false
	}
	// Between bools, both readings give the same answer.
	return right.Kind != ir.TypeBool || !negated.unknown() && negated.Kind != ir.TypeBool
}

// equatable warns of a test for equality that can never hold.
func (in *inferrer) equatable(at ast.Node, x, y *Type) {
	if mayEqual(x, y) {
		return
	}
	hint := ""
	switch either := func(kind ir.TypeKind) bool { return x.Kind == kind || y.Kind == kind }; {
	case holdsFuture(x) || holdsFuture(y):
		in.warn(at, awaitHint, "missing await: %s never equals %s", x, y)
		return
	case either(ir.TypeEnum) && either(ir.TypeStr):
		hint = "a variant is not text; write it without quotes"
	case either(ir.TypeMoney) && (x.isNumber() || y.isNumber()):
		hint = "write an amount of money with $, as in $0"
	case either(ir.TypeDuration) && (x.isNumber() || y.isNumber()):
		hint = "write a duration with its unit, as in 0s"
	case either(KindFunction):
		hint = "call it, with ( )"
	}
	in.warn(at, hint, "%s never equals %s", x.notNull(), y.notNull())
}
