package parser

import (
	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/token"
)

// atWait reports whether the name here starts an `ask` or a `receive`. It does
// only if what follows on its line could not follow a name.
func (p *parser) atWait() bool {
	word, next := p.tok().Text, p.peek(1)
	if !p.readsWaits || p.inConfig || word != ast.AskWord && word != ast.ReceiveWord || next.NewlineBefore {
		return false
	}
	// Commas are optional in braces, so this may be the next key, or the next arm's pattern.
	if after := p.peek(2).Kind; after == token.Colon || after == token.FatArrow {
		return false
	}
	switch next.Kind {
	case token.As, token.String, token.Name, token.This, token.State, token.Recall,
		token.Int, token.Float, token.Duration, token.Money, token.True, token.False, token.Null,
		token.If, token.Match, token.Gen, token.Delegate, token.Await:
		return true
	}
	return false
}

// ("ask"|"receive") ["as" Type] operand ["with" fields]
func (p *parser) wait() ast.Expr {
	p.nest()
	word := p.advance()
	w := &ast.Wait{Word: word.Text}
	if p.accept(token.As) {
		w.As = p.typ()
	}
	if !p.sameLine() || p.is(token.With) || p.is(token.RBrace) {
		p.fail(p.from(word.Start), "expected "+w.SubjectName()+" after the type", "it starts on the same line, and `with` comes after it")
	}
	w.Subject = p.operand()
	if p.accept(token.With) {
		w.With = p.fields()
	}
	if p.is(token.With) {
		p.fail(p.tok().Span, word.Text+" takes only one 'with' clause", "put all the settings in one")
	}
	w.Span = p.from(word.Start)
	p.depth--
	return w
}
