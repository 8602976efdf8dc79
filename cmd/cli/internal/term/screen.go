package term

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"unicode"

	xterm "golang.org/x/term"
	"golang.org/x/text/width"
)

const (
	eraseBelow = "\r\x1b[J"
	wrapOff    = "\x1b[?7l" // so that a terminal with its own idea of a character's width still takes one line a row
	wrapOn     = "\x1b[?7h"
	dim, plain = "\x1b[2m", "\x1b[0m"
)

// Screen is a guarded writer that, on a terminal, can keep passing rows below what has been written.
// The cursor rests at their top, so they can be erased even after a resize.
type Screen struct {
	out   io.Writer
	color bool

	mu    sync.Mutex
	drawn string
}

// NewScreen takes over out.
func NewScreen(out io.Writer, color bool) *Screen { return &Screen{out: out, color: color} }

// Size reports false unless the screen is a terminal that can move its cursor.
func (s *Screen) Size() (columns, height int, ok bool) {
	file, isFile := s.out.(*os.File)
	if kind := os.Getenv("TERM"); !isFile || kind == "" || kind == "dumb" {
		return 0, 0, false
	}
	columns, height, err := xterm.GetSize(int(file.Fd()))
	if columns == 0 || height == 0 { // nobody has told the terminal its size
		columns, height = 80, 24
	}
	return columns - 1, height - 1, err == nil
}

// Write erases the rows, and writes text that is made safe.
func (s *Screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replace("")
	return Guard(s.out).Write(p)
}

// Draw replaces the rows, and ends them with a status line.
func (s *Screen) Draw(rows []string, status string) {
	frame := ""
	for _, row := range rows {
		frame += Line(row) + "\r\n"
	}
	status = Line(status)
	if s.color {
		status = dim + status + plain
	}
	frame = wrapOff + frame + status + wrapOn + "\r"
	if len(rows) > 0 {
		frame += fmt.Sprintf("\x1b[%dA", len(rows))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replace(frame)
}

// Erase removes the rows.
func (s *Screen) Erase() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replace("")
}

func (s *Screen) replace(frame string) {
	if frame != s.drawn {
		s.drawn = frame
		_, _ = io.WriteString(s.out, eraseBelow+frame) // the rows are only a view
	}
}

func cells(r rune) int {
	const emojiStyle = '\ufe0f' // it widens the character before it
	switch kind := width.LookupRune(r).Kind(); {
	case r != emojiStyle && unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	}
	return 1
}

// wrap makes text safe, and breaks it into lines of at most so many columns, or else of one character.
func wrap(text string, columns int) (lines []string) {
	for line := range strings.SplitSeq(strings.ReplaceAll(Safe(text), "\t", "    "), "\n") {
		start, used := 0, 0
		for i, r := range line {
			used += cells(r)
			if used > columns && i > start {
				lines, start, used = append(lines, line[start:i]), i, cells(r)
			}
		}
		lines = append(lines, line[start:])
	}
	return lines
}

// Fit makes text one safe line of at most so many columns.
func Fit(text string, columns int) string {
	text = strings.Join(strings.Fields(text), " ")
	if lines := wrap(text, columns); len(lines) == 1 {
		return lines[0]
	}
	return wrap(text, columns-1)[0] + "…"
}

// Pane is a text that is still growing, with its heading.
type Pane struct{ Heading, Text string }

// Rows lays out the end of each pane's text under its heading.
func Rows(panes []Pane, columns, height int) (rows []string) {
	const tallest = 12
	panes = panes[:min(len(panes), max(height, 0)/2)]
	for _, pane := range panes {
		rows = append(rows, Fit(pane.Heading, columns))
		lines := wrap(strings.TrimRight(pane.Text, "\r\n"), columns-2)
		for _, line := range lines[max(0, len(lines)-min(tallest, height/len(panes)-1)):] {
			rows = append(rows, "  "+line)
		}
	}
	return rows
}
