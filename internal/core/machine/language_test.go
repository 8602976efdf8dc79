package machine_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/machine"
)

func TestLanguage(t *testing.T) {
	for _, c := range []struct{ name, members, body, want string }{
		{"money", "", `"{$10.00 * 0.5} {$10 / 4} {$1 / 3} {3 * $0.10} {$1 - $2.50} {$3 / $2} {[$1.50]}"`, "$5.00 $2.5 $0.333333 $0.30 -$1.50 1.5 [1.50]"},
		{"durations", "", `"{1h + 30m} {1s - 1ms}"`, "90m 999ms"},
		{"modulo", "", `"{-7 % 3} {7 % -3} {-7.5 % 2}"`, "2 -2 0.5"},
		{"large numbers compare exactly", "", `9007199254740993 == 9007199254740992.0`, "false"},
		{"text methods", "", `"{"añbc".substring(1, -1)} {"abc".substring(9)} {" 42 ".to_int()} {"1e2".to_float()} {"a\r\nb\n".lines()} {"[1]".parse_json()[0]}"`, `ñb  42 100.0 ["a","b"] 1`},
		{"list methods", "", `"{[3, 1, 2].sort()} {["bb", "a", "cc"].sort_by((s) => s.length)} {[$1, $2].sum()} {[].sum()} {(1..9).slice(-2)} {[0, 1].any()} {[1, 2].all((n) => n > 1)}"`, `[1,2,3] ["a","bb","cc"] $3 0 [7,8] true false`},
		{"map methods", "", `let m = {a: 1}; "{m.get("b", 2)} {m.remove("a")} {m}"`, `2 {} {"a":1}`},
		{"a huge range is lazy", "", `let r = 0..9000000000000; "{r.length} {r.contains(7)} {r[-1]}"`, "9000000000000 true 8999999999999"},
		{"shared prefixes", "", `let a = [1] + [2]; let b = a + [3]; let c = a + [4]; "{a} {b} {c}"`, "[1,2] [1,2,3] [1,2,4]"},
		{"a value on the stack keeps its contents", "", `var m = {n: 0}; m.n = 1; let bump = () => { m.n = 2; 0 }; [m, bump(), m]`, `[{"n":1},0,{"n":2}]`},
		{"return in a lambda", "fn apply(f: any) -> int { f(); return 1 }\nfn outer() -> int { apply(() => { return 2 }); return 3 }", `outer()`, "2"},
		{"break out of an expression", "", `var n = 0; for i in 0..5 { n += 1 + match i { 2 => { break }, _ => 0 } }; n`, "2"},
		{"continue leaves a budget", "", `for i in 0..2 { budget(steps: 0) { continue } }; gen "free"`, "free"},
		{"spawn reads its arguments at once", "fn id(n: int) -> int { n }", `var i = 0; var fs = []; while i < 3 { fs += [spawn id(i)]; i += 1 }; fs.map((f) => await f)`, "[0,1,2]"},
		{"no update is lost", "state n: int = 0\nskill add() { n += (gen \"x\").length }", `parallel { a: add(), b: add() }; n`, "2"},
		{"await once", "", `let f = spawn 1; await f; try { await f } catch e { e.kind }`, "concurrency"},
		{"concurrent map", "", `(1..=5).map((n) => gen "{n}", concurrency: 2)`, `["1","2","3","4","5"]`},
		{"concurrent map fails in order", "", `(1..=5).map((n) => { if n == 2 { gen "slow" }; if n > 1 { throw "at {n}" } }, concurrency: 3)`, "thrown: at 2"},
		{"halt from a task", "skill stop() { gen \"x\"; halt \"enough\" }", `let f = spawn stop(); try { sleep(1h) } catch e { "caught" }`, "halted: enough"},
		{"timeout", "@timeout(1s)\ntool slow() { sleep(1m) }\n@timeout(1m)\ntool quick() -> int { sleep(1s); 7 }", `try { slow() } catch e { "{e.kind} {quick()}" }`, "timeout 7"},
		{"a thrown value is the detail", "", `try { throw [1] } catch e { e }`, `{"detail":[1],"kind":"thrown","message":"[1]"}`},
		{"labels on a function value", "fn sub(a: int, b: int = 1) -> int { a - b }", `let f: any = sub; try { f(c: 1) } catch e { "{f(b: 2, a: 9)} {f(9)} {e.kind}" }`, "7 8 argument"},
		{"a secret stays sealed", "", `let s = ["k", env.KEY].join("="); try { s.length } catch e { "{s} {[s]} {e.kind}" }`, `k=«KEY» ["k=«KEY»"] secret`},
		{"state holds no function", "state f: any = null", `f = () => 1`, "type: state f: a function or a future cannot be stored"},
		{"a lambda in a spawn shares its variables", "skill later(f: any) -> any { sleep(1s); f() }", `var stop = false; let f = spawn later(() => stop); stop = true; await f`, "true"},
		{"an if is the start of an expression", "fn f(c: bool) -> int { if c { 10 } else { 20 } - 1 }", "if f(true) == 9 { [\" a \"] } else { [] }[0]\n.trim()", "a"},
		{"return from a concurrent map", "skill early(slow: bool) { (1..=4).map((x) => { if slow || x == 1 { gen \"x\" }; if x == 2 { return x }; x }, concurrency: 3); 0 }", `[early(false), early(true)]`, "[2,2]"},
		{"numbers keep their digits", "type Line { price: money, code: str, n: float }", "let l = gen as Line `{\"price\": 5.50, \"code\": 1.10, \"n\": 2.50}`; \"{l.price} {l.code} {l.n}\"", "$5.50 1.10 2.5"},
		{"indexes count code points", "", `var s = ""; for i in 0..40 { s += ["a", "é", "語", "🌳", "b"][i * i % 5] + "{i % 10}" }; var t = ""; for i in 0..s.length { t += s[i] }; [s == t, s.substring(77)]`, `[true,"8é9"]`},
		{"a long text is cut in linear fuel", "", `var s = "0123456789"; repeat 18 { s += s }; var n = 0; for i in 0..2600 { n += s.substring(i * 1000, i * 1000 + 1000).length }; n`, "2600000"},
		{"a text that is not ASCII is indexed", "", `var s = "ab ’"; repeat 14 { s += s }; var n = 0; for i in 0..s.length { if s[i] == " " { n += 1 } }; n`, "16384"},
		{"last does not share its list", "", `var xs = (0..30000).map((i) => 0); for i in 0..30000 { xs[i] = xs.last() + i }; xs.last()`, "29999"},
		{"run", "", `"{run.id} {run.session}"`, "run-1 default"},
	} {
		t.Run(c.name, func(t *testing.T) { start(t, probe(c.members, c.body)).expect(script(), c.want) })
	}
}

