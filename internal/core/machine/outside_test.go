package machine_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
)

const wideID = "12345678901234567891"

func TestEachWarningOfAResultIsRecordedOnce(t *testing.T) {
	s := start(t, probe("use calculator", `repeat 150 { calculate("1") }`))
	turn := 0
	s.finish(func(e effect.Effect) effect.Result {
		turn++
		return effect.Result{Session: &effect.Session{}, Warnings: []string{"always", fmt.Sprint("turn ", turn)}}
	})
	warnings := slices.DeleteFunc(s.records, func(r effect.Record) bool { return r.Kind != "warning" })
	if len(warnings) != 101 || warnings[0].Text != "always" || warnings[2].Text != "turn 2" || !strings.Contains(warnings[100].Text, "more warnings") {
		t.Errorf("got %d warnings: %.500v", len(warnings), warnings)
	}
}

func TestWideNumbersKeepTheirDigits(t *testing.T) {
	response := gives(`{"status":200,"body":{"id":` + wideID + `,"next":12345678901234567892}}`)
	s := start(t, probe("", `let got = http.get("https://a.test/")
		http.put("https://a.test/{got.id}", body: got)
		return "{got.id == got.next} {got.id < got.next} {got.id == "`+wideID+`".parse_json()} {got.id / 10000000000.0 > 1}"`))
	s.expect(script(response, response), "false true true true")
	if sent := string(s.named("http.put")[0].Tool.Args); strings.Count(sent, wideID) != 2 || !strings.Contains(sent, `"id":`+wideID) {
		t.Errorf("it sent %s", sent)
	}

	const members = "type Row { id: any, name: str }\ntool show(id: any) -> str { \"<{id}>\" }"
	start(t, probe(members, `let row = gen as Row "x"; return "{row.id} {row.name}"`)).
		expect(script(says(`{"id":`+wideID+`,"name":`+wideID+`}`)), wideID+" "+wideID)
	start(t, probe(members, "return delegate text")).expect(script(calls("show", `{"id":-`+wideID+`}`)), "<-"+wideID+">")
	start(t, probe("", `try { http.get("https://a.test/") } catch e { return e.detail.body }`)).
		expect(script(gives(`{"status":409,"body":`+wideID+`}`)), wideID)
}

func status(code int, retryAfterMS int64) effect.Result {
	return effect.Result{Value: json.RawMessage(fmt.Sprintf(`{"status":%d,"body":"b"}`, code)), RetryAfterMS: retryAfterMS}
}

func TestHTTPRetriesWaitAndShareOneKey(t *testing.T) {
	s := start(t, probe("", `return http.post("https://a.test/", retries: 3)`))
	s.expect(script(status(503, 0), status(429, 90_000), status(500, 0), status(200, 0)), "b")
	attempts, waits := s.named("http.post"), s.named("sleep")
	for _, attempt := range attempts {
		if attempt.KeyStep() != attempts[0].Step {
			t.Errorf("step %d has the key of step %d", attempt.Step, attempt.KeyStep())
		}
	}
	if len(waits) != 3 || !waits[0].IsOwnWait() || waits[0].Until() < 500 || waits[1].Until()-waits[0].Until() != 90_000 || waits[2].Until()-waits[1].Until() < 2000 {
		t.Errorf("the waits were %+v", waits)
	}
}

func TestWhatHTTPDoesNotRetry(t *testing.T) {
	const members = `@unsafe(approve: false)
		tool pay() -> any { http.post("https://a.test/", retries: 5) }`
	for _, c := range []struct {
		call, want string
		results    []effect.Result
	}{
		{`http.get("https://a.test/")`, "http 503", []effect.Result{status(503, 0)}},
		{`http.get("https://a.test/", retries: 5)`, "http 404", []effect.Result{status(404, 0)}},
		{`http.get("https://a.test/", retries: 1)`, "http 502", []effect.Result{status(503, 0), status(502, 0)}},
		{`http.get("https://a.test/", retries: 5)`, "http 429", []effect.Result{status(429, 7_200_000)}},
		{`pay()`, "http 502", []effect.Result{status(429, 0), status(502, 0)}},
		{`pay()`, "unknown_outcome null", []effect.Result{status(429, 0), {Lost: "it broke"}}},
		{`http.get("https://a.test/", retries: -1)`, "argument null", nil},
	} {
		start(t, probe(members, `try { `+c.call+` } catch e { return "{e.kind} {e.detail?.status}" }`)).expect(script(c.results...), c.want)
	}
}

