package compiler_test

import (
	"bytes"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/testkit/conformance"
	"github.com/orchard/orchard/packs"
)

// expect compares the diagnostics of one severity with lines of the form "LINE: word".
func expect(t *testing.T, diagnostics []compiler.Diagnostic, severity compiler.Severity, want []string) {
	t.Helper()
	got := slices.DeleteFunc(slices.Clone(diagnostics), func(d compiler.Diagnostic) bool { return d.Severity != severity })
	ok := len(got) == len(want)
	for i := 0; ok && i < len(want); i++ {
		line, word, _ := strings.Cut(want[i], ":")
		ok = line == strconv.Itoa(got[i].Line) && strings.Contains(got[i].Message, strings.TrimSpace(word))
	}
	if !ok {
		t.Errorf("want %ss %q, got:\n%s", severity, want, render(got))
	}
}

func render(diagnostics []compiler.Diagnostic) string {
	var b strings.Builder
	for _, d := range diagnostics {
		b.WriteString(d.Render(false))
	}
	return b.String()
}

func TestCheckCases(t *testing.T) {
	for _, c := range conformance.Cases(t, "check") {
		t.Run(c.Name, func(t *testing.T) {
			_, diagnostics := compiler.Compile(filepath.Join(c.Dir(t), c.Args[1]), compiler.Options{Packs: catalog, CheckOnly: true})
			expect(t, diagnostics, compiler.SeverityError, c.Errors)
		})
	}
}

func TestRunCasesCompileToTheSameBytesAnywhere(t *testing.T) {
	for _, c := range conformance.Cases(t, "run") {
		if c.Exit == 2 {
			continue
		}
		t.Run(c.Name, func(t *testing.T) {
			var encoded [2][]byte
			for i := range encoded {
				program, diagnostics := compiler.Compile(filepath.Join(c.Dir(t), c.Args[1]), compiler.Options{Packs: catalog})
				if program == nil {
					t.Fatal(render(diagnostics))
				}
				encoded[i] = roundTrip(t, program)
			}
			if !bytes.Equal(encoded[0], encoded[1]) {
				t.Errorf("the IR differs between folders:\n%s\n%s", encoded[0], encoded[1])
			}
		})
	}
}

func roundTrip(t *testing.T, program *ir.Program) []byte {
	t.Helper()
	encoded, err := ir.Encode(program)
	if err == nil {
		_, err = ir.Decode(encoded)
	}
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

var catalog = packs.Catalog()
