package compiler

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/internal/core/value"
)

// Severity says whether a diagnostic stops the program from compiling.
type Severity string

// The severities.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
)

// Diagnostic is an error or a warning. Lines and columns count from 1, columns
// in characters. Line is 0 when the file could not be read.
type Diagnostic struct {
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Col      int      `json:"col"`
	EndCol   int      `json:"end_col"` // just past the marked text
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Hint     string   `json:"hint,omitempty"`
	// Source is the text of the line. Of a very long line it is a part, after SourceOffset characters.
	Source       string `json:"source,omitempty"`
	SourceOffset int    `json:"source_offset,omitempty"`
}

// HasErrors reports whether any diagnostic is an error.
func HasErrors(diagnostics []Diagnostic) bool {
	return slices.ContainsFunc(diagnostics, func(d Diagnostic) bool { return d.Severity == SeverityError })
}

const (
	sourceReach  = 1000 // bytes of the line kept on each side of a problem
	maxMessage   = 1000 // bytes; a message may quote a name of any length
	excerptWidth = 160  // characters shown
	excerptLead  = 60   // of which before the caret, once the line is cut
)

func diagnose(file *source.File) []Diagnostic {
	slices.SortStableFunc(file.Problems, func(a, b source.Problem) int { return a.Start - b.Start })
	var diagnostics []Diagnostic
	for _, p := range file.Problems {
		d := Diagnostic{File: file.Path, Severity: SeverityError, Message: value.Clip(p.Message, maxMessage), Hint: p.Hint}
		if p.Warning {
			d.Severity = SeverityWarning
		}
		d.Line, d.Col = file.Position(p.Start)
		line := file.LineSpan(d.Line)
		_, d.EndCol = file.Position(min(max(p.End, p.Start), line.End))
		d.EndCol = max(d.EndCol, d.Col+1)

		from, to := max(line.Start, p.Start-sourceReach), min(line.End, p.Start+sourceReach)
		for from < p.Start && !utf8.RuneStart(file.Text[from]) {
			from++
		}
		for to > p.Start && to < line.End && !utf8.RuneStart(file.Text[to]) {
			to--
		}
		_, firstCol := file.Position(from)
		d.Source, d.SourceOffset = strings.ToValidUTF8(file.Text[from:to], "\uFFFD"), firstCol-1
		diagnostics = append(diagnostics, d)
	}
	return diagnostics
}

// Render formats d for a terminal: the message, the source line with a caret,
// and the hint. Every line ends with a line break.
func (d Diagnostic) Render(color bool) string {
	paint := func(code, text string) string {
		if !color {
			return text
		}
		return "\x1b[" + code + "m" + text + "\x1b[0m"
	}
	tint, place := "1;31", printable(d.File)
	if d.Severity == SeverityWarning {
		tint = "1;33"
	}
	if d.Line > 0 {
		place += fmt.Sprintf(":%d:%d", d.Line, d.Col)
	}
	out := fmt.Sprintf("%s: %s: %s\n", paint("1", place), paint(tint, string(d.Severity)), printable(d.Message))
	if d.Source != "" {
		before, marked, after := d.excerpt()
		number := strconv.Itoa(d.Line)
		out += fmt.Sprintf(" %s | %s%s%s\n", number, before, marked, after)
		out += fmt.Sprintf(" %*s | %*s%s\n", len(number), "", cells(before), "", paint(tint, strings.Repeat("^", max(cells(marked), 1))))
	}
	if d.Hint != "" {
		out += fmt.Sprintf("  %s: %s\n", paint("1;36", "hint"), printable(d.Hint))
	}
	return out
}

// excerpt splits the part of the line that is shown around the marked text.
func (d Diagnostic) excerpt() (before, marked, after string) {
	line := []rune(d.Source)
	start := min(max(d.Col-1-d.SourceOffset, 0), len(line))
	from := 0
	if len(line) > excerptWidth {
		from = max(start-excerptLead, 0)
	}
	to := min(from+excerptWidth, len(line))
	end := min(start+max(d.EndCol-d.Col, 0), to)
	before, marked, after = printable(string(line[from:start])), printable(string(line[start:end])), printable(string(line[end:to]))
	if from > 0 || d.SourceOffset > 0 {
		before = "..." + before
	}
	if to < len(line) {
		after += "..."
	}
	return before, marked, after
}

// printable expands tabs, and spells out characters that could move the cursor or reorder the line.
func printable(s string) string {
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == '\t':
			b.WriteString("    ")
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&b, "<%U>", r)
		default:
			b.WriteRune(r)
		}
	}
	return b.String()
}

// cells counts the terminal columns that s takes.
func cells(s string) (n int) {
	for _, r := range s {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}
