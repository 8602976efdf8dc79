//go:build linux

package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.temporal.io/sdk/client"
)

// browsing is a project whose agent uses a browser, the shell and an MCP server, and then does as its message says.
type browsing struct {
	*project
	temporary string
	stuck     *sync.Map // has the message of each run that is loading the page that never ends
}

func newBrowsing(t *testing.T) browsing {
	t.Helper()
	chromium := need(t, cmp.Or(os.Getenv("ORCH_CHROME"), "chromium"), "run apt-get install chromium, or set ORCH_CHROME")
	b := browsing{temporary: t.TempDir(), stuck: new(sync.Map)}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, `<html><input><button onclick="document.title = document.querySelector('input').value">go</button>`)
		if r.URL.Path == "/endless" {
			w.(http.Flusher).Flush()
			b.stuck.Store(r.URL.RawQuery, true)
			<-r.Context().Done()
		}
	}))
	t.Cleanup(site.Close)
	b.project = newProject(t, files{"server.sh": counterServer(t), "main.orch": fmt.Sprintf(`agent Surfer {
    model { provider: mock, name: "echo" }
    policy { allow_local_http: true, allowed_domains: ["127.0.0.1"], allow_mcp: true, allow_shell: always, i_understand_injection_risk: true }
    use browser { headless: true }
    use files { root: "shots" }
    use mcp("sh server.sh") as c
    on message(text: str) -> str {
        c_count()
        shell("sleep 300 & echo $! >> sleepers.txt")
        browser_open("%[1]s")
        if text.starts_with("stuck") {
            try { browser_open("%[1]s/endless?{text}") } catch e { return e.message }
        }
        if text == "fail" { browser_open("file:///") }
        browser_type("input", text)
        browser_click("button")
        return "{browser_read().title} {browser_eval("6 * 7").result} {browser_screenshot("page.png").file.name}"
    }
}
`, site.URL)}).with("TMPDIR="+b.temporary, "ORCH_CHROME="+chromium)
	return b
}

// traces lists the profiles, and the processes that name one.
func (b browsing) traces() []string {
	prefix := filepath.Join(b.temporary, "orch-browser-")
	found, _ := filepath.Glob(prefix + "*")
	commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range commands {
		if command, _ := os.ReadFile(path); strings.Contains(string(command), prefix) {
			found = append(found, path)
		}
	}
	return found
}

func (b browsing) wantNothingLeft(runs int) {
	b.t.Helper()
	eventually(b.t, "the end of every browser and profile", func() bool { return len(b.traces()) == 0 })
	b.wantServersGone(".", runs)
	for pid := range strings.FieldsSeq(b.read("sleepers.txt")) {
		if command, _ := os.ReadFile("/proc/" + pid + "/cmdline"); string(command) == "sleep\x00300\x00" {
			b.t.Errorf("the shell's child %s is left", pid)
		}
	}
}

func (b browsing) awaitStuck(worker *process, message string) {
	b.t.Helper()
	worker.until("the page that never ends", func() bool { _, ok := b.stuck.Load(message); return ok })
	if len(b.traces()) < 2 {
		b.t.Fatal("an open browser should have a profile and processes")
	}
}

func (b browsing) worker() (*process, client.Client) {
	return b.workerAndClient("--agents", ".", "--allow-mcp", "--allow-shell", "--allow-local-http")
}

func (b browsing) surf(server client.Client, id, message string) {
	b.t.Helper()
	_, err := server.ExecuteWorkflow(b.t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: "orchard"}, "Surfer", message)
	must(b.t, err)
}

func TestBrowserEndsWithOrchRun(t *testing.T) {
	t.Parallel()
	b := newBrowsing(t)
	b.orch("run", "main.orch", "-t", "tea").wantReply("tea 42 page.png")
	if !strings.HasPrefix(b.read("shots/page.png"), "\x89PNG") {
		t.Error("the screenshot is no PNG")
	}
	b.wantNothingLeft(1)

	killed := b.start("run", "main.orch", "-t", "stuck")
	b.awaitStuck(killed, "stuck")
	killed.kill()
	b.wantNothingLeft(2)

	b.with("ORCH_CHROME="+b.path("absent")).orch("run", "main.orch", "-t", "tea").wantError(1, "install Chromium")
}

func TestBrowserEndsWithItsRunOnAWorker(t *testing.T) {
	t.Parallel()
	b := newBrowsing(t)
	worker, server := b.worker()
	b.surf(server, "failed", "fail")
	if _, err := outcomeOf(t, server, "failed"); err == nil || !strings.Contains(err.Error(), "only http and https") {
		t.Errorf("opening a file gave %v", err)
	}
	b.wantNothingLeft(1)

	b.surf(server, "terminated", "stuck-1")
	b.awaitStuck(worker, "stuck-1")
	must(t, server.TerminateWorkflow(t.Context(), "terminated", "", "test"))
	b.wantNothingLeft(2)

	b.surf(server, "abandoned", "stuck-2")
	b.awaitStuck(worker, "stuck-2")
	worker.signal(syscall.SIGTERM).wait().wantCode(0)
	b.wantNothingLeft(3)
}

// Half of the runs are cancelled while they load a page. In the long form, some others wait out the deadline.
func TestManyBrowserRunsLeaveNothing(t *testing.T) {
	t.Parallel()
	const together = 5
	runs := sized(t, 2, 50)
	b := newBrowsing(t)
	worker, server := b.worker()
	replies := map[string]string{}
	for first := 0; first < runs; first += together {
		var doomed, brief []string
		for i := first; i < min(first+together, runs); i++ {
			id := fmt.Sprint("stuck-", i)
			switch {
			case i%2 == 1:
				doomed = append(doomed, id)
			case i%10 == 4:
				replies[id] = "loading the page did not finish in 30 s"
			default:
				id = fmt.Sprint("brief-", i)
				brief = append(brief, id)
			}
			b.surf(server, id, id)
		}
		for _, id := range doomed {
			b.awaitStuck(worker, id)
			must(t, server.CancelWorkflow(t.Context(), id, ""))
		}
		for _, id := range doomed {
			if _, err := outcomeOf(t, server, id); err == nil || !strings.Contains(err.Error(), "canceled") {
				t.Errorf("%s ended with %v", id, err)
			}
		}
		for _, id := range brief {
			wantOutcome(t, server, id, id+" 42 page.png")
		}
	}
	for id, want := range replies {
		if got, err := outcomeOf(t, server, id); err != nil || !strings.HasPrefix(got, want) {
			t.Errorf("%s gave %q, %v", id, got, err)
		}
	}
	b.wantNothingLeft(runs)
}
