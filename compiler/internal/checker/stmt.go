package checker

import (
	"fmt"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
	"github.com/orchard/orchard/internal/core/ir"
)

func (c *checker) procedure(p *Proc) {
	c.body = body{}
	c.annotations(p)
	if p.Func.Kind == ir.FuncHandler {
		c.handler(p)
	}
	if p.Decl.Broken {
		return
	}
	c.body = body{proc: p, frame: &frame{}}
	c.limits = c.policyLimits()
	for _, param := range p.Params {
		c.bind(param.decl.Name, facts{Type: param.Type, param: param}, true).Field = param
	}
	// A block that ends in a statement gives null, which says nothing about its returns.
	if last := c.block(p.Decl.Body); last.Kind != ir.TypeNull && last.Kind != typeNever {
		stmts := p.Decl.Body.Stmts
		c.result(stmts[len(stmts)-1], last)
	}
	c.body = body{}
}

func (c *checker) result(at ast.Node, f facts) {
	if c.proc != nil {
		c.requireLoosely(at, f.Type, c.proc.Func.Result, "the return value of %q", c.proc.Func.Name)
		c.warnSecret(at, f, "a return")
	}
}

func (c *checker) block(b *ast.Block) facts {
	last := of(ir.TypeNull)
	c.scoped(func() {
		var exit *ast.Command
		reported := false
		for _, s := range b.Stmts {
			if exit != nil && !reported {
				c.errorf(s, "unreachable code after %s", exit.Kind)
				reported = true
			}
			last = c.stmt(s)
			if command, ok := s.(*ast.Command); ok && last.Kind == typeNever {
				exit = command
			}
		}
		if exit != nil {
			last = of(typeNever)
		}
	})
	return last
}

func (c *checker) stmt(s ast.Stmt) facts {
	switch s := s.(type) {
	case *ast.Let:
		c.let(s)
	case *ast.Assign:
		c.assign(s)
	case *ast.Loop:
		c.loopStmt(s)
	case *ast.Command:
		return c.command(s)
	case *ast.Remember:
		c.perform(s, effect{worldly, "use remember"})
		if s.Key != nil {
			c.expr(s.Key)
		}
		c.expr(s.Value)
	case *ast.Try:
		f := c.block(s.Body)
		if s.Catch != nil {
			c.scoped(func() {
				c.bind(s.Var, dynamic, false)
				f = either(f, c.block(s.Catch))
			})
		}
		if s.Finally != nil {
			c.block(s.Finally)
		}
		return f
	default:
		return c.expr(s)
	}
	return of(ir.TypeNull)
}

func (c *checker) let(s *ast.Let) {
	f := c.expr(s.Value)
	if s.Type != nil {
		want := c.resolveType(s.Type)
		c.checkBinding(s, f.Type, want)
		f.Type = want
	}
	local := c.bind(s.Name, f, s.Type != nil || !s.Mutable)
	local.constant, local.read = !s.Mutable, false
	if text, ok := s.Value.(*ast.String); ok {
		local.interpolated = len(text.Holes) > 0
	}
	if s.Mutable && c.proc != nil && c.proc.Decl.Assigned[s.Name.Name] {
		local.facts = facts{Type: local.facts.Type}
	}
}

func (c *checker) checkBinding(s *ast.Let, got, want ir.Type) {
	name, strict := s.Name, true
	switch s.Value.(type) {
	case *ast.If, *ast.Match: // its condition may have ruled null out
		strict = false
	}
	if fits(got, want, strict) {
		return
	}
	hint := ""
	if fits(got, want, false) {
		hint = "the value may be null; give a fallback with ??"
	}
	c.hintf(name, hint, "%q is declared as %s, but its value is %s", name.Name, c.typeName(want), c.typeName(got))
}

func (c *checker) assign(s *ast.Assign) {
	got := c.expr(s.Value)
	path := ast.Path(s.Place)
	root := c.resolve(path[0])
	if len(path) > 1 && root != nil && root.Kind != Local {
		if member := c.resolve(path[1]); member != nil {
			root, path = member, path[1:]
		}
	}
	switch {
	case root == nil:
		c.errorf(s.Place, "cannot assign to this expression: only a variable, a field or an item can be assigned")
		return
	case root.Kind == unresolved:
		return
	case root.Kind == State:
		c.perform(path[0], stateEffect)
	case root.Kind != Local:
		c.errorf(path[0], "cannot assign to %q, which is not a variable", root.Name)
		return
	case root.constant:
		root.read = true
		c.hintf(path[0], "declare it with var", "cannot assign to %q, which is bound with let", root.Name)
	default:
		c.capture(root, true)
	}
	place := root.facts
	for _, step := range path[1:] {
		switch step := step.(type) {
		case *ast.Index:
			place = c.index(place, step)
		case *ast.Member:
			if step.Optional {
				c.errorf(step.Name, "cannot assign through ?.")
			}
			place = c.field(place, step)
		}
	}
	if s.Op == token.Assign && root.annotated && !root.constant && !fits(got.Type, place.Type, false) {
		message := fmt.Sprintf("assigning %s to %q, where %s is declared", c.typeName(got.Type), root.Name, c.typeName(place.Type))
		c.file.Warn(s.Value.Range(), message, "")
	}
}

func (c *checker) loopStmt(s *ast.Loop) {
	head := c.expr(s.Head)
	outer := c.loop
	c.loop = s
	c.scoped(func() {
		if s.Var != nil {
			c.bind(s.Var, head.part(itemType(head.Type)), false)
		}
		c.block(s.Body)
	})
	c.loop = outer
}

func (c *checker) command(s *ast.Command) facts {
	f := dynamic
	if s.Value != nil {
		f = c.expr(s.Value)
	}
	switch s.Kind {
	case token.Break, token.Continue:
		if c.loop == nil {
			c.errorf(s, "%s outside a loop", s.Kind)
			return dynamic
		}
		c.Jumps[c.loop] = true
	case token.Return:
		if c.frame != nil && c.frame.isLambda {
			c.file.Warn(s.Span, "return inside a lambda returns from the enclosing procedure", "a lambda's value is its last expression")
			break
		}
		c.result(s, f)
	case token.Reply:
		c.warnSecret(s, f, "a reply")
	case token.Emit:
		c.warnSecret(s, f, "an emit")
		return of(ir.TypeNull)
	case token.Forget:
		c.perform(s, effect{worldly, "use forget"})
		return of(ir.TypeNull)
	}
	return of(typeNever)
}
