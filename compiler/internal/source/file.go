// Package source holds a program's text, and what each stage has to say about it.
package source

import (
	"bytes"
	"fmt"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/orchard/orchard/internal/text"
)

const (
	// MaxBytes is the size of the largest source file.
	MaxBytes = 4 << 20
	// MaxNesting is how deep brackets, blocks, types and interpolations may nest.
	MaxNesting = 500

	// stride is the distance between saved character counts, which keep
	// Position fast in a file that is one enormous line.
	stride = 64
)

// Span is a range of byte offsets in File.Text.
type Span struct{ Start, End int }

// Range returns s. Syntax nodes embed a Span to get this method.
func (s Span) Range() Span { return s }

// File is one source file.
type File struct {
	Path string
	Text string // without a BOM, and with LF line ends

	// OnSuggest, if set, is shown each unknown name with the names that could stand in its place.
	OnSuggest func(name string, candidates []string)

	lineStarts  []int
	runesBefore []int
	report
}

// NewFile prepares data for the lexer. Text that is not UTF-8 is reported, and gives false.
func NewFile(path string, data []byte) (*File, bool) {
	f := &File{Path: path, lineStarts: []int{0}, runesBefore: []int{0}}
	if isUTF16(data) {
		f.Error(Span{}, "the file is encoded as UTF-16, not UTF-8", "save it again as UTF-8")
		return f, false
	}
	f.Text = strings.ReplaceAll(strings.ReplaceAll(string(text.TrimBOM(data)), "\r\n", "\n"), "\r", "\n")
	f.index()
	if utf8.ValidString(f.Text) {
		return f, true
	}
	for i, r := range f.Text {
		if r == utf8.RuneError && !strings.HasPrefix(f.Text[i:], "\uFFFD") {
			f.Error(Span{i, i + 1}, fmt.Sprintf("invalid UTF-8 (byte 0x%02X)", f.Text[i]), "save the file as UTF-8")
			return f, false
		}
	}
	return f, true
}

// isUTF16 looks for a byte order mark, or for the zero byte beside each ASCII character.
func isUTF16(data []byte) bool {
	if bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || bytes.HasPrefix(data, []byte{0xFE, 0xFF}) {
		return true
	}
	if len(data) < 4 {
		return false
	}
	even, odd := data[0] == 0, data[1] == 0
	return even != odd && even == (data[2] == 0) && odd == (data[3] == 0)
}

func (f *File) index() {
	runes := 0
	for i := range len(f.Text) {
		if utf8.RuneStart(f.Text[i]) {
			runes++
		}
		if f.Text[i] == '\n' {
			f.lineStarts = append(f.lineStarts, i+1)
		}
		if (i+1)%stride == 0 {
			f.runesBefore = append(f.runesBefore, runes)
		}
	}
}

func (f *File) runeIndex(offset int) int {
	n := f.runesBefore[offset/stride]
	for i := offset - offset%stride; i < offset; i++ {
		if utf8.RuneStart(f.Text[i]) {
			n++
		}
	}
	return n
}

// Line returns the line of an offset, counting from 1.
func (f *File) Line(offset int) int { return sort.SearchInts(f.lineStarts, offset+1) }

// Position returns the line and the column, in characters, of an offset. Both count from 1.
func (f *File) Position(offset int) (line, col int) {
	line = f.Line(offset)
	return line, f.runeIndex(offset) - f.runeIndex(f.lineStarts[line-1]) + 1
}

// LineSpan returns the extent of a line without its line break.
func (f *File) LineSpan(line int) Span {
	if line < len(f.lineStarts) {
		return Span{f.lineStarts[line-1], f.lineStarts[line] - 1}
	}
	return Span{f.lineStarts[line-1], len(f.Text)}
}
