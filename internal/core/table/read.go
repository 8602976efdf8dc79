package table

import (
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/value"
)

// Layout tells how a text is laid out.
type Layout struct {
	Headless  bool
	Separator byte // 0 to find it
	Skip      int  // lines above the table
}

// Separator checks one that a program has given.
func Separator(text string) (byte, error) {
	if len(text) != 1 || strings.ContainsAny(text, "\" \r\n") {
		return 0, value.Errorf("argument", `a separator is one ASCII character, such as ";" or "\t", and not %q`, value.Clip(text, 40))
	}
	return text[0], nil
}

// Read gives a text's rows, as maps by the header's names, or as lists if it is headless. Each cell is a string.
func Read(text string, layout Layout) (value.Value, error) {
	s, err := open(text, layout)
	if err != nil {
		return value.Null, err
	}
	var head header
	if !layout.Headless {
		if head, err = readHeader(&s); err != nil {
			return value.Null, err
		}
	}
	var rows []value.Value
	for size := 0; ; {
		r, err := s.next()
		if err != nil || r.cells == nil {
			return value.List(rows), err
		}
		var made value.Value
		if layout.Headless {
			made = value.Strs(cloned(r.cells))
		} else if made, err = head.name(r); err != nil {
			return value.Null, err
		}
		size += made.Size() + value.ItemSize
		if err := value.CheckSize(size); err != nil {
			return value.Null, err
		}
		rows = append(rows, made)
	}
}

// cloned keeps a cell from holding the whole text alive.
func cloned(cells []string) []string {
	for i := range cells {
		cells[i] = strings.Clone(cells[i])
	}
	return cells
}

// open gives a scanner at the table's first line.
func open(text string, layout Layout) (s scanner, err error) {
	if strings.Contains(text, "\x00") {
		return s, fault("the text has NUL characters, so it is UTF-16 or a workbook: save it as CSV in UTF-8")
	}
	s = scanner{rest: strings.TrimLeft(text, "\uFEFF"), line: 1, separator: layout.Separator}
	// Excel's line "sep=;" names the separator.
	if named, ok := strings.CutPrefix(s.rest, "sep="); ok && len(named) > 1 && strings.ContainsAny(named[1:2], "\r\n") {
		if s.separator == 0 {
			s.separator = named[0]
		}
		layout.Skip = max(layout.Skip, 1)
	}
	s.skipLines(layout.Skip)
	if s.separator == 0 {
		s.separator, err = findSeparator(s)
	}
	return s, err
}

const sampleRows = 20

// findSeparator takes the one that cuts the first rows evenly. If none does, the one
// that cuts them most will have the reader name the row that is out of line.
func findSeparator(start scanner) (byte, error) {
	var even []byte
	busiest, mostCuts := byte(','), 0
	for _, separator := range []byte(",;\t|") {
		start.separator = separator
		cuts, isEven := sample(start)
		if isEven {
			even = append(even, separator)
		}
		if cuts > mostCuts {
			busiest, mostCuts = separator, cuts
		}
	}
	switch len(even) {
	case 0:
		return busiest, nil
	case 1:
		return even[0], nil
	}
	return 0, fault("its cells could be separated by %q or by %q: give the separator", even[:1], even[1:2])
}

func sample(s scanner) (cuts int, even bool) {
	var first row
	even = true
	for i := range sampleRows {
		r, err := s.next()
		if err != nil {
			return cuts + len(r.cells) - 1, false
		}
		if r.cells == nil {
			break
		}
		if i == 0 {
			first = r
		}
		cuts += len(r.cells) - 1
		even = even && r.fits(first.filled(), len(first.cells))
	}
	return cuts, even && len(first.cells) > 1
}

// fits reports whether a row has as many cells as a header, allowing for empty ones at the end of either.
func (r row) fits(named, all int) bool { return len(r.cells) >= named && r.filled() <= all }

type header struct {
	row
	named int // its cells, up to the last that has a name
}

const titleHint = "if the table has lines above it, give skip"

func readHeader(s *scanner) (header, error) {
	r, err := s.next()
	if err != nil {
		return header{}, err
	}
	seen := map[string]bool{}
	for _, name := range cloned(r.cells) {
		if name != "" && seen[name] {
			return header{}, fault("the header on line %d has %q twice: give header: false", r.line, value.Clip(name, 40))
		}
		seen[name] = true
	}
	return header{r, r.filled()}, nil
}

// name makes a map of a row. A column with no name is left out, and so must be empty.
func (h header) name(r row) (value.Value, error) {
	if !r.fits(h.named, len(h.cells)) {
		noun := "cells"
		if len(h.cells) == 1 {
			noun = "cell"
		}
		return value.Null, fault("the header on line %d has %d %s, but line %d has %d; %s", h.line, len(h.cells), noun, r.line, len(r.cells), titleHint)
	}
	if h.named > 1 && slices.Equal(r.cells, h.cells) {
		return value.Null, fault("line %d repeats the header", r.line)
	}
	var entries []value.Entry
	for i, cell := range r.cells[:min(len(r.cells), len(h.cells))] {
		if h.cells[i] != "" {
			entries = append(entries, value.Entry{Key: h.cells[i], Value: value.Str(strings.Clone(cell))})
		} else if cell != "" {
			return value.Null, fault("column %d has no name on line %d, but has a value on line %d; %s, or else header: false", i+1, h.line, r.line, titleHint)
		}
	}
	return value.Map(entries...), nil
}
