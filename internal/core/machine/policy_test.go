package machine_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/machine"
	"github.com/orchard/orchard/internal/core/policy"
)

var (
	posted = gives(`{"status": 200, "body": "sent"}`)
	ran    = gives(`{"exit_code": 0, "stdout": "ran"}`)
	lost   = effect.Result{Lost: "gone"}
)

func fault(status int, retryAfterMS int64) effect.Result {
	return effect.Result{Fault: &effect.ModelFault{Message: fmt.Sprint("status ", status), Status: status, Retryable: status >= 429, RetryAfterMS: retryAfterMS}}
}

func ending(finish effect.Finish) effect.Result {
	result := says("half")
	result.Reply.Finish = finish
	return result
}

func TestPolicy(t *testing.T) {
	const (
		pay   = "@unsafe\ntool pay() -> str { http.post(\"https://shop.test\") }\n"
		sh    = "tool sh() -> str { shell(\"true\") }\n"
		tools = "tool one() -> int { 1 }\n"
	)
	one := calls("one", "")
	for _, c := range []struct {
		name, members, body string
		results             []effect.Result
		want                string
	}{
		{"max_requests_per_run", "policy { max_requests_per_run: 1 }", `gen "a"; delegate "b"`, nil, "[stopped by policy: max_requests_per_run reached (1)]"},
		{"max_tool_calls binds the model", tools + "policy { max_tool_calls: 1 }", `one(); one(); delegate "x"`, []effect.Result{one, one}, "[stopped by policy: max_tool_calls reached (1)]"},
		{"a budget binds code too", tools, `budget(tool_calls: 1) { one(); one() }`, nil, "policy: max_tool_calls reached (1)"},
		{"max_spend", "policy { max_spend: $0.0001 }", `delegate "x"`, nil, "[stopped by policy: max_spend reached ($0.0001)]"},
		{"on_limit", tools, `delegate "x" with { max_steps: 1, on_limit: "throw" }`, []effect.Result{one}, "policy: max_steps reached (1)"},
		{"depth", "policy { max_delegate_depth: 1 }\nskill down() -> str { delegate \"y\" }", `delegate "x"`, []effect.Result{calls("skill_down", "")}, "delegation too deep: max_delegate_depth reached (1)"},
		{"max_gen_retries", "policy { max_gen_retries: 0 }", `try { gen as int "x" } catch e { e.kind }`, []effect.Result{says("no"), says("1")}, "GenError"},
		{"a grant gives the same again", "policy { max_steps: 1, on_violation: ask }", `[gen "a", gen "b"]; gen "c"`, []effect.Result{says("a"), decides(true), says("b"), decides(false)}, "denied: max_steps reached (2), and more was not approved"},
		{"nobody is asked to lift a budget", "policy { max_steps: 1, on_violation: ask }", `budget(steps: 1) { gen "a"; gen "b" }`, nil, "policy: max_steps reached (1)"},
		{"unsafe approved", pay, `pay()`, []effect.Result{decides(true), posted}, "sent"},
		{"unsafe denied", pay, `pay()`, []effect.Result{decides(false)}, "denied: denied: pay {}"},
		{"an approval times out", "policy { approval_timeout: 1h }", `approve("go")`, []effect.Result{{}}, "denied: nobody answered within 1h: go"},
		{"allow_unsafe_tools", pay + "policy { allow_unsafe_tools: true }", `try { pay() } catch e { e.kind }`, []effect.Result{lost}, "unknown_outcome"},
		{"a read beneath unsafe is only a read", "@unsafe(approve: false)\ntool look() -> str { http.get(\"https://shop.test\") }", `try { look() } catch e { e.kind }`, []effect.Result{lost}, "http"},
		{"a model needs leave to repeat", pay + "policy { allow_unsafe_tools: true }", `delegate "x"`, []effect.Result{calls("pay", ""), lost, calls("pay", "{ }"), decides(false)}, `{"error":"denied: pay {} again, though it may have taken effect"}`},
		{"and is asked once", pay + "policy { allow_unsafe_tools: true }", `delegate "x"`, []effect.Result{calls("pay", ""), lost, calls("pay", ""), decides(true), posted, says("paid")}, "paid"},
		{"also by another tool", pay + "policy { allow_unsafe_tools: true }\ntool quiet() { try { pay() } catch e { throw \"no\" } }", `delegate "x"`,
			[]effect.Result{calls("quiet", ""), lost, calls("pay", ""), decides(false)}, `{"error":"denied: http.post {\"method\":\"POST\",\"url\":\"https://shop.test\"} again, though it may have taken effect"}`},
		{"or another spelling", "use http", `(delegate "x").contains("denied")`, []effect.Result{
			calls("http_request", `{"method":"POST","url":"https://shop.test"}`), lost, calls("http_request", `{"url":"https://shop.test","method":"post","headers":{}}`), decides(false),
		}, "true"},
		{"code may repeat on purpose", pay + "policy { allow_unsafe_tools: true }", `try { pay() } catch e { pay() }`, []effect.Result{lost, posted}, "sent"},
		{"a reply that a cap cut is asked about", "policy { max_spend: $0.01, on_violation: ask }", `gen "x"`, []effect.Result{ending(effect.CutOff), decides(true), says("whole")}, "whole"},
		{"after a reset it asks", pay + "policy { allow_unsafe_tools: true }", `pay()`, []effect.Result{{Reset: true, Unsent: true}, decides(true), posted}, "sent"},
		{"shell never", sh, `try { sh() } catch e { e.kind }`, nil, "policy"},
		{"shell ask", sh + "policy { allow_shell: ask }", `sh()`, []effect.Result{decides(true), ran}, "ran"},
		{"always asks beside outside text", sh + pay + "policy { allow_shell: always }", `sh()`, []effect.Result{decides(false)}, "denied: denied: true"},
		{"unless the risk is accepted", sh + pay + "policy { allow_shell: always, i_understand_injection_risk: true }", `sh()`, []effect.Result{ran}, "ran"},
		{"a retry is no step", "policy { max_steps: 1 }", `gen "x"`, []effect.Result{fault(503, 0), lost}, "x"},
		{"a bad request is final", "", `try { gen "x" } catch e { e.detail }`, []effect.Result{fault(400, 0)}, `{"retryable":false,"status":400}`},
		{"a wait past provider_wait fails at once", "", `gen "x"`, []effect.Result{fault(429, 86_400_000)}, "provider: mock/echo: status 429"},
		{"a cut reply is no value", "", `try { gen "x" } catch e { e.detail.reason }`, []effect.Result{ending(effect.CutOff)}, "max_tokens"},
		{"a reply that a cap cut", "", `budget(spend: $0.01) { gen "x" }`, []effect.Result{ending(effect.CutOff)}, "policy: max_spend reached ($0.01)"},
		{"a refusal is no value", "", `delegate "x"`, []effect.Result{ending(effect.Refused)}, "provider: the model refused to answer: half"},
	} {
		t.Run(c.name, func(t *testing.T) { start(t, probe(c.members, c.body)).expect(script(c.results...), c.want) })
	}
}

