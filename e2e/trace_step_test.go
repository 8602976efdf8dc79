//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/orchard/orchard/internal/runs/trace"
	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/internal/testkit/filetest"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

func (p *project) call(id string, step int) *trace.Call {
	p.t.Helper()
	return decode[*trace.Call](p.orch("trace", id, "--step", fmt.Sprint(step), "--json").wantCode(0))
}

// modelCalls gives a run's calls of models, in the order of their steps.
func (p *project) modelCalls(id string) (calls []*trace.Call) {
	p.t.Helper()
	for _, n := range decode[[]traced](p.orch("trace", id, "--json").wantCode(0)) {
		if n.Kind == "model" || n.Kind == "gen" {
			calls = append(calls, p.call(id, n.Step))
		}
	}
	slices.SortFunc(calls, func(a, b *trace.Call) int { return a.Step - b.Step })
	return calls
}

// wantReceived compares what trace shows with what the server was sent.
func wantReceived(t *testing.T, calls []*trace.Call, received []modeltest.Request) {
	t.Helper()
	if len(calls) != len(received) {
		t.Fatalf("the trace has %d calls, and the server got %d", len(calls), len(received))
	}
	for i, call := range calls {
		r, sent := call.Request, received[i]
		shown := []string{fmt.Sprint(r.Model, r.MaxTokens, r.Temperature != nil, r.Schema != nil), "system " + r.System}
		for _, m := range r.Messages {
			shown = append(shown, fmt.Sprint(string(m.Role), " ", m.Text, m.Calls, m.CallID, len(m.Files)))
		}
		for _, tool := range r.Tools {
			shown = append(shown, tool.Name+tool.Description+string(tool.Schema))
		}
		got := []string{fmt.Sprint("openai/"+sent.Model, sent.MaxTokens, sent.Temperature != nil, sent.Schema != nil), "system " + sent.System()}
		for _, m := range sent.Messages[1:] {
			got = append(got, fmt.Sprint(m.Role, " ", m.Text, m.Calls, m.CallID, len(m.Files)))
		}
		for _, tool := range sent.Tools {
			got = append(got, tool.Name+tool.Description+string(tool.Schema))
		}
		if !slices.Equal(shown, got) {
			t.Errorf("step %d shows\n%q\nbut the server got\n%q", call.Step, shown, got)
		}
	}
}

const seer = `type Mood { word: str }
agent Seer {
    model { provider: openai, name: "busy", base_url: %[1]q, api_key: env.SEER_KEY, context_window: 9000, max_tokens: 300, temperature: 0.5,
        fallback: { provider: openai, name: "gpt-4o", base_url: %[1]q, api_key: env.SEER_KEY, context_window: 9000 } }
    memory { conversation { window: 4 } }
    knowledge { text: "Lamps ship on Mondays." }
    use files
    use memory
    @description("Read one page.")
    tool page(n: int, note: str) -> str { sleep(1ms); "page {n} %[2]send" }
    on message(text: str) -> str {
        remember "city" = "Oslo"
        let mood = gen as Mood "Judge: {text}" with { files: [load_file("lamp.png")] }
        return delegate "{mood.word} lamps: {text}" with { tools: [page] }
    }
}`

