// Package lexer splits source text into tokens.
package lexer

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/compiler/internal/token"
)

type lexer struct {
	file    *source.File
	text    string
	pos     int
	newline bool // a line break has passed since the last token
	depth   int  // of interpolations
	oneLine bool // inside a string that must close on its line
}

// Scan returns the tokens of file, comments included, ending with EOF. It reports errors to file.
func Scan(file *source.File) []token.Token {
	l := &lexer{file: file, text: file.Text}
	tokens := make([]token.Token, 0, min(len(l.text)/3+1, sampleTokens))
	if l.at("#!") {
		tokens = append(tokens, l.pragma())
	}
	for {
		t := l.next()
		if len(tokens) == cap(tokens) {
			tokens = slices.Grow(tokens, l.tokensLeft(len(tokens)))
		}
		tokens = append(tokens, t)
		if t.Kind == token.EOF {
			return tokens
		}
	}
}

// sampleTokens are read before room is made for the rest, since growing by steps would copy them all many times.
const sampleTokens = 4096

// tokensLeft guesses, a little high, that the rest of the text is as dense as what has been read.
func (l *lexer) tokensLeft(read int) int {
	rest := len(l.text) - l.pos
	return min(int(1.1*float64(rest)*float64(read)/float64(l.pos+1)), rest/2)
}

func (l *lexer) at(s string) bool { return strings.HasPrefix(l.text[l.pos:], s) }

// peek returns the byte n ahead, or 0 past the end.
func (l *lexer) peek(n int) byte {
	if l.pos+n < len(l.text) {
		return l.text[l.pos+n]
	}
	return 0
}

func (l *lexer) skipWhile(ok func(rune) bool) {
	for l.pos < len(l.text) {
		r, size := utf8.DecodeRuneInString(l.text[l.pos:])
		if !ok(r) {
			return
		}
		l.pos += size
	}
}

func (l *lexer) skipLine() { l.skipWhile(func(r rune) bool { return r != '\n' }) }

// fail reports the text from start to here.
func (l *lexer) fail(start int, message, hint string) token.Kind {
	l.file.SyntaxError(source.Span{Start: start, End: l.pos}, message, hint)
	return token.Illegal
}

func (l *lexer) pragma() token.Token {
	l.skipLine()
	line, _, _ := strings.Cut(l.text[2:l.pos], "//")
	words := strings.Fields(line)
	switch {
	case len(words) != 2 || words[0] != "orchard":
		l.fail(0, "malformed #! pragma: it must name orchard and a version", "write #!orchard 3.0")
	case !slices.Contains([]string{"2.0", "3", "3.0", "3.1"}, words[1]):
		l.fail(0, fmt.Sprintf("unsupported language version %.20q in the pragma", words[1]), "write #!orchard 3.0")
	}
	return token.Token{Kind: token.Comment, Span: source.Span{End: l.pos}, Text: l.text[:l.pos]}
}

func (l *lexer) next() token.Token {
	l.skipSpace()
	t := token.Token{NewlineBefore: l.newline}
	t.Start = l.pos
	switch c := l.peek(0); {
	case l.pos == len(l.text) || c == '\n':
		t.Kind = token.EOF
	case c == '"':
		t.Kind, t.Parts = l.quoted()
	case c == '`':
		t.Kind, t.Parts = l.raw()
	case l.at("//"):
		l.skipLine()
		t.Kind = token.Comment
	case l.at("/*"):
		t.Kind = l.blockComment()
	case isDigit(c):
		t.Kind = l.number()
	case c == '$':
		t.Kind = l.money()
	default:
		t.Kind = l.wordOrSymbol()
	}
	t.End, t.Text = l.pos, l.text[t.Start:l.pos]
	l.newline = t.Kind == token.Comment && (t.NewlineBefore || strings.Contains(t.Text, "\n"))
	return t
}

func (l *lexer) skipSpace() {
	for l.pos < len(l.text) {
		switch c := l.text[l.pos]; {
		case c == '\n' && !l.oneLine:
			l.newline = true
			l.pos++
		case c == ' ' || c == '\t':
			l.pos++
		case c < utf8.RuneSelf || !l.oddSpace():
			return
		}
	}
}

// oddSpace reports and skips a character that looks like a space, or like nothing.
func (l *lexer) oddSpace() bool {
	r, size := utf8.DecodeRuneInString(l.text[l.pos:])
	var name string
	switch {
	case r == '\u00A0' || r == '\u202F' || r == '\u2007':
		name = "non-breaking space"
	case unicode.IsSpace(r):
		name = "non-ASCII space"
	case unicode.Is(unicode.Cf, r):
		name = "invisible character"
	default:
		return false
	}
	l.pos += size
	l.fail(l.pos-size, fmt.Sprintf("%s (%U) outside a string", name, r), "delete it, or type an ordinary space")
	return true
}