func TestComputationIsBounded(t *testing.T) {
	for _, c := range []struct{ name, members, body, want string }{
		{"while", "", `while true { }`, "1000000 passes"},
		{"recursion", "fn f() -> int { f() }", `f()`, "10000 deep"},
		{"recursion through tasks", "fn f() -> int { await spawn f() }", `f()`, "10000 deep"},
		{"recursion through map", "fn f() -> any { [1].map((x) => f()) }", `f()`, "10000 deep"},
		{"doubling a string", "", `var s = "x"; while true { s += s }`, "64 MiB"},
		{"doubling by interpolation", "", `var s = "x"; while true { s = "{s}{s}" }`, "64 MiB"},
		{"doubling by sharing", "", `var xs: any = [1]; while true { xs = [xs, xs] }`, "64 MiB"},
		{"nesting", "", `var xs: any = [1]; while true { xs = [xs] }`, "2000 deep"},
		{"nesting in place", "", `var xs: any = [1]; while true { xs[0] = [xs] }`, "2000 deep"},
		{"a range as a list", "", `(0..9000000000).reverse()`, "64 MiB"},
		{"many large values", "fn f(s: str) -> int { f(\"x\" + s) }", `var s = "é"; repeat 23 { s += s }; f(s)`, "256 MiB"},
		{"tasks", "", `while true { spawn 1 }`, "100000 tasks"},
		{"catching does not help", "tool t() { }", `for i in 0..9000000000000 { try { t() } catch e { } }`, "instructions"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := start(t, probe(c.members, c.body))
			s.restores = false
			if got := describe(s.finish(script())); !strings.HasPrefix(got, "runtime: ") || !strings.Contains(got, c.want) {
				t.Errorf("got %.200s, want a runtime error with %q", got, c.want)
			}
		})
	}
}

// TestGrowthIsLinear compares fuel, which counts each byte that is copied.
func TestGrowthIsLinear(t *testing.T) {
	for _, body := range []string{
		`var xs = []; for i in 0..%d { xs = xs + [i] }`,
		`var s = ""; for i in 0..%d { s += "item {i}" }`,
		`var m = {:}; for i in 0..%d { m[i] = (m[i] ?? 0) + m.length }`,
		`var m = {rows: []}; for i in 0..%d { m.rows += [i] }`,
		`var xs = (0..%d).reverse(); for i in 0..xs.length { xs[i] = xs[i] + 1 }`,
	} {
		fuel := func(n int) int64 {
			burnt, _ := start(t, probe("", fmt.Sprintf(body, n))).Run(0, 1<<40)
			return burnt
		}
		if small, large := fuel(2000), fuel(20000); large > 12*small {
			t.Errorf("%s: ten times the items took %d fuel against %d", body, large, small)
		}
	}
}

