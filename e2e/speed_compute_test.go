//go:build unix

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/machine"
)

// fastest is the least of several timings, which is the one that the machine's other work disturbed least.
func fastest(rounds int, work func()) time.Duration {
	best := time.Hour
	for range rounds {
		began := time.Now()
		work()
		best = min(best, time.Since(began))
	}
	return best
}

func BenchmarkSpeedCompute(b *testing.B) {
	baseline := filepath.Join(b.TempDir(), "starlark")
	if out, err := exec.Command("go", "build", "-C", "testdata/starlark", "-o", baseline).CombinedOutput(); err != nil {
		b.Fatalf("building the baseline: %v\n%s", err, out)
	}
	for _, c := range []struct{ name, members, body, starlark string }{
		{"fib", "fn fib(n: int) -> int { if n < 2 { return n }; return fib(n - 1) + fib(n - 2) }", "fib(27)",
			"def fib(n):\n  if n < 2:\n    return n\n  return fib(n - 1) + fib(n - 2)\ndef main():\n  return fib(27)"},
		{"loop", "", "var i = 0; var sum = 0; while i < 1000000 { sum += i % 7; i += 1 }; sum",
			"def main():\n  i, sum = 0, 0\n  while i < 1000000:\n    sum += i % 7\n    i += 1\n  return sum"},
		{"list", "", "var xs = []; for i in 0..20000 { xs = xs + [i] }; xs.length",
			"def main():\n  xs = []\n  for i in range(20000):\n    xs.append(i)\n  return len(xs)"},
	} {
		b.Run(c.name, func(b *testing.B) {
			program, problems := compiler.Compile("main.orch", compiler.Options{ReadFile: func(string) ([]byte, error) { return []byte(mockAgent(c.members, c.body)), nil }})
			if compiler.HasErrors(problems) {
				b.Fatal(problems)
			}
			loaded, err := machine.Load(program, effect.Pinned{Models: [][]effect.ModelInfo{{{}}}})
			must(b, err)
			for b.Loop() {
				var got, want string
				ours := fastest(7, func() {
					m, err := machine.New(loaded, machine.Start{Version: machine.Version, Input: []byte(`""`)})
					must(b, err)
					for m.Outcome() == nil {
						m.Run(0, 1_000_000)
					}
					got = m.Outcome().Text
				})
				out, err := exec.Command(baseline, c.starlark).Output()
				must(b, err)
				var theirs time.Duration
				if _, err := fmt.Sscan(string(out), &want, &theirs); err != nil || got != want {
					b.Fatalf("got %s, but Starlark printed %s", got, out)
				}
				b.ReportMetric(ours.Seconds()*1000, "ms")
				b.ReportMetric(float64(ours)/float64(theirs), "x-starlark")
			}
		})
	}
}

func BenchmarkSpeedCheck(b *testing.B) {
	source := func(lines int) string {
		var text strings.Builder
		for i := range lines / 10 {
			fmt.Fprintf(&text, `type T%d { name: str, n: int = 1 }
fn f%[1]d(items: list<T%[1]d>, limit: int) -> str {
    var out = []
    for item in items {
        if item.n > limit { out += ["{item.name}: {item.n * 2}"] }
    }
    let label = match limit { 0 => "none", _ => f%d([], limit - 1) }
    return out.map((s) => s.upper()).join(", ") + label
}

`, i, i/2)
		}
		return text.String()
	}
	p := newProject(b, files{"small.orch": source(5000), "large.orch": source(50_000)})
	for b.Loop() {
		small := fastest(7, func() { p.orch("check", "small.orch").wantCode(0) })
		large := fastest(3, func() { p.orch("check", "large.orch").wantCode(0) })
		b.ReportMetric(small.Seconds(), "s-5000-lines")
		b.ReportMetric(large.Seconds(), "s-50000-lines")
		b.ReportMetric(float64(large)/float64(small), "x-for-10x")
	}
}
