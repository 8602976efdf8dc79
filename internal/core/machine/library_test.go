package machine_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/packs"
)

// withBuiltins echoes for the model, and runs the real tools behind now(), uuid() and time zones.
func withBuiltins(t *testing.T) func(effect.Effect) effect.Result {
	tools, err := registry.New(packs.All()...)
	must(t, err)
	return func(e effect.Effect) effect.Result {
		if e.Tool == nil {
			return script()(e)
		}
		tool, _ := tools.Lookup(e.Tool.Pack, e.Tool.Tool)
		output, err := tool.Call(t.Context(), e.Tool.Args)
		if err != nil {
			return effect.Result{Error: toolenv.Failure(err)}
		}
		return effect.Result{Value: output}
	}
}

func TestLibrary(t *testing.T) {
	world := withBuiltins(t)
	for _, c := range []struct{ body, want string }{
		{`[(7 / 2).to_int(), (-3.9).to_int(), $4.99.to_int(), 3.to_float(), $1.50.to_float(), 2.5.to_money()]`, `[3,-3,4,3.0,1.5,2.50]`},
		{`[2.5.round(), (-2.5).round(), 2.675.round(2), 1250.round(-2), $23.988.round(2), $4.5.round(2), (-0.2).round(0)]`, `[3,-3,2.68,1300,23.99,4.50,0.0]`},
		{`[(-1.5).floor(), (-1.5).ceil(), 1.2.ceil(), $1.01.ceil(), (-2).abs(), (-2.5).abs(), (-$1.50).abs(), (1s - 3s).abs()]`, `[-2,-1,2,2,2,2.5,1.50,"2s"]`},
		{`[7.div(2), (-7).div(2), 0.3.div(0.1), $10.div(3), $10.div($3)]`, `[3,-4,3,3.33,3]`},
		{`[($19.99 * 1.2).fixed(2), (-$4.5).fixed(2), (2 / 3 * 100).fixed(1), 5.fixed(0), (-0.001).fixed(2)]`, `["$23.99","-$4.50","66.7","5","0.00"]`},
		{`[min(2, 1.5), max("a", "b"), 1h.min(30m), $1.max($2), [3, 1, 2].min(), ["a", "ccc", "ddd"].max((s) => s.length), [].max()]`, `[1.5,"b","30m",2,1,"ccc",null]`},
		{`[1h * 1.5, 3 * 20s, 1s / 3, 1h / 30m]`, `["90m","1m","333ms",2.0]`},
		{`[$1.999.div(1), $10.000.div(3)]`, `[1.99,3.33]`},
		{`let none = [].sum(); "{none + $1.50} {none - $1} {90s - none} {none > $0} {none < 1s} {max(none, $2)} {none == $0}"`, `$1.50 -$1 90s false true $2 false`},
		{`"{[].sum($0)} {[$1, $2].sum(start: $0.50)} {[].sum(0s) == 0s} {[$1, 0, -$1].sort()}"`, `$0 $3.50 true [-1,0,1]`},
		{`[1].sum() + $1`, `type: cannot apply + to int and money`},
		{`[].sum("")`, `type: sum cannot add str`},
		{`[0, -$1, 5].sort()`, `type: cannot order money and int`},
		{`[$5, $5.00, 60s, 1m, 1, 1.0, "1"].group_by((x) => x).values().map((g) => g.length)`, `[2,2,3]`},
		{`1e300.to_int()`, `arithmetic: the result is too large`},
		{`1.div(0)`, `arithmetic: division by zero`},
		{`1.5.round(99)`, `argument: round takes from -18 to 18 digits, not 99`},
		{`1.5.fixed(null)`, `type: fixed needs int, not null`},
		{`["añb".index_of("b"), "a".index_of("x"), "7".pad_start(3, "0"), "é".pad_end(3), "long".pad_end(-1)]`, `[2,-1,"007","é  ","long"]`},
		{`"a".pad_start(9000000000000)`, `runtime: a value may hold at most 64 MiB`},
		{"[\"no. 17\".matches(`\\d+`), \"no. 17\".matches(`^\\d+$`), \"no. 17\".find(`\\d+`), \"x\".find(`\\d`), \"a=1 b=2\".find_all(`(\\w)=(?P<n>\\d)`, \"n\")]", `[true,false,"17",null,["1","2"]]`},
		{"\"a=1 b\".captures(`(\\w)(?:=(?P<n>\\d))?`).map((m) => [m[1], m.n])", `[["a","1"],["b",null]]`},
		{"\"5 USD\".replace_all(`(\\d+) (?P<unit>\\w+)`, `$$$1x ${unit} $`)", `$5x USD $`},
		{"\"5\".replace_all(`\\d`, `$9`)", `argument: the pattern has no group "9": write $$ for a dollar sign`},
		{"\"a\".matches(`a(?=b)`)", "argument: the pattern `a(?=b)` is not valid: it has an unknown (? form; RE2 does not look ahead or behind"},
		{`["$1,234.50", "1.234,5", "(12.00)", "-$5", "0.125", "1 000 USD", "$1,234", "1,5", ".50"].map((s) => s.to_money())`, `[1234.50,1234.5,-12.00,-5,0.125,1000,1234,1.5,0.50]`},
		{`"1.234".to_money()`, `type: "1.234" could be 1.234 or 1234: give decimal: "." or decimal: ","`},
		{`["1.234".to_money("."), "1.234".to_money(decimal: ",")]`, `[1.234,1234]`},
		{`"€5".to_money()`, `type: "€5" is not an amount of money, such as "$1,234.50"`},
		{`"abc".sha256()`, `ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad`},
		{`["é??".to_base64(), "w6k_Pw".from_base64(), "a b&é/~".url_encode(), "a+b%26%C3%A9".url_decode()]`, `["w6k/Pw==","é??","a%20b%26%C3%A9%2F~","a b&é"]`},
		{`"/w==".from_base64()`, `type: from_base64 gives bytes that are not UTF-8 text`},
		{`"100%".url_decode()`, `type: "100%" has a % that two hexadecimal digits do not follow`},
		{`"[1,\n \"é\",]".parse_json()`, `type: not valid JSON: invalid character ']' looking for beginning of value, at line 2, column 6`},
		{`"a;b\n1,5;x".parse_csv()`, `[{"a":"1,5","b":"x"}]`},
		{`"title\n1|2".parse_csv(header: false, skip: 1, separator: "|")`, `[["1","2"]]`},
		{`[{a: "=1+1", b: -$2.50}, {c: "x,y", a: -1}].to_csv().lines()`, `["a,b,c","'=1+1,-2.50,","-1,,\"x,y\""]`},
		{`[(1..9).find((n) => n > 4), [1].find((n) => n > 4), [1, 2.0].index_of(2), (1..=4).reduce((sum, n) => sum + n, 10), [].reduce((a, _) => a, "none")]`, `[5,null,1,20,"none"]`},
		{`[[[1, [2]], 3, 4..6].flatten(), (1..=5).chunks(2), ["a", "b"].zip(0..9000000000000)]`, `[[1,[2],3,4,5],[[1,2],[3,4],[5]],[["a",0],["b",1]]]`},
		{`[1, 1.0, "1", $1, $1.00, 60s, 1m, {a: 1, b: 2}, {b: 2, a: 1}, [0, 1], 0..2].unique()`, `[1,"1",1,"60s",{"a":1,"b":2},[0,1]]`},
		{`["b", "aa", "c"].group_by((s) => s.length).entries()`, `[{"key":"1","value":["b","c"]},{"key":"2","value":["aa"]}]`},
		{`[[1, 2] < [1, 3], [1] < [1, 0], [[2, "b"], [2, "a"], [1, "c"]].sort(), [1, 2].sort_by((n) => [n == 1, n])]`, `[true,true,[[1,"c"],[2,"a"],[2,"b"]],[2,1]]`},
		{`[[0, 1], [1, 1], [1, "a"]].sort()`, `type: cannot order lists whose items at one place differ in type, or have no order`},
		{`var a = {x: [1]}; a.x[0] = 2; let b = a.merge({y: 1}); a.x[0] = 3; [a, b]`, `[{"x":[3]},{"x":[2],"y":1}]`},
		{`[{b: $1.50, a: [null, 1h]}.to_json(), "q\"".to_json(), null.to_json()]`, `["{\"b\":1.50,\"a\":[null,\"1h\"]}","\"q\\\"\"","null"]`},
		{`[() => 1].to_json()`, `type: .to_json cannot take a function`},
		{`let o = {merge: (a, b) => a + b, entries: 7}; [o.merge(1, 2), o.entries]`, `[3,7]`},
		{`let t = "2026-03-28 12:00".parse_time(zone: "Europe/Paris"); [t, (t + 1d).format(zone: "Europe/Paris"), t.format("%a %-d %B %I:%M %p %Z", "Asia/Kolkata")]`, `["2026-03-28T11:00:00Z","2026-03-29T13:00:00+02:00","Sat 28 March 04:30 PM IST"]`},
		{`["2026-03-29 02:30", "2026-10-25 02:30", "2140-12-31 12:00", "2140-07-01 12:00"].map((s) => s.parse_time(zone: "Europe/Paris"))`, `["2026-03-29T01:30:00Z","2026-10-25T00:30:00Z","2140-12-31T11:00:00Z","2140-07-01T10:00:00Z"]`},
		{`"2026-01-01".parse_time().parts("-05:00")`, `{"day":31,"hour":19,"millisecond":0,"minute":0,"month":12,"offset":"-5h","second":0,"weekday":3,"year":2025}`},
		{`let a = "2026-01-01".parse_time(); let b = 90m + a; [b - a, a < b, a == b - 90m, a.max(b)]`, `["90m",true,true,"2026-01-01T01:30:00Z"]`},
		{`"2026-01-01".parse_time().parts("Local")`, `argument: unknown time zone "Local": write one such as "Europe/Paris", "UTC" or "+05:30"`},
		{`"9999-12-31".parse_time() + 1d`, `arithmetic: a time must lie in the years 1 to 9999`},
		{`(gen as time "14 March 2026") + 1ms`, `2026-03-14T00:00:00.001Z`},
		{`[now() > "2025-01-01".parse_time(), uuid() == uuid(), uuid().length]`, `[true,false,36]`},
		{`let before = run.spend; gen "x"; [before, run.spend]`, `[0.00,0.0002]`},
		{`let xs = [1, 2, 3, 4, 5]; [xs[xs.length / 2], "hello".substring(0, 2.5), xs.slice(3.9), 0..5 / 2, "abc"[-1.5]]`, `[3,"he",[4,5],[0,1],"c"]`},
		{`var n = 0; repeat "3" { n += 1 }; repeat 5 / 2 { n += 10 }; n`, `23`},
		{`var m = {xs: [0, 0]}; m.a.b.c = 1; m.xs[3 / 2] += 5; m`, `{"a":{"b":{"c":1}},"xs":[0,5]}`},
		{`try { retry(5 / 2) { gen as int "x" } until (_) => true } catch e { e.kind }`, `GenError`},
		{`budget(spend: 0.5) { delegate "x" with { budget: 1 } }`, `x`},
	} {
		s := start(t, probe("", c.body))
		s.slice = 50
		if got := describe(s.finish(world)); got != c.want {
			t.Errorf("%s\ngot  %s\nwant %s", c.body, got, c.want)
		}
	}
}

