package parser

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
)

// construct parses an expression that starts with a keyword.
func (p *parser) construct() ast.Expr {
	if p.is(token.If) {
		return p.ifChain()
	}
	keyword := p.advance()
	switch keyword.Kind {
	case token.Match:
		return p.match(keyword)
	case token.Gen, token.Delegate:
		return p.ask(keyword)
	case token.Parallel:
		branches := p.fields()
		return &ast.Parallel{Span: p.from(keyword.Start), Branches: branches}
	case token.Budget:
		limits, body := p.args(), p.block()
		return &ast.Budget{Span: p.from(keyword.Start), Limits: limits, Body: body}
	case token.Retry:
		count, body := p.group(), p.block()
		p.expect(token.Until)
		until := p.lambda()
		return &ast.Retry{Span: p.from(keyword.Start), Count: count, Body: body, Until: until}
	default:
		x := p.operand()
		return &ast.Unary{Span: p.from(keyword.Start), Op: keyword.Kind, X: x}
	}
}

func (p *parser) operand() ast.Expr {
	outer := p.noRecord
	p.noRecord = true
	x := p.postfix()
	p.noRecord = outer
	return x
}

// "gen" ["as" Type] ["with" fields] operand ["with" fields] | "delegate" operand ["with" fields]
func (p *parser) ask(keyword *token.Token) ast.Expr {
	a := &ast.Ask{Kind: keyword.Kind}
	if a.Kind == token.Gen && p.accept(token.As) {
		a.As = p.typ()
	}
	hasWith := a.Kind == token.Gen && p.accept(token.With)
	if hasWith {
		a.With = p.fields()
	}
	a.Prompt = p.operand()
	for p.is(token.With) {
		if hasWith {
			p.fail(p.tok().Span, keyword.Text+" takes only one 'with' clause", "put all the settings in one")
		}
		p.advance()
		a.With, hasWith = p.fields(), true
	}
	a.Span = p.from(keyword.Start)
	return a
}

// "(" { name [":" Type] } ")" "=>" (block|expr)
func (p *parser) lambda() *ast.Lambda {
	l, start := &ast.Lambda{}, p.tok().Start
	p.parenthesized(func() {
		param := &ast.Param{Name: p.name("a parameter name")}
		if p.accept(token.Colon) {
			param.Type = p.typ()
		}
		l.Params = append(l.Params, param)
	})
	p.expect(token.FatArrow)
	p.nest()
	l.Body = p.blockOrExpr()
	p.depth--
	l.Span = p.from(start)
	return l
}

// "match" expr "{" { pattern "=>" (block|expr) } "}"
func (p *parser) match(keyword *token.Token) ast.Expr {
	m := &ast.Match{Subject: p.head()}
	p.bracketed(token.LBrace, mode{}, func() {
		arm := &ast.Arm{Pattern: p.pattern()}
		switch arm.Pattern.(type) {
		case *ast.Ident, *ast.Member:
			arm.HasPayload = p.is(token.LParen)
			if arm.HasPayload {
				p.parenthesized(func() { arm.Bindings = append(arm.Bindings, p.name("a name to bind")) })
			}
		}
		p.expect(token.FatArrow)
		arm.Body = p.blockOrExpr()
		m.Arms = append(m.Arms, arm)
	})
	m.Span = p.from(keyword.Start)
	return m
}

// pattern = ["-"] literal | name ["." name ["." name]]
func (p *parser) pattern() ast.Expr {
	switch p.tok().Kind {
	case token.Name:
		var x ast.Expr = p.name("a pattern")
		for dots := 0; dots < 2 && p.is(token.Dot); dots++ {
			x = p.memberOf(x)
		}
		return x
	case token.Minus:
		if isNumber(p.peek(1).Kind) {
			return p.unary()
		}
	case token.Int, token.Float, token.Duration, token.Money, token.True, token.False, token.Null, token.String:
		return p.primary()
	}
	p.expected("a pattern", "")
	return nil
}
