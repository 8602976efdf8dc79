package parser

import (
	"fmt"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
)

// precedence is 0 for a token that is not one of these operators. Unary operators, then ??, bind tighter still.
var precedence = [token.Null + 1]int{
	token.Or: 1, token.And: 2,
	token.Eq: 3, token.NotEq: 3, token.Less: 3, token.LessEq: 3, token.Greater: 3, token.GreaterEq: 3,
	token.Range: 4, token.RangeEq: 4, token.Pipe: 5,
	token.Plus: 6, token.Minus: 6, token.Star: 7, token.Slash: 7, token.Percent: 7,
}

func (p *parser) expr() ast.Expr { return p.binary(1) }

// chain parses a first operand, then calls link until it returns nil.
func (p *parser) chain(first func() ast.Expr, link func(ast.Expr) ast.Expr) ast.Expr {
	outer := p.tallest
	p.tallest = 0
	x := first()
	for next := link(x); next != nil; next = link(x) {
		x = next
		p.tallest++
		if p.tallest > maxChain {
			p.giveUp(fmt.Sprintf("the expression is too long: the limit is a chain of %d operations", maxChain))
		}
	}
	p.tallest = max(p.tallest, outer)
	return x
}

func (p *parser) binary(loosest int) ast.Expr {
	return p.chain(p.unary, func(x ast.Expr) ast.Expr {
		op := p.tok()
		if precedence[op.Kind] < loosest || !p.sameLine() && op.Kind != token.Pipe {
			return nil
		}
		p.advance()
		grouped := p.is(token.LParen) && p.closer[p.pos] != 0
		groupEnd := p.after(p.pos)
		y := p.binary(precedence[op.Kind] + 1)
		span := p.from(x.Range().Start)
		if op.Kind != token.Pipe {
			return &ast.Binary{Span: span, Op: op.Kind, OpAt: op.Span, X: x, Y: y}
		}
		piped := &ast.Call{Span: span, Callee: y, Args: []*ast.Field{{Value: x}}}
		if call, ok := y.(*ast.Call); ok && (!grouped || p.pos != groupEnd) {
			piped.Callee, piped.Args = call.Callee, append(piped.Args, call.Args...)
		}
		return piped
	})
}

// unary = ("not"|"-") unary | postfix { "??" (postfix | unary) }
func (p *parser) unary() ast.Expr {
	if p.pending != nil || !p.is(token.Not) && !p.is(token.Minus) {
		return p.chain(p.postfix, p.coalesce)
	}
	p.nest()
	op := p.advance()
	x := p.unary()
	p.depth--
	// Folding the sign in lets the smallest int be written.
	if lit, ok := x.(*ast.Literal); ok && op.Kind == token.Minus && isNumber(lit.Kind) && lit.Text[0] != '-' {
		return &ast.Literal{Span: p.from(op.Start), Kind: lit.Kind, Text: "-" + lit.Text}
	}
	return &ast.Unary{Span: p.from(op.Start), Op: op.Kind, X: x}
}

func isNumber(k token.Kind) bool { return k == token.Int || k == token.Float }

func (p *parser) coalesce(x ast.Expr) ast.Expr {
	if !p.is(token.Coalesce) || !p.sameLine() {
		return nil
	}
	op, operand := p.advance(), p.postfix
	if p.is(token.Not) || p.is(token.Minus) {
		operand = p.unary
	}
	y := operand()
	return &ast.Binary{Span: p.from(x.Range().Start), Op: op.Kind, OpAt: op.Span, X: x, Y: y}
}

// postfix = primary { "." name | "?." name | "[" expr "]" | "(" args ")" }
func (p *parser) postfix() ast.Expr {
	return p.chain(p.primary, func(x ast.Expr) ast.Expr {
		start := x.Range().Start
		switch {
		case p.is(token.Dot) || p.is(token.QuestionDot):
			return p.memberOf(x)
		case p.is(token.LParen) && p.sameLine():
			args := p.args()
			return &ast.Call{Span: p.from(start), Callee: x, Args: args}
		case p.is(token.LBracket) && p.sameLine():
			key := p.enclosed(token.LBracket)
			return &ast.Index{Span: p.from(start), X: x, Key: key}
		}
		return nil
	})
}

func (p *parser) memberOf(x ast.Expr) ast.Expr {
	optional := p.advance().Kind == token.QuestionDot
	name := p.word("a field or method name")
	return &ast.Member{Span: p.from(x.Range().Start), X: x, Name: name, Optional: optional}
}

func (p *parser) group() ast.Expr { return p.enclosed(token.LParen) }

// enclosed parses exactly one expression in brackets.
func (p *parser) enclosed(open token.Kind) (x ast.Expr) {
	start := p.tok().Start
	p.bracketed(open, mode{joinLines: true}, func() {
		x = p.expr()
		if p.is(token.Comma) {
			p.expect(closers[open])
		}
	})
	if x == nil {
		p.fail(p.from(start), "expected an expression between the brackets", "")
	}
	return x
}

func (p *parser) atLabel() bool { return p.tok().IsWord() && p.peek(1).Kind == token.Colon }

// args = "(" { [label ":"] expr } ")"
func (p *parser) args() (args []*ast.Field) {
	p.parenthesized(func() {
		arg := &ast.Field{}
		if p.atLabel() {
			arg.Name = p.word("a label")
			p.advance()
		}
		arg.Value = p.expr()
		args = append(args, arg)
	})
	return args
}

