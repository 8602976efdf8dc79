// Package table reads and writes CSV. It has its own reader, since a replay must not change with Go's,
// and since that cannot both allow 5" in a cell and refuse a quote that is never closed.
package table

import (
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/value"
)

type row struct {
	line  int
	cells []string
}

// filled counts the cells up to the last that is not empty.
func (r row) filled() int {
	n := len(r.cells)
	for n > 0 && r.cells[n-1] == "" {
		n--
	}
	return n
}

type scanner struct {
	rest      string
	line      int // that rest starts on
	separator byte
}

// next gives the next row that has anything in it, or one with no cells at the end.
func (s *scanner) next() (row, error) {
	for s.rest != "" {
		if s.endLine() {
			continue
		}
		r, err := s.row()
		if err != nil || slices.ContainsFunc(r.cells, func(cell string) bool { return cell != "" }) {
			return r, err
		}
	}
	return row{}, nil
}

func (s *scanner) row() (row, error) {
	r := row{line: s.line}
	for {
		cell, err := s.cell()
		if err == nil {
			err = value.CheckSize(len(r.cells) * value.ItemSize)
		}
		r.cells = append(r.cells, cell)
		if err != nil || s.rest == "" || s.endLine() {
			return r, err
		}
		s.rest = s.rest[1:]
	}
}

func (s *scanner) endLine() bool {
	for _, end := range [...]string{"\r\n", "\n", "\r"} {
		if rest, found := strings.CutPrefix(s.rest, end); found {
			s.rest = rest
			s.line++
			return true
		}
	}
	return false
}

func (s *scanner) skipLines(n int) {
	for ; n > 0 && s.rest != ""; n-- {
		end := strings.IndexAny(s.rest, "\r\n")
		if end < 0 {
			end = len(s.rest)
		}
		s.rest = s.rest[end:]
		s.endLine()
	}
}

// unquoted reads up to the end of the cell.
func (s *scanner) unquoted() string {
	end := 0
	for end < len(s.rest) && s.rest[end] != s.separator && s.rest[end] != '\n' && s.rest[end] != '\r' {
		end++
	}
	text := s.rest[:end]
	s.rest = s.rest[end:]
	return strings.Trim(text, " \t\u00a0")
}

var quotedText = strings.NewReplacer(`""`, `"`, "\r\n", "\n", "\r", "\n")

func (s *scanner) cell() (string, error) {
	inside, quoted := strings.CutPrefix(strings.TrimLeft(s.rest, " "), `"`)
	if !quoted {
		return s.unquoted(), nil
	}
	end := 0
	for {
		quote := strings.IndexByte(inside[end:], '"')
		if quote < 0 {
			return "", fault("the quote that opens a cell on line %d is never closed", s.line)
		}
		end += quote
		if !strings.HasPrefix(inside[end:], `""`) {
			break
		}
		end += 2
	}
	text, opened := quotedText.Replace(inside[:end]), s.line
	s.rest = inside[end+1:]
	s.line += strings.Count(text, "\n")
	if stray := s.unquoted(); stray != "" {
		return "", fault(`a cell on line %d has %q after its closing quote: a quote inside quotes is written twice`, opened, value.Clip(stray, 40))
	}
	return text, nil
}

func fault(format string, args ...any) error {
	return value.Errorf("type", "not valid CSV: "+format, args...)
}
