package main

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folder(t testing.TB, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

func TestTheExampleIsCurrent(t *testing.T) {
	const dir = "../../examples/library"
	want, err := generate(dir)
	must(t, err)
	got, err := os.ReadFile(filepath.Join(dir, outputFile))
	must(t, err)
	if string(got) != string(want) {
		t.Errorf("run go generate in %s", dir)
	}
}

const shapes = `package p

import (
	c "context"
	"math/rand/v2"
	"text/template"
)

var skill, args = 1, 2

// Finds "things"
// by ID.
//
// Not for the model.
//
// Args:
//   - userIDs: Who, as in
//     this: ` + "`a`" + `.
//   - sort_by (default "a b"): How.
//
// Returns: nothing.
//
//orchard:skill unsafe external
func FindHTTPThings(_ c.Context, userIDs []int, sortBy string, tags ...string) (n *template.Template, err error) { return }

// Waits.
// Args:
// a (default 3): First.
//orchard:skill name=pause writes
func ctx(a, b int, seed rand.PCG) {}

func unmarked() {}
`

func TestGeneratedCodeCompiles(t *testing.T) {
	other := "\uFEFFpackage p\r\nimport \"html/template\"\r\n// A.\r\n//orchard:skill\r\nfunc a(h template.HTML) error { return nil }\r\n" +
		"// B.\r\n//orchard:skill\r\nfunc b() int { return 1 }\r\n"
	code, err := generate(folder(t, map[string]string{"a.go": shapes, "b.go": other}))
	must(t, err)
	for _, want := range []string{
		`"find_http_things", "Finds \"things\" by ID."`, `json:\"user_ids\" jsonschema:\"Who, as in this: ` + "`a`.\\\"",
		`json:"sort_by" jsonschema:"How." default:"a b"`, `json:"tags,omitempty"`, "skill2.Unsafe, skill2.External",
		`"pause", "Waits."`, `json:"a" jsonschema:"First." default:"3"`, "template2.HTML",
	} {
		if !strings.Contains(string(code), want) || strings.Contains(string(code), "unmarked") {
			t.Errorf("want %s, and nothing unmarked, in\n%s", want, code)
		}
	}
	positions := token.NewFileSet()
	var files []*ast.File
	for _, text := range []string{shapes, other, string(code)} {
		file, err := parser.ParseFile(positions, "", text, 0)
		must(t, err)
		files = append(files, file)
	}
	config := types.Config{Importer: importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) {
		compiled, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", path).Output()
		must(t, err)
		return os.Open(strings.TrimSpace(string(compiled)))
	})}
	if _, err := config.Check("p", positions, files, nil); err != nil {
		t.Errorf("%v in\n%s", err, code)
	}
}

func TestMistakes(t *testing.T) {
	const marked = "// Does.\n//orchard:skill\n"
	for source, want := range map[string]string{
		marked + "func f(x any) {}":                                             "a.go:4:8: parameter x: any cannot",
		marked + "func f(x []bag) {}\ntype bag map[string]interface{}":          "a.go:4:8: parameter x: interface{} cannot",
		marked + "func (t T) f() {}":                                            "a.go:4:1: f is a method",
		marked + "func f[T int](x T) {}":                                        "a.go:4:1: f is generic",
		marked + "func aB() {}\n" + marked + "func a_b() {}":                    "a.go:7:1: there is already a skill named a_b, at ",
		marked + "func f(int) {}":                                               "a.go:4:8: a parameter needs a name",
		marked + "func f(aB, a_b int) {}":                                       "a.go:4:12: parameter a_b",
		marked + "func f() (a, b int)":                                          "a.go:4:10: f may return one value",
		marked + "func f(x Far) {}":                                             "a.go:4:10: Far is not declared",
		marked + "var x int":                                                    "a.go:3:1: //orchard:skill must be in the doc comment of a function",
		"import \"context\"\n" + marked + "func f(x int, c context.Context) {}": "a.go:5:15: only the first",
		"// Does.\n// Args:\n//   y: No.\n//orchard:skill\nfunc f(x int) {}":    "a.go:4:1: Args names y, which is not an argument of f",
		"// Does.\n// Args:\n//   x - No.\n//orchard:skill\nfunc f(x int) {}":   "a.go:4:1: an Args entry is",
		"// Does.\n//orchard:skill unsfe\nfunc f() {}":                          `a.go:3:1: unknown word "unsfe"`,
		"// Does.\n//orchard:skill name=F\nfunc f() {}":                         `a.go:3:1: the name "F"`,
		"// Does.\n// orchard:skill\nfunc f() {}":                               "a.go:3:1: write the directive as",
		"//orchard:skill\nfunc f() {}":                                          "a.go:3:1: f needs a doc comment",
		"func f() {}":                                                           "no function has",
	} {
		if _, err := generate(folder(t, map[string]string{"a.go": "package p\n" + source})); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %s", source, err, want)
		}
	}
}

func TestAUsersFileIsNotReplaced(t *testing.T) {
	err := run(folder(t, map[string]string{"a.go": shapes, outputFile: "package p"}))
	if err == nil || !strings.Contains(err.Error(), "not replaced") {
		t.Errorf("got %v", err)
	}
}

func FuzzDocComment(f *testing.F) {
	f.Add("Does.\nArgs:\n\tx (default 1): A\n\t  b.")
	f.Fuzz(func(t *testing.T, doc string) {
		source := "package p\n// " + strings.ReplaceAll(doc, "\n", "\n// ") + "\n//orchard:skill\nfunc f(x int) {}"
		if _, err := generate(folder(t, map[string]string{"a.go": source})); err != nil && !strings.Contains(err.Error(), "a.go") {
			t.Errorf("a mistake with no place: %v", err)
		}
	})
}
