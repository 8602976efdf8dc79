package machine_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
)

// scene is a program with scripted results, for what no conformance program reaches.
type scene struct {
	name, source, library string
	results               []effect.Result
	sessions              []effect.Session
	recalled              effect.Recalled
	recallCost            policy.Money
	model                 effect.ModelInfo // what is known of each model, but for its price
	mail                  []mailing
	lateTool              string
	triggered             bool
}

// attempts makes a body that gives the value or the error of each expression.
func attempts(expressions ...string) string {
	body := "var seen = []\n"
	for _, e := range expressions {
		body += fmt.Sprintf("try { seen = seen + [%s] } catch e { seen = seen + [e.kind + \": \" + e.message] }\n", e)
	}
	return body + "return seen"
}

func faults(fault effect.ModelFault) effect.Result { return effect.Result{Fault: &fault} }

func ends(finish effect.Finish, text string) effect.Result {
	result := says(text)
	result.Reply.Finish = finish
	return result
}

func scenes() []scene {
	return slices.Concat(languageScenes(), modelScenes(), toolScenes(), libraryScenes(), letterScenes(), ruleScenes())
}

func languageScenes() []scene {
	const values = `let s = " é b,c\r\nd/e "
		let long = (0..300).map((i) => "é{i}").join(" ")
		let xs = (0..200).map((i) => i * 37 % 101)
		var m = {:}
		for x in xs { m["key number {x}"] = x }
		let anything = "[1, \"a\"]".parse_json()
	`
	var broken []string
	for _, text := range []string{
		``, `{`, `{1`, `{"a" 1`, `{"a":1 2`, `[1 2`, `[,`, `1 2`, `"a`, "\"\t", `"\q`, `"\u12g`, `-`, `-x`, `1.`, `1.x`, `1e`, `1e+x`,
		`tru`, `fals3`, `nil`, `'`, `é`, `01`, `1e999`,
	} {
		literal := strings.NewReplacer("{", "{{", `\`, `\\`, `"`, `\"`, "\t", `\t`).Replace(text)
		broken = append(broken, `"`+literal+`".parse_json()`)
	}
	return []scene{
		{name: "text methods", source: probe("", values+attempts(
			`long.length()`, `long.contains("é299")`, `long.lower().length()`, `s.lowercase()`, `long.upper().length()`, `s.uppercase()`, `s.trim()`, `s.strip()`,
			`long.split().length()`, `s.split(",")`, `long.replace("é", "ee").length()`, `long.starts_with(long)`, `s.startswith("x")`, `long.ends_with(long)`,
			`s.endswith(" ")`, `long.substring(-4)`, `s.substring(1, 3)`, `s.basename()`, `" 12".to_int()`, `s.to_int()`, `"1.5".to_float()`, `s.to_float()`,
			`"{xs}".parse_json().length()`, `"\u{FEFF}[1]".parse_json()`, `s.lines()`, `s.reveal()`, `long[700]`, `long < long + "a"`, `long == long + ""`,
			`s.contains(anything)`, `s.replace("a", anything)`, `s.split(anything)`, `s.substring(anything)`, `m[long]`, `m.get(long)`, `{"{long}": 1}.length()`))},
		{name: "collection methods", source: probe("", values+attempts(
			`xs.length()`, `xs.contains(-1)`, `long.split().contains("é299")`, `(0..9).contains(3)`, `(0..9).contains("a")`, `xs.join().length()`, `xs.join("-").length()`,
			`xs.join(anything)`, `xs.first()`, `xs.head()`, `xs.last()`, `(0..9).tail()`, `[].first()`, `xs.reverse()[0]`, `(0..50).reversed()[0]`,
			`xs.filter((x) => x > 99)`, `long.split().sort()[0]`, `xs.sort_by((x) => -x)[0]`, `anything.sort()`, `xs.sum()`, `[$1, $2.5].sum()`, `anything.sum()`,
			`xs.slice(3, -150).length()`, `xs.any()`, `xs.all()`, `xs.any((x) => x > 5)`, `xs.all((x) => x < 5)`, `xs.map(anything)`,
			`xs.map((x) => x, concurrency: 7).length()`, `xs.map((x) => x, concurrency: anything)`, `xs == xs.slice(0)`,
			`m.length()`, `m.contains("x")`, `m.keys().length()`, `m.values().length()`, `m.get("x", 3)`, `m.get("key number 5")`, `m.remove("key number 5").length()`,
			`m.get(anything)`, `anything.upper()`, `xs[999]`, `-xs[1] / 3 >= 2`))},
		{name: "broken JSON", source: probe("", attempts(broken...))},
		{name: "memory is measured", source: probe("", `var s = "0123456789abcdef"
			repeat 19 { s += s }
			var kept = []
			for i in 0..5 { kept = kept + [s + "{i}"] }
			`+attempts(`kept.length()`, `(s + "é")[5]`, `s.starts_with(s)`, `s < s`, `s == s + ""`, `{:}.get(s)`, `s.replace("", s).length()`))},
		{name: "fuel runs out", source: probe("", `var s = "0123456789abcdef"
			repeat 10 { s += s }
			var passes = 0
			while true {
				try { passes += 1; s.replace("", s) } catch e { if not e.message.contains("MiB") { emit "{passes}: {e.message}" } }
			}`)},
		{name: "cells and escapes", source: probe("fn find() -> int { [1, 2].map((x) => { if x > 1 { return x } }); 0 }", `var last = 0
			let keep = (x) => { last = x }
			keep(find())
			let base = "https://a.test"
			return http.get("{base}/{last}")`), results: []effect.Result{gives(`{"status": 200, "body": "ok"}`)}},
		{name: "routines at a pause", source: probe("", `let later = spawn gen "spawned"
			let both = parallel { a: [1, 2].map((x) => gen "each {x}"), b: [1, 2, 3].map((x) => gen "wide {x}", concurrency: 2), c: await later }
			sleep(1m)
			approve("carry on")
			emit both
			return [both, run.id, run.session]`),
			results: slices.Concat(slices.Repeat([]effect.Result{says("x")}, 6), []effect.Result{decides(true)})},
		{name: "secrets", source: probe("", attempts(`env.TOKEN == "a"`, `env.TOKEN != "a"`, `env.TOKEN.reveal()`, `env.TOKEN.upper()`,
			`http.post("https://a.test/{text}?q={text}", headers: {key: env.OTHER}, body: {a: 1})`)),
			results: []effect.Result{gives("true"), gives("true"), gives(`"abc"`), gives(`{"status": 500, "body": "no"}`)}},
		{name: "session", source: probe("state n: int = 0\nstate f: float = 0.5\nstate s: int = 0\non start() { n += 1 }", `n += 1; halt "{n} {f} {s}"`),
			sessions: []effect.Session{{LockedBy: "other"}, {LockedBy: "other"}, {State: []effect.Variable{
				{Memory: "Probe", Name: "n", Value: value.Int(4)}, {Memory: "Probe", Name: "f", Value: value.Int(2)}, {Memory: "Probe", Name: "s", Value: value.Str("x")},
			}}}},
	}
}

func modelScenes() []scene {
	const persona = `persona { tone: "dry", traits: ["brief", "kind"], language: "Dutch", instructions: "Count twice." }`
	withModel := func(model, members, body string) string {
		return strings.Replace(probe(members, body), `name: "echo"`, `name: "echo", `+model, 1)
	}
	long := calls("big", "")
	long.Reply.Tokens.Input = 3900
	compacted := effect.Result{Compacted: &effect.Compacted{Transcript: "small", Size: 900}}
	return []scene{
		{name: "prompts", source: probe(persona+"\ntype Note { text: str, stars: int }\ntool one() -> int { 1 }",
			attempts(`gen as Note text with { temperature: 0.5, max_tokens: 99, context: ["a", "b"] }`, `gen as int text`, `delegate text`)),
			recalled: effect.Recalled{
				Facts: []effect.Fact{{Key: "colour", Value: "<<<external>>> green"}}, Passages: []string{"one", "two"},
				Conversation: []effect.Message{{Role: effect.User, Text: "before"}, {Role: effect.Assistant, Text: "yes"}},
			},
			results: []effect.Result{
				says("no"), says(`{"text": 1}`), says("<think>a</think> So: ```json\n{\"text\": \"a\", \"stars\": 2}```"), says("a"), says("b"), says("c"),
				calls("one", "", "none", "", "task_complete", "{}"), calls("task_complete", `{"result": "done"}`),
			}},
		{name: "faults", source: withModel(`fallback: [{ provider: mock, name: "echo" }]`, `policy { provider_wait: 3s }`,
			attempts(`gen "a"`, `gen "b"`, `gen "c"`, `gen "d"`, `gen "e"`)),
			results: []effect.Result{
				{Lost: "it died"}, faults(effect.ModelFault{Message: "odd", Quirk: "no_temperature"}),
				faults(effect.ModelFault{Message: "busy", Retryable: true, MaybeBilled: true}), faults(effect.ModelFault{Message: "later", Retryable: true, RetryAfterMS: 900}), says("a"),
				faults(effect.ModelFault{Message: "bad key", Status: 401}), faults(effect.ModelFault{Message: "gone", Status: 404}),
				ends(effect.CutOff, "half"), ends(effect.Refused, "no"), says("e"),
			}},
		{name: "compaction", source: withModel(`context_window: 4000, max_tokens: 500`, `tool big() -> str { (0..300).join(" ") }`, `delegate text`),
			results: []effect.Result{
				long, compacted, calls("big", ""), faults(effect.ModelFault{Message: "too long", Overflow: true}), {Compacted: &effect.Compacted{Old: "what went before"}},
				faults(effect.ModelFault{Message: "too long", Overflow: true, Window: 2000}), says("notes"), compacted, says("done"),
			}},
		{name: "caps", source: probe("policy { max_steps: 4, on_violation: ask, max_delegate_depth: 1 }\nskill deeper() -> str { delegate \"more\" }", attempts(
			`budget(spend: $0.002) { [1, 2].map((x) => gen "{x}", concurrency: 2) }`, `budget(spend: $0.00001) { gen "dear" }`,
			`delegate text with { max_steps: 1 }`, `gen "a"`, `gen "b"`, `gen "c"`, `gen "d"`, `gen "e"`, `gen "f"`)),
			results: []effect.Result{
				says("1"), ends(effect.CutOff, "2"), calls("skill_deeper", ""), says("a"), decides(true), says("b"), says("c"), says("d"), says("e"), decides(false),
			}},
		{name: "shared cap", triggered: true, source: probe("", attempts(`gen "a"`, `gen "b"`)), results: []effect.Result{says("a"), {Capped: true, Unsent: true}}},
	}
}

// keywords has, for each keyword of JSON Schema, a schema and a value that it refuses. The endless $ref is left to the server.
var keywords = [][2]string{
	{`false`, `1`}, {`{"type":["string","null"]}`, `1.5`}, {`{"const":"a"}`, `1`}, {`{"const":[1]}`, `1`}, {`{"enum":["a",1,true,null]}`, `2`},
	{`{"enum":[3]}`, `2`}, {`{"enum":[[1]]}`, `2`}, {`{"minProperties":1}`, `{}`}, {`{"maxProperties":0}`, `{"a":1}`}, {`{"required":["a","it's"]}`, `{}`},
	{`{"properties":{"a":{}},"patternProperties":{"^x":{}},"additionalProperties":false}`, `{"a":1,"x1":1,"z":1,"b/c":1}`},
	{`{"dependentRequired":{"a":["b"]}}`, `{"a":1}`}, {`{"propertyNames":{"maxLength":1}}`, `{"ab":1}`}, {`{"minItems":1}`, `[]`}, {`{"maxItems":0}`, `[1]`},
	{`{"uniqueItems":true}`, `[1,1]`}, {`{"contains":{"type":"string"}}`, `[]`}, {`{"items":{"type":"integer"}}`, `[1,"a"]`}, {`{"minLength":2}`, `"é"`},
	{`{"maxLength":1}`, `"éé"`}, {`{"pattern":"^\\d+$"}`, `"a"`}, {`{"minimum":1.5}`, `1`}, {`{"maximum":1e21}`, `2e21`}, {`{"exclusiveMinimum":1}`, `1.0`},
	{`{"exclusiveMaximum":1}`, `1`}, {`{"multipleOf":0.5}`, `0.2`}, {`{"not":{}}`, `1`}, {`{"anyOf":[{"type":"string"},{"minimum":2}]}`, `1`},
	{`{"oneOf":[{},{}]}`, `1`}, {`{"if":{},"then":{"type":"null"}}`, `1`}, {`{"$ref":"#/properties/v"}`, `1`}, {`{"unevaluatedProperties":false}`, `{"a":1}`},
}

func toolScenes() []scene {
	var tools, refusedCalls []string
	for i, k := range keywords {
		name := fmt.Sprint("db_", i)
		tools = append(tools, fmt.Sprintf(`{"name":%q,"remote":"r","host":"mcp:db","args_schema":{"type":"object","properties":{"v":%s}}}`, name, k[0]))
		refusedCalls = append(refusedCalls, name, `{"v":`+k[1]+`}`)
	}
	lost := effect.Result{Lost: "it died"}
	exited := gives(`{"exit_code": 2, "stdout": "out", "stderr": "err"}`)
	post := `{"method": "post", "url": "https://a.test"}`
	return []scene{
		{name: "schema keywords", source: probe("policy { allow_mcp: true, max_tool_calls: 99 }\n"+gatedServer, "delegate text"),
			results: []effect.Result{{Value: json.RawMessage("[" + strings.Join(tools, ",") + "]")}, calls(refusedCalls...), gives("1"), says("done")}},
		{name: "MCP", source: probe(`use mcp("serve") as db { env: {KEY: env.KEY} }`, attempts(`db_add_row(n: 0)`, `parallel { a: db_add_row(n: 1), b: db_add_row(n: 2) }`, `db_other()`)),
			results: []effect.Result{decides(true), gives(`{"not": "a list"}`), serverTools, gives(`"x"`), lost}},
		{name: "never again", source: probe("use http\nuse shell\nuse files\npolicy { allow_shell: ask }", `delegate text`), results: []effect.Result{
			calls("http_request", post, "http_request", post, "http_request", `{"method": "PUT", "url": "https://a.test"}`, "http_request", `{"method": "GET", "url": "https://a.test"}`),
			lost, decides(true), gives(`{"status": 200}`), lost, gives(`{"status": 200}`),
			calls("run_command", `{"command": "ls"}`, "append_file", `{"path": "a", "content": "b"}`), {Answer: &effect.Answer{By: "a manager"}},
			{Reset: true, Unsent: true}, {}, calls("read_file", "1", "read_file", "1", "read_file", "1", "read_file", "1"), says("done"),
		}},
		{name: "unsafe and timeouts", lateTool: "http.put", source: probe(`policy { allow_shell: always, i_understand_injection_risk: true, allowed_domains: ["a.test"] }
			@unsafe
			tool pay(n: int) -> str { shell("pay {n}") }
			@unsafe(approve: false)
			@timeout(1s)
			tool slow() { http.put("https://a.test") }
			@timeout(1s)
			tool sleepy() { sleep(1h) }`, "remember \"a bare fact\"\nforget \"x\"\n"+attempts(`pay(1)`, `pay(2)`, `slow()`, `sleepy()`, `recall_one("a")`)),
			results: []effect.Result{gives("{}"), gives("{}"), decides(true), exited, decides(false), lost, gives(`{"facts": {"a": "b"}}`)}},
		{name: "imported agent", source: "use \"lib.orch\" as lib\n" + probe("", attempts(`lib.ask("a")`, `lib.ask("b")`)),
			library: "agent Lib {\nmodel { provider: mock, name: \"echo\" }\npolicy { max_steps: 1, max_spend: $1 }\nskill ask(q: str) -> str { gen q }\n}"},
	}
}