func TestAStopEndsTheWaitForARetry(t *testing.T) {
	s := start(t, probe("", `return http.post("https://a.test/", retries: 3)`))
	s.answer(s.run()[0], status(503, 0))
	s.Deliver(effect.Letter{Kind: effect.StopLetter})
	if outcome := s.finish(script()); len(s.named("http.post")) != 1 || !strings.Contains(describe(outcome), "stopped") {
		t.Errorf("it ended with %+v after %+v", outcome, s.issued)
	}
}

func TestResponseHeadersReachCodeAndModels(t *testing.T) {
	response := gives(`{"status":200,"headers":{"link":"next"},"body":"` + strings.Repeat("x", 1<<20) + `"}`)
	s := start(t, probe("", `return http.get("https://a.test/", full: true).headers.link`))
	s.expect(script(response), "next")
	if call := s.named("http.get")[0].Tool; !strings.Contains(string(call.Args), `"full":true`) || call.ForModel {
		t.Errorf("the call was %+v", call)
	}
	s = start(t, probe("use http", "return delegate text"))
	seen := describe(s.finish(script(calls("http_request", `{"method":"GET","url":"https://a.test/"}`), response)))
	if !strings.Contains(seen, `"link":"next"`) || !s.named("http_request")[0].Tool.ForModel {
		t.Errorf("the model saw %.200s", seen)
	}
}

func TestAServerGetsTheNullsThatItTakes(t *testing.T) {
	for schema, kept := range map[string]bool{
		`{"anyOf":[{"type":"string"},{"type":"null"}]}`: true,
		`{"type":["string","null"],"pattern":"(?!x)"}`:  true,
		`{"type":"string","nullable":true}`:             true,
		`{"$ref":"#/$defs/maybe"}`:                      true,
		`{}`:                                            true,
		`{"type":"string"}`:                             false,
		`{"type":"string","pattern":"(?!x)"}`:           false,
		`{"enum":["a"]}`:                                false,
	} {
		tools := gives(`[{"name":"db_set","remote":"set","host":"mcp:db","args_schema":{"properties":{"owner":` + schema + `},"$defs":{"maybe":{"enum":["a",null]}}}}]`)
		s := start(t, probe(allowedServer, "return delegate text"))
		s.finish(script(tools, calls("db_set", `{"owner":null}`), gives(`"ok"`)))
		if sent := s.named("db_set"); len(sent) != 1 || (string(sent[0].Tool.Args) == `{"owner":null}`) != kept {
			t.Errorf("for %s it sent %+v", schema, sent)
		}
	}
}

func TestAServersResultHasAContentAndPrintsAsBefore(t *testing.T) {
	long := strings.Repeat("HI", 200)
	structured := gives(`{"result":"HI"}`)
	structured.Content = long
	for want, result := range map[string]effect.Result{
		"HI HI HI":                             gives(`"HI"`),
		long + " " + long + " " + long:         gives(`"` + long + `"`),
		long + " " + long + ` {"result":"HI"}`: structured,
		`own own {"content":"own"}`:            {Value: json.RawMessage(`{"content":"own"}`), Content: "text"},
	} {
		// The sleep has the result saved and restored.
		start(t, probe(allowedServer, `let r = db_add_row(n: 1); sleep(1s); return "{r.content} {r["content"]} {r}"`)).expect(script(serverTools, result), want)
	}
	start(t, probe("", `return http.get("https://a.test/").content`)).expect(script(status(200, 0)), `type: str has no field "content"`)
}

func TestARunOfVersion1TakesResultsAsItDid(t *testing.T) {
	s := start(t, probe(allowedServer, `let id = db_set(owner: null)
		try { return db_set().content } catch e { return "{id} {e.kind}" }`))
	s.Version = 1
	warned := gives(wideID)
	warned.Warnings = []string{"from a newer worker"}
	s.expect(script(gives(`[{"name":"db_set","host":"mcp:db","args_schema":{"properties":{"owner":{}}}}]`), warned, gives(`"text"`)), "1.2345678901234567e+19 type")
	if sent := s.named("db_set")[0].Tool.Args; string(sent) != "{}" || len(s.records) != 0 {
		t.Errorf("it sent %s and recorded %+v", sent, s.records)
	}
}
