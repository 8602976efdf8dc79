package parser

import (
	"slices"
	"strings"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/lexer"
	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/compiler/internal/token"
)

// Salvage reads as much of a half-typed file as it can, for an editor. It supplies missing
// brackets, blocks and operands, and leaves out a statement or member that still cannot be read.
// A supplied operand is an Ident with no name. What it reports to file is not fit to be shown.
func Salvage(file *source.File) *ast.File {
	trial := file.Unreported()
	if tree := Parse(trial); len(trial.Problems) == 0 {
		return tree
	}
	p := &parser{file: file, assigned: map[string]bool{}, readsWaits: true}
	p.stream, _ = newStream(mend(file))
	p.namesFinally = p.usesFinallyAsName()
	tree := p.declarations()
	procs := slices.Clone(tree.Procs)
	for _, agent := range tree.Agents {
		procs = slices.Concat(procs, agent.Procs, agent.Handlers)
	}
	for _, proc := range procs {
		proc.Broken = false // so that the checker looks at the statements that are left
	}
	return tree
}

// level is the inside of an open bracket, or the file itself.
type level struct {
	closer      token.Kind
	indent      int  // of the line that opened it
	awaitsBlock bool // an `if`, a `fn` or the like has not had its brace yet
}

// mender copies tokens, and adds those that are missing. An added token has no width, so every offset stays true.
type mender struct {
	out    []token.Token
	levels []level
	indent int // of the current line
}

func mend(file *source.File) []token.Token {
	tokens := slices.DeleteFunc(lexer.Scan(file), func(t token.Token) bool { return t.Kind == token.Comment })
	// Where brackets do not pair up, indentation is the best sign of where each was meant to close.
	byIndent := !paired(tokens)
	m := &mender{levels: []level{{closer: token.EOF, indent: -1}}}
	for i, t := range tokens {
		if t.NewlineBefore {
			m.indent = t.Start - file.LineSpan(file.Line(t.Start)).Start
		}
		m.supplyOperand(t)
		if t.NewlineBefore && byIndent {
			m.closeOutdented(t)
			if t.Kind == token.RBrace && m.indent > m.top().indent {
				continue
			}
		}
		if t.NewlineBefore && t.Kind != token.LBrace && !wantsOperand(m.last()) {
			m.supplyBlock()
		}
		isLabel := i+1 < len(tokens) && tokens[i+1].Kind == token.Colon
		m.copy(t, isLabel)
	}
	return m.out
}

func paired(tokens []token.Token) bool {
	var wanted []token.Kind
	for _, t := range tokens {
		switch t.Kind {
		case token.LParen, token.LBracket, token.LBrace:
			wanted = append(wanted, closers[t.Kind])
		case token.RParen, token.RBracket, token.RBrace:
			if len(wanted) == 0 || wanted[len(wanted)-1] != t.Kind {
				return false
			}
			wanted = wanted[:len(wanted)-1]
		}
	}
	return len(wanted) == 0
}

func (m *mender) top() *level { return &m.levels[len(m.levels)-1] }

// last gives the kind of the token before, or EOF at the start.
func (m *mender) last() token.Kind {
	if len(m.out) == 0 {
		return token.EOF
	}
	return m.out[len(m.out)-1].Kind
}

func (m *mender) supply(kind token.Kind) {
	end := m.out[len(m.out)-1].End
	m.out = append(m.out, token.Token{Kind: kind, Span: source.Span{Start: end, End: end}})
}

func (m *mender) copy(t token.Token, isLabel bool) {
	switch t.Kind {
	case token.Illegal:
		t.Kind = token.Name
		if strings.HasPrefix(t.Text, `"`) {
			t.Kind = token.String
		}
	case token.LParen, token.LBracket, token.LBrace:
		if t.Kind == token.LBrace {
			m.top().awaitsBlock = false
		}
		m.levels = append(m.levels, level{closer: closers[t.Kind], indent: m.indent})
	case token.RParen, token.RBracket, token.RBrace, token.EOF:
		if !m.closeUpTo(t.Kind) {
			return
		}
	case token.Agent, token.Fn, token.Tool, token.Skill, token.On, token.If, token.Else, token.For, token.While, token.Repeat, token.Match:
		if !isLabel && !isDot(m.last()) {
			m.top().awaitsBlock = true
		}
	}
	m.out = append(m.out, t)
}

// closeUpTo ends the innermost level that closer fits, and all inside it. It reports whether there is one.
func (m *mender) closeUpTo(closer token.Kind) bool {
	// The parser gives up on deeper nesting anyway, and the bound keeps stray closers cheap.
	near := m.levels[max(len(m.levels)-source.MaxNesting, 0):]
	if closer != token.EOF && !slices.ContainsFunc(near, func(l level) bool { return l.closer == closer }) {
		return false
	}
	for m.top().closer != closer {
		m.closeTop()
	}
	m.supplyBlock()
	m.levels = m.levels[:len(m.levels)-1]
	return true
}

func (m *mender) closeTop() {
	m.supplyBlock()
	m.supply(m.top().closer)
	m.levels = m.levels[:len(m.levels)-1]
}

// closeOutdented closes the brackets that the line which starts with t is not indented inside.
func (m *mender) closeOutdented(t token.Token) {
	for m.indent < m.top().indent || m.indent == m.top().indent && t.Kind != m.top().closer {
		m.closeTop()
	}
}

func (m *mender) supplyBlock() {
	if m.top().awaitsBlock {
		m.top().awaitsBlock = false
		m.supply(token.LBrace)
		m.supply(token.RBrace)
	}
}

// supplyOperand adds a name after an operator whose operand cannot be next.
func (m *mender) supplyOperand(next token.Token) {
	last := m.last()
	isEmptyMap := last == token.Colon && len(m.out) > 1 && m.out[len(m.out)-2].Kind == token.LBrace
	if !wantsOperand(last) || isEmptyMap {
		return
	}
	switch next.Kind {
	case token.RParen, token.RBracket, token.RBrace, token.Comma, token.Semicolon, token.EOF:
		m.supply(token.Name)
	default:
		if next.NewlineBefore && (isDot(last) || startsAfresh(next.Kind) && next.Kind != token.If) {
			m.supply(token.Name)
		}
	}
}

func isDot(k token.Kind) bool { return k == token.Dot || k == token.QuestionDot }

func wantsOperand(k token.Kind) bool {
	_, assigns := assignOps[k]
	isBinary := precedence[k] > 0 && k != token.Greater // which also ends a type such as list<int>
	return assigns || isBinary || isDot(k) || k == token.Colon || k == token.FatArrow || k == token.Coalesce
}