func TestErrorHasItsStack(t *testing.T) {
	got := start(t, probe("fn half(n: int) -> float { 1 / n }", "await spawn half(0)")).finish(script()).Trace
	if !strings.HasPrefix(got.At, "main.orch:3:") || len(got.Stack) != 2 || !strings.HasPrefix(got.Stack[0], "half (main.orch:3:") {
		t.Errorf("got %+v", got)
	}
}

func TestBadInputSaysWhatExists(t *testing.T) {
	program := compile(t, probe("skill add(a: int) { emit a }", "text"))
	for want, how := range map[string]machine.Start{
		"its skills are add":    {Skill: "sub"},
		"add(a: int)":           {Skill: "add", Input: json.RawMessage(`{"a": "x"}`)},
		"must be a JSON object": {Skill: "add", Input: json.RawMessage(`"x"`)},
		"must be a JSON string": {Input: json.RawMessage(`{"a": 1}`)},
		"`on schedule`":         {Handler: ir.OnSchedule},
	} {
		if _, err := startPinned(t, program, effect.Pinned{Models: [][]effect.ModelInfo{{{}}}}, how); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDamagedCodeFailsTheRun(t *testing.T) {
	s := start(t, probe("", "text"))
	s.restores = false
	code := s.program.Funcs[0].Code.Instrs
	code[0] = ir.Instr{Op: ir.OpList, A: 99}
	if got := describe(s.finish(script())); !strings.Contains(got, "damaged") {
		t.Errorf("got %s", got)
	}
}

func TestSnapshotsAreTold(t *testing.T) {
	s := start(t, probe("", `gen "x"`))
	s.run()
	saved, err := s.Save()
	must(t, err)
	for want, data := range map[string]string{
		"not a saved":    `[]`,
		"upgrade orch":   strings.Replace(string(saved), fmt.Sprint(`"version":`, machine.Version), `"version":99`, 1),
		"saved for":      strings.Replace(string(saved), `"program":""`, `"program":"other"`, 1),
		"run is damaged": strings.Replace(string(saved), `"name":"gen"`, `"name":"gone"`, 1),
	} {
		if _, err := machine.Restore(s.program, []byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestValuesStayLiteralHoweverTheTextIsPutTogether(t *testing.T) {
	for call, want := range map[string]string{
		`http.get("{"https://a.test/s?q="}{v}")`:                "https://a.test/s?q=a%26b%3D1%20%2Fc",
		`http.get("{"https://a.test/items/"}id-{v}")`:           "https://a.test/items/id-a%26b%3D1%20/c",
		`http.get("{"https://"}{"a.test"}/{v}")`:                "https://a.test/a%26b%3D1%20/c",
		`http.get("{"https://a.test/items/"}{".."}")`:           `".." segment`,
		`http.get("{env.BASE}{"a&b=1"}")`:                       "«BASE»a%26b%3D1",
		`http.get(" {"https://a.test/x/"}{v} ".trim())`:         "https://a.test/x/a%26b%3D1%20/c",
		`http.get(if v { "https://a.test/?q={v}" } else { v })`: "?q=a%26b",
		`shell(match 1 { 1 => " echo {v} ".trim(), _ => "" })`:  "echo 'a&b=1 /c'",
	} {
		s := start(t, probe("policy { allow_shell: always }", `let v = "a&b=1 /c"; `+call))
		got := ""
		if open := s.run(); len(open) > 0 {
			got = open[0].Summary
		} else {
			got = s.Outcome().Text
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", call, got, want)
		}
	}
}

func TestAnEmptyVariableIsFalse(t *testing.T) {
	program := compile(t, probe("", `[env.NONE or "fallback", not env.SOME]`))
	s, err := startPinned(t, program, effect.Pinned{Models: [][]effect.ModelInfo{{{}}}, Empty: []string{"NONE"}}, machine.Start{Input: json.RawMessage(`""`)})
	must(t, err)
	s.expect(script(), `["fallback",false]`)
}

func TestANullHeaderIsLeftOut(t *testing.T) {
	s := start(t, probe("", `http.get("https://example.com", headers: {"X-A": null, "X-B": 1})`))
	if args := string(s.run()[0].Tool.Args); !strings.Contains(args, `"headers":{"X-B":"1"}`) {
		t.Errorf("it sends %s", args)
	}
}
