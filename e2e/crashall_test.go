//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// everything marks the effects that reach no server of the test's with an emit on each side.
const everything = `agent Everything {
    MODEL
    policy { allow_local_http: true, allow_shell: always, i_understand_injection_risk: true }
    state turns: int = 0

    @timeout(1h)
    tool look(what: str) -> str { http.get("API/{what}", headers: { "Authorization": env.API_KEY }) }
    tool note(what: str) -> str { http.post("API/note", body: what) }
    tool command() -> str { shell("echo > began; while [ ! -e go ]; do sleep 0.05; done; printf shell") }
    @timeout(100ms)
    tool dawdle() { sleep(1h) }
    skill dig(topic: str) -> str { delegate "inner {topic}" with { tools: [look] } }

    on message(text: str) -> str {
        emit "mark: locked"
        turns += 1
        let background = spawn gen "background"
        var tries = 0
        let found = retry(3) {
            tries += 1
            budget(spend: $0.50) {
                if tries == 1 { gen "first try" } else { delegate "outer {text}" with { tools: [dig] } }
            }
        } until (answer) => answer.contains("inner")
        emit "mark: delegated"
        remember "found" = found
        emit "mark: remembered"
        let both = parallel { left: gen "left", right: note("right") }
        let each = ["a", "b", "c"].map((x) => look(x), concurrency: 2)
        emit "mark: sleeping"
        sleep(200ms)
        var late = ""
        try { dawdle() } catch e { late = e.kind }
        emit "mark: timed out"
        approve("go on")
        let ran = command()
        let known = recall_one("found")
        let right_key = env.API_KEY == "key-of-the-api"
        emit "mark: committing"
        return "{turns} {tries} {known} {both} {each} {late} {ran} {right_key} {await background}"
    }
    skill count() -> int { turns }
}
`

// tripwire holds each request the first time that it is made, until its sender has died.
type tripwire struct {
	armed bool
	mu    sync.Mutex
	seen  map[string]bool
	held  int
}

func (w *tripwire) first(what string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	known := w.seen[what]
	w.seen[what] = true
	return w.armed && !known
}

func (w *tripwire) hold(ctx context.Context, what string) {
	if w.first(what) {
		w.holding(1)
		<-ctx.Done()
		w.holding(-1)
	}
}

func (w *tripwire) holding(change int) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held += change
	return w.held
}

func everythingProject(t *testing.T, w *tripwire) *project {
	model := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		w.hold(r.Context, string(r.Body))
		reply := modeltest.Reply{Usage: policy.Tokens{Input: int64(100 * len(r.Messages)), Output: 50}}
		switch last := r.Last(); {
		case last.Role == "tool" && r.Offers("look"):
			reply.Text = fmt.Sprint("inner ", strings.Contains(last.Text, "saw /oak"))
		case last.Role != "tool" && r.Offers("skill_dig"):
			reply.Calls = []modeltest.Call{{Name: "skill_dig", Args: `{"topic":"oak"}`}}
		case last.Role != "tool" && r.Offers("look"):
			reply.Calls = []modeltest.Call{{Name: "look", Args: `{"what":"oak"}`}}
		default:
			reply.Text = fmt.Sprint(strings.Contains(last.Text, "inner true"), "-", last.Role)
			if last.Role == "tool" {
				reply.Text = "inner-" + reply.Text
			}
		}
		return reply
	})
	api := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		_ = r.Write(new(strings.Builder)) // only once the body is read does the server notice a client leave
		w.hold(r.Context(), r.URL.Path)
		_, _ = fmt.Fprint(out, "saw ", r.URL.Path, " ", r.Header.Get("Authorization") == "key-of-the-api")
	}))
	t.Cleanup(api.Close)
	source := strings.NewReplacer("MODEL", modelBlock(model), "API/", api.URL+"/").Replace(everything)
	return newProject(t, files{"main.orch": source}).with("API_KEY=key-of-the-api")
}

var markPattern = regexp.MustCompile(`mark: [a-z ]+\n`)

// runEverything sees the program to its end, and if crashes is set kills it at each effect on the way.
func runEverything(t *testing.T, crashes bool) report {
	w := &tripwire{armed: crashes, seen: map[string]bool{}}
	p := everythingProject(t, w)
	if crashes {
		p = p.with("ORCH_ROLLOVER_EVENTS=15")
	}
	running, kills := p.start("run", "main.orch", "-t", "go", "--id", "all", "--json"), 0
	crash := func(meanwhile func()) {
		if crashes {
			if kills++; kills%4 == 0 {
				_ = running.cmd.Process.Signal(syscall.SIGSTOP) // or it would start another server
				p.killServer()
			}
			running.kill()
			eventually(t, "the held requests to end", func() bool { return w.holding(0) == 0 })
		}
		if meanwhile(); crashes {
			running = p.start("resume", "all", "--json")
		}
	}
	// Kills at marks mostly cut a workflow task short, which costs its timeout.
	atMark := func() (fresh bool) {
		for _, mark := range markPattern.FindAllString(running.stderr.String(), -1) {
			fresh = w.first(mark) && (fullSize || mark == "mark: committing\n") || fresh
		}
		return fresh
	}
	crashUntil := func(what string, reached func() bool) {
		for done := false; !done; {
			running.until(what, func() bool { done = reached(); return done || w.holding(0) > 0 || atMark() })
			if !done {
				crash(func() {})
			}
		}
	}

	var asked []struct{ ID string }
	crashUntil("the approval", func() bool {
		if strings.Contains(running.stderr.String(), "go on") {
			asked = decode[[]struct{ ID string }](p.orch("approvals", "--json").wantCode(0))
		}
		return len(asked) > 0
	})
	crash(func() { p.orch("approve", "all", asked[0].ID).wantCode(0) })
	crashUntil("the command", func() bool { _, err := os.Stat(p.path("began")); return err == nil })
	crash(func() { p.write(files{"go": ""}) })
	crashUntil("the end", func() bool { return running.ended() })

	got := decode[report](running.wait().wantCode(0))
	p.orch("run", "main.orch", "--skill", "count").wantReply("1")
	if crashes {
		if f := p.footprint("all"); kills < 10 || f.executions < 8 {
			t.Errorf("%d kills and %d executions prove little", kills, f.executions)
		}
		t.Logf("%d kills", kills)
	}
	return got
}

func TestKillsAtEachEffectChangeNothing(t *testing.T) {
	t.Parallel()
	atFullSize(t, "a kill at every mark, not only at the commit")
	const reply = `"1 2 inner-true-tool {\"left\":\"false-user\",\"right\":\"saw /note false\"} ` +
		`[\"saw /a true\",\"saw /b true\",\"saw /c true\"] timeout shell true false-user"`
	calm := runEverything(t, false)
	if string(calm.Result) != reply || calm.Usage.Steps != 7 || calm.Usage.Unconfirmed != 0 {
		t.Fatalf("without crashes: %+v, with the result %s", calm, calm.Result)
	}
	crashed := runEverything(t, true)
	if crashed.Usage.Unconfirmed == 0 {
		t.Error("the lost model calls left no unconfirmed spend")
	}
	if crashed.Usage.Unconfirmed = 0; string(crashed.Result) != reply || crashed.Usage != calm.Usage {
		t.Errorf("got %s with %+v, want the usage %+v", crashed.Result, crashed.Usage, calm.Usage)
	}
}