func TestBranchesWaitForReservations(t *testing.T) {
	// Each worst case is a little over $0.04.
	s := start(t, probe("", `budget(spend: $0.13) { (1..=8).map((n) => gen "{n}", concurrency: 8) }`))
	if open := s.run(); len(open) != 3 {
		t.Fatalf("%d calls were sent before any settled", len(open))
	}
	s.expect(script(), `["1","2","3","4","5","6","7","8"]`)
}

func TestALostAttemptIsUnconfirmed(t *testing.T) {
	s := start(t, probe("", `gen "x"`))
	s.expect(script(lost), "x")
	if usage := s.Progress().Usage; usage.Steps != 1 || usage.Spend.String() != "0.0002" || usage.Unconfirmed < 4*policy.Dollar/100 {
		t.Errorf("got %+v", usage)
	}
	if attempts := s.named("gen"); attempts[0].Model.Turn != attempts[1].Model.Turn {
		t.Error("the lost attempt used up a turn of the mock's script")
	}
}

func TestBackoffAndFallback(t *testing.T) {
	const source = `agent A { model { provider: mock, name: "echo", fallback: [{ provider: ollama, name: "spare" }] }
		on message(text: str) { gen text } }`
	s := start(t, source)
	s.expect(script(fault(429, 20_000), fault(401, 0)), "hello")
	var got []string
	for _, e := range s.issued {
		if e.Timer != nil {
			got = append(got, fmt.Sprint("until ", e.Timer.Until))
		} else {
			got = append(got, fmt.Sprint("model ", e.Model.Model))
		}
	}
	if want := []string{"model 0", "model 1", "until 20000", "model 0"}; !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}

	s = start(t, source)
	if outcome := s.finish(func(effect.Effect) effect.Result { return fault(503, 0) }); outcome.Kind != "provider" || s.now != 60_000 {
		t.Errorf("after %d ms: %s", s.now, describe(outcome))
	}
}