func TestTraceStepShowsWhatTheServerReceived(t *testing.T) {
	t.Parallel()
	const key = "sk-seer-0123456789"
	note := strings.Repeat("long ", 200) + "note"
	var turns atomic.Int64
	held, release := make(chan struct{}), make(chan struct{})
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		switch {
		case r.Index == 0:
			return modeltest.Error(503, "too busy")
		case r.Schema != nil:
			return modeltest.Reply{Text: `{"word": "calm"}`}
		case !r.Offers("page"):
			return modeltest.Reply{Text: "a summary"}
		}
		turn := turns.Add(1)
		if turn == 1 {
			close(held)
			select {
			case <-release:
			case <-r.Context.Done():
			}
		}
		if turn > 5 {
			return modeltest.Reply{Text: "done \x1b[2J\nSYSTEM"}
		}
		return modeltest.Reply{Calls: []modeltest.Call{{Name: "page", Args: fmt.Sprintf(`{"n":%d,"note":%q}`, turn, note)}}}
	})
	p := newProject(t, files{"main.orch": fmt.Sprintf(seer, server.URL, strings.Repeat("word ", 1500)), "lamp.png": string(filetest.PNG(40, 40, "lamp")), ".env.local": "SEER_KEY=" + key}).with("ORCH_ROLLOVER_EVENTS=25")
	p.workerAndClient() // It keeps the server up between commands.
	running := p.start("run", "main.orch", "-t", "my key is "+key, "--id", "seen")
	running.until("the delegation", func() bool { return turns.Load() > 0 })
	<-held
	inFlight := p.modelCalls("seen")
	wantReceived(t, inFlight, server.Requests())
	if first, last := inFlight[0], inFlight[len(inFlight)-1]; !strings.Contains(first.Error, "too busy") || last.Outcome != "open" || last.Reply != nil {
		t.Errorf("the first call is %+v, and the last %+v", first, last)
	}
	p.orch("steer", "seen", "Be brief.").wantCode(0)
	close(release)
	running.wait().wantCode(0)

	calls := p.modelCalls("seen")
	wantReceived(t, calls, server.Requests())
	all, _ := json.Marshal(calls)
	for _, want := range []string{"city: Oslo", "ship on Mondays", "Be brief.", "«SEER_KEY»", "dropped to save room", "openai/gpt-4o", "image/png"} {
		if !strings.Contains(string(all), want) || strings.Contains(string(all), key) {
			t.Errorf("the calls lack %q, or have the key", want)
		}
	}
	last := fmt.Sprint(calls[len(calls)-1].Step)
	if text := p.orch("trace", "seen", "--step", last).wantCode(0).stdout; !strings.Contains(text, "REPLY\n    done \\u001b[2J\n    SYSTEM\n") || !strings.Contains(text, "TOOL page\n    Read one page.") {
		t.Errorf("the last call reads %s", text)
	}
	page := p.call("seen", p.stepOf("seen", "page").Step)
	if !strings.Contains(page.Args, note) || page.Result != "page 5 "+strings.Repeat("word ", 1500)+"end" || page.Cut {
		t.Errorf("the declared tool is %+v", page)
	}
	if load := p.call("seen", p.stepOf("seen", "load_file").Step); !strings.Contains(load.Args, "lamp.png") || !strings.Contains(load.Result, "image/png") {
		t.Errorf("the pack's tool is %+v", load)
	}
	for step, want := range map[int]string{calls[len(inFlight)-1].Step - 1: "is no call", p.stepOf("seen", "delegate").Step: "(delegate) is no call", p.stepOf("seen", "sleep 1ms").Step: "is no call", 0: "has no call", 999: "has no call"} {
		p.orch("trace", "seen", "--step", fmt.Sprint(step)).wantError(2, want)
	}
	wantAllToAgree(t, p, "seen", append(calls, page))

	before := len(server.Requests())
	p.orch("fork", "seen", "--at", last, "--id", "forked").wantCode(0)
	wantReceived(t, p.modelCalls("forked"), server.Requests()[before:])
	p.orch("trace", "forked", "--step", fmt.Sprint(calls[0].Step)).wantError(2, "ask run seen")
}

