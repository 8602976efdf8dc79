package compiler_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/testkit/conformance"
)

func TestWarnings(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/warnings.txtar")
	if err != nil {
		t.Fatal(err)
	}
	common := string(archive.Files[0].Data)
	for _, file := range archive.Files[1:] {
		t.Run(file.Name, func(t *testing.T) {
			program, diagnostics := compile(string(file.Data) + common)
			if program == nil {
				t.Fatalf("a warning must not refuse the program:\n%s", render(diagnostics))
			}
			expect(t, diagnostics, compiler.SeverityWarning, marked(file.Data)["?"])
		})
	}
}

func TestHints(t *testing.T) {
	for code, want := range map[string]string{
		`xs.map(x => x)`:                         "(x) => ...",
		`let f = x => x`:                         "(x) => ...",
		`if true { 1 } elif false { 2 }`:         "else if",
		"if true { 1 }\nelif (false) { 2 }":      "else if",
		`xs[0].matches("a{2,4}")`:                "backticks",
		`xs[0].matches("a{4}")`:                  "backticks",
		`len(xs)`:                                "x.length",
		`xs.len`:                                 "x.length",
		`xs.push("a")`:                           "xs += [item]",
		`var ys = xs; ys += []; ys.push("a")`:    "xs += [item]",
		`xs.map((x) => x.uper())`:                `"upper"`,
		`xs.map((x) => x.trim)`:                  "trim()",
		`parallel { first: 1, second: 2 }.secnd`: `"second"`,
		`try { 1 } catch e { e.text }`:           "message, kind, detail",
	} {
		_, diagnostics := compile("fn f(xs: list<str>) { " + code + " }")
		if len(diagnostics) != 1 || !strings.Contains(diagnostics[0].Hint, want) {
			t.Errorf("%s: want a hint with %s, got:\n%s", code, want, render(diagnostics))
		}
	}
}

// deliberate has the conformance cases that do on purpose what a warning is about.
var deliberate = map[string]string{
	"check-valid/warnings-only":          "secret",
	"lex/leading-minus-starts-statement": "discarded",
	"ours/ask-and-receive-are-names":     "discarded",
	"ours/env-file-is-sealed":            "secret",
	"ours/forgiven-as-in-3-1":            "must be int, not float",
	"ours/library-names-are-free":        "discarded",
}

func TestNoFalseWarningsOnConformanceCases(t *testing.T) {
	for _, c := range slices.Concat(conformance.Cases(t, "check"), conformance.Cases(t, "run")) {
		files := map[string][]byte{}
		for _, file := range c.Files {
			files[file.Name] = file.Data
		}
		_, diagnostics := compiler.Compile(c.Args[1], compiler.Options{Packs: catalog, CheckOnly: true, ReadFile: func(name string) ([]byte, error) {
			if data, ok := files[filepath.ToSlash(name)]; ok {
				return data, nil
			}
			return nil, fs.ErrNotExist
		}})
		for _, d := range diagnostics {
			meant := strings.Contains(d.Message, "unused binding") || deliberate[c.Name] != "" && strings.Contains(d.Message, deliberate[c.Name])
			if d.Severity == compiler.SeverityWarning && !meant {
				t.Errorf("%s:\n%s", c.Name, d.Render(false))
			}
		}
	}
}

func TestNoWarningsOnExamples(t *testing.T) {
	examples := 0
	err := filepath.WalkDir("../examples", func(path string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == ".orch" {
			examples++
			_, diagnostics := compiler.Compile(path, compiler.Options{Packs: catalog, CheckOnly: true})
			expect(t, diagnostics, compiler.SeverityWarning, nil)
		}
		return err
	})
	if err != nil || examples == 0 {
		t.Fatalf("%d examples: %v", examples, err)
	}
}

// growingPrograms each repeat something that inference could take more than linear time on.
var growingPrograms = map[string]func(n int) string{
	"doubling types": func(n int) string {
		return "let a = 1\nlet b = 2.5\n" + strings.Repeat("let a = { x: a, y: [a, b] }\nlet b = parallel { x: b, y: a }\nemit [a, b] == a + 1\n", n)
	},
	"else if": func(n int) string {
		return numbered("var v# = s\n", n) + "if c {}" + numbered(" else if v# == null { v# = \"a\" }", n)
	},
	"early exits": func(n int) string { return numbered("let v# = s\nif v# == null { return 1 }\n", n) },
	"and": func(n int) string {
		return numbered("let v# = s\n", n) + "if c" + numbered(" and v# != null", n) + " {}"
	},
	"fallbacks": func(n int) string { return "if s" + strings.Repeat(" ?? s", n) + " == 1 {}" },
	"breaks": func(n int) string {
		return numbered("var v# = null\n", n) + "while c {\n" + numbered("v# = 1\nif c { break }\n", n) + "}"
	},
	"keys":    func(n int) string { return "var m = {:}\n" + numbered("if c { m.k# = # }\n", n) },
	"methods": func(n int) string { return "[s]" + strings.Repeat(".filter((x) => x != null).map((x) => [x])", n) },
	"nested loops": func(n int) string {
		return "var v = null\n" + strings.Repeat(strings.Repeat("while c { v = [v]\n", 50)+strings.Repeat("}", 50), n/50)
	},
}

func numbered(pattern string, n int) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.ReplaceAll(pattern, "#", fmt.Sprint(i)))
	}
	return text.String()
}

func growingProgram(name string, n int) string {
	return "fn f(c: bool, s: str?) {\n" + growingPrograms[name](n) + "\n}"
}

// Allocations stand for work here, since they do not depend on how busy the machine is.
func TestInferenceIsLinear(t *testing.T) {
	for name := range growingPrograms {
		allocations := func(n int) float64 {
			text := growingProgram(name, n)
			return testing.AllocsPerRun(1, func() {
				if program, diagnostics := compile(text); program == nil {
					t.Fatalf("%s:\n%s", name, render(diagnostics))
				}
			})
		}
		if ratio := allocations(2000) / allocations(200); ratio > 15 {
			t.Errorf("%s: ten times the size takes %.0f times the allocations", name, ratio)
		}
	}
}

func BenchmarkInference(b *testing.B) {
	for name := range growingPrograms {
		for _, n := range []int{1000, 10_000} {
			text := growingProgram(name, n)
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					compile(text)
				}
			})
		}
	}
}
