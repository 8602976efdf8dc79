package compiler_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/testkit/conformance"
)

func compile(text string) (*ir.Program, []compiler.Diagnostic) {
	return compiler.Compile("main.orch", compiler.Options{Packs: catalog, ReadFile: func(name string) ([]byte, error) {
		if name != "main.orch" {
			return nil, fs.ErrNotExist
		}
		return []byte(text), nil
	}})
}

var expectation = regexp.MustCompile(`//([!?]) ([^/]*)`)

// marked gives the errors, under "!", and the warnings, under "?", that a file's comments ask for.
func marked(text []byte) map[string][]string {
	want := map[string][]string{}
	for i, line := range strings.Split(string(text), "\n") {
		for _, m := range expectation.FindAllStringSubmatch(line, -1) {
			want[m[1]] = append(want[m[1]], fmt.Sprintf("%d: %s", i+1, m[2]))
		}
	}
	return want
}

func TestDiagnostics(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/diagnostics.txtar")
	if err != nil {
		t.Fatal(err)
	}
	dir := conformance.Case{Files: archive.Files}.Dir(t)
	for _, file := range archive.Files {
		t.Run(file.Name, func(t *testing.T) {
			want := marked(file.Data)
			program, diagnostics := compiler.Compile(filepath.Join(dir, file.Name), compiler.Options{Packs: catalog})
			expect(t, diagnostics, compiler.SeverityError, want["!"])
			expect(t, diagnostics, compiler.SeverityWarning, want["?"])
			if program != nil {
				roundTrip(t, program)
			}
		})
	}
}

func TestLimitsAndEncodings(t *testing.T) {
	r := strings.Repeat
	body := func(code string) string { return "fn f(a: any) { " + code + " }" }
	for name, c := range map[string]struct{ text, want string }{
		"large":          {r(" ", 4<<20+1), "0: 4 MiB"},
		"invalid":        {"\n// \xff", "2: invalid UTF-8"},
		"utf-16":         {"\xff\xfef\x00n\x00", "1: UTF-16"},
		"bare utf-16":    {"\x00f\x00n", "1: UTF-16"},
		"no-break space": {"fn\u00a0f() {}", "1: non-breaking space"},
		"closing quote":  {body(`"hi”`), "1: typographic"},
		"open brace":     {"fn f() {\nif true {\n}", "3: '}'"},
		"parentheses":    {body(r("(", 501) + "a" + r(")", 501)), "1: 500"},
		"blocks":         {body(r("{", 100_000) + r("}", 100_000)), "1: 500"},
		"holes":          {body(r(`"{`, 100_000) + "a" + r(`}"`, 100_000)), "1: 500"},
		"types":          {"type T { a: " + r("list<", 501) + "int" + r(">", 501) + " }", "1: 500"},
		"unary":          {body(r("-", 100_000) + "a"), "1: 500"},
		"lambdas":        {body(r("() => ", 100_000) + "a"), "1: 500"},
		"endless chain":  {body("a" + r(".b", 200_000)), "1: too long"},
		"deep enough":    {body(r("[", 490) + "a" + r("]", 490)), ""},
		"long sum":       {body("a" + r(" + a", 20_000)), ""},
		"long pipe":      {body("a" + r(" |> f", 20_000)), ""},
		"long else if":   {body("if a { 1 }" + r(" else if a { 2 }", 20_000)), ""},
	} {
		t.Run(name, func(t *testing.T) {
			_, diagnostics := compile(c.text)
			expect(t, diagnostics, compiler.SeverityError, strings.FieldsFunc(c.want, func(r rune) bool { return r == '\n' }))
		})
	}
	_, diagnostics := compiler.Compile(t.TempDir(), compiler.Options{})
	expect(t, diagnostics, compiler.SeverityError, []string{"0: directory"})
}

func TestBOMAndCRLFChangeNothing(t *testing.T) {
	const text = "#!orchard 3.0\nfn f() {\n\t\"\"\"\n\t\té\n\t\t\"\"\" + `a\nb`\n}\n"
	plain, _ := compile(text)
	for _, lineEnd := range []string{"\r\n", "\r"} {
		other, _ := compile("\uFEFF" + strings.ReplaceAll(text, "\n", lineEnd))
		if !bytes.Equal(roundTrip(t, plain), roundTrip(t, other)) || plain.Consts[0].Str() != "é" {
			t.Errorf("constants are %v and, with %q, %v", plain.Consts, lineEnd, other.Consts)
		}
	}
}

func TestRender(t *testing.T) {
	_, diagnostics := compile("fn f(count: int) {\n\t\"日本\x1b\" + cuont\n}")
	want := `main.orch:2:10: error: undefined name "cuont"
 2 |     "日本<U+001B>" + cuont
   |                      ^^^^^
  hint: did you mean "count"?
`
	if got := render(diagnostics); got != want {
		t.Errorf("got:\n%swant:\n%s", got, want)
	}
	_, diagnostics = compile("fn f() { " + strings.Repeat(`"é" + `, 5000) + "nope }")
	lines := strings.Split(render(diagnostics), "\n")
	if before, _, _ := strings.Cut(lines[1], "nope"); len(lines[1]) > 300 || utf8.RuneCountInString(before) != strings.Index(lines[2], "^") {
		t.Errorf("a long line is not cut around its caret:\n%s\n%s", lines[1], lines[2])
	}
}

func TestHolesAreEscapedForTheirPlace(t *testing.T) {
	modes := map[value.Escape]string{value.EscapeShell: "<word>", value.EscapeHost: "<host>", value.EscapePath: "<path>", value.EscapeQuery: "<query>"}
	for call, want := range map[string]string{
		`shell("a {v} '{v}' \"x{v}{v} $(b {v})\"")`: `a <word> ''<word>'' "x"<word>""<word>" $(b <word>)"`,
		`http.get("https://{v}/a/{v}?q={v}/{v}")`:   "GEThttps://<host>/a/<path>?q=<query>/<query>",
		`http.put("{v}/a/{v}")`:                     "PUT/a/<path>",
	} {
		program, diagnostics := compile("agent A { tool t(v: str) { " + call + " } }")
		if program == nil {
			t.Fatal(render(diagnostics))
		}
		got := ""
		for _, in := range program.Funcs[0].Code.Instrs {
			switch in.Op {
			case ir.OpConst:
				got += program.Consts[in.A].Str()
			case ir.OpEscape:
				got += modes[value.Escape(in.A)]
			}
		}
		if got != want {
			t.Errorf("%s gives %s, want %s", call, got, want)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, c := range slices.Concat(conformance.Cases(f, "check"), conformance.Cases(f, "run")) {
		f.Add(string(c.Files[0].Data))
	}
	f.Fuzz(func(t *testing.T, text string) {
		program, diagnostics := compile(text)
		if (program == nil) != compiler.HasErrors(diagnostics) || strings.Contains(render(diagnostics), "\x1b") {
			t.Fatalf("program %v with:\n%s", program != nil, render(diagnostics))
		}
		if program != nil {
			roundTrip(t, program)
		}
	})
}

func BenchmarkCompile(b *testing.B) {
	for _, lines := range []int{5_000, 50_000} {
		var text strings.Builder
		for i := range lines / 5 {
			fmt.Fprintf(&text, "fn f%d(a: int) -> int {\n  let b = [a].map((x) => x * 2)\n  if b[0] > 1 { return f%d(a) }\n  a\n}\n", i, i/2)
		}
		b.Run(strconv.Itoa(lines), func(b *testing.B) {
			for b.Loop() {
				compile(text.String())
			}
		})
	}
}
