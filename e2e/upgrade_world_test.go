//go:build unix

package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// deskAgent has a skill for each place at which an upgrade may find a run. Every release must compile it.
const deskAgent = `agent Desk {
    MODEL
    policy { allow_local_http: true }
    memory { conversation { enabled: true } }
    use files
    state turns: int = 0

    tool note(what: str) { http.post("API", body: what) }

    skill dig(topic: str) -> str { delegate "inner {topic}" with { tools: [append_file] } }
    skill nested() -> str {
        turns += 1
        remember "topic" = "oak"
        let found = budget(spend: $0.50, steps: 4) { delegate "outer oak" with { tools: [dig] } }
        append_file("log.txt", "outer;")
        return "{turns} {found}"
    }
    skill gated() -> str {
        turns += 1
        note("asked")
        approve("may I")
        note("allowed")
        remember "last" = "gated"
        let said = gen "gated"
        return "{turns} {said}"
    }
    skill queued() -> str {
        turns += 1
        note("queued")
        let last = recall_one("last")
        remember "last" = "queued"
        return "{turns} after {last}"
    }
    skill asleep() -> str {
        turns += 1
        remember "dream" = "rested"
        note("dozing")
        sleep(20s)
        note("woke")
        return "{turns} {recall_one("dream")}"
    }
    skill recap() -> str {
        turns += 1
        return "{turns} {recall_one("topic")}"
    }

    on schedule(every: 2s) {
        turns += 1
        if turns < 3 { note("tick {turns} began") }
        if turns != 2 { approve("tick {turns}") }
        note("tick {turns} ended")
    }
}
`

// deskWorld is the model and the API that the agent Desk calls. It lists each call that it has answered.
type deskWorld struct {
	gate    *gate       // holds the inner delegation's second request
	dropped atomic.Bool // the sender of that request has died without an answer

	mu    sync.Mutex
	calls []string
}

func newDeskProject(t *testing.T) (*project, *deskWorld) {
	world := &deskWorld{gate: newGate()}
	api := httptest.NewServer(world)
	t.Cleanup(api.Close)
	model := modeltest.New(t, world.answer)
	program := strings.NewReplacer("MODEL", modelBlock(model), "API", api.URL).Replace(deskAgent)
	// Short executions make each build restore snapshots, and write them for runs that the other began.
	return newProject(t, files{"main.orch": program}).with("ORCH_ROLLOVER_EVENTS=25"), world
}

func (w *deskWorld) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a body that is cut short shows in the list
	w.list("note: " + string(body))
}

func (w *deskWorld) answer(r modeltest.Request) (reply modeltest.Reply) {
	last := r.Last()
	heard := last.Text
	switch {
	case last.Role == "tool" && r.Offers("append_file"):
		w.gate.hold(r)
		if r.Context.Err() != nil {
			w.dropped.Store(true)
			return reply
		}
		heard, reply.Text = "result written", "roots"
	case last.Role == "tool" && strings.Contains(last.Text, "roots"):
		heard, reply.Text = "result roots", "the oak has roots"
	case r.Offers("skill_dig"):
		reply.Calls = []modeltest.Call{{Name: "skill_dig", Args: `{"topic":"oak"}`}}
	case r.Offers("append_file"):
		reply.Calls = []modeltest.Call{{Name: "append_file", Args: `{"path":"log.txt","content":"inner;"}`}}
	default:
		reply.Text = "re " + last.Text
	}
	w.list("model: " + heard)
	return reply
}

func (w *deskWorld) list(call string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calls = append(w.calls, call)
}

// wantCalls checks that just these calls were answered, each of them once, in any order.
func (w *deskWorld) wantCalls(t *testing.T, calls []string) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	got, want := slices.Sorted(slices.Values(w.calls)), slices.Sorted(slices.Values(calls))
	if !slices.Equal(got, want) {
		t.Fatalf("the calls were %q\nwant %q", got, want)
	}
}
