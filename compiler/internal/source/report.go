package source

import (
	"fmt"
	"strings"
)

const (
	// MaxProblems bounds the errors, and separately the warnings, kept for one file.
	MaxProblems = 1000

	// suggestionWork bounds the names that Suggest compares for one file.
	suggestionWork = 200_000
	longestGuess   = 64
)

// Problem is an error or a warning.
type Problem struct {
	Span
	Warning       bool
	Message, Hint string
}

type report struct {
	Problems         []Problem
	errors, warnings int
	compared         int
	syntaxLines      map[int]bool
}

// Unreported gives a copy of the file that has no problems yet, and keeps its own.
func (f *File) Unreported() *File {
	return &File{Path: f.Path, Text: f.Text, lineStarts: f.lineStarts, runesBefore: f.runesBefore}
}

// Error records an error. The hint may be empty.
func (f *File) Error(at Span, message, hint string) {
	f.errors++
	switch {
	case f.errors <= MaxProblems:
		f.Problems = append(f.Problems, Problem{Span: at, Message: message, Hint: hint})
	case f.errors == MaxProblems+1:
		message = fmt.Sprintf("more than %d errors; the rest are not shown", MaxProblems)
		f.Problems = append(f.Problems, Problem{Span: at, Message: message})
	}
}

// SyntaxError records an error unless its line has one, since a second nearly always follows from the first.
func (f *File) SyntaxError(at Span, message, hint string) {
	line := f.Line(at.Start)
	if f.syntaxLines[line] {
		return
	}
	if f.syntaxLines == nil {
		f.syntaxLines = map[int]bool{}
	}
	f.syntaxLines[line] = true
	f.Error(at, message, hint)
}

// Warn records a warning. The hint may be empty.
func (f *File) Warn(at Span, message, hint string) {
	f.warnings++
	if f.warnings <= MaxProblems {
		f.Problems = append(f.Problems, Problem{Span: at, Warning: true, Message: message, Hint: hint})
	}
}

// Errors counts the errors so far.
func (f *File) Errors() int { return f.errors }

// CanSuggest reports whether it is still worth gathering candidates for Suggest.
func (f *File) CanSuggest() bool { return f.compared < suggestionWork }

// Suggest returns a "did you mean" hint for the candidate nearest to name, or "" if none is near.
func (f *File) Suggest(name string, candidates []string) string {
	if f.OnSuggest != nil {
		f.OnSuggest(name, candidates)
	}
	if !f.CanSuggest() {
		return ""
	}
	f.compared += len(candidates)
	if len(name) > longestGuess {
		return ""
	}
	limit := min((len(name)+1)/3, 3)
	best, nearest := "", limit+1
	for _, c := range candidates {
		if c == name || max(len(c)-len(name), len(name)-len(c)) > limit {
			continue
		}
		d := distance(strings.ToLower(name), strings.ToLower(c))
		if d < nearest || d == nearest && c < best {
			best, nearest = c, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf("did you mean %q?", best)
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	n := len(b) + 1
	rows := make([]int, 3*n)
	older, last, row := rows[:n], rows[n:2*n], rows[2*n:]
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j < n; j++ {
			change := last[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(change, last[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, last, row = last, row, older
	}
	return last[n-1]
}