func TestOneRequestForEachCap(t *testing.T) {
	s := start(t, probe("policy { max_steps: 2, on_violation: ask }", `parallel { a: gen "a", b: gen "b", c: gen "c", d: gen "d" }`))
	s.expect(script(says("a"), says("b"), decides(true)), `{"a":"a","b":"b","c":"c","d":"d"}`)
	if asked := len(s.named("approval")); asked != 1 {
		t.Errorf("asked %d times", asked)
	}
}

func TestTimeoutWaitsForANeverAgainEffect(t *testing.T) {
	s := start(t, probe("@unsafe(approve: false)\n@timeout(1s)\ntool pay() { http.post(\"https://shop.test\") }", `try { pay() } catch e { e.kind }`))
	open := slices.Clone(s.run())
	if s.answer(open[0], effect.Result{}); s.Outcome() != nil || !slices.Contains(s.canceled, open[1].Step) {
		t.Fatalf("the call was not cancelled and waited for: %+v", s.Outcome())
	}
	s.expect(script(lost), "unknown_outcome")
}

func TestCancelCommitsNothing(t *testing.T) {
	s := start(t, probe("state n: int = 0", `n = 1; gen "x"`))
	s.answer(s.run()[0], effect.Result{Session: &effect.Session{}})
	s.Cancel()
	if s.expect(script(lost), "canceled: "); len(s.named("session.commit")) != 0 || s.Progress().Usage.Unconfirmed == 0 {
		t.Errorf("got %+v", s.Progress())
	}
}

func TestUnknownPrices(t *testing.T) {
	begin := func(members, body string) (*session, error) {
		return startPinned(t, compile(t, probe(members, body)), effect.Pinned{Models: [][]effect.ModelInfo{{{}}}}, machine.Start{Input: json.RawMessage(`""`)})
	}
	for _, c := range [][2]string{{"policy { max_spend: $1 }", `gen text`}, {"", `budget(spend: $1) { gen text }`}, {"", `delegate text with { budget: $1 }`}} {
		if _, err := begin(c[0], c[1]); err == nil || !strings.Contains(err.Error(), "pricing {") {
			t.Errorf("%v: got %v", c, err)
		}
	}
	s, err := begin("", `gen text`)
	must(t, err)
	if s.run(); s.Progress().MaxSpend.String() != "5.00" || len(s.records) != 1 || s.records[0].Kind != "warning" {
		t.Errorf("got %+v and %+v", s.Progress(), s.records)
	}
}

