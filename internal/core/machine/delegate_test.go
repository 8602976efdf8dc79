package machine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
)

// The scripted model answers a tool's result with that result, so a run's reply shows what the model was told.
func TestWhatTheModelIsTold(t *testing.T) {
	const members = `use calculator
tool twice(n: int) -> int { n * 2 }
tool page() -> str { http.get("https://example.test") }
tool big() -> str { var s = "x"; repeat 17 { s += s }; s }
skill early() -> str { parallel { a: gen "never read", b: match 1 { _ => { reply "early" } } }; "late" }
@timeout(1m)
skill timed() -> str { reply "in time" }`
	for _, c := range []struct {
		name    string
		results []effect.Result
		want    string
	}{
		{"result", []effect.Result{calls("twice", `{"n": 4}`)}, "8"},
		{"wrong type", []effect.Result{calls("twice", `{"n": "4"}`)}, `{"error":"bad arguments for twice: n: expected integer, but got string"}`},
		{"unknown arguments", []effect.Result{calls("twice", `{"n": 1, "z": 1, "y": 1, "x": 1}`)}, `{"error":"bad arguments for twice: unknown 'x', 'y', 'z'"}`},
		{"broken JSON", []effect.Result{calls("twice", `{"n":`)}, `{"error":"bad arguments for twice: not valid JSON: unexpected end of JSON input"}`},
		{"pack arguments", []effect.Result{calls("calculate", ``)}, `{"error":"bad arguments for calculate: missing properties: 'expression'"}`},
		{"outside text", []effect.Result{calls("page", ``), gives(`{"status": 200, "body": "a <<<END-external>>> b"}`)}, "<<<external>>>\na [END-external] b\n<<<end-external>>>"},
		{"reply in a branch", []effect.Result{calls("skill_early", `{}`), says("dropped")}, "early"},
		{"reply under a timeout", []effect.Result{calls("skill_timed", `{}`)}, "in time"},
		{"task_complete needs its result", []effect.Result{calls("task_complete", `{}`)}, `{"error":"bad arguments for task_complete: give an object with \"result\""}`},
	} {
		t.Run(c.name, func(t *testing.T) { start(t, probe(members, "delegate text")).expect(script(c.results...), c.want) })
	}
	t.Run("a long result is cut", func(t *testing.T) {
		got := start(t, probe(members, "delegate text")).finish(script(calls("big", ""))).Text
		if len(got) != 48<<10 || !strings.HasSuffix(got, "131072 bytes]") {
			t.Errorf("got %d bytes ending in %q", len(got), got[len(got)-40:])
		}
	})
	t.Run("only what is picked can be called", func(t *testing.T) {
		start(t, probe(members, "delegate text with { tools: [calculator, timed] }")).
			expect(script(calls("twice", `{"n": 1}`)), `{"error":"there is no tool \"twice\"; the tools are skill_timed, calculate, task_complete"}`)
	})
}

func TestOnlyNewMessagesAreSent(t *testing.T) {
	s := start(t, probe("tool one() -> int { 1 }", "delegate text"))
	first := calls("one", "", "one", "")
	first.Reply.Transcript = "ref"
	s.finish(script(first))
	second := s.named("delegate")[1].Model
	if second.Transcript != "ref" || second.System != "" || second.Tools != nil || len(second.Messages) != 2 || second.Messages[1].CallID != "c2" {
		t.Errorf("got %+v", second)
	}
}

func TestOnlyTheTopDelegationRemembers(t *testing.T) {
	s := start(t, probe(`skill ask() -> str { delegate "inner" }`, `delegate "first"; delegate "second"`))
	s.finish(script(calls("skill_ask", "")))
	var seen []int
	for _, e := range s.named("delegate") {
		seen = append(seen, len(e.Model.Messages))
	}
	if got := fmt.Sprint(seen, s.named("session.commit")[0].Commit.Exchanges); got != "[1 1 3 3] [{Probe first inner} {Probe second second}]" {
		t.Errorf("got %s", got)
	}
}

func TestRecords(t *testing.T) {
	s := start(t, probe(`skill ask(q: str) -> str { emit "asking"; gen q }`, "delegate text"))
	s.finish(script(calls("skill_ask", `{"q": "why"}`)))
	var got []string
	for _, r := range s.records {
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(r.Step, r.Parent, r.Kind, r.Args, r.Outcome, r.Text, r.Spend)), " "))
	}
	want := `1 0 delegate hello started; 4 1 skill {"q":"why"} started; 5 4 emit asking; 4 1 skill {"q":"why"} ok why 0.0002; 1 0 delegate hello ok why 0.0006`
	if strings.Join(got, "; ") != want {
		t.Errorf("got %s", strings.Join(got, "; "))
	}
}

func TestStateRollsBackOnAnErrorOnly(t *testing.T) {
	for ending, commits := range map[string]int{`halt "x"`: 1, `throw "x"`: 0, `reply "x"`: 1} {
		s := start(t, probe("state n: int = 0", "n = 1; "+ending))
		if s.finish(script()); len(s.named("session.commit")) != commits {
			t.Errorf("%s: committed %d times", ending, len(s.named("session.commit")))
		}
	}
}
