package machine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/core/rules"
)

const helpers = `
fn has(m: map<str, int>, k: str) -> bool { m.contains(k) }
fn put(m: map<str, int>, k: str) -> map<str, int> { var more = m; more[k] = 1; more }
fn count(box: any) -> int { box.items.length }
`

// growing are programs whose work must be in proportion to n.
var growing = [][2]string{
	{"a map passed to a fn", `var m = {:}; for i in 0..n { if not has(m, "k{i}") { m["k{i}"] = 1 } }; m.length`},
	{"a map in a record passed to a fn", `var box = {items: {:}}; for i in 0..n { box.items["k{i}"] = count(box) }; count(box)`},
	{"a captured map passed to a fn", `var m = {:}; let f = () => m.length; for i in 0..n { if not has(m, "k{i}") { m["k{i}"] = 1 } }; f()`},
	{"remove", `var m = {:}; for i in 0..n { m["k{i}"] = 1 }; for i in 0..n { m = m.remove("k{i * 7 % n}") }; n - m.length`},
	{"put", `var m = {:}; for i in 0..n { m = put(m, "k{i}") }; m.length`},
	{"merge", `var m = {:}; for i in 0..n { m = m.merge({"k{i}": 1}) }; m.length`},
	{"reduce", `(0..n).reduce((m, i) => put(m, "k{i}"), {:}).length`},
	{"slice", `var a = (0..n).map((i) => i); var taken = 0; while a.length > 0 { a = a.slice(1); taken += 1 }; taken`},
	{"a queue", `var a = (0..n).map((i) => i); for i in 0..3 * n { a = a.slice(1) + [i] }; a.length`},
	{"append and assign", `var a = [0]; for i in 1..n { a += [i]; a[0] = i }; a.length`},
	{"interpolation", `var s = ""; for i in 0..n { s = "{s}some more…" }; s.length / 10`},
	{"indexing text", `let s = (0..n).map((i) => "é").join(""); var hits = 0; for i in 0..n { if s[i * 7 % n] == "é" { hits += 1 } }; hits`},
}

func compute(t testing.TB, body string, n int) (fuel int64, took time.Duration) {
	s := start(t, helpers+probe("", fmt.Sprintf("let n = %d\n%s", n, body)))
	began := time.Now()
	fuel, _ = s.Run(0, 1<<40)
	took = time.Since(began)
	if got := strings.TrimSuffix(describe(s.Outcome()), ".0"); got != fmt.Sprint(n) {
		t.Fatalf("%s gave %s for %d", body, got, n)
	}
	return fuel, took
}

func TestNothingIsQuadraticByAccident(t *testing.T) {
	for _, c := range growing {
		small, _ := compute(t, c[1], 1000)
		if large, _ := compute(t, c[1], 10_000); large > 15*small {
			t.Errorf("%s: ten times the size burns %d times the fuel", c[0], large/small)
		}
	}
}

// BenchmarkTenTimesTheSize reports how many times longer 20,000 items take than 2,000, each at its best.
func BenchmarkTenTimesTheSize(b *testing.B) {
	for _, c := range growing {
		b.Run(c[0], func(b *testing.B) {
			best := [2]time.Duration{time.Hour, time.Hour}
			for b.Loop() {
				for i, n := range []int{2000, 20_000} {
					_, took := compute(b, c[1], n)
					best[i] = min(best[i], took)
				}
			}
			b.ReportMetric(float64(best[1])/float64(best[0]), "times")
		})
	}
}

