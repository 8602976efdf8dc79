//go:build unix

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// mcpAgent trusts its servers.
func mcpAgent(model, members, body string) string {
	return strings.Replace(trustedAgent(model, members, body), "policy { ", "policy { allow_mcp: true, ", 1)
}

// counterServer is a shell script: an MCP server that counts, and notes its starts in started.txt.
func counterServer(t *testing.T) string {
	script, err := os.ReadFile("../internal/tool/mcpclient/testdata/server.sh")
	must(t, err)
	return string(script)
}

func (p *project) has(name string) bool {
	_, err := os.Stat(p.path(name))
	return err == nil
}

// wantServersGone checks how many counter servers were started in a folder, and waits until none runs.
func (p *project) wantServersGone(folder string, count int) {
	p.t.Helper()
	started := strings.Fields(p.read(folder + "/started.txt"))
	if len(started) != count {
		p.t.Errorf("%d servers were started in %s, want %d", len(started), folder, count)
	}
	for _, text := range started {
		pid, err := strconv.Atoi(text)
		must(p.t, err)
		eventually(p.t, "the server's end", func() bool {
			stat, _ := os.ReadFile("/proc/" + text + "/stat") // an orphan may wait to be reaped
			return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func referenceServer(t *testing.T, name string) string {
	return need(t, "mcp-server-"+name, "run npm install --global @modelcontextprotocol/server-"+name)
}

func TestMCPEverythingOverStdioAndHTTP(t *testing.T) {
	t.Parallel()
	program := referenceServer(t, "everything")
	model := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.Last().Text == "go" && r.Offers("ev_echo") {
			return modeltest.Reply{Calls: []modeltest.Call{{Name: "ev_get_sum", Args: `{"a": 2, "b": 3}`}}}
		}
		return modeltest.Reply{Text: r.Last().Text}
	})
	p := newProject(t, nil).with("TOKEN=a-secret-token", "OPENAI_API_KEY=a-provider-key")
	address := freeAddress(t)
	_, port, err := net.SplitHostPort(address)
	must(t, err)
	// The server has no setting for its address, and would listen on all.
	p.write(files{"loopback.cjs": `const server = require("net").Server.prototype, listen = server.listen
server.listen = function (port, ready) { return listen.call(this, port, "127.0.0.1", ready) }`})
	p.launch(p.with("PORT="+port, "NODE_OPTIONS=--require ./loopback.cjs").command(program, "streamableHttp")).says(port)
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", address
		if got := r.In.Header.Get("Authorization"); got != "Bearer a-secret-token" || r.In.Method == http.MethodGet {
			t.Errorf("%s has the authorization %q", r.In.Method, got)
		}
	}})
	defer front.Close()

	for use, extra := range map[string]string{
		`mcp("mcp-server-everything stdio") as ev { env: { GIVEN: env.TOKEN } }`:                           `"GIVEN": "«TOKEN»"`,
		fmt.Sprintf(`mcp("%s/mcp") as ev { headers: { Authorization: "Bearer {env.TOKEN}" } }`, front.URL): `"PORT"`,
	} {
		p.write(files{"main.orch": mcpAgent(modelBlock(model), "use "+use, `let weather = ev_get_structured_content(location: "Chicago")
        let said = delegate text with { tools: [ev] }
        return "{ev_echo(message: "木")} {weather.humidity > 0} {ev_get_tiny_image()} {said} {ev_get_env()}"`)})
		got := p.orch("run", "main.orch", "-t", "go").wantCode(0)
		for _, want := range []string{"Echo: 木 true", "[image image/png, ", "<<<external>>>", "2 and 3 is 5", extra} {
			if !strings.Contains(got.stdout, want) {
				t.Errorf("want %q from %s", want, got)
			}
		}
		if strings.Contains(use, "stdio") && strings.Contains(got.stdout, "OPENAI_API_KEY") {
			t.Errorf("the server has a provider's key: %s", got)
		}
	}
}

func TestMCPFilesystem(t *testing.T) {
	t.Parallel()
	referenceServer(t, "filesystem")
	p := newProject(t, files{"my notes/old.txt": "", "main.orch": mcpAgent(echoingModel, `use mcp("mcp-server-filesystem 'my notes'") as fs`,
		`fs_write_file(path: "{text}/new.txt", content: "oak")
        try { fs_read_text_file(path: "{text}/absent.txt") } catch e { emit "{e.kind} {e.message}" }
        return fs_read_text_file(path: "{text}/new.txt").content`)})
	got := p.orch("run", "main.orch", "-t", p.path("my notes")).wantCode(0)
	if !strings.HasSuffix(got.stdout, "oak\n") || !strings.Contains(got.stdout+got.stderr, "tool ENOENT") || p.read("my notes/new.txt") != "oak" {
		t.Errorf("got %s", got)
	}
}

