// Package parser builds the syntax tree, and recovers from errors at each statement and member.
package parser

import (
	"fmt"
	"slices"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/lexer"
	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/compiler/internal/token"
)

// maxChain bounds the height that operator and method chains give the tree,
// so that the later stages can walk it by recursion.
const maxChain = 100_000

// abandon unwinds the parser to the nearest statement or member.
type abandon struct{}

// stream is the tokens of a file, or of one interpolation.
type stream struct {
	tokens []token.Token
	closer []int // for an opening bracket the index of its partner, or 0
	pos    int
}

// mode is what the surrounding brackets say about the tokens inside them.
type mode struct {
	joinLines bool // line breaks mean nothing
	noRecord  bool // `Name {` does not open a record
}

type parser struct {
	file *source.File
	stream
	mode
	depth    int
	tallest  int      // the longest chain in the expression being parsed
	pending  ast.Expr // read already, and the next primary
	inConfig bool
	inHole   bool
	assigned map[string]bool // of the procedure being parsed

	readsWaits   bool // `ask` and `receive` may be more than names
	namesFinally bool // the file has `finally` as a name of its own

	failures   int
	lostMember bool // a declaration could not be read
	stopAtOnce bool // recovery would only guess
}

// Parse reads file and reports errors to it. The result is nil if a declaration
// could not be read, since checking the rest would give misleading errors.
func Parse(file *source.File) *ast.File {
	// Since `ask` and `receive` are not keywords, a file that reads well with them as names means just that.
	trial := file.Unreported()
	if tree := parse(trial, false); len(trial.Problems) == 0 {
		return tree
	}
	return parse(file, true)
}

func parse(file *source.File, readsWaits bool) *ast.File {
	p := &parser{file: file, assigned: map[string]bool{}, readsWaits: readsWaits}
	var balanced bool
	p.stream, balanced = newStream(lexer.Scan(file))
	p.stopAtOnce, p.namesFinally = !balanced, p.usesFinallyAsName()
	tree := p.declarations()
	if p.lostMember {
		return nil
	}
	return tree
}

func (p *parser) declarations() *ast.File {
	tree := &ast.File{}
	for p.skipSeparators(); !p.is(token.EOF); p.skipSeparators() {
		if !p.attempt(func() { p.topLevel(tree) }) {
			p.lostMember = true
		}
	}
	return tree
}

// newStream drops comments and pairs brackets. It also reports whether the braces balance.
func newStream(tokens []token.Token) (stream, bool) {
	tokens = slices.DeleteFunc(tokens, func(t token.Token) bool { return t.Kind == token.Comment })
	s := stream{tokens: tokens, closer: make([]int, len(tokens))}
	var open []int
	braces, balanced := 0, true
	for i := range tokens {
		kind := tokens[i].Kind
		switch kind {
		case token.LBrace:
			braces++
			open = append(open, i)
		case token.LParen, token.LBracket:
			open = append(open, i)
		case token.RBrace:
			braces--
			balanced = balanced && braces >= 0
			for len(open) > 0 && tokens[open[len(open)-1]].Kind != token.LBrace {
				open = open[:len(open)-1]
			}
		}
		if n := len(open) - 1; n >= 0 && closers[tokens[open[n]].Kind] == kind {
			s.closer[open[n]] = i
			open = open[:n]
		}
	}
	return s, balanced && braces == 0
}

var closers = [...]token.Kind{token.LParen: token.RParen, token.LBracket: token.RBracket, token.LBrace: token.RBrace}

// after returns the index that follows token i and, if it opens a bracket, all that it encloses.
func (s *stream) after(i int) int { return max(i, s.closer[i]) + 1 }

func (s *stream) peek(n int) *token.Token { return &s.tokens[min(s.pos+n, len(s.tokens)-1)] }
func (s *stream) tok() *token.Token       { return &s.tokens[s.pos] }
func (s *stream) is(k token.Kind) bool    { return s.tok().Kind == k }

func (s *stream) advance() *token.Token {
	t := s.tok()
	if t.Kind != token.EOF {
		s.pos++
	}
	return t
}

func (s *stream) accept(k token.Kind) bool {
	if !s.is(k) {
		return false
	}
	s.advance()
	return true
}

// from returns the span from start to the end of the last token read.
func (s *stream) from(start int) source.Span {
	return source.Span{Start: start, End: s.tokens[s.pos-1].End}
}

func (s *stream) skipSeparators() {
	for s.is(token.Semicolon) || s.is(token.Comma) {
		s.advance()
	}
}

// sameLine reports whether the next token can continue what came before it.
func (p *parser) sameLine() bool { return p.joinLines || !p.tok().NewlineBefore }