// reusing are statements that share, change and read collections large enough to be changed in place. A and B stand for variables.
var reusing = []string{
	`mA["k#"] = #`, `mA["k#"] = #`, `mA = mB`, `mA = put(mB, "k#")`, `mA = put(mA, "k#")`, `mA = mB.remove("k#")`, `mA = mA.remove("k#")`, `log += [has(mA, "k#")]`,
	`try { mA = fail(mA, "k#") } catch e { }`, `try { let kept = mA; mA["k#"] = 0; throw "x" } catch e { log += [mA.length] }`,
	`if true { let kept = mA; try { mA["n#"] = 0; throw "x"; } catch e { log += [kept.length] } }`,
	`box.items = mA`, `mA = box.items`, `box.items["k#"] = #`, `log += [count(box)]`, `other = box`, `box = other`, `other.items["n#"] = #`,
	`log += [mA]`, `for k in mA { mA = mA.remove("k#"); mA["n{k.length}"] = 1 }`, `log += [[mA, put(mA, "z#")].map((m) => m.length)]`,
	`lA = lB`, `lA = lB.slice(1)`, `lA = lA.slice(0, -1)`, `lA += [#]`, `lA = lB + [#, #]`, `lA[3] = #`, `lA[-1] = #`, `log += [lA.slice(2)]`, `log += [lA.reverse().first()]`,
	`rows = [lA, lB]`, `rows[0][5] = #`, `lA = rows[0]`, `rows += [lA]`, `log += [rows.last()[5]]`,
	`if true { let f = spawn (later(mA)); mA["s#"] = 1; log += [await f] }`, `if true { let was = mA; let f = () => was.length; mA["c#"] = 1; log += [f()] }`,
	`note = "{note}é#"`, `older = note`, `note = "{older}ü"`, `log += [note[-1 - #], older[#], note.substring(200 + #, 290)]`,
}

// TestReuseChangesNoResult compares random programs with the same under version 1, which copies wherever it is in doubt.
func TestReuseChangesNoResult(t *testing.T) {
	const members = `state m2: map<str, int> = {:}
skill later(m: map<str, int>) -> int { sleep(1s); m.length }
fn fail(m: map<str, int>, k: str) { var more = m; more[k] = -1; throw "no" }`
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 4))
		lines := []string{`var m0 = {:}; var m1 = {:}; let captured = () => m1; var l0 = [0]; var l1 = [0]; var log = []; var note = ""
for i in 0..60 { m0["k{i}"] = i; m1["k{i}"] = i; m2["k{i}"] = i; l0 += [i]; l1 += [i]; note = "{note}añejo" }
var l2 = l0; var box = {items: m0}; var other = box; var rows = [l1]; var older = note
for pass in 0..2 {`}
		for range 25 {
			digit := func(n int) string { return fmt.Sprint(random.IntN(n)) }
			lines = append(lines, strings.NewReplacer("A", digit(3), "B", digit(3), "#", digit(70)).Replace(reusing[random.IntN(len(reusing))]))
		}
		ending := []string{"log", "[m0, captured(), m2, l0, l1, l2, box, other, rows, note, older, log, m0.keys()]"}[random.IntN(2)]
		s := start(t, helpers+probe(members, strings.Join(lines, "\n")+"\n}\n"+ending))
		how := s.Start
		how.Version = rules.Version(1)
		old, err := machine.New(s.program, how)
		must(t, err)
		want := describe((&session{Machine: old, t: t, program: s.program, slice: 1 << 24}).finish(script()))
		s.restores, s.slice = seed%5 == 0, 20_000
		if got := describe(s.finish(script())); got != want || !strings.HasPrefix(want, "[") {
			t.Fatalf("seed %d:\n%s\ngot  %.300s\nwant %.300s", seed, strings.Join(lines, "\n"), got, want)
		}
	}
}

func TestMergeLeavesWhatOthersHold(t *testing.T) {
	start(t, probe("", `var m = {:}; for i in 0..40 { m["k{i}"] = i }
		let kept = m; m = m.merge({a: 1}); let inList = [m]; m = m.merge({b: 1}); m = m.merge({c: 1, k0: 7}); m = m.merge(m)
		[kept.length, inList[0].length, m.length, kept.k0, m.k0]`)).expect(script(), "[40,41,43,0,7]")
}
