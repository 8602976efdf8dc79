//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/testkit/filetest"
)

// mcpScript is the argument of testdata/node/mcp.js.
type mcpScript struct {
	Orch   string            `json:"orch"`
	Era    string            `json:"era"` // legacy has sessions, and modern has none
	PNG    []byte            `json:"png"`
	URLs   []string          `json:"urls,omitempty"`
	Tokens map[string]string `json:"tokens,omitempty"`
}

func (s mcpScript) run(p *project, era string) {
	p.t.Helper()
	s.Orch, s.Era, s.PNG = p.program, era, filetest.PNG(4, 3, "cover")
	argument, err := json.Marshal(s)
	must(p.t, err)
	p.node("mcp.js", string(argument)).wait().wantCode(0).wantStdout("passed\n")
}

func newShop(t *testing.T) *project {
	t.Helper()
	source, err := os.ReadFile("testdata/mcpserver/shop.orch")
	must(t, err)
	return newProject(t, files{"main.orch": string(source)})
}

func TestServesMCPToTheTypeScriptClientOverHTTP(t *testing.T) {
	t.Parallel()
	needNode(t)
	p := newShop(t)
	first, _ := p.serveAPI()
	script := mcpScript{URLs: []string{first.url, p.startAPI().url}, Tokens: map[string]string{
		"approve":  p.createToken("manager", "approve", "acme"),
		"run":      p.createToken("site", "run", "acme"),
		"stranger": p.createToken("stranger", "admin", "other"),
	}}
	script.run(p, "legacy")
	script.run(p, "modern")
}

func TestServesMCPToTheTypeScriptClientOnStdio(t *testing.T) {
	t.Parallel()
	for _, era := range []string{"legacy", "modern"} {
		t.Run(era, func(t *testing.T) {
			t.Parallel()
			needNode(t)
			p := newShop(t)
			p.write(files{"fleet.orch": `agent Shop { on message(text: str) -> str { return "the fleet's" } }`})
			p.orch("deploy", "fleet.orch").wantCode(0)
			deployed := p.orch("agents", "--json").wantCode(0).stdout
			mcpScript{}.run(p, era)
			p.orch("agents", "--json").wantStdout(deployed)
		})
	}
}

// modernMCP gives a call's body and headers in the protocol that has no sessions. More parameters may follow its arguments.
func modernMCP(tool, arguments string) (body string, headers []string) {
	const meta = `{"progressToken": 1, "io.modelcontextprotocol/protocolVersion": "2026-07-28",
		"io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"}, "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}}`
	body = fmt.Sprintf(`{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"_meta": %s, "name": %q, "arguments": %s}}`, meta, tool, arguments)
	return body, []string{"Accept", "application/json, text/event-stream", "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", tool}
}

func TestMCPOverHTTPKeepsToItsTokensAndLimits(t *testing.T) {
	t.Parallel()
	p := newShop(t)
	server, _ := p.serveAPI("--max-streams-per-token", "1")
	manager, site := server.as("manager", "approve", "acme"), server.as("site", "run", "acme")
	call := func(c apiClient, tool, arguments string, more ...string) apiReply {
		t.Helper()
		body, headers := modernMCP(tool, arguments)
		return c.call(http.MethodPost, "/mcp", body, append(headers, more...)...)
	}
	call(server.withToken(""), "orch-list-runs", "{}").want(http.StatusUnauthorized)
	call(site, "orch-list-runs", "{}", "Origin", "https://app.example.com").want(http.StatusForbidden, "origin")
	site.post("/mcp", ` [{"jsonrpc": "2.0", "id": 1, "method": "ping"}]`).want(http.StatusBadRequest, "no batch")

	// The state and the reply that would approve for one token do nothing for one with a lesser role, or of another tenant.
	asked := call(manager, "Shop-refund", `{"order": 1, "run-id": "r1"}`).want(http.StatusOK, `"input_required"`)
	_, key, _ := strings.Cut(asked.body, `"inputRequests":{"`)
	key, _, _ = strings.Cut(key, `"`)
	reply := fmt.Sprintf(`{}, "requestState": "{\"run\": \"r1\"}", "inputResponses": {%q: {"action": "accept", "content": {"approve": true}}}`, key)
	call(site, "Shop-refund", reply).want(http.StatusOK, "needs the role approve", `"status":"waiting"`)
	call(server.as("stranger", "admin", "other"), "Shop-refund", reply).want(http.StatusOK, "there is no run")
	call(manager, "Shop-refund", reply).want(http.StatusOK, "paid $24.50 for 1")

	body, headers := modernMCP("Shop-settle", `{"mark": "held", "run-id": "r2"}`+strings.Repeat(" ", 5<<20)) // as large as with a file
	held := site.open(http.MethodPost, "/mcp", body, headers...)
	defer held.Body.Close()
	call(site, "orch-list-runs", "{}").want(http.StatusTooManyRequests)
	p.orch("token", "revoke", "site").wantCode(0)
	told, err := io.ReadAll(held.Body)
	must(t, err)
	if !strings.Contains(string(told), `The run goes on. Fetch it with orch-get-run and the id \"r2\"`) {
		t.Errorf("the call of a revoked token ended with:\n%s", told)
	}
}

func TestMCPOnStdioWritesOnlyProtocolAndEndsWithItsInput(t *testing.T) {
	t.Parallel()
	p := newShop(t)
	p.write(files{"idle.orch": `agent Idle { on start() { emit "up" } }`})
	p.pipe("", "mcp", "idle.orch").wantError(2, "nothing to call")
	p.pipe("", "mcp", "main.orch", "--role", "admin").wantError(2, "--role")
	p.wantNoHome()

	cmd := p.command(p.program, "mcp", "main.orch")
	input, err := cmd.StdinPipe()
	must(t, err)
	server := p.launch(cmd)
	body, _ := modernMCP("Shop-settle", `{"mark": "open"}`)
	_, err = fmt.Fprintln(input, strings.ReplaceAll(body, "\n", ""))
	must(t, err)
	server.until("the run's wait", func() bool { return strings.Contains(server.stdout.String(), "event go waits") })
	must(t, input.Close())
	for line := range strings.Lines(server.wait().wantCode(0).stdout) {
		if !strings.HasPrefix(line, `{"jsonrpc":"2.0"`) {
			t.Errorf("standard output has %q", line)
		}
	}
}