func (p *parser) primary() ast.Expr {
	if x := p.pending; x != nil {
		p.pending = nil
		return x
	}
	switch t := p.tok(); t.Kind {
	case token.Int, token.Float, token.Duration, token.Money, token.True, token.False, token.Null:
		p.advance()
		return &ast.Literal{Span: t.Span, Kind: t.Kind, Text: strings.ReplaceAll(t.Text, "_", "")}
	case token.String:
		return p.stringLiteral()
	case token.Name:
		if p.atWait() {
			return p.wait()
		}
		return p.nameOrRecord()
	case token.This, token.State:
		return &ast.Self{Span: p.advance().Span}
	case token.Recall:
		return p.word("recall")
	case token.Memory, token.Remember, token.Forget:
		// These name the memory pack and its tools in a `tools: [...]` list.
		if next := p.peek(1).Kind; next == token.Comma || next == token.RBracket {
			return p.word("a tool")
		}
	case token.LParen:
		if p.closer[p.pos] != 0 && p.tokens[p.after(p.pos)].Kind == token.FatArrow {
			return p.lambda()
		}
		return p.group()
	case token.LBracket:
		list := &ast.List{}
		p.bracketed(token.LBracket, mode{joinLines: true}, func() { list.Items = append(list.Items, p.expr()) })
		list.Span = p.from(t.Start)
		return list
	case token.LBrace:
		return p.mapLiteral()
	case token.If, token.Match, token.Gen, token.Delegate, token.Spawn, token.Await, token.Parallel, token.Budget, token.Retry:
		p.nest()
		x := p.construct()
		p.depth--
		return x
	}
	p.expected("an expression", "")
	return nil
}

func (p *parser) stringLiteral() ast.Expr {
	if !p.is(token.String) {
		p.expected("a string", "")
	}
	t := p.tok()
	s := &ast.String{Span: t.Span, Texts: []string{""}}
	for _, part := range t.Parts {
		if part.Hole == nil {
			s.Texts[len(s.Holes)] += part.Text
			continue
		}
		s.Holes = append(s.Holes, p.hole(part.Hole))
		s.Texts = append(s.Texts, "")
	}
	p.advance()
	return s
}

func (p *parser) hole(tokens []token.Token) ast.Expr {
	p.nest()
	outerStream, outerMode, outerHole := p.stream, p.mode, p.inHole
	p.stream, _ = newStream(tokens)
	p.mode, p.inHole = mode{joinLines: true}, true
	x := p.expr()
	if !p.is(token.EOF) {
		hint := ""
		if count, ok := x.(*ast.Literal); ok && count.Kind == token.Int && p.is(token.Comma) {
			hint = "for a count such as {2,4}, write the pattern in backticks"
		}
		p.expected("'}' to end the interpolation", hint)
	}
	p.stream, p.mode, p.inHole = outerStream, outerMode, outerHole
	p.depth--
	return x
}

// name | [name "."] Name fields
func (p *parser) nameOrRecord() ast.Expr {
	brace := 1
	if p.peek(1).Kind == token.Dot && p.peek(2).Kind == token.Name {
		brace = 3
	}
	open, first := p.peek(brace), p.peek(brace+1)
	opensFields := first.Kind == token.RBrace || first.IsWord() && p.peek(brace+2).Kind == token.Colon
	if p.noRecord || open.Kind != token.LBrace || open.NewlineBefore && !p.joinLines || !opensFields {
		return p.name("a name")
	}
	r := &ast.Record{Type: p.typ(), Fields: p.fields()}
	r.Span = p.from(r.Type.Start)
	return r
}

// fields = "{" { name ":" expr } "}"
func (p *parser) fields() (fields []*ast.Field) {
	p.bracketed(token.LBrace, mode{joinLines: p.joinLines}, func() { fields = append(fields, p.field()) })
	return fields
}

// field = name ":" expr, or in a config block also name fields
func (p *parser) field() *ast.Field {
	f := &ast.Field{Name: p.word("a name")}
	if p.inConfig && p.is(token.LBrace) {
		start := p.tok().Start
		nested := p.fields()
		f.Value = &ast.Map{Span: p.from(start), Fields: nested}
		return f
	}
	p.expect(token.Colon)
	f.Value = p.expr()
	return f
}

// "{:}" | "{" { (name | expr) ":" expr } "}"
func (p *parser) mapLiteral() ast.Expr {
	m, start := &ast.Map{}, p.tok().Start
	switch p.peek(1).Kind {
	case token.RBrace:
		p.fail(p.tok().Span, "{} is an empty block, not a value", "write {:} for the empty map")
	case token.Colon:
		p.pos += 2
		p.expect(token.RBrace)
	default:
		p.bracketed(token.LBrace, mode{joinLines: p.joinLines}, func() {
			if p.atLabel() || p.inConfig && p.tok().IsWord() && p.peek(1).Kind == token.LBrace {
				m.Fields = append(m.Fields, p.field())
				return
			}
			key := p.expr()
			p.expect(token.Colon)
			m.Fields = append(m.Fields, &ast.Field{Key: key, Value: p.expr()})
		})
	}
	m.Span = p.from(start)
	return m
}

func (p *parser) blockOrExpr() ast.Expr {
	if p.is(token.LBrace) && !p.opensMap() {
		return p.block()
	}
	return p.expr()
}

// opensMap reports whether the brace here is followed by a key and a colon.
func (p *parser) opensMap() bool {
	if p.peek(1).IsWord() && p.peek(2).Kind == token.Colon {
		return true
	}
	for i := p.pos + 1; ; i = p.after(i) {
		t := &p.tokens[i]
		if t.NewlineBefore && i > p.pos+1 {
			return false
		}
		switch t.Kind {
		case token.Colon:
			return true
		case token.RBrace, token.Semicolon, token.Comma, token.Let, token.Var, token.EOF:
			return false
		}
	}
}
