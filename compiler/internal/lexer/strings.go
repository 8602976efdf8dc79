package lexer

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/compiler/internal/token"
)

const (
	tripleQuote = `"""`
	braceHint   = "{ starts an interpolation; write {{ for a literal brace"
)

// line is one source line of a string. Its indent is kept apart so that it can be stripped.
type line struct {
	indent string
	parts  []token.Part
}

func (l *lexer) raw() (token.Kind, []token.Part) {
	start := l.pos
	text, _, closed := strings.Cut(l.text[start+1:], "`")
	if !closed {
		l.pos = len(l.text)
		return l.fail(start, "unterminated raw string", "close it with `"), nil
	}
	l.pos += len(text) + 2
	return token.String, []token.Part{{Text: text}}
}

// quoted scans "..." or """...""".
func (l *lexer) quoted() (token.Kind, []token.Part) {
	start, quote := l.pos, `"`
	if l.at(tripleQuote) {
		quote = tripleQuote
	}
	l.pos += len(quote)
	defer func(outer bool) { l.oneLine = outer }(l.oneLine)
	l.oneLine = quote != tripleQuote

	var lines []line
	for {
		var current line
		if !l.oneLine {
			from := l.pos
			l.skipWhile(func(r rune) bool { return r == ' ' || r == '\t' })
			current.indent = l.text[from:l.pos]
		}
		var ok bool
		if current.parts, ok = l.stringLine(quote); !ok {
			return token.Illegal, nil
		}
		lines = append(lines, current)
		switch {
		case l.at(quote) && l.oneLine:
			l.pos++
			return token.String, current.parts
		case l.at(quote):
			l.pos += len(quote)
			return token.String, dedent(lines)
		case l.oneLine || l.pos == len(l.text):
			return l.unterminated(start), nil
		}
		l.pos++
	}
}

func (l *lexer) unterminated(start int) token.Kind {
	switch {
	case !l.oneLine:
		return l.fail(start, "unterminated triple-quoted string", `close it with """`)
	case l.depth > 0:
		return l.fail(start, "unterminated string inside an interpolation", braceHint)
	case strings.ContainsAny(l.text[start:l.pos], "“”"):
		return l.fail(start, "unterminated string: a typographic quote (a curly or smart quote) cannot close it", straightQuoteHint)
	}
	return l.fail(start, "unterminated string", `close it on this line, or use """ for several lines`)
}

// stringLine scans up to the closing quote or the end of the line.
func (l *lexer) stringLine(quote string) (parts []token.Part, ok bool) {
	var text strings.Builder
	flush := func() {
		if text.Len() > 0 {
			parts = append(parts, token.Part{Text: text.String()})
			text.Reset()
		}
	}
	for l.pos < len(l.text) && l.peek(0) != '\n' && !l.at(quote) {
		switch c := l.peek(0); {
		case c == '\\':
			l.escape(&text)
		case l.at("{{") || l.at("}}"):
			text.WriteByte(c)
			l.pos += 2
		case c == '{':
			flush()
			hole := l.hole()
			if hole == nil {
				return nil, false
			}
			parts = append(parts, token.Part{Hole: hole})
		default:
			text.WriteByte(c)
			l.pos++
		}
	}
	flush()
	return parts, true
}

// hole scans {expr}, and returns nil after reporting one that does not close.
func (l *lexer) hole() []token.Token {
	start := l.pos
	l.pos++
	if l.depth >= source.MaxNesting {
		l.fail(start, fmt.Sprintf("nesting is too deep: the limit is %d levels", source.MaxNesting), "")
		l.pos = len(l.text)
		return nil
	}
	l.depth++
	defer func() { l.depth-- }()
	var tokens []token.Token
	for open := 1; ; {
		t := l.next()
		switch t.Kind {
		case token.EOF:
			if n := len(tokens); n == 0 || tokens[n-1].Kind != token.Illegal {
				l.fail(start, "unterminated interpolation in a string", braceHint)
			}
			return nil
		case token.LBrace:
			open++
		case token.RBrace:
			open--
			if open == 0 {
				t.Kind = token.EOF
				return append(tokens, t)
			}
		}
		tokens = append(tokens, t)
	}
}

var escapes = map[rune]byte{'n': '\n', 't': '\t', 'r': '\r', '"': '"', '\\': '\\', '{': '{', '}': '}'}

func (l *lexer) escape(text *strings.Builder) {
	start := l.pos
	l.pos++
	r, size := utf8.DecodeRuneInString(l.text[l.pos:])
	if size == 0 || r == '\n' {
		l.fail(start, `a \ cannot end a line in a string`, `write \\ for a backslash`)
		return
	}
	l.pos += size
	switch c, ok := escapes[r]; {
	case ok:
		text.WriteByte(c)
	case r == 'u':
		text.WriteRune(l.codePoint(start))
	default:
		l.fail(start, fmt.Sprintf(`unknown escape \%c`, r), "write \\\\ for a backslash, or use a `raw string`")
	}
}

// codePoint scans the {1F333} after \u.
func (l *lexer) codePoint(start int) rune {
	if l.at("{") {
		l.pos++
		digits := l.suffix()
		if l.at("}") {
			l.pos++
			if n, err := strconv.ParseUint(digits, 16, 31); err == nil && utf8.ValidRune(rune(n)) {
				return rune(n)
			}
		}
	}
	l.fail(start, `invalid unicode escape: \u takes a code point in braces`, `write it as \u{1F333}`)
	return utf8.RuneError
}

// dedent drops a blank first and last line, strips the common indent, and joins the rest.
func dedent(lines []line) []token.Part {
	if len(lines[0].parts) == 0 {
		lines = lines[1:]
	}
	if n := len(lines); n > 0 && len(lines[n-1].parts) == 0 {
		lines = lines[:n-1]
	}
	common := source.MaxBytes
	for _, ln := range lines {
		if len(ln.parts) > 0 {
			common = min(common, len(ln.indent))
		}
	}
	var parts []token.Part
	var text strings.Builder
	for i, ln := range lines {
		if i > 0 {
			text.WriteByte('\n')
		}
		text.WriteString(ln.indent[min(common, len(ln.indent)):])
		for _, part := range ln.parts {
			text.WriteString(part.Text)
			if part.Hole != nil {
				parts = append(parts, token.Part{Text: text.String()}, part)
				text.Reset()
			}
		}
	}
	return append(parts, token.Part{Text: text.String()})
}
