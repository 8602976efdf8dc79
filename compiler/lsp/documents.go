package lsp

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"unicode/utf16"

	protocol "github.com/tliron/glsp/protocol_3_16"

	"github.com/orchard/orchard/compiler/internal/load"
	"github.com/orchard/orchard/compiler/internal/source"
)

// document is a file that is open in the editor, whose text counts in place of what is on disk.
type document struct {
	uri, path string
	text      string // as the editor has it
	version   protocol.Integer
	// diagnostics are those of its last check, by the path of each file that the check read.
	diagnostics map[string][]protocol.Diagnostic
}

func (s *server) didOpen(params protocol.DidOpenTextDocumentParams) error {
	opened := params.TextDocument
	d := &document{uri: opened.URI, path: pathOf(opened.URI), text: opened.Text, version: opened.Version}
	s.documents[d.path] = d
	s.checkAll() // it may be an import that was missing
	return nil
}

func (s *server) didChange(params protocol.DidChangeTextDocumentParams) error {
	d, err := s.document(params.TextDocument.TextDocumentIdentifier)
	if err != nil {
		return err
	}
	for _, change := range params.ContentChanges {
		whole, ok := change.(protocol.TextDocumentContentChangeEventWhole)
		if !ok {
			return errors.New("the editor sent part of a document, though the server asked for all of it")
		}
		d.text = whole.Text
	}
	d.version = params.TextDocument.Version
	for _, other := range s.documents {
		if _, reads := other.diagnostics[d.path]; reads || other == d {
			s.check(other)
		}
	}
	return nil
}

func (s *server) didClose(params protocol.DidCloseTextDocumentParams) error {
	delete(s.documents, pathOf(params.TextDocument.URI))
	s.checkAll()
	return nil
}

func (s *server) diskChanged(struct{}) error {
	s.checkAll()
	return nil
}

func (s *server) document(id protocol.TextDocumentIdentifier) (*document, error) {
	if d := s.documents[pathOf(id.URI)]; d != nil {
		return d, nil
	}
	return nil, fmt.Errorf("%s is not open", id.URI)
}

func (s *server) readFile(path string) ([]byte, error) {
	if d := s.documents[filepath.Clean(path)]; d != nil {
		return []byte(d.text), nil
	}
	return load.Regular(path)
}

// pathOf gives a document that is no file, such as an untitled one, a name in the server's own folder.
func pathOf(uri string) string {
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "file" {
		path, _ := filepath.Abs(url.QueryEscape(uri)) // without a folder, only its imports are lost
		return path
	}
	path := filepath.FromSlash(parsed.Path)
	if drive := strings.TrimPrefix(path, `\`); filepath.VolumeName(drive) != "" {
		path = drive
	}
	return filepath.Clean(path)
}

// uriOf spells an open file as the editor did, since editors differ in what they escape.
func (s *server) uriOf(path string) string {
	if d := s.documents[filepath.Clean(path)]; d != nil {
		return d.uri
	}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	return uri.String()
}

// ruler converts between the compiler's offsets and the protocol's positions, which count UTF-16 units.
// The compiler's text has other line ends than the editor's, but the same lines.
type ruler struct {
	*source.File
	hasBOM bool // the editor's text starts with one, which the compiler's lacks
}

// rulerOf takes a file that is not open to have no BOM, since editors hide it when they open one.
func (s *server) rulerOf(file *source.File) ruler {
	d := s.documents[filepath.Clean(file.Path)]
	return ruler{File: file, hasBOM: d != nil && strings.HasPrefix(d.text, "\uFEFF")}
}

func (s *server) rulerOfDocument(d *document) ruler {
	file, _ := source.NewFile(d.path, []byte(d.text)) // the check reports text that cannot be read
	return s.rulerOf(file)
}

func (r ruler) firstUnit(line int) int {
	if line == 1 && r.hasBOM {
		return 1
	}
	return 0
}

func (r ruler) position(offset int) protocol.Position {
	offset = min(offset, len(r.Text))
	line := r.Line(offset)
	units := r.firstUnit(line)
	for _, c := range r.Text[r.LineSpan(line).Start:offset] {
		units += utf16.RuneLen(c)
	}
	return protocol.Position{Line: protocol.UInteger(line - 1), Character: protocol.UInteger(units)}
}

func (r ruler) rangeOf(span source.Span) protocol.Range {
	return protocol.Range{Start: r.position(span.Start), End: r.position(max(span.End, span.Start))}
}

// offset takes a position past the end of its line, or of the file, as that end.
func (r ruler) offset(at protocol.Position) int {
	line := int(at.Line) + 1
	if line > r.Line(len(r.Text)) {
		return len(r.Text)
	}
	span, units := r.LineSpan(line), r.firstUnit(line)
	for i, c := range r.Text[span.Start:span.End] {
		units += utf16.RuneLen(c)
		if units > int(at.Character) {
			return span.Start + i
		}
	}
	return span.End
}