func TestMCPLaunchNeedsApproval(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"server.sh": counterServer(t), "main.orch": trustedAgent(echoingModel,
		`use mcp("sh server.sh") as c { env: { TOKEN: env.TOKEN } }`, `return "{c_count()} {c_token()}"`)}).with("TOKEN=a-secret-token")
	denied := p.start("run", "main.orch", "-t", "go", "--id", "denied")
	asked := p.announced(denied, 1)[0]
	if asked.Kind != "mcp" || !strings.Contains(asked.Summary, "sh server.sh") || !strings.Contains(asked.Summary, "«TOKEN»") {
		t.Errorf("the request is %+v", asked)
	}
	p.orch("deny", "denied", asked.ID).wantCode(0)
	if got := denied.wait(); got.code == 0 || p.has("started.txt") {
		t.Fatalf("after a denial: %s", got)
	}
	approved := p.start("run", "main.orch", "-t", "go", "--id", "approved")
	p.announced(approved, 1)
	p.orch("approve", "approved", p.openRequests("approved")[0].ID).wantCode(0)
	approved.wait().wantReply("1 «TOKEN»|")
	p.wantServersGone(".", 1)
}

func TestMCPServerThatDiesOrHangs(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"server.sh": counterServer(t), "main.orch": mcpAgent(echoingModel, `use mcp("sh server.sh") as c
    use mcp("sh server.sh crash") as bad { env: { TOKEN: env.TOKEN } }
    @timeout(2s)
    skill impatient() -> json { c_hang() }`, `var all = [c_count(), c_count()]
        try { c_die() } catch e { all += ["{e.kind} {e.message}"] }
        all += ["then {c_count()}"]
        try { bad_count() } catch e { all += ["{e.kind} {e.message}"] }
        try { impatient() } catch e { all += ["and {e.kind}"] }
        return all.join("; ")`)}).with("TOKEN=a-secret-token")
	got := p.orch("run", "main.orch", "-t", "go").wantCode(0)
	for _, want := range []string{"1; 2; unknown_outcome", "c was reset", "out of luck", "then 1; tool ", "no token in «TOKEN»", "and unknown_outcome"} {
		if !strings.Contains(got.stdout, want) {
			t.Errorf("want %q from %s", want, got)
		}
	}
	p.wantServersGone(".", 3)
}

func TestMCPListingOutlastsTheHeartbeatTimeout(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"server.sh": counterServer(t), "main.orch": mcpAgent(echoingModel, `use mcp("sh server.sh slow") as c`, `return c_count()`)})
	p.orch("run", "main.orch", "-t", "go").wantReply("1")
	if got := p.read("listed.txt"); got != "listed\n" {
		t.Errorf("the server noted %q", got)
	}
}

func TestMCPRunsReplayAfterTheToolsChange(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"server.sh": counterServer(t), "main.orch": mcpAgent(echoingModel, `use mcp("sh server.sh") as c`, `let counted = c_count()
        approve("go on")
        return counted`)})
	closed, server := p.workerAndClient("--agents", ".")
	startDoer(t, server, "refused", contract.Options{})
	if _, err := outcomeOf(t, server, "refused"); err == nil || !strings.Contains(err.Error(), "--allow-mcp") {
		t.Errorf("a worker without the flag gave %v", err)
	}
	closed.signal(syscall.SIGTERM).wait().wantCode(0)

	warm, runs := p.start("worker", "--allow-mcp"), []string{"first", "second"}
	for _, id := range runs {
		startDoer(t, server, id, contract.Options{})
		awaitApproval(warm, server, id)
	}
	warm.kill()
	p.wantServersGone(".", 2)
	p.write(files{"server.sh": strings.ReplaceAll(counterServer(t), `"count"`, `"tally"`)})
	cold := p.start("worker", "--allow-mcp")
	for _, id := range runs {
		signalApproval(cold, server, id)
		wantOutcome(t, server, id, "1")
		p.orch("audit", id).wantCode(0)
	}
}
