package compiler_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/ir"
)

func mustCompile(t *testing.T, text string) *ir.Program {
	t.Helper()
	program, diagnostics := compile(text)
	if program == nil {
		t.Fatalf("%s\n%s", text, render(diagnostics))
	}
	return program
}

func TestAskAndReceiveAreStillNames(t *testing.T) {
	for _, text := range []string{
		`fn NAME(q: str) { NAME("x") }`,
		"fn f(NAME: any) { let a = NAME\n \"x\"\n NAME\n a }",
		`fn f(NAME: any) { for x in NAME { x }; if NAME { NAME [0] } else { NAME - 1 }; NAME (2); NAME.NAME }`,
		`fn f(NAME: any, k: str) { [{ a: NAME "b": NAME k + "c": NAME as: NAME d: 1 }] }`,
		`enum E { a b(n: int) } fn f(NAME: E) { match NAME { E.a => NAME b(n) => NAME "x" => NAME _ => 1 } }`,
		`type NAME { NAME: int } fn f() -> NAME { NAME { NAME: 1 } }`,
		`enum E { NAME } type T { a: E = NAME b: int } agent A { state a: E = NAME state b: int = 1 }`,
		`agent A { tool NAME(q: str) { q } skill s() { emit "x" |> NAME; emit "{NAME("y")}" } }`,
	} {
		for _, name := range []string{"ask", "receive"} {
			// A name of the same length leaves every position as it is.
			other := strings.Repeat("z", len(name))
			got := roundTrip(t, mustCompile(t, strings.ReplaceAll(text, "NAME", name)))
			want := roundTrip(t, mustCompile(t, strings.ReplaceAll(text, "NAME", other)))
			if string(got) != strings.ReplaceAll(string(want), other, name) {
				t.Errorf("%s compiles otherwise with %s:\n%s\n%s", text, name, got, want)
			}
		}
	}
}

func TestWaitsAreLowered(t *testing.T) {
	program := mustCompile(t, `agent A { tool t(n: str) { ask n; ask as int n; receive as money "paid" with { timeout: 1s }; receive "a{n}" } }`)
	var got []string
	for _, in := range program.Funcs[0].Code.Instrs {
		if in.Op != ir.OpAsk && in.Op != ir.OpReceive {
			continue
		}
		line := in.Op.String()
		if in.A >= 0 {
			line += " as " + program.TypeName(program.GenTypes[in.A])
		}
		if in.Op == ir.OpReceive && in.B >= 0 {
			line += " " + program.Consts[in.B].Str()
		}
		got = append(got, line)
	}
	if want := []string{"ask", "ask as int", "receive as money paid", "receive"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if !program.Agents[0].ReadsOutside {
		t.Error("an event is not taken for outside text")
	}
}

func TestWaitsAreFormatted(t *testing.T) {
	got, diagnostics := compiler.Format("main.orch", []byte("fn f() {\nask  as  list < int >\"q\"with{timeout:2d}\nreceive\"e\"\nwith{timeout:1s}\n}\n"))
	want := "fn f() {\n    ask as list<int> \"q\" with { timeout: 2d }\n    receive \"e\"\n        with { timeout: 1s }\n}\n"
	if string(got) != want {
		t.Errorf("got:\n%s%s", got, render(diagnostics))
	}
}

func TestCapsKeepTheirLines(t *testing.T) {
	got := mustCompile(t, "agent A { policy {\nmax_spend: $1\nallow_mcp: true\nmax_steps: 2 } }").Agents[0].Policy.Where
	if want := map[string]string{"max_spend": "main.orch:2", "max_steps": "main.orch:4"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
