// Package pattern runs RE2 patterns within a bound on their work, and words their faults itself.
package pattern

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"github.com/orchard/orchard/internal/core/value"
)

// MaxWeight bounds a pattern's length, with each counted repeat written out.
const MaxWeight = 10_000

// Pattern is compiled, and never changed.
type Pattern struct {
	Weight int
	first  *regexp.Regexp // finds the first match, as its group 1
	later  *regexp.Regexp // does so after one character, which only ^ and \b look at
}

// Compile reads a pattern in RE2's syntax.
func Compile(source string) (*Pattern, error) {
	p := &Pattern{Weight: weigh(source)}
	if p.Weight > MaxWeight {
		return nil, value.Errorf("argument", "a pattern may have at most %d bytes, with each counted repeat written out", MaxWeight)
	}
	_, err := syntax.Parse(source, syntax.Perl)
	enclosed := "(" + source + ")"
	if _, open := syntax.Parse(enclosed, syntax.Perl); open != nil { // A \Q may run to the end.
		enclosed = "(" + source + `\E)`
	}
	if err == nil {
		p.first, err = regexp.Compile(enclosed)
	}
	if err == nil {
		p.later, err = regexp.Compile(`(?s:.)` + enclosed)
	}
	if err != nil {
		return nil, value.Errorf("argument", "the pattern `%s` is not valid: %s", value.Clip(source, 80), cause(err))
	}
	return p, nil
}

func cause(err error) string {
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		switch fault.Code {
		case syntax.ErrMissingParen, syntax.ErrUnexpectedParen:
			return "its parentheses do not pair up"
		case syntax.ErrMissingBracket:
			return "a [ is never closed"
		case syntax.ErrInvalidCharRange, syntax.ErrInvalidCharClass:
			return "it has a wrong range or class of characters"
		case syntax.ErrInvalidEscape, syntax.ErrTrailingBackslash:
			return `it has an unknown escape; RE2 has no references such as \1`
		case syntax.ErrInvalidPerlOp, syntax.ErrInvalidNamedCapture:
			return "it has an unknown (? form; RE2 does not look ahead or behind"
		case syntax.ErrMissingRepeatArgument, syntax.ErrInvalidRepeatOp, syntax.ErrInvalidRepeatSize:
			return "a repeat has nothing before it, or counts past 1000"
		}
	}
	return "it is too complex, or is not RE2"
}

// weigh gives a pattern's length with each counted repeat written out. Go's own count could change with Go.
func weigh(source string) int {
	if len(source) > MaxWeight {
		return len(source)
	}
	var opened []int // the total at each open parenthesis
	total, last := 1, 0
	for rest := source; rest != "" && total <= MaxWeight; {
		token := nextToken.FindString(rest)
		rest = rest[len(token):]
		before := total
		total += len(token)
		switch {
		case token == "(":
			opened = append(opened, before)
		case token == ")" && len(opened) > 0:
			before, opened = opened[len(opened)-1], opened[:len(opened)-1]
		case token[0] == '{' && len(token) > 1:
			counts := strings.Split(strings.Trim(token, "{,}"), ",")
			most, _ := strconv.Atoi(counts[len(counts)-1]) // the token has only digits
			total += last * most
			before -= last
		case token[0] == '[':
			before = total - 1 // A class takes one step, however long it is.
		case len(token) > 1 && token[0] == '(':
			before -= last // Flags leave a repeat to what came before them.
		}
		last = total - before
	}
	return total
}

var nextToken = regexp.MustCompile(`(?s)^(?:\\Q.*?(?:\\E|$)|\\[pPx]\{[^}]*\}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\{\d{1,4}(?:,\d{0,4})?\}|\(\?[imsU-]*\)|.)`)

// Groups has the name of each group, or "". The first is the whole match.
func (p *Pattern) Groups() []string { return p.first.SubexpNames()[1:] }

// Group finds a group by its number or its name.
func (p *Pattern) Group(key string) (int, error) {
	for i, name := range p.Groups() {
		if key == strconv.Itoa(i) || key == name && name != "" {
			return i, nil
		}
	}
	return 0, value.Errorf("argument", "the pattern has no group %q", value.Clip(key, 40))
}
