package infer_test

import (
	"testing"

	"github.com/orchard/orchard/compiler/internal/checker"
	"github.com/orchard/orchard/compiler/internal/infer"
	"github.com/orchard/orchard/compiler/internal/parser"
	"github.com/orchard/orchard/compiler/internal/source"
)

func TestTable(t *testing.T) {
	for code, want := range map[string]string{
		`ts.map((t) => t.owner)`:                 "list<str?>",
		`ts.first()?.owner ?? "nobody"`:          "str",
		`parallel { all: ts, n: ts.length / 2 }`: "{ all: list<T>, n: float }",
		`spawn ts[0]`:                            "future<T>",
		`(n: int) => "{n}"`:                      "(n: int) -> str",
		`if ts { $1 }`:                           "money?",
		`{ a: [], b: [1] }`:                      "map<str, list<int>>",
		`[1, "a"]`:                               "list<any>",
	} {
		file, _ := source.NewFile("main.orch", []byte("type T { owner: str? }\nfn f(ts: list<T>) { "+code+" }"))
		modules := []*checker.Module{{Source: file, Tree: parser.Parse(file)}}
		table := infer.Table{}
		infer.Check(modules, checker.Check(modules, checker.Options{}), table)
		if got := table[modules[0].Fns[0].Decl.Body.Stmts[0]]; got.String() != want || len(file.Problems) > 0 {
			t.Errorf("%s is %s, want %s; problems: %v", code, got, want, file.Problems)
		}
	}
}
