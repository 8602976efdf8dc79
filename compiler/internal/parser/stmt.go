package parser

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
)

var assignOps = map[token.Kind]token.Kind{
	token.Assign: token.Assign, token.PlusAssign: token.Plus, token.MinusAssign: token.Minus,
	token.StarAssign: token.Star, token.SlashAssign: token.Slash,
}

// block = "{" { stmt } "}"
func (p *parser) block() *ast.Block {
	b, start := &ast.Block{}, p.tok().Start
	p.bracketed(token.LBrace, mode{}, func() {
		p.attempt(func() {
			b.Stmts = append(b.Stmts, p.stmt())
			if !p.atStmtEnd() && p.tokens[p.pos-1].Kind != token.RBrace {
				p.expected("the end of the statement", p.strayWordHint(b.Stmts[len(b.Stmts)-1]))
			}
		})
	})
	b.Span = p.from(start)
	return b
}

var stmtKeywords = []string{"let", "var", "return", "while", "for", "repeat", "throw", "reply", "emit", "halt", "remember", "forget", "delegate", "match"}

// strayWordHint explains a statement such as `retrun x`, which reads as a name and then a surplus.
func (p *parser) strayWordHint(s ast.Stmt) string {
	if call, ok := s.(*ast.Call); ok { // as in `elif (x) {`
		s = call.Callee
	}
	if id, ok := s.(*ast.Ident); ok && !p.is(token.FatArrow) {
		if id.Name == "elif" || id.Name == "elsif" || id.Name == "elseif" {
			return `write "else if"`
		}
		return p.file.Suggest(id.Name, stmtKeywords)
	}
	return ""
}

func (p *parser) atStmtEnd() bool {
	return p.tok().NewlineBefore || p.is(token.Semicolon) || p.is(token.Comma) || p.is(token.RBrace) || p.is(token.EOF)
}

func (p *parser) stmt() ast.Stmt {
	switch p.tok().Kind {
	case token.Let, token.Var:
		return p.let()
	case token.If:
		return p.ifStmt()
	case token.For, token.While, token.Repeat:
		return p.loop()
	case token.Try:
		return p.try()
	case token.Return, token.Break, token.Continue, token.Throw, token.Reply, token.Emit, token.Halt, token.Forget:
		return p.command()
	case token.Remember:
		return p.remember()
	}
	x := p.blockOrExpr()
	op, isAssign := assignOps[p.tok().Kind]
	if !isAssign || !p.sameLine() {
		return x
	}
	p.advance()
	if root, ok := ast.Path(x)[0].(*ast.Ident); ok {
		p.assigned[root.Name] = true
	}
	value := p.expr()
	return &ast.Assign{Span: p.from(x.Range().Start), Op: op, Place: x, Value: value}
}

// ifStmt reads an `if` that has an `else` as the first operand of whatever continues it.
func (p *parser) ifStmt() ast.Stmt {
	s := p.ifChain()
	if s.Else == nil {
		return s
	}
	p.pending = s
	return p.expr()
}

// ("let"|"var") name [":" Type] "=" expr
func (p *parser) let() ast.Stmt {
	keyword := p.advance()
	s := &ast.Let{Mutable: keyword.Kind == token.Var, Name: p.name("a variable name")}
	if p.accept(token.Colon) {
		s.Type = p.typ()
	}
	if !p.is(token.Assign) && p.tok().NewlineBefore {
		p.fail(s.Name.Span, "expected '=' and a value for "+s.Name.Name, "")
	}
	p.expect(token.Assign)
	s.Value = p.expr()
	s.Span = p.from(keyword.Start)
	return s
}

// head parses the expression before a block.
func (p *parser) head() ast.Expr {
	outer := p.noRecord
	p.noRecord = true
	x := p.expr()
	p.noRecord = outer
	if p.is(token.Assign) {
		p.expected("'{'", `did you mean "=="?`)
	}
	return x
}

// "if" expr block {"else" "if" expr block} ["else" block]
func (p *parser) ifChain() *ast.If {
	s, start := &ast.If{}, p.advance().Start
	for {
		s.Branches = append(s.Branches, ast.Branch{Cond: p.head(), Body: p.block()})
		if !p.accept(token.Else) {
			break
		}
		if !p.accept(token.If) {
			s.Else = p.block()
			break
		}
	}
	s.Span = p.from(start)
	return s
}

// "for" name "in" expr block | "while" expr block | "repeat" expr block
func (p *parser) loop() ast.Stmt {
	keyword := p.advance()
	s := &ast.Loop{Kind: keyword.Kind}
	if s.Kind == token.For {
		s.Var = p.name("a loop variable")
		p.expect(token.In)
	}
	s.Head, s.Body = p.head(), p.block()
	s.Span = p.from(keyword.Start)
	return s
}

// "try" block (catch ["finally" block] | "finally" block)
func (p *parser) try() ast.Stmt {
	start := p.advance().Start
	s := &ast.Try{Body: p.block()}
	if !p.atFinally(false) {
		p.catch(s)
	}
	if p.atFinally(s.Catch != nil) {
		p.advance()
		s.Finally = p.block()
	}
	s.Span = p.from(start)
	return s
}

// catch = "catch" (name | "(" name ")") block
func (p *parser) catch(s *ast.Try) {
	p.expect(token.Catch)
	parenthesized := p.accept(token.LParen)
	s.Var = p.name("a name for the error")
	if parenthesized {
		p.expect(token.RParen)
	}
	s.Catch = p.block()
}

// "return" [expr] | "break" | "continue" | ("throw"|"reply"|"emit"|"halt"|"forget") expr
func (p *parser) command() ast.Stmt {
	keyword := p.advance()
	s := &ast.Command{Kind: keyword.Kind}
	switch {
	case s.Kind == token.Break || s.Kind == token.Continue:
	case !p.atStmtEnd():
		s.Value = p.expr()
	case s.Kind != token.Return:
		p.fail(keyword.Span, "expected an expression after '"+keyword.Text+"'", "")
	}
	s.Span = p.from(keyword.Start)
	return s
}

// "remember" (name|string) ["=" expr]
func (p *parser) remember() ast.Stmt {
	s, start := &ast.Remember{}, p.advance().Start
	if p.tok().IsWord() && p.peek(1).Kind == token.Assign {
		key := p.advance()
		s.Value = &ast.String{Span: key.Span, Texts: []string{key.Text}}
	} else {
		s.Value = p.expr()
	}
	if p.accept(token.Assign) {
		s.Key = s.Value
		s.Value = p.expr()
	}
	s.Span = p.from(start)
	return s
}
