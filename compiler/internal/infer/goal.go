package infer

import (
	"fmt"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
)

// goal is what is wanted of a value. It is handed down into branches and
// literals, so that a warning points at the part that is wrong. Nil takes any value.
type goal struct {
	want        *Type
	subject     string // a format, of name and owner
	name, owner string
	item        bool          // it is about an item of the subject
	proc        *checker.Proc // whose result it is
}

// discard is the goal of a statement whose value nothing uses.
var discard = &goal{want: anyType}

func (g *goal) String() string {
	subject := fmt.Sprintf(g.subject, g.name, g.owner)
	if g.item {
		return "an item of " + subject
	}
	return subject
}

func (g *goal) forItems() *goal {
	return &goal{want: g.want.Elem, subject: g.subject, name: g.name, owner: g.owner, item: true}
}

func (g *goal) wants(kind ir.TypeKind) bool { return g != nil && g.want.Kind == kind }

func wanting(want *Type, subject string) *goal {
	return &goal{want: want, subject: "%[1]s", name: subject}
}

// value visits a statement or an expression, and holds its value to the goal.
func (in *inferrer) value(e ast.Stmt, g *goal) *Type {
	if t := in.handDown(e, g); t != nil {
		return in.note(e, t)
	}
	effects := in.effects
	t := in.expr(e)
	switch {
	case g == discard:
		in.discarded(e, t, in.effects == effects)
	case g != nil:
		in.meet(e, t, g)
	}
	return t
}

// handDown visits what passes its goal on to its parts, and gives nil for anything else.
func (in *inferrer) handDown(e ast.Stmt, g *goal) *Type {
	switch e := e.(type) {
	case *ast.Block:
		return in.block(e, g)
	case *ast.If:
		return in.ifChain(e, g)
	case *ast.Match:
		return in.match(e, g)
	case *ast.Try:
		return in.try(e, g)
	case *ast.Budget:
		in.options(e.Limits)
		return in.block(e.Body, g)
	case *ast.Let, *ast.Assign, *ast.Loop, *ast.Command, *ast.Remember:
		in.stmt(e)
		return in.noValue(e, g)
	case *ast.List:
		if g.wants(ir.TypeList) {
			return in.list(e, g.forItems())
		}
	case *ast.Map:
		if g.wants(ir.TypeMap) {
			return in.mapLiteral(e, g.forItems())
		}
		if g.wants(ir.TypeRecord) {
			in.misspeltKeys(e, g.want)
		}
	case *ast.Binary:
		if e.Op == token.Plus && g.wants(ir.TypeList) {
			operand := *g
			operand.want = g.want.notNull()
			return concatenated(in.value(e.X, &operand), in.value(e.Y, &operand))
		}
	}
	return nil
}

// noValue notes that code ends here with null for its value.
func (in *inferrer) noValue(at ast.Node, g *goal) *Type {
	switch {
	case in.dead:
		return nothing
	case g == nil || fits(nullType, g.want):
	case g.proc == nil:
		in.warn(at, "end each branch with a value, and give an if its else", "%s must be %s, but this can give null", g, g.want)
	default:
		hint := fmt.Sprintf("the code on line %d gives no value; add a return or an else, or declare %s", in.file.Line(at.Range().Start), g.want.orNull())
		in.warn(g.proc.Decl.Name, hint, "missing return: %q can end without giving %s", g.name, g.want)
	}
	return nullType
}

const (
	awaitHint = "a spawn gives a future; await gives its value"
	nullHint  = "test it with != null first, or give a fallback with ??"
)

func (in *inferrer) meet(e ast.Node, got *Type, g *goal) {
	if g.proc != nil && g.proc.Func.Kind == ir.FuncHandler && holdsFuture(got) {
		in.shown(e, true, got)
	}
	if fits(got, g.want) {
		return
	}
	hint := ""
	switch {
	case holdsFuture(got):
		in.warn(e, awaitHint, "missing await: %s must be %s, not %s", g, g.want, got)
		return
	case got.Optional && fits(got.notNull(), g.want):
		in.warn(e, nullHint, "%s must be %s, but this is %s and may be null", g, g.want, got)
		return
	case got.hasFields() && g.want.Kind == ir.TypeRecord:
		hint = misfitField(got, g.want)
	case got.Elem == csvRow && g.want.item().Kind == ir.TypeRecord:
		hint = misfitCell(g.want.Elem)
	case got.Kind == KindFunction:
		hint = "call it, with ( )"
	case got.Kind == ir.TypeFloat && g.want.Kind == ir.TypeInt:
		hint = "/ gives a float; use div(n), round() or to_int()"
	case got.Kind == ir.TypeStr && g.want.Kind == ir.TypeEnum:
		hint = "write a variant without quotes"
	}
	in.warn(e, hint, "%s must be %s, not %s", g, g.want, got)
}

// used checks a value that is looked into or computed with, and gives its type once it is not null.
func (in *inferrer) used(e ast.Expr, t *Type) *Type {
	switch {
	case t.Kind == KindFuture:
		in.shown(e, true, t)
		return anyType
	case t.Kind == ir.TypeNull:
		in.warn(e, "", "%s is null here", in.quote(e))
		return anyType
	case t.Optional:
		in.warn(e, nullHint, "%s is %s, and may be null here", in.quote(e), t)
		in.narrow(narrowing{e: e, t: t}) // once is enough
		return t.notNull()
	}
	return t
}

// shown warns of a future or a function where only its result makes sense.
func (in *inferrer) shown(e ast.Node, isFuture bool, t *Type) {
	if isFuture {
		in.warn(e, awaitHint, "missing await: %s is %s", in.quote(e), t)
	} else if t.Kind == KindFunction && !t.Optional {
		in.warn(e, "call it, with ( )", "%s is a function, and is not called", in.quote(e))
	}
}

// output visits a value that becomes text.
func (in *inferrer) output(e ast.Expr) *Type {
	t := in.expr(e)
	in.shown(e, holdsFuture(t), t)
	return t
}

// discarded warns of a statement that does nothing but give a value.
func (in *inferrer) discarded(e ast.Expr, t *Type, pure bool) {
	if !pure || t.Kind == ir.TypeNull {
		return
	}
	hint := ""
	switch e := e.(type) {
	case *ast.Call:
		member, isMethod := e.Callee.(*ast.Member)
		if isMethod && in.info.Symbols[member] == nil && (t.Kind == ir.TypeList || t.Kind == ir.TypeMap || t.Kind == ir.TypeStr) {
			hint = "a method never changes its value, but gives a new one; assign that"
			in.warn(e, hint, "the result of %s is discarded", member.Name.Name)
			return
		}
	case *ast.Binary:
		if e.Op == token.Eq {
			hint = "to assign, write ="
		}
	case *ast.Ident:
		in.shown(e, t.Kind == KindFuture, t)
	}
	// In a try, a value may be worked out only to see whether that throws.
	if !in.inTry {
		in.warn(e, hint, "the result of this expression is discarded")
	}
}
