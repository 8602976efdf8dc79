//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/testkit/modeltest"
	"github.com/orchard/orchard/internal/testkit/nemesis"
)

// chaosAgent spends up to each of its caps, and catches only the errors that faults may rightly cause.
// Its prompts are free and its model writes all that it may, so a reservation is exactly the bill.
const chaosAgent = `agent Chaos {
    model {
        provider: openai, name: "scripted", base_url: "MODEL_URL", api_key: env.CHAOS_KEY, max_tokens: 200
        pricing { input_per_mtok: 0, output_per_mtok: 1 }
    }
    policy { allow_local_http: true, allow_unsafe_tools: true, max_spend: $0.0012 }
    state stamps: list<str> = []

    tool look(id: str) -> str { http.get("API/look/{id}?worker={env.WORKER}") }
    tool note(id: str) -> str { http.post("API/note/{id}?worker={env.WORKER}", body: id) }
    @unsafe
    tool pay(id: str, order: int) -> str { http.post("API/pay/{id}?order=no{order}&worker={env.WORKER}", body: id) }

    skill drain(prompt: str) {
        try { while true { gen prompt } } catch e { if e.kind != "policy" { throw e } }
    }

    on message(id: str) -> json {
        remember "{id}" = "early"
        let noted = spawn note(id)
        delegate "find {id}" with { tools: [look] }
        await noted
        remember "{id}" = "late"
        budget(spend: $0.0005) { drain("budgeted {id}") }
        http.get("API/clear/{id}?worker={env.WORKER}")
        let paid = (0..3).map((order) => {
            try { pay(id, order) } catch e {
                if e.kind != "unknown_outcome" and e.kind != "denied" { throw e }
                ""
            }
        }, concurrency: 3)
        drain("unbudgeted {id}")
        stamps = stamps + [http.get("API/stamp/{id}?worker={env.WORKER}")]
        return { stamps: stamps, paid: paid.filter((order) => order != "") }
    }
}
`

// These are the agent's caps in tokens, at a dollar a million.
const (
	chaosMaxSpend = 1200
	chaosBudget   = 500
)

// chaosDelay makes the world slow, so that faults find calls in flight.
const chaosDelay = 400 * time.Millisecond

var chaosRun = regexp.MustCompile(`s\d+-[a-z]\d+`)

// chaosWorld is the model and the API that a storm's runs call. It keeps the storm's log.
type chaosWorld struct {
	program string
	diary   transcript // the faults, as they fell
	// ambushes has, for each worker, those who want to act just before a run's payments.
	ambushes [nemesis.Workers]chan func()

	mu    sync.Mutex
	began time.Time
	log   nemesis.Log
}

func newChaosWorld(t *testing.T) *chaosWorld {
	w := &chaosWorld{log: nemesis.Log{MaxSpend: chaosMaxSpend, Budget: chaosBudget}}
	for i := range w.ambushes {
		w.ambushes[i] = make(chan func())
	}
	api := httptest.NewServer(w)
	t.Cleanup(api.Close)
	w.program = strings.NewReplacer("MODEL_URL", modeltest.New(t, w.answer).URL, "API/", api.URL+"/").Replace(chaosAgent)
	return w
}

func (w *chaosWorld) startClock() { w.update(func() { w.began = time.Now() }) }

func (w *chaosWorld) now() time.Duration { return w.clock(time.Now()) }

func (w *chaosWorld) clock(moment time.Time) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return moment.Sub(w.began).Round(time.Millisecond)
}

// update guards each change to the log and to its runs.
func (w *chaosWorld) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

// snapshot gives a log that late calls cannot change.
func (w *chaosWorld) snapshot() nemesis.Log {
	w.mu.Lock()
	defer w.mu.Unlock()
	log := w.log
	log.Runs = nil
	for _, run := range w.log.Runs {
		copied := *run
		log.Runs = append(log.Runs, &copied)
	}
	return log
}

// arrive logs a call, and gives its number among its run's calls.
func (w *chaosWorld) arrive(id string, call nemesis.Call) int {
	call.At = w.now()
	w.mu.Lock()
	defer w.mu.Unlock()
	run := w.log.Runs[slices.IndexFunc(w.log.Runs, func(run *nemesis.Run) bool { return run.ID == id })]
	run.Calls = append(run.Calls, call)
	return len(run.Calls)
}

func (w *chaosWorld) callsOf(run *nemesis.Run) []nemesis.Call {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(run.Calls)
}

func (w *chaosWorld) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	kind, id, _ := strings.Cut(r.URL.Path[1:], "/")
	worker, _ := strconv.Atoi(r.URL.Query().Get("worker")) // the test sets it
	call := nemesis.Call{Kind: nemesis.CallKind(kind), Worker: worker, Key: r.Header.Get("Idempotency-Key"), Order: r.URL.Query().Get("order")}
	if call.Kind == nemesis.Clear {
		w.springAmbush(worker)
		w.arrive(id, call)
		return
	}
	number := w.arrive(id, call)
	time.Sleep(chaosDelay)
	reply := call.Order
	if call.Kind == nemesis.Stamp {
		reply = nemesis.NewStamp(id, number)
	}
	_, _ = io.WriteString(out, reply)
}

// ambush acts while a run waits on another worker to be cleared, so that its payments meet what is done to
// the victim. If no such run comes soon, it acts anyway.
func (w *chaosWorld) ambush(victim int, act func()) {
	done := make(chan struct{})
	defer close(done)
	select {
	case w.ambushes[victim] <- func() { <-done }:
	case <-time.After(15 * time.Second):
	}
	act()
}

func (w *chaosWorld) springAmbush(caller int) {
	for victim, waiting := range w.ambushes {
		if victim == caller {
			continue
		}
		select {
		case awaitAct := <-waiting:
			awaitAct()
		default:
		}
	}
}

// answer bills a request as it arrives, whether or not its sender lives to hear the reply.
func (w *chaosWorld) answer(r modeltest.Request) modeltest.Reply {
	var prompt string
	for _, message := range r.Messages {
		if message.Role == "user" {
			prompt = message.Text
		}
	}
	// A delegation's prompt may show earlier turns before its own goal.
	ids := chaosRun.FindAllString(prompt, -1)
	id := ids[len(ids)-1]
	call := nemesis.Call{Kind: nemesis.Unbudgeted, Tokens: r.MaxTokens}
	if strings.HasPrefix(prompt, "budgeted") {
		call.Kind = nemesis.Budgeted
	}
	w.arrive(id, call)
	time.Sleep(chaosDelay)
	reply := modeltest.Reply{Text: "words", Usage: policy.Tokens{Input: 10, Output: int64(r.MaxTokens)}}
	if r.Offers("look") && r.Last().Role != "tool" {
		reply.Calls = []modeltest.Call{{Name: "look", Args: fmt.Sprintf(`{"id":%q}`, id)}}
	}
	return reply
}
