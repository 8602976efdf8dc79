// Package term keeps text from models, pages and programs from acting on a terminal.
package term

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode"

	xterm "golang.org/x/term"
)

// IsTerminal reports whether f is a terminal.
func IsTerminal(f *os.File) bool { return xterm.IsTerminal(int(f.Fd())) }

// Color reports whether f is a terminal whose user wants colour.
func Color(f *os.File) bool {
	return IsTerminal(f) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// Safe spells out every character that a terminal would obey, except line breaks and tabs.
// The spelling is JSON's, so JSON stays valid and keeps its meaning.
func Safe(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if obeyed(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

func obeyed(r rune) bool {
	const leftToRightOverride, rightToLeftOverride = '\u202d', '\u202e'
	return unicode.IsControl(r) && r != '\n' && r != '\t' || r == leftToRightOverride || r == rightToLeftOverride
}

var lineBreaks = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// Line is Safe for text that must stay on one line, such as a table's cell.
func Line(text string) string { return lineBreaks.Replace(Safe(text)) }

// Guard gives a writer that makes each write Safe. A write must not end inside a character.
func Guard(w io.Writer) io.Writer { return guard{w} }

type guard struct{ w io.Writer }

func (g guard) Write(p []byte) (int, error) {
	if _, err := io.WriteString(g.w, Safe(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}

// Output gives f itself when it is a pipe or a file, and guards it when it is a terminal.
func Output(f *os.File) io.Writer {
	if IsTerminal(f) {
		return Guard(f)
	}
	return f
}

var plainWord = regexp.MustCompile(`^[\w./:@+-]+$`)

// ShellWord quotes text, if it needs it, for a command that a person may paste.
func ShellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