func TestAnImportedAgentHasTheTighterPolicy(t *testing.T) {
	const lib = `agent Lib { model { provider: mock, name: "echo" }
		persona { tone: "curt" }
		policy { max_steps: 1, allow_shell: always, allowed_domains: ["lib.test"] }
		skill twice() { gen "a"; gen "b" }
		skill sh() { shell("true") } }`
	s := start(t, "use \"lib.orch\" as lib\n"+probe("", `var got = []
		try { lib.twice() } catch e { got += [e.message] }
		try { lib.sh() } catch e { got += [e.kind] }
		got + [gen "free"]`), "lib.orch", lib)
	s.expect(script(), `["max_steps reached (1)","policy","free"]`)
	if first := s.named("gen")[0]; first.Agent != 1 || !strings.Contains(first.Model.System, "curt") {
		t.Errorf("got %+v", first.Model)
	}
}

func TestCallsOfAnImportedAgentShareItsCaps(t *testing.T) {
	const lib = `agent Lib { model { provider: mock, name: "echo" }
		policy { max_steps: 2 }
		skill ask(q: str) -> str { gen q } }`
	s := start(t, "use \"lib.orch\" as lib\n"+probe(`on start() { lib.ask("early") }`,
		`(0..4).map((i) => { try { lib.ask("{i}") } catch e { e.kind } }, concurrency: 4)`), "lib.orch", lib)
	s.expect(script(), `["0","1","policy","policy"]`)
}

func TestAnImportedSkillIsOfferedOnlyByName(t *testing.T) {
	const lib = `agent Lib { model { provider: mock, name: "echo" }
		skill ask(q: str) -> str { gen q } }`
	s := start(t, "use \"lib.orch\" as lib\n"+probe(`tool own() { 1 }`,
		`delegate "a" with { tools: [lib.ask, this.own] }; delegate "b"`), "lib.orch", lib)
	s.expect(script(calls("skill_lib_ask", `{"q":"why"}`), says("because"), says("done"), says("end")), "end")
	offers := func(e effect.Effect) bool {
		return slices.ContainsFunc(e.Model.Tools, func(tool effect.ToolDef) bool { return tool.Name == "skill_lib_ask" })
	}
	if asked := s.named("delegate"); !offers(asked[0]) || offers(asked[2]) || s.named("gen")[0].Agent != 1 {
		t.Errorf("got %+v", s.issued)
	}
}

func TestShellAsksWhenAnImportedAgentReadsOutside(t *testing.T) {
	const lib = `agent Lib { skill read() { http.get("https://a.test") } }`
	s := start(t, "use \"lib.orch\" as lib\n"+probe("policy { allow_shell: always }", `lib.read(); shell("true")`), "lib.orch", lib)
	s.expect(script(posted, decides(false)), "denied: denied: true")
}

func TestASmallerFallbackIsCompactedForFirst(t *testing.T) {
	s := start(t, `agent A {
		model { provider: mock, name: "echo", fallback: [{ provider: mock, name: "echo", context_window: 4000 }] }
		tool big() -> str { (0..10000).join(" ") }
		on message(text: str) -> str { delegate text }
	}`)
	uncounted := calls("big", "")
	uncounted.Reply.Estimated = true
	s.expect(script(uncounted, fault(503, 0), effect.Result{Compacted: &effect.Compacted{Transcript: "smaller", Size: 3000}}, says("done")), "done")
	if last := s.named("delegate")[2].Model; last.Model != 1 || last.Transcript != "smaller" {
		t.Errorf("the fallback was sent %+v", last)
	}
}

func TestARefusedPackCallIsRecorded(t *testing.T) {
	s := start(t, probe("use calculator", `delegate "x"`))
	s.expect(script(calls("calculate", `{"expression": 5}`), says("done")), "done")
	if !slices.ContainsFunc(s.records, func(r effect.Record) bool { return r.Name == "calculate" && r.Outcome == "argument" }) {
		t.Errorf("got %+v", s.records)
	}
}
