package machine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
)

func beside(text string, result effect.Result) effect.Result {
	result.Reply.Text = text
	return result
}

func TestADelegationEndsWithAWholeAnswer(t *testing.T) {
	const tools = `tool save() { emit "saved" }
		tool broken() { throw "no room" }`
	save, blank, cutCall := calls("save", "{}"), says(" \n"), cutOff(says(""))
	cutCall.Reply.CutCall = true
	done := func(result string) string { return fmt.Sprintf(`{"result": %q}`, result) }
	type replies = []effect.Result
	for name, c := range map[string]struct {
		replies replies
		want    string
		saves   int
	}{
		"a blank is asked again":      {replies{beside("Let me see.", calls("save", "{}")), blank, says("nine")}, "nine", 1},
		"the last words stand":        {replies{beside("nine", calls("save", "{}")), blank, blank, blank}, "nine", 1},
		"nothing but blanks":          {replies{blank, blank, blank}, "provider: the model ended with an empty reply", 0},
		"a blank result beside words": {replies{beside("nine", calls("task_complete", done("")))}, "nine", 0},
		"a blank result after words":  {replies{beside("Wait.", calls("save", "{}")), calls("task_complete", done("")), calls("task_complete", done("nine"))}, "nine", 1},
		"a call after the ending":     {replies{calls("task_complete", done("done"), "save", "{}")}, "done", 1},
		"a repeat after the ending":   {replies{calls("save", "{}", "task_complete", done("done"), "save", "{}")}, "done", 1},
		"a raw line break in a call":  {replies{calls("task_complete", "{\"result\": \"a\nb\"}")}, "a\nb", 0},
		"a failure after the ending":  {replies{calls("task_complete", done("done"), "broken", "{}", "save", "{}"), says("failed")}, "failed", 1},
		"a failure before the ending": {replies{calls("broken", "{}", "task_complete", done("done")), calls("task_complete", done("failed"))}, "failed", 0},
		"calls that are cut off":      {replies{cutCall, cutCall, save, cutCall, says("done")}, "done", 1},
		"calls that stay too long":    {replies{cutCall, cutCall, cutCall}, "provider: the model's reply was cut off", 0},
		"an answer that is cut off":   {replies{cutOff(says("ni"))}, "provider: the model's reply was cut off", 0},
	} {
		s := start(t, probe(tools, "return delegate text"))
		got, saves, asked := describe(s.finish(script(c.replies...))), 0, s.named("delegate")
		for _, r := range s.records {
			if r.Text == "saved" {
				saves++
			}
		}
		if !strings.HasPrefix(got, c.want) || saves != c.saves || len(asked) != len(c.replies) {
			t.Errorf("%s: got %q after %d saves and %d requests", name, got, saves, len(asked))
		}
	}
}

func TestAFailingCallIsEnabledAgainByAChange(t *testing.T) {
	const tools = `use files
		state level: int = 0
		state runs: int = 0
		skill check() { write_file("log", "{state.runs}"); state.runs += 1; read_file("verdict") }
		skill turn() { state.level += 1 }`
	steps := map[rune]effect.Result{
		'f': calls("skill_check", "{}"), 'p': calls("skill_check", "{}"), 's': calls("skill_turn", "{}"), 'r': calls("read_file", `{"path": "a"}`),
		'a': calls("write_file", `{"path": "a", "content": "a"}`), 'b': calls("write_file", `{"path": "a", "content": "b"}`),
	}
	// The model's calls: a check that fails or passes, two writes, a read, and a change of state.
	for plan, wantChecks := range map[string]int{
		"fffff": 3, "ffpffff": 6, "fffaf": 4, "ffffsf": 4, "frfrfrfrf": 3, "fafafafafaf": 4, "fafbfafbfafbf": 5,
	} {
		checks, next := 0, 0
		start(t, probe(tools, "return delegate text")).expect(func(e effect.Effect) effect.Result {
			switch {
			case e.Model != nil && next == len(plan):
				return says("done")
			case e.Model != nil:
				next++
				return steps[rune(plan[next-1])]
			case e.Tool == nil:
				return script()(e)
			case strings.Contains(string(e.Tool.Args), "verdict"):
				if checks++; plan[next-1] == 'f' {
					return effect.Result{Error: &effect.Failure{Kind: "tool", Message: "wrong"}}
				}
			}
			return gives("{}")
		}, "done")
		if checks != wantChecks {
			t.Errorf("%s ran %d checks, want %d", plan, checks, wantChecks)
		}
	}
}

func TestTypedRepliesAreMendedOrAskedAgain(t *testing.T) {
	const types = `type HomeCity { name: str?, city: str? }
		enum Mood { glad, sad }`
	const ida, askedAgain = `{"city":"A","name":"Ida"}`, "GenError"
	for _, c := range []struct{ typ, reply, want string }{
		{"HomeCity", `{"HomeCity": ` + ida + `}`, ida},
		{"HomeCity", `Here: {"result": {"home_city": ` + ida + `}}`, ida},
		{"list<HomeCity>", `[{"HomeCity": ` + ida + `}]`, "[" + ida + "]"},
		{"Mood", `{"Mood": "glad"}`, `"glad"`},
		{"HomeCity", `{}`, `{"city":null,"name":null}`},
		{"HomeCity", `{"name": "Ida", "city": "A", "extra": {"name": 1}}`, ida},
		{"HomeCity", `{"error": ` + ida + `}`, askedAgain},
		{"HomeCity", `{"Name": "Ida"}`, askedAgain},
		{"HomeCity", `{"name": "HomeCity", "parameters": ` + ida + `}`, askedAgain},
		{"HomeCity", "A 5\" note:\n```json\n{\n\"name\": \"I\\\"\r\n\td\\\\\",\n\"city\": \"A\"}\n```", `{"city":"A","name":"I\"\r\n\td\\"}`},
		{"list<str>", "[\"a\nb\"]", `["a\nb"]`},
		{"str", "\"a\nb\"", `"a\nb"`},
	} {
		s := start(t, probe(types+"\npolicy { max_gen_retries: 0 }", "return gen as "+c.typ+" text"))
		outcome := s.finish(script(says(c.reply)))
		if got := outcome.Kind + string(outcome.Result); got != c.want {
			t.Errorf("%s as %s gave %s (%s), want %s", c.reply, c.typ, got, outcome.Text, c.want)
		}
	}
}

func TestEmbeddingsCountAgainstTheCap(t *testing.T) {
	const members = `memory { semantic { embeddings { provider: openai, pricing { input_per_mtok: 1 } } } }
		policy { max_spend: $1.00 }`
	s := start(t, probe(members, `delegate "a"; return delegate "b"`))
	s.expect(func(e effect.Effect) effect.Result {
		if e.Context != nil {
			return effect.Result{Spent: policy.Dollar / 4, Capped: e.Context.Goal == "b"}
		}
		return script()(e)
	}, "[stopped by policy: max_spend reached ($1.00)]")
	left, spent := s.named("memory.load")[1].Context.Allowance.Most, s.Totals().Usage.Spend
	if left.String() != "0.7498" || spent.String() != "0.5002" {
		t.Errorf("the second search was allowed $%s, and $%s is spent", left, spent)
	}
}