func (l *lexer) blockComment() token.Kind {
	start := l.pos
	for open := 0; l.pos < len(l.text); {
		switch {
		case l.at("/*"):
			open++
			l.pos += 2
		case l.at("*/"):
			l.pos += 2
			open--
			if open == 0 {
				return token.Comment
			}
		default:
			l.pos++
		}
	}
	return l.fail(start, "unterminated block comment", "comments nest, so each /* needs its own */")
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWordRune(r rune) bool {
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

// decimal skips digits and a fraction, and reports whether there was a fraction.
func (l *lexer) decimal() bool {
	digit := func(r rune) bool { return r == '_' || '0' <= r && r <= '9' }
	l.skipWhile(digit)
	if l.peek(0) != '.' || !isDigit(l.peek(1)) {
		return false
	}
	l.pos++
	l.skipWhile(digit)
	return true
}

func (l *lexer) suffix() string {
	start := l.pos
	l.skipWhile(isWordRune)
	return l.text[start:l.pos]
}

func (l *lexer) number() token.Kind {
	start, kind := l.pos, token.Int
	if l.decimal() {
		kind = token.Float
	}
	c, sign := l.peek(0), l.peek(1)
	if c == 'e' || c == 'E' {
		if isDigit(sign) || (sign == '+' || sign == '-') && isDigit(l.peek(2)) {
			l.pos += 2
			l.skipWhile(func(r rune) bool { return '0' <= r && r <= '9' })
			kind = token.Float
		}
	}
	switch suffix := l.suffix(); suffix {
	case "":
		return kind
	case "ms", "s", "m", "h", "d":
		if kind == token.Float {
			return l.fail(start, "a duration must be a whole number", "use a smaller unit, as in 90m for an hour and a half")
		}
		return token.Duration
	default:
		return l.fail(start, fmt.Sprintf("invalid suffix %.40q on a number", suffix), "a duration has one unit: ms, s, m, h or d")
	}
}

func (l *lexer) money() token.Kind {
	start := l.pos
	l.pos++
	if !isDigit(l.peek(0)) {
		l.decimal()
		return l.fail(start, "expected digits straight after $", "write money as $1 or $0.50")
	}
	l.decimal()
	if suffix := l.suffix(); suffix != "" {
		return l.fail(start, fmt.Sprintf("invalid suffix %.40q on an amount of money", suffix), "")
	}
	return token.Money
}

func (l *lexer) wordOrSymbol() token.Kind {
	start := l.pos
	if word := l.suffix(); word != "" {
		if utf8.RuneCountInString(word) != len(word) {
			return l.fail(start, fmt.Sprintf("the name %.40q has a character outside ASCII", word), "names use ASCII letters, digits and _")
		}
		if kind, ok := token.Lookup(word); ok {
			return kind
		}
		return token.Name
	}
	for n := min(3, len(l.text)-l.pos); n > 0; n-- {
		if kind, ok := token.Lookup(l.text[l.pos : l.pos+n]); ok {
			l.pos += n
			return kind
		}
	}
	return l.stray()
}

const (
	typographicQuotes = "“”„‟‘’‚«»＂"
	straightQuoteHint = `use the straight quote "`
)

func (l *lexer) stray() token.Kind {
	start := l.pos
	r, size := utf8.DecodeRuneInString(l.text[l.pos:])
	l.pos += size
	hint := ""
	switch {
	case strings.ContainsRune(typographicQuotes, r):
		l.skipQuotation(typographicQuotes + `"`)
		return l.fail(start, fmt.Sprintf("typographic quote %c (a curly or smart quote) cannot open a string", r), straightQuoteHint)
	case l.depth > 0 && (r == '\\' || r == '\''):
		hint = braceHint
	case r == '\'':
		l.skipQuotation("'")
		hint = "strings take double quotes"
	case r == '#':
		l.skipLine()
		hint = "comments start with //, and a #! pragma must be the first line"
	case r == '&':
		hint = `did you mean "&&"?`
	case r == '|':
		hint = `did you mean "||" or "|>"?`
	}
	if !unicode.IsPrint(r) {
		return l.fail(start, fmt.Sprintf("unexpected character %U", r), hint)
	}
	return l.fail(start, fmt.Sprintf("unexpected character '%c'", r), hint)
}

// skipQuotation skips wrongly quoted text, which would only cause more errors if it were read as code.
func (l *lexer) skipQuotation(closers string) {
	l.skipWhile(func(r rune) bool { return r != '\n' && !strings.ContainsRune(closers, r) })
	if r, size := utf8.DecodeRuneInString(l.text[l.pos:]); r != '\n' {
		l.pos += size
	}
}
