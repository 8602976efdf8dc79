//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// till is an API that takes the first request, but never answers it.
type till struct {
	url  string
	mu   sync.Mutex
	keys []string
}

func newTill(t *testing.T, hangs bool) *till {
	api := new(till)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		api.mu.Lock()
		api.keys = append(api.keys, r.Header.Get("Idempotency-Key"))
		first := len(api.keys) == 1
		api.mu.Unlock()
		if first && hangs {
			<-r.Context().Done()
		}
		if first {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, "paid")
	}))
	t.Cleanup(server.Close)
	api.url = server.URL
	return api
}

func (api *till) arrivals() []string {
	api.mu.Lock()
	defer api.mu.Unlock()
	return slices.Clone(api.keys)
}

// trustedAgent may use the shell and loopback without asking.
func trustedAgent(model, members, body string) string {
	return fmt.Sprintf(`agent Doer {
    %s
    policy { allow_local_http: true, allow_shell: always, allow_unsafe_tools: true, i_understand_injection_risk: true }
    %s
    on message(text: str) -> str {
        %s
    }
}
`, model, members, body)
}

const echoingModel = `model { provider: mock, name: "echo" }`

func TestPostCutOffInFlight(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, mark, call, reply string
		arrivals                int
	}{
		{"unsafe", "@unsafe", "pay(text)", "unknown_outcome", 1},
		{"pack", "", `http_request("POST", text, body: { cents: 5 }).body`, "unknown_outcome", 1},
		{"unmarked", "", "pay(text)", "paid", 2},
	} {
		for _, killed := range []bool{false, true} {
			t.Run(fmt.Sprint(c.name, " killed=", killed), func(t *testing.T) {
				t.Parallel()
				api := newTill(t, killed)
				p := newProject(t, files{"main.orch": trustedAgent(echoingModel,
					"use http\n"+c.mark+"\ntool pay(url: str) -> str { http.post(url, body: { cents: 5 }) }",
					"try { return "+c.call+" } catch e { return e.kind }")})
				running := p.start("run", "main.orch", "-t", api.url)
				if killed {
					running.until("the request", func() bool { return len(api.arrivals()) > 0 })
					running.kill()
					running = p.start("resume")
				}
				running.wait().wantReply(c.reply)
				if keys := api.arrivals(); len(keys) != c.arrivals || keys[0] == "" || keys[0] != keys[len(keys)-1] {
					t.Errorf("the API got the keys %q", keys)
				}
			})
		}
	}
}

func TestCommandIsNotRepeatedAfterAModelError(t *testing.T) {
	t.Parallel()
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.Last().Role == "tool" {
			return modeltest.Error(http.StatusBadRequest, "no good")
		}
		return modeltest.Reply{Calls: []modeltest.Call{{Name: "run_command", Args: `{"command":"echo line >> log"}`}}}
	})
	p := newProject(t, files{"main.orch": trustedAgent(modelBlock(server), "use shell", "delegate text")})
	p.orch("run", "main.orch", "-t", "go").wantError(1, "no good")
	if log := p.read("log"); log != "line\n" {
		t.Errorf("the command wrote %q", log)
	}
}

func TestKilledWorkerLeavesNoCommandAndRepeatsNone(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": trustedAgent(echoingModel, "use shell",
		`try { return run_command("exec 3>alive; (sleep 50; echo survived >&3) & echo line >> log; wait").stdout } catch e { return e.kind }`)})
	must(t, syscall.Mkfifo(p.path("alive"), 0o600))
	alive, err := os.OpenFile(p.path("alive"), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	must(t, err)
	defer func() { _ = alive.Close() }()
	running := p.start("run", "main.orch", "-t", "go")
	running.until("the line", func() bool {
		log, _ := os.ReadFile(p.path("log"))
		return len(log) > 0
	})
	running.kill()
	must(t, syscall.SetNonblock(int(alive.Fd()), false))
	if said, err := io.ReadAll(alive); len(said) > 0 || err != nil {
		t.Errorf("the command's child said %q, %v", said, err)
	}
	p.orch("resume").wantReply("unknown_outcome")
	if log := p.read("log"); log != "line\n" {
		t.Errorf("the command wrote %q", log)
	}
}

func TestBinaryOutputIsTheSameOnReplay(t *testing.T) {
	t.Parallel()
	g := newGate()
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		g.hold(r)
		return modeltest.Reply{Text: "seen"}
	})
	p := newProject(t, files{"main.orch": trustedAgent(modelBlock(server), `state last: str = ""`,
		"last = shell(`printf 'a\\0b\\377c'`)\nremember \"out\" = last\ngen last\nreturn last + recall_one(\"out\")")})
	running := p.start("run", "main.orch", "-t", "go")
	g.await(running, 1)
	running.kill()
	g.open()
	if got := decode[struct{ Result string }](p.orch("resume", "--json").wantCode(0)); got.Result != strings.Repeat("a\x00b\uFFFDc", 2) {
		t.Errorf("the result is %q", got.Result)
	}
	if sent := server.Requests(); len(sent) != 2 || string(sent[0].Body) != string(sent[1].Body) {
		t.Errorf("the %d prompts differ", len(sent))
	}
}

func TestWorkersCeiling(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "fetched") }))
	defer api.Close()
	p := withDevServer(t, newProject(t, files{"agents/main.orch": trustedAgent(echoingModel, "", `let attempt = (call) => {
            try { call() } catch e { "{e.kind} {e.message}" }
        }
        // They are made at once, since each waits a while for a worker that allows it.
        return [() => shell("printf ran"), () => http.get(text), () => env.WORD.reveal()].map(attempt, concurrency: 3).join("; ")`)})).with("WORD=read")
	input := fmt.Sprintf("%q", api.URL)

	closed := p.start("worker", "--agents", "agents")
	got := execute(t, p, "Doer", input).wait().wantCode(0)
	for _, want := range []string{"policy this worker", "--allow-shell; policy", "--allow-local-http; secret", "--allow-env WORD"} {
		if !strings.Contains(got.stdout, want) {
			t.Errorf("want %q from %s", want, got)
		}
	}
	closed.signal(syscall.SIGTERM).wait().wantCode(0)
	p.start("worker", "--allow-shell", "--allow-mcp", "--allow-local-http", "--allow-env", "WORD")
	wantResult(execute(t, p, "Doer", input).wait(), `"ran; fetched; read"`)
}
