//go:build unix

package e2e

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"go.temporal.io/sdk/client"

	"github.com/orchard/orchard/internal/core/contract"
)

// fleet is two workers, each with a folder of its own, that serve the agent Doer.
type fleet struct {
	*project
	workers map[string]*process // by folder
	server  client.Client
}

func newFleet(t *testing.T, members, body string) fleet {
	t.Helper()
	f := fleet{project: newProject(t, nil), workers: map[string]*process{}}
	for _, name := range []string{"ash", "birch"} {
		f.write(files{
			name + "/server.sh": counterServer(t), name + "/name.txt": name,
			name + "/main.orch": mcpAgent(echoingModel, "use files\n    use mcp(\"sh server.sh\") as c\n    "+members, body),
		})
		inside := f.with("ORCH_HOME=" + f.home)
		inside.dir = f.path(name)
		f.workers[name], f.server = inside.workerAndClient("--agents", ".", "--allow-mcp", "--allow-shell", "--allow-local-http")
	}
	return f
}

func startDoer(t *testing.T, server client.Client, id string, options contract.Options) {
	t.Helper()
	_, err := server.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: "orchard"}, "Doer", "go", options)
	must(t, err)
}

func outcomeOf(t *testing.T, server client.Client, id string) (reply string, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	err = server.GetWorkflow(ctx, id, "").Get(ctx, &reply)
	return reply, err
}

func wantOutcome(t *testing.T, server client.Client, id, want string) {
	t.Helper()
	if got, err := outcomeOf(t, server, id); err != nil || got != want {
		t.Fatalf("got  %q, %v\nwant %q", got, err, want)
	}
}

// host gives the folder of the one worker that has started a server, and the other's.
func (f fleet) host() (host, spare string) {
	f.t.Helper()
	if f.has("ash/started.txt") == f.has("birch/started.txt") {
		f.t.Fatal("exactly one worker should have started a server")
	}
	if f.has("ash/started.txt") {
		return "ash", "birch"
	}
	return "birch", "ash"
}

func TestLocalToolsStayOnOneWorkerUntilItIsLost(t *testing.T) {
	t.Parallel()
	for _, rollover := range []int{2000, 25} {
		t.Run("rollover at "+strconv.Itoa(rollover), func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, "", `var all = []
        for i in [1, 2, 3, 4, 5, 6, 7, 8, 9, 10] {
            let turn = parallel { n: c_count(), by: shell("cat name.txt"), read: read_file("name.txt").content }
            all += ["{turn.n} {turn.by} {turn.read}"]
        }
        write_file("kept.txt", "kept")
        approve("go on")
        try { c_count() } catch e { all += [e.message.split(":")[0]] }
        try { read_file("kept.txt") } catch e { all += [e.message.split(":")[0]] }
        all += ["{c_count()} {shell("cat name.txt")} {read_file("name.txt").content}"]
        return all.join("; ")`)
			startDoer(t, f.server, "moved", contract.Options{RolloverEvents: rollover})
			awaitApproval(f.workers["ash"], f.server, "moved")
			host, spare := f.host()
			f.workers[host].kill()
			signalApproval(f.workers[spare], f.server, "moved")

			var want []string
			for turn := range 10 {
				want = append(want, strconv.Itoa(turn+1)+" "+host+" "+host)
			}
			want = append(want, "the MCP server c was reset", "the working folder was reset", "1 "+spare+" "+spare)
			wantOutcome(t, f.server, "moved", strings.Join(want, "; "))
			f.orch("audit", "moved").wantCode(0)
			if rolled := len(exportChain(t, f.server, "moved")) > 1; rolled != (rollover == 25) {
				t.Errorf("it rolled over: %v", rolled)
			}
			if listed := f.read(host+"/listed.txt") + f.read(spare+"/listed.txt"); listed != "listed\nlisted\n" {
				t.Errorf("the tools should be listed once on each connection: %q", listed)
			}
			f.wantServersGone(host, 1)
			f.wantServersGone(spare, 1)
		})
	}
}

func TestWorkerLostInTheMiddleOfAnMCPCall(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "", `var all = [c_count()]
        try { c_hang() } catch e { all += [e.kind] }
        try { c_count() } catch e { all += [e.message.split(":")[0]] }
        return "{all.join("; ")}; {c_count()}"`)
	startDoer(t, f.server, "cut", contract.Options{})
	f.workers["ash"].until("the call", func() bool { return f.has("ash/stuck.txt") || f.has("birch/stuck.txt") })
	host, spare := f.host()
	f.workers[host].kill()
	wantOutcome(t, f.server, "cut", "1; unknown_outcome; the MCP server c was reset; 1")
	if f.has(spare + "/stuck.txt") {
		t.Error("the call was made again")
	}
	f.wantServersGone(host, 1)
}

func TestServerIsClosedHoweverItsRunEnds(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "", `c_count()
        approve("go on")
        return text`)
	for _, id := range []string{"canceled", "terminated"} {
		startDoer(t, f.server, id, contract.Options{})
		awaitApproval(f.workers["ash"], f.server, id)
	}
	f.orch("cancel", "canceled").wantCode(0)
	must(t, f.server.TerminateWorkflow(t.Context(), "terminated", "", "to test"))
	if f.has("ash/started.txt") && f.has("birch/started.txt") {
		f.wantServersGone("ash", 1)
		f.wantServersGone("birch", 1)
		return
	}
	host, _ := f.host()
	f.wantServersGone(host, 2)
}

func TestBrowserStaysWithTheOtherLocalTools(t *testing.T) {
	t.Parallel()
	need(t, "chromium", "install Debian's chromium")
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "<html><title>Oak</title><script>var count = 0</script></html>")
	}))
	t.Cleanup(site.Close)
	f := newFleet(t, "use browser", `let site = "`+site.URL+`"
        var all = [browser_open(site).title]
        for i in [1, 2, 3, 4] { all += ["{browser_eval("++count").result}={c_count()}"] }
        approve("go on")
        try { browser_read() } catch e { all += [e.message.split(":")[0]] }
        browser_open(site)
        return "{all.join("; ")}; {browser_eval("++count").result}"`)
	startDoer(t, f.server, "browsing", contract.Options{RolloverEvents: 25})
	awaitApproval(f.workers["ash"], f.server, "browsing")
	host, spare := f.host()
	f.workers[host].kill()
	signalApproval(f.workers[spare], f.server, "browsing")
	wantOutcome(t, f.server, "browsing", "Oak; 1=1; 2=2; 3=3; 4=4; the browser was reset; 1")
}