func TestLibraryKeepsSecretsSealed(t *testing.T) {
	for _, body := range []string{
		`env.KEY.to_base64()`, `"user:{env.KEY}".sha256()`, `{a: [env.KEY]}.to_json()`, `[[env.KEY]].to_csv()`, `[env.KEY, "«KEY»"].unique()`,
		`[1].group_by((_) => [env.KEY])`, `"a".replace_all("a", env.KEY)`, `"a".find("a", env.KEY)`, `"a".pad_end(9, env.KEY)`,
		`["a", env.KEY].max()`, `[[env.KEY], ["a"]].sort()`, `["a"].index_of(env.KEY)`, `"2026-01-01".parse_time(zone: env.KEY)`,
	} {
		if got := start(t, probe("", body)).finish(script()); got.Kind != "secret" {
			t.Errorf("%s gave %s", body, describe(got))
		}
	}
	start(t, probe("", `[[env.KEY]].flatten().zip([1]).chunks(1).flatten()[0][0].length`)).
		expect(script(), "secret: a secret cannot be inspected; .reveal() gives its text, and records it in history")
}

func TestAZoneIsAskedForOnceAndKept(t *testing.T) {
	s := start(t, probe(`fn hour(t: time) -> int { t.parts("Mars/Olympus").hour }`, `let t = "2026-01-01".parse_time(); let first = hour(t); sleep(1s); [first, hour(t + 1h)]`))
	s.expect(script(gives(`[{"from": 0, "offset": 10800000, "name": "OLY"}]`)), "[3,4]")
	if asked := len(s.named(effect.ZoneTool)); asked != 1 {
		t.Errorf("the zone was asked for %d times", asked)
	}
}

