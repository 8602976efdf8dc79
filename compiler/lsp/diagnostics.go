package lsp

import (
	"context"
	"maps"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/sourcegraph/jsonrpc2"
	protocol "github.com/tliron/glsp/protocol_3_16"

	"github.com/orchard/orchard/compiler/internal/source"
	"github.com/orchard/orchard/internal/core/value"
)

// maxText is the most bytes of a message or a signature, either of which may quote any amount of source.
const maxText = 1000

func (s *server) checkAll() {
	for _, d := range s.documents {
		s.check(d)
	}
}

func (s *server) check(d *document) {
	d.diagnostics = map[string][]protocol.Diagnostic{}
	files, err := s.workspace.Check(d.path)
	if err != nil {
		problem := source.Problem{Message: "cannot read the file: " + err.Error()}
		d.diagnostics[d.path] = []protocol.Diagnostic{diagnostic(problem, protocol.Range{})}
	}
	for _, file := range files {
		slices.SortStableFunc(file.Problems, func(a, b source.Problem) int { return a.Start - b.Start })
		ruler, found := s.rulerOf(file), []protocol.Diagnostic{}
		for _, problem := range file.Problems {
			// As in a terminal, a problem with a long construct marks only its first line.
			marked := problem.Span
			marked.End = min(marked.End, file.LineSpan(file.Line(marked.Start)).End)
			found = append(found, diagnostic(problem, ruler.rangeOf(marked)))
		}
		d.diagnostics[filepath.Clean(file.Path)] = found
	}
}

func diagnostic(problem source.Problem, at protocol.Range) protocol.Diagnostic {
	severity, message := protocol.DiagnosticSeverityError, value.Clip(problem.Message, maxText)
	if problem.Warning {
		severity = protocol.DiagnosticSeverityWarning
	}
	if problem.Hint != "" {
		message += "\nhint: " + problem.Hint
	}
	return protocol.Diagnostic{Range: at, Severity: &severity, Source: new("orch"), Message: message}
}

// publish sends what has changed for each file, which for an open file includes its version.
func (s *server) publish(ctx context.Context, conn *jsonrpc2.Conn) error {
	current := s.currentDiagnostics()
	all := maps.Clone(current)
	for uri := range s.published {
		if all[uri].URI == "" {
			all[uri] = protocol.PublishDiagnosticsParams{URI: uri, Diagnostics: []protocol.Diagnostic{}}
		}
	}
	for _, uri := range slices.Sorted(maps.Keys(all)) {
		if reflect.DeepEqual(all[uri], s.published[uri]) {
			continue
		}
		if err := conn.Notify(ctx, protocol.ServerTextDocumentPublishDiagnostics, all[uri]); err != nil {
			return err
		}
	}
	s.published = current
	return nil
}

// currentDiagnostics gives an open file those of its own check, and an import that is not open those of an importer's.
func (s *server) currentDiagnostics() map[string]protocol.PublishDiagnosticsParams {
	current := map[string]protocol.PublishDiagnosticsParams{}
	for _, open := range slices.Sorted(maps.Keys(s.documents)) {
		d := s.documents[open]
		for path, found := range d.diagnostics {
			params := protocol.PublishDiagnosticsParams{URI: s.uriOf(path), Diagnostics: found}
			if path == d.path {
				params.Version = new(protocol.UInteger(d.version))
			}
			if path == d.path || s.documents[path] == nil {
				current[params.URI] = params
			}
		}
	}
	return current
}
