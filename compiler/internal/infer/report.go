package infer

import (
	"fmt"

	"github.com/orchard/orchard/compiler/internal/ast"
	"github.com/orchard/orchard/compiler/internal/source"
)

// report gives warnings to one file, apart from what the checker has said already.
type report struct {
	file       *source.File
	errorLines map[int]bool
	warned     map[source.Span]bool
}

func newReport(file *source.File) *report {
	r := &report{file: file, errorLines: map[int]bool{}, warned: map[source.Span]bool{}}
	for _, p := range file.Problems {
		if p.Warning {
			r.warned[p.Span] = true
		} else {
			r.errorLines[file.Line(p.Start)] = true
		}
	}
	return r
}

func (r *report) add(at ast.Node, hint, format string, args ...any) {
	span := at.Range()
	if r.warned[span] || r.errorLines[r.file.Line(span.Start)] || len(r.warned) > source.MaxProblems {
		return
	}
	r.warned[span] = true
	r.file.Warn(span, fmt.Sprintf(format, args...), hint)
}

func (r *report) suggest(name string, candidates func() []string) string {
	if !r.file.CanSuggest() {
		return ""
	}
	return r.file.Suggest(name, candidates())
}

// quote gives short code as it is written, and otherwise a word for it.
func (r *report) quote(e ast.Node) string {
	const longest = 40
	span := e.Range()
	switch e.(type) {
	case *ast.Ident, *ast.Member, *ast.Index, *ast.Call:
		if span.End-span.Start <= longest && r.file.Line(span.Start) == r.file.Line(span.End) && balanced(r.file.Text[span.Start:span.End]) {
			return r.file.Text[span.Start:span.End]
		}
	}
	return "this value"
}

// balanced is false for the text of (a).b, whose span starts inside the brackets.
func balanced(code string) bool {
	open := 0
	for _, c := range code {
		switch c {
		case '(':
			open++
		case ')':
			open--
		}
	}
	return open == 0
}

// warn keeps quiet about code that no run reaches, and about a procedure that has lost a statement to a syntax error.
func (in *inferrer) warn(at ast.Node, hint, format string, args ...any) {
	if !in.dead && !in.broken {
		in.add(at, hint, format, args...)
	}
}