func TestTheFirstMachineHasNoLibrary(t *testing.T) {
	for body, want := range map[string]string{
		`1.5.round()`:            `type: float has no method "round"`,
		`[].sum() + $1`:          "type: cannot apply + to int and money",
		`[].sum() < 1s`:          "type: cannot order int and duration",
		`[0, $1].sort()`:         "type: cannot order int and money",
		`[1].sum(1)`:             "argument: sum takes at most 0 arguments, not 1",
		`1h * 2`:                 "type: cannot apply * to duration and int",
		`[[1], [2]].sort()`:      "type: cannot order list and list",
		`[1, 2][0.5]`:            "type: a list is indexed by an int, not by float",
		`"ab".substring(0.5)`:    "type: substring needs int, not float",
		`var m = {:}; m.a.b = 1`: "type: cannot assign into null",
		`"x".parse_json()`:       "type: not valid JSON: invalid character 'x' looking for beginning of value",
		`budget(spend: 1) { 1 }`: "type: a cap on spend must be money of $0 or more, not 1",
	} {
		s := start(t, probe("", body))
		var err error
		s.Machine, err = machine.New(s.program, machine.Start{Version: 1, Input: json.RawMessage(`"hello"`), Attended: true})
		must(t, err)
		s.expect(script(), want)
	}
}