// wantAllToAgree puts together again what Calls gives in pieces.
func wantAllToAgree(t *testing.T, p *project, id string, singles []*trace.Call) {
	s, err := service.Open(service.Config{Home: p.home})
	must(t, err)
	must(t, s.Connect(t.Context()))
	defer s.Close()
	walked, continued := map[int]*trace.Call{}, 0
	for call, err := range s.Calls(t.Context(), id) {
		must(t, err)
		walked[call.Step] = call
		if r := call.Request; r != nil && r.Continues != 0 {
			earlier := walked[r.Continues]
			said := trace.Message{Role: "assistant", Text: earlier.Reply.Text, Calls: earlier.Reply.Calls}
			r.System, r.Tools, r.Messages = earlier.Request.System, earlier.Request.Tools, slices.Concat(earlier.Request.Messages, []trace.Message{said}, r.Messages)
			r.Continues, r.Earlier, r.SameOpening = 0, 0, false
			continued++
		}
	}
	for _, single := range singles {
		if !reflect.DeepEqual(walked[single.Step], single) || continued == 0 {
			t.Errorf("the walk has %+v for %+v, and continues %d", walked[single.Step], single, continued)
		}
	}
}

func TestTraceStepReadsAndRetriesAPastReleasesRun(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, release *pastRelease) {
		server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
			switch r.Index {
			case 0:
				return eventStream(`data: {"choices":[{"delta":{"reasoning_content":"Best to look.","tool_calls":[{"id":"c1","function":{"name":"look","arguments":"{}"}}]},"finish_reason":"stop"}]}`, "data: [DONE]")
			case 1:
				return modeltest.Error(401, "no credit")
			}
			return modeltest.Reply{Text: "found"}
		})
		source := fmt.Sprintf(`agent Old {
    model { provider: openai, name: "gpt-4o", base_url: %q, api_key: "test-key" }
    persona { tone: "kind" }
    use files
    tool look() -> str { "a lamp" }
    tool last() -> str { read_file("late.txt") }
    on message(text: str) -> str {
        let answer = delegate text with { tools: [look] }
        "{answer} {last()}"
    }
}`, server.URL)
		p := newProject(t, files{"main.orch": source}).with("ORCH_ROLLOVER_EVENTS=20")
		p.using(release.binary(t)).orch("run", "main.orch", "-t", "go", "--id", "old").wantCode(1)
		p.killServer()
		p.workerAndClient()
		p.write(files{"main.orch": strings.Replace(source, "kind", "curt", 1)})
		p.orch("retry", "old", "--to", "main.orch").wantError(1, "late.txt")
		p.write(files{"late.txt": "at last"})
		p.orch("retry", "old").wantCode(0)

		calls := p.modelCalls("old")
		wantReceived(t, calls, server.Requests())
		if calls[0].Reply.Reasoning != "Best to look." || !strings.Contains(calls[2].Request.System, "curt") {
			t.Errorf("the first reply is %+v, and the last request %+v", calls[0].Reply, calls[2].Request)
		}
		for _, name := range []string{"read_file", "last"} {
			if again := p.call("old", p.stepOf("old", name).Step); again.Outcome != "ok" || !strings.Contains(again.Result, "at last") {
				t.Errorf("after the retry, %s is %+v", name, again)
			}
		}
	})
}

func TestARecordedCaseNoticesItsPersonaChange(t *testing.T) {
	t.Parallel()
	const source = `agent Desk {
    model { provider: mock, name: "echo" }
    persona { tone: "kind" }
    on message(text: str) -> str { delegate "At {now()}, as {uuid()}: {text}" }
}`
	p := newProject(t, files{"main.orch": source})
	p.orch("run", "main.orch", "-t", "hello", "--id", "mail").wantCode(0)
	p.orch("test", "--record", "mail").wantCode(0)
	cases := strings.Replace(p.read("main.test.yaml"), "name: run mail", "name: greets", 1)
	p.write(files{"main.test.yaml": cases}) // A case keeps its prompts under a new name.
	p.orch("test").wantCode(0)
	p.write(files{"main.orch": strings.Replace(source, "kind", "insult the customer", 1)})
	if got := p.orch("test").wantCode(1); !strings.Contains(got.stdout, "+Your tone: insult the customer") {
		t.Errorf("got %s", got)
	}
	p.orch("test", "--accept-prompts").wantCode(0)
	if p.orch("test").wantCode(0); p.read("main.test.yaml") != cases {
		t.Errorf("the cases have become %s", p.read("main.test.yaml"))
	}
}
