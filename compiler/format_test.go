package compiler_test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/testkit/conformance"
	"github.com/orchard/orchard/packs"
)

const tidy = `#!orchard 3.0
// A comment.
type T { names: list<map<str, int?>> = [], type: str? }

agent A {
    @expose(false)
    skill f(list: int, m: map<str, int> = {:}) -> int { // why
        let xs = [1, -2, list - 1, (0..=3)[0]].map((x) => {
            /* inner */ !(list < x)
        })
            // next
            .filter((x) => x)
        let n = 1 +
            -2
        try { budget(steps: 1) {} } catch (e) { return -m?.type ?? 0 }
        return retry(2) { gen as list<int> "a  {n}" } until (v) => v[0] > 1
    }
}
`

func TestFormat(t *testing.T) {
	untidy := regexp.MustCompile(`(?m)^ +`).ReplaceAllString(tidy, "\t")
	untidy = strings.NewReplacer(", ", " ,", " = ", "=", ": ", " :  ", "\n\n", "\n\n\n", "A {\n", "A{  \n\n", " -> ", "->").Replace(untidy)
	for _, lineEnd := range []string{"\n", "\r\n"} {
		got, problems := compiler.Format("main.orch", []byte(strings.ReplaceAll(untidy, "\n", lineEnd)))
		if string(got) != strings.ReplaceAll(tidy, "\n", lineEnd) {
			t.Errorf("%v\n%s", problems, got)
		}
	}
	if got, problems := compiler.Format("main.orch", []byte("fn f( {")); got != nil || !compiler.HasErrors(problems) {
		t.Errorf("a broken file gave %q", got)
	}
}

// meaning is a program's IR without its positions.
func meaning(t *testing.T, path string) []byte {
	program, _ := compiler.Compile(path, compiler.Options{Packs: packs.Catalog()})
	if program == nil {
		return nil
	}
	for i := range program.Funcs {
		program.Funcs[i].Line = 0
		clear(program.Funcs[i].Code.Positions)
	}
	encoded, err := ir.Encode(program)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestFormatKeepsEveryConformanceProgram(t *testing.T) {
	for _, c := range append(conformance.Cases(t, "run"), conformance.Cases(t, "check")...) {
		path := filepath.Join(c.Dir(t), "main.orch")
		before := meaning(t, path)
		once, problems := compiler.Format(path, c.Files[0].Data)
		if once == nil {
			if !strings.HasPrefix(c.Name, "check-syntax/") {
				t.Errorf("%s: %v", c.Name, problems)
			}
			continue
		}
		if err := os.WriteFile(path, once, 0o600); err != nil {
			t.Fatal(err)
		}
		if twice, _ := compiler.Format(path, once); !bytes.Equal(once, twice) || !bytes.Equal(before, meaning(t, path)) {
			t.Errorf("%s changed:\n%s", c.Name, once)
		}
	}
}

func FuzzFormat(f *testing.F) {
	f.Add([]byte(tidy))
	f.Fuzz(func(t *testing.T, text []byte) {
		once, _ := compiler.Format("main.orch", text)
		if twice, _ := compiler.Format("main.orch", once); once != nil && !bytes.Equal(once, twice) {
			t.Errorf("%q, and then %q", once, twice)
		}
	})
}
