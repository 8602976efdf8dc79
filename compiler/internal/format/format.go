// Package format lays out tokens. It changes only white space, and keeps the
// author's line breaks, on which a program's meaning depends.
package format

import (
	"slices"
	"strings"

	"github.com/orchard/orchard/compiler/internal/token"
)

const indentUnit = "    "

// role is a token's part in the layout, where its kind alone does not tell.
type role uint8

const (
	plain role = iota
	prefix
	typeOpen
	typeClose
)

type word struct {
	token.Token
	role   role
	breaks int // line breaks before it
}

// Tokens lays out the tokens of text, which must have parsed.
func Tokens(text string, tokens []token.Token) string {
	var (
		out      strings.Builder
		open     []int // the indent of the line on which each open bracket's construct began
		base     int
		previous word // the last that is not a comment
	)
	words := classify(text, tokens)
	for i, w := range words {
		closes := slices.Contains(closers, w.Kind)
		if closes {
			base, open = open[len(open)-1], open[:len(open)-1]
		}
		switch {
		case i == 0:
		case w.breaks > 0:
			out.WriteString("\n")
			if w.breaks > 1 && !closes && !slices.Contains(openers, words[i-1].Kind) {
				out.WriteString("\n")
			}
			if !closes {
				base = indent(open, previous, words[i:])
			}
			out.WriteString(strings.Repeat(indentUnit, base))
		case spaced(words[i-1], w):
			out.WriteString(" ")
		}
		if w.Kind == token.Comment {
			out.WriteString(strings.TrimRight(w.Text, " \t"))
			continue
		}
		out.WriteString(w.Text)
		if slices.Contains(openers, w.Kind) {
			open = append(open, base)
		}
		previous = w
	}
	if out.Len() > 0 {
		out.WriteString("\n")
	}
	return out.String()
}

var (
	openers = []token.Kind{token.LParen, token.LBracket, token.LBrace}
	closers = []token.Kind{token.RParen, token.RBracket, token.RBrace}
)

func indent(open []int, previous word, rest []word) (level int) {
	if len(open) > 0 {
		level = open[len(open)-1] + 1
	}
	for len(rest) > 1 && rest[0].Kind == token.Comment { // a comment goes with the code after it
		rest = rest[1:]
	}
	operator := previous.Kind >= token.Assign && previous.Kind <= token.Pipe && previous.role != typeClose
	if operator || slices.Contains([]token.Kind{token.And, token.Or, token.Coalesce, token.FatArrow, token.Arrow, token.Colon, token.Dot}, previous.Kind) ||
		slices.Contains([]token.Kind{token.Dot, token.QuestionDot, token.Pipe, token.With}, rest[0].Kind) {
		level++
	}
	return level
}

// classify drops the end of the file, and settles what the lexer could not know.
func classify(text string, tokens []token.Token) (words []word) {
	var previous word
	end, inType := 0, 0
	for i, t := range tokens[:len(tokens)-1] {
		w := word{Token: t, breaks: strings.Count(text[end:t.Start], "\n")}
		end = t.End
		switch {
		case t.IsWord() && (previous.Kind == token.Dot || previous.Kind == token.QuestionDot || tokens[i+1].Kind == token.Colon):
			w.Kind = token.Name
		case t.Kind == token.Less && (previous.Text == "list" || previous.Text == "map") && (inType > 0 || closesAsType(tokens[i+1:])):
			w.role, inType = typeOpen, inType+1
		case t.Kind == token.Greater && inType > 0:
			w.role, inType = typeClose, inType-1
		case t.Kind == token.GreaterEq && inType > 0:
			words = append(words, word{Token: token.Token{Kind: token.Greater, Text: ">"}, role: typeClose, breaks: w.breaks})
			w, inType = word{Token: token.Token{Kind: token.Assign, Text: "="}}, inType-1
		case t.Text == "!", t.Kind == token.Minus && (t.NewlineBefore || !endsValue(previous)):
			w.role = prefix
		}
		words = append(words, w)
		if w.Kind != token.Comment {
			previous = w
		}
	}
	return words
}

// closesAsType tells list<int> from a comparison with a variable called list.
func closesAsType(rest []token.Token) bool {
	for _, t := range rest {
		switch t.Kind {
		case token.Greater, token.GreaterEq:
			return true
		case token.Name, token.Null, token.Comma, token.Dot, token.Question, token.Less:
		default:
			return false
		}
	}
	return false
}

func endsValue(w word) bool {
	return (w.Kind >= token.Name && w.Kind <= token.String) || slices.Contains(closers, w.Kind) ||
		slices.Contains([]token.Kind{token.This, token.State, token.True, token.False, token.Null}, w.Kind)
}

func spaced(before, w word) bool {
	if before.Kind == token.Comment || w.Kind == token.Comment {
		return true
	}
	if before.role == prefix || before.role == typeOpen || w.role == typeOpen || w.role == typeClose {
		return false
	}
	switch before.Kind {
	case token.LParen, token.LBracket, token.Dot, token.QuestionDot, token.At, token.Range, token.RangeEq:
		return false
	case token.Budget, token.Retry, token.Recall:
		return w.Kind != token.LParen
	}
	switch w.Kind {
	case token.Comma, token.Semicolon, token.Colon, token.Dot, token.QuestionDot, token.Question, token.RParen, token.RBracket, token.Range, token.RangeEq:
		return false
	case token.RBrace:
		return before.Kind != token.LBrace && before.Kind != token.Colon
	case token.LParen, token.LBracket:
		return !endsValue(before) || before.Kind == token.RBrace
	}
	return true
}

// Same reports whether two texts have the same tokens, with line breaks in the same places.
func Same(textA string, a []token.Token, textB string, b []token.Token) bool {
	first := true
	return slices.EqualFunc(classify(textA, a), classify(textB, b), func(x, y word) bool {
		broken := first || (x.breaks > 0) == (y.breaks > 0)
		first = false
		return broken && x.Kind == y.Kind && strings.TrimRight(x.Text, " \t") == strings.TrimRight(y.Text, " \t")
	})
}
