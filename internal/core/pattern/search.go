package pattern

import (
	"io"
	"strings"
	"unicode/utf8"

	"github.com/orchard/orchard/internal/core/value"
)

// MaxSteps bounds one search: the pattern's weight times the bytes that are read.
const MaxSteps = 200_000_000

// lookAhead is more than Go reads past a match that cannot grow, so that its ways do not show in Steps.
const lookAhead = 32

// Match has the start and the end of each group, or -1 for one that took no part.
type Match []int

// Search finds a pattern's matches in a text, one after another.
// It counts what is read, since some patterns read to the end of the text for each match.
type Search struct {
	pattern *Pattern
	text    string
	from    int // where the next match may start
	lastEnd int

	at   int // of the reading under way
	read int
}

// In starts a search.
func (p *Pattern) In(text string) *Search { return &Search{pattern: p, text: text, lastEnd: -1} }

// Steps is the work that the search is charged for so far.
func (s *Search) Steps() int { return max(s.read, 0) * s.pattern.Weight }

// ReadRune gives the text to Go's matcher, and ends it early when the steps are used up.
func (s *Search) ReadRune() (r rune, size int, err error) {
	if s.at >= len(s.text) || s.Steps() > MaxSteps {
		return 0, 0, io.EOF
	}
	r, size = utf8.DecodeRuneInString(s.text[s.at:])
	s.at += size
	s.read += size
	return r, size, nil
}

// Next gives nil after the last match. An empty match right after another does not count.
func (s *Search) Next() (Match, error) {
	for s.from <= len(s.text) {
		found := s.find()
		if s.Steps() > MaxSteps {
			return nil, value.Errorf("runtime", "a pattern may take at most %d steps, which is its length times the bytes that it reads", MaxSteps)
		}
		if found == nil {
			break
		}
		adjoins := found[1] == s.lastEnd
		s.from, s.lastEnd = found[1], found[1]
		if found[0] == found[1] {
			_, width := utf8.DecodeRuneInString(s.text[s.from:])
			s.from += max(width, 1)
		}
		if !adjoins {
			return found, nil
		}
	}
	return nil, nil
}

func (s *Search) find() Match {
	matcher, start, before := s.pattern.first, 0, s.read
	if s.from > 0 {
		_, width := utf8.DecodeLastRuneInString(s.text[:s.from])
		matcher, start = s.pattern.later, s.from-width
	}
	s.at = start
	found := matcher.FindReaderSubmatchIndex(s)
	if s.Steps() > MaxSteps {
		return nil
	}
	if found == nil {
		s.read = before + len(s.text) - start
		return nil
	}
	for i := range found {
		if found[i] >= 0 {
			found[i] += start
		}
	}
	s.read = before + max(found[1], s.at-lookAhead) - start
	return found[2:]
}

// Text gives a group of a match, and whether it took part.
func (s *Search) Text(m Match, group int) (string, bool) {
	if m[2*group] < 0 {
		return "", false
	}
	return s.text[m[2*group]:m[2*group+1]], true
}

// insert is a text of a replacement and the group that follows it, or -1.
type insert struct {
	text  string
	group int
}

func (p *Pattern) inserts(template string) (all []insert, err error) {
	for {
		text, rest, found := strings.Cut(template, "$")
		if !found {
			return append(all, insert{text, -1}), nil
		}
		key := rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
		template = rest[len(key):]
		if name, after, closed := strings.Cut(rest, "}"); strings.HasPrefix(rest, "{") && closed {
			key, template = name[1:], after
		}
		next := insert{text + "$", -1}
		if key == "" {
			template = strings.TrimPrefix(rest, "$")
		} else if next.group, err = p.Group(key); err != nil {
			return nil, value.Errorf("argument", "%v: write $$ for a dollar sign", err)
		} else {
			next.text = text
		}
		if all = append(all, next); len(all) > maxInserts {
			return nil, value.Errorf("argument", "a replacement may have at most %d dollar signs", maxInserts)
		}
	}
}

const maxInserts = 100

// Replace gives the text with a template in place of each match. There $1 and ${name} stand for groups, and $$ for $.
func (s *Search) Replace(template string) (string, error) {
	inserts, err := s.pattern.inserts(template)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for copied := 0; ; {
		found, err := s.Next()
		if found == nil {
			return out.String() + s.text[copied:], err
		}
		out.WriteString(s.text[copied:found[0]])
		copied = found[1]
		for _, next := range inserts {
			out.WriteString(next.text)
			if next.group >= 0 {
				text, _ := s.Text(found, next.group)
				out.WriteString(text)
			}
			if err := value.CheckSize(out.Len()); err != nil {
				return "", err
			}
		}
	}
}
