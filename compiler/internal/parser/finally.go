package parser

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
)

const finallyWord = "finally"

// atFinally reports whether a finally clause starts here. After a catch the word may also start a statement:
// a record of the program's own type `finally`, or, with the brace on the next line, its own variable.
func (p *parser) atFinally(afterCatch bool) bool {
	brace := p.peek(1)
	if !p.is(token.Name) || p.tok().Text != finallyWord || brace.Kind != token.LBrace {
		return false
	}
	if !afterCatch || p.readsWaits {
		return true
	}
	return !p.namesFinally
}

// usesFinallyAsName reports whether the word stands anywhere but between the braces of a try and its clause.
func (s *stream) usesFinallyAsName() bool {
	for i := 1; i < len(s.tokens)-1; i++ {
		if s.tokens[i].Kind != token.Name || s.tokens[i].Text != finallyWord {
			continue
		}
		switch before := s.tokens[i-1].Kind; {
		case before == token.Dot, before == token.QuestionDot:
		case before != token.RBrace || s.tokens[i+1].Kind != token.LBrace:
			return true
		}
	}
	return false
}

// constant = "let" name [":" Type] "=" expr
func (p *parser) constant() *ast.Param {
	let := p.let().(*ast.Let)
	return &ast.Param{Name: let.Name, Type: let.Type, Default: let.Value}
}
