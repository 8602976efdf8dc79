package compiler

import (
	"bytes"

	"github.com/orchard/orchard/compiler/internal/format"
	"github.com/orchard/orchard/compiler/internal/lexer"
	"github.com/orchard/orchard/compiler/internal/parser"
	"github.com/orchard/orchard/compiler/internal/source"
)

// Format lays out the source of one file, with four spaces for each level. It
// changes only white space, and keeps comments, line breaks and CRLF line ends.
// For a file with syntax errors it gives those, and no text.
func Format(path string, data []byte) ([]byte, []Diagnostic) {
	file, readable := source.NewFile(path, data)
	if readable {
		parser.Parse(file)
	}
	if diagnostics := diagnose(file); HasErrors(diagnostics) {
		return nil, diagnostics
	}
	tokens := lexer.Scan(file)
	text := []byte(format.Tokens(file.Text, tokens))
	if again, _ := source.NewFile(path, text); !format.Same(file.Text, tokens, again.Text, lexer.Scan(again)) {
		return nil, []Diagnostic{{File: path, Severity: SeverityError, Message: "it was left as it is, since formatting would change how it reads"}}
	}
	if bytes.Contains(data, []byte("\r\n")) {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	return text, nil
}