// attempt runs parse. After an error it skips the statement or member, and returns false.
func (p *parser) attempt(parse func()) (ok bool) {
	saved := *p
	defer func() {
		if ok {
			return
		}
		if r := recover(); r != (abandon{}) {
			panic(r)
		}
		failedAt := p.tok().Start
		saved.failures, saved.lostMember, saved.stopAtOnce = p.failures, p.lostMember, p.stopAtOnce
		*p = saved
		p.skipPast(failedAt)
	}()
	parse()
	return true
}

// skipPast moves from the start of a broken statement or member to the start of the next.
func (p *parser) skipPast(failedAt int) {
	if p.stopAtOnce {
		p.pos = len(p.tokens) - 1
		return
	}
	for !p.is(token.EOF) {
		p.pos = p.after(p.pos)
		t := p.tok()
		if t.Kind == token.RBrace {
			return
		}
		// The token that failed is tried again only if it is sure to start something new.
		past := t.Start > failedAt || t.Start == failedAt && startsAfresh(t.Kind)
		if past && (t.Kind == token.Semicolon || t.NewlineBefore && !continuesLine(t.Kind)) {
			return
		}
	}
}

func startsAfresh(k token.Kind) bool {
	switch k {
	case token.Let, token.Var, token.Return, token.For, token.While, token.If:
		return true
	}
	return false
}

func continuesLine(k token.Kind) bool {
	switch k {
	case token.Else, token.Catch, token.Until, token.In, token.With, token.Pipe, token.Dot, token.QuestionDot,
		token.RParen, token.RBracket, token.LBrace:
		return true
	}
	return false
}

// fail reports an error and abandons the statement or member.
func (p *parser) fail(at source.Span, message, hint string) {
	// With braces out of balance, an earlier error has most likely swallowed or added one.
	if !p.is(token.Illegal) && (!p.stopAtOnce || p.file.Errors() == 0) {
		p.file.SyntaxError(at, message, hint)
	}
	p.failures++
	panic(abandon{})
}

func (p *parser) expected(what, hint string) {
	t := p.tok()
	found := fmt.Sprintf("'%.40s'", t.Text)
	if t.Kind == token.String || t.Text == "" {
		found = t.Kind.String()
	}
	if hint == "" && t.Kind == token.FatArrow && p.pos > 0 && p.tokens[p.pos-1].Kind == token.Name {
		hint = fmt.Sprintf("a lambda's parameters stand in brackets: (%.40s) => ...", p.tokens[p.pos-1].Text)
	}
	if hint == "" && p.inHole {
		hint = "{ starts an interpolation; write {{ for a literal brace"
	}
	p.fail(t.Span, fmt.Sprintf("expected %s, found %s", what, found), hint)
}

func (p *parser) expect(k token.Kind) *token.Token {
	if !p.is(k) {
		p.expected("'"+k.String()+"'", "")
	}
	return p.advance()
}

func (p *parser) giveUp(message string) {
	p.file.SyntaxError(p.tok().Span, message, "move a part of it into a variable or a fn")
	p.stopAtOnce = true
	p.failures++
	panic(abandon{})
}

// nest counts a level of nesting; the caller lowers p.depth again.
func (p *parser) nest() {
	p.depth++
	if p.depth > source.MaxNesting {
		p.giveUp(fmt.Sprintf("nesting is too deep: the limit is %d levels", source.MaxNesting))
	}
}

// bracketed parses an opening bracket, then item until the closing bracket, in mode m.
func (p *parser) bracketed(open token.Kind, m mode, item func()) {
	p.nest()
	outer, opener, end := p.mode, p.pos, closers[open]
	p.expect(open)
	p.mode = m
	unclosed := func() string {
		if p.closer[opener] != 0 {
			return ""
		}
		return fmt.Sprintf("the '%s' on line %d is never closed", open, p.file.Line(p.tokens[opener].Start))
	}
	for {
		if open == token.LBrace {
			p.skipSeparators()
		}
		if p.accept(end) {
			break
		}
		if p.is(token.EOF) {
			p.expected("'"+end.String()+"'", unclosed())
		}
		item()
		if open != token.LBrace && !p.is(end) && !p.accept(token.Comma) {
			p.expected("',' or '"+end.String()+"'", unclosed())
		}
	}
	p.mode = outer
	p.depth--
}

func (p *parser) parenthesized(item func()) { p.bracketed(token.LParen, mode{joinLines: true}, item) }

// word reads a name or a keyword.
func (p *parser) word(what string) *ast.Ident {
	if !p.tok().IsWord() {
		p.expected(what, "")
	}
	t := p.advance()
	return &ast.Ident{Span: t.Span, Name: t.Text}
}

// name reads a name that is not a keyword.
func (p *parser) name(what string) *ast.Ident {
	if t := p.tok(); t.Kind != token.Name && t.IsWord() {
		p.fail(t.Span, fmt.Sprintf("expected %s, found the keyword '%s'", what, t.Text), "keywords are reserved; choose another name")
	}
	return p.word(what)
}
