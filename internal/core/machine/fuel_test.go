package machine_test

import (
	"cmp"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
)

// BenchmarkFuel shows what a unit of fuel buys of each operation, as a ratio to plain arithmetic.
// One that is far above the rest can hold a workflow task for too long.
func BenchmarkFuel(b *testing.B) {
	const setup = `
		let nums = (0..20000).map((i) => i * 7919 % 10007)
		let floats = nums.map((i) => i / 7)
		let words = nums.map((i) => "é{i}")
		let line = words.join(" ")
		let twin = words.join(" ")
		let encoded = "{nums}"
		var table = {:}
		for w in words { table[w] = 1 }
		let copy = "{table}".parse_json()
		var total = 0
	`
	var plain float64
	for _, c := range []struct{ name, body string }{
		{"add", "total += 1"}, {"floats", "floats[1] * 1.5"}, {"interpolate", `"{i}:{1.5}"`}, {"map literal", "let _m = {a: i, b: 2}"},
		{"method", "nums.first()"}, {"lambda", "nums.map((x) => x)"}, {"sort", "words.sort()"}, {"sum", "floats.sum()"},
		{"parse", "encoded.parse_json()"}, {"print floats", `"{floats}"`}, {"print map", `"{table}"`}, {"print range", `"{0..20000}"`},
		{"split", `line.split("")`}, {"upper", "line.upper()"}, {"replace", `line.replace("", "")`}, {"index", "line[100000]"},
		{"equal maps", "table == copy"}, {"equal text", "line == twin"}, {"remove", `table.remove("x")`}, {"contains", "nums.contains(-1)"},
		{"copy map", `var t = table; t["x"] = 1`}, {"money", "$1.50 / 7"}, {"throw", `try { throw "x" } catch e { }`},
		{"throw list", "try { throw floats } catch e { }"}, {"error", "try { nums[99999] } catch e { }"},
		{"round", "floats[1].fixed(2)"}, {"to_money", `"$1,234.50".to_money()`}, {"unique", "floats.unique()"}, {"zip", "nums.zip(words)"},
		{"group_by", "nums.group_by((x) => x)"}, {"to_json", "table.to_json()"}, {"to_csv", "nums.chunks(5).to_csv()"}, {"merge", "table.merge(copy)"},
		{"parse_csv", `encoded.parse_csv(header: false)`}, {"find_all", `line.find_all("1.")`}, {"new pattern", `"x".matches("a{i}")`},
		{"parse_time", `"14 Mar 2026 09:30".parse_time()`},
		{"spawn", "await spawn i"}, {"parallel", "parallel { a: i, b: i }"}, {"budget", "budget(steps: 1) { i }"},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := start(b, probe("", setup+"sleep(1s)\nfor i in 0..9000000000 { "+c.body+" }"))
			s.Resolve(s.run()[0].Step, effect.Result{})
			began, fuel := time.Now(), int64(0)
			for b.Loop() {
				burnt, _ := s.Run(0, 100_000)
				fuel += burnt
			}
			if s.Outcome() != nil {
				b.Fatalf("%+v", s.Outcome())
			}
			cost := float64(time.Since(began)) / float64(fuel)
			plain = cmp.Or(plain, cost)
			b.ReportMetric(cost/plain, "x-add")
		})
	}
}