const guardedMembers = `skill guarded(f: any) -> any { try { f() } finally { emit "inner" } }
@timeout(1s)
tool slow() { try { sleep(1h) } finally { emit "never" } }`

// emitsAndEnd gives what a run emits, a bar, and how it ends.
func (s *session) emitsAndEnd(world func(effect.Effect) effect.Result) string {
	end := describe(s.finish(world))
	var words []string
	for _, r := range s.records {
		if r.Kind == "emit" {
			words = append(words, r.Text)
		}
	}
	return strings.Join(append(words, "|", end), " ")
}

func TestFinally(t *testing.T) {
	for _, c := range []struct{ body, want string }{
		{`let v = if true { try { 1 } finally { emit "f"; 2 } } else { 0 }; v`, `f | 1`},
		{`try { throw "a" } catch e { emit "c"; e.message } finally { emit "f" }`, `c f | a`},
		{`try { try { throw "a" } catch e { throw "b" } finally { emit "f" } } finally { emit "g" }`, `f g | thrown: b`},
		{`try { try { return 1 } finally { sleep(1s); emit "f" } } finally { emit "g" }; 2`, `f g | 1`},
		{`try { return 1 } finally { return 2 }`, `| 2`},
		{`try { throw "a" } finally { throw "b" }`, `| thrown: b`},
		{`for i in 0..3 { try { try { if i == 0 { continue }; break } finally { emit i } } finally { emit "g" } }; "end"`, `0 g 1 g | end`},
		{`try { for i in 0..3 { break }; emit "after" } finally { emit "f" }; 1`, `after f | 1`},
		{`for i in 0..2 { try { throw "lost" } finally { continue } }; "end"`, `| end`},
		{`try { guarded(() => { return 1 }) } finally { emit "g" }; 2`, `inner g | 1`},
		{`try { [1, 2].map((n) => guarded(() => { sleep(n * 1s); return n }), concurrency: 2) } finally { emit "g" }; 0`, `inner g | 1`},
		{`await spawn if true { try { return 1 } finally { emit "f" } }`, `f | 1`},
		{`try { guarded(() => { reply "r" }) } finally { emit "g" }; 2`, `inner g | r`},
		{`try { parallel { a: guarded(() => { sleep(1s); reply "r" }), b: sleep(1h) } } finally { emit "g" }; 2`, `inner g | r`},
		{`try { await spawn guarded(() => { sleep(1s); reply "r" }) } finally { emit "g" }; 2`, `inner g | r`},
		{`try { budget(steps: 0) { gen "x" } } catch e { e.kind } finally { emit gen "free" }`, `free | policy`},
		{`var xs = (0..99).map((i) => i); xs[0] = 0; var old = xs; while true { try { break } finally { xs[0] = 7 }; old = [] }; old[0]`, `| 0`},
		{`try { halt "h" } finally { emit "f" }`, `| halted: h`},
		{`try { slow() } catch e { e.kind } finally { emit "g" }`, `g | timeout`},
	} {
		s := start(t, probe(guardedMembers, c.body))
		s.slice = 3
		if got := s.emitsAndEnd(script()); got != c.want {
			t.Errorf("%s\ngot  %s\nwant %s", c.body, got, c.want)
		}
	}
}

func TestAReplyToAModelRunsOnlyTheFinallyInsideItsCall(t *testing.T) {
	s := start(t, probe(`tool quick() { try { reply "r" } finally { emit "inner" } }`, `try { let said = delegate text; emit "back"; said } finally { emit "outer" }`))
	if got := s.emitsAndEnd(script(calls("quick", "{}"), says("done"))); got != "inner back outer | done" {
		t.Errorf("got %s", got)
	}
}

func TestAStopRunsNoFinally(t *testing.T) {
	s := start(t, probe("", `try { sleep(1h) } finally { emit "f" }`))
	s.run()
	s.send(effect.StopLetter, "{}")
	if got := s.emitsAndEnd(script()); got != "| halted: stopped by request" {
		t.Errorf("got %s", got)
	}
}

func TestAnErrorKeepsItsPlaceThroughAFinally(t *testing.T) {
	got := start(t, probe("fn fail() { throw 1 }", "try { fail() }\nfinally { sleep(1s) }")).finish(script())
	if got.Trace.At != "main.orch:3:13" || len(got.Trace.Stack) != 2 {
		t.Errorf("got %+v", got.Trace)
	}
}
