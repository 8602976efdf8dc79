package machine_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/machine"
)

const cheapModel = `model cheap { provider: openai, name: "small", effort: low, fallback: { provider: groq, name: "spare" } }`

// modelCalls shows one thing of each request to a model.
func modelCalls[T any](s *session, show func(*effect.ModelCall) T) (shown []T) {
	for _, e := range s.issued {
		if e.Model != nil {
			shown = append(shown, show(e.Model))
		}
	}
	return shown
}

func wantAll[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func whichModel(call *effect.ModelCall) string {
	return fmt.Sprint(call.Model, call.Block, "/", call.Effort)
}

func limitOf(call *effect.ModelCall) int { return call.MaxTokens }

// startKnowing runs a body with a model of which the catalogue has this to say.
func startKnowing(t *testing.T, info effect.ModelInfo, settings, members, body string) *session {
	info.Price = &microDollar
	source := strings.Replace(probe(members, body), `name: "echo"`, `name: "echo", `+settings, 1)
	pinned := effect.Pinned{Models: [][]effect.ModelInfo{{info}}}
	s, err := startPinned(t, compile(t, source), pinned, machine.Start{Input: json.RawMessage(`"hello"`), Attended: true})
	must(t, err)
	return s
}

func cutOff(result effect.Result) effect.Result {
	result.Reply.Finish = effect.CutOff
	return result
}

func tooLarge(window int64) effect.Result {
	return effect.Result{Fault: &effect.ModelFault{Message: "too large", Overflow: true, Window: window}}
}

func TestACallChoosesItsModelAndEffort(t *testing.T) {
	s := start(t, probe(cheapModel, `let name = "cheap"
		let cheap = gen "a" with { model: cheap }
		return cheap + (gen "b") + (delegate "c" with { model: name, effort: high }) + (gen "d" with { model: null, effort: "none" })`))
	s.expect(script(), "abcd")
	wantAll(t, modelCalls(s, whichModel), "1cheap/low", "0/", "1cheap/high", "0/none")
	if steps := s.Totals().Usage.Steps; steps != 4 {
		t.Errorf("the ledger has %d steps", steps)
	}
}

func TestEachModelBlockHasItsOwnFallbacks(t *testing.T) {
	down := effect.Result{Fault: &effect.ModelFault{Message: "down"}}
	s := start(t, probe(cheapModel, `return gen "a" with { model: cheap }`))
	s.expect(script(down, down), "provider: openai/small: down; then groq/spare: down")
	wantAll(t, modelCalls(s, whichModel), "1cheap/low", "2cheap/low")
	start(t, probe(cheapModel, `return gen "a"`)).expect(script(down), "provider: mock/echo: down")
	start(t, probe(cheapModel, `return gen "a" with { model: text }`)).expect(script(), `argument: model must be one of [cheap], not hello`)
}

func TestTheChosenModelCompactsByItsOwnWindow(t *testing.T) {
	s := start(t, probe(`model cheap { provider: openai, name: "small", context_window: 2000 }`, `return delegate `+longText(9000)+` with { model: cheap }`))
	old, done := effect.Result{Compacted: &effect.Compacted{Old: "steps"}}, effect.Result{Compacted: &effect.Compacted{Transcript: "t", Size: 900}}
	s.expect(script(old, says("notes"), done, says("ok")), "ok")
	wantAll(t, modelCalls(s, whichModel), "1cheap/", "1cheap/")
}

func TestMistakesAboutModelsAreFoundByTheCompiler(t *testing.T) {
	for source, want := range map[string]string{
		probe(cheapModel, `gen "a" with { model: chep }`):       `no model called "chep"`,
		probe("", `delegate "a" with { model: "cheap" }`):       `no model called "cheap"`,
		probe("", `gen "a" with { effort: hard }`):              `effort cannot be "hard"`,
		probe(cheapModel+"\n"+cheapModel, ""):                   `duplicate model "cheap"`,
		probe(`model { provider: mock }`, ""):                   `duplicate block "model"`,
		probe(`model odd { provider: mock, effort: hard }`, ""): `effort must be one of`,
	} {
		program, found := compiler.Compile("main.orch", compiler.Options{ReadFile: func(string) ([]byte, error) { return []byte(source), nil }})
		if program != nil || !strings.Contains(fmt.Sprint(found), want) {
			t.Errorf("%s\ngave %v, want %s", source, found, want)
		}
	}
}

func TestMaxTokensFitsTheModel(t *testing.T) {
	reasons := effect.ModelInfo{Reasons: true}
	for _, c := range []struct {
		info           effect.ModelInfo
		settings, body string
		want           int
	}{
		{effect.ModelInfo{}, "", `gen "a"`, 4096},
		{reasons, "", `gen "a"`, 32768},
		{reasons, "max_tokens: 4096", `gen "a"`, 4096},
		{reasons, "", `gen "a" with { max_tokens: 10 }`, 10},
		{reasons, "effort: none", `gen "a"`, 4096},
		{effect.ModelInfo{}, "effort: low", `delegate "a" with { effort: high }`, 64000},
		{effect.ModelInfo{Reasons: true, MaxOutput: 8192}, "", `gen "a"`, 8192},
		{effect.ModelInfo{MaxOutput: 8192}, "max_tokens: 9000", `gen "a"`, 9000},
		{effect.ModelInfo{Window: 6000}, "", `delegate "a"`, 3000},
		{effect.ModelInfo{Window: 6000}, "context_window: 100000", `delegate "a"`, 4096},
	} {
		s := startKnowing(t, c.info, c.settings, "", "return "+c.body)
		s.expect(script(), "a")
		if got := modelCalls(s, limitOf); got[0] != c.want {
			t.Errorf("%+v got %v", c, got)
		}
	}
}

func TestAGenFitsItsReplyIntoTheWindow(t *testing.T) {
	s := startKnowing(t, effect.ModelInfo{}, "context_window: 4096", "", `return gen `+longText(1000))
	s.expect(script(says("ok")), "ok")
	if got := modelCalls(s, limitOf)[0]; got > 3096 || got < 2048 {
		t.Errorf("max_tokens is %d beside 1,000 bytes", got)
	}
	// A server may count max_tokens against a limit that nobody stated.
	s = startKnowing(t, effect.ModelInfo{Reasons: true}, "", "", `return (gen "a") + (gen "b")`)
	s.expect(script(tooLarge(8000)), "ab")
	if got := modelCalls(s, limitOf); got[1] >= 8000 || got[2] != got[1] {
		t.Errorf("max_tokens went %v", got)
	}
	s = startKnowing(t, effect.ModelInfo{}, "", "", `return gen `+longText(90000))
	s.expect(script(tooLarge(8000)), "provider: mock/echo: too large")
}

func TestThoughtThatIsCutOffIsExplained(t *testing.T) {
	reasons := effect.ModelInfo{Reasons: true}
	startKnowing(t, reasons, "", "", `gen "a"`).expect(script(cutOff(says(""))),
		"provider: the model's reply was cut off at max_tokens (32768) while it was still thinking; raise max_tokens, or lower effort")

	s := startKnowing(t, reasons, "", "policy { max_spend: $0.01 }", `gen "a"`)
	s.finish(script(cutOff(says(""))))
	if got := modelCalls(s, limitOf)[0]; got > 1000 {
		t.Errorf("the cap allows no %d tokens", got)
	}
	if !slices.ContainsFunc(s.records, func(r effect.Record) bool { return strings.Contains(r.Text, "raise the cap, or lower effort") }) {
		t.Errorf("nothing explains the cap: %+v", s.records)
	}
}

func longText(bytes int) string { return `"` + strings.Repeat("x", bytes) + `"` }
