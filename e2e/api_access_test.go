//go:build unix

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// tillProject has an agent whose model proposes a payment in each turn, and so waits for an approval with a delegation open.
func tillProject(t *testing.T) *project {
	model := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		last := r.Messages[len(r.Messages)-1]
		if slices.ContainsFunc(r.Messages, func(m modeltest.Message) bool { return m.Role == "tool" }) {
			return modeltest.Reply{Text: "Heard: " + last.Text}
		}
		return modeltest.Reply{Calls: []modeltest.Call{{Name: "pay", Args: `{"amount": "$80.00"}`}}}
	})
	return newProject(t, files{"main.orch": `agent Till {
    ` + modelBlock(model) + `
    @unsafe
    tool pay(amount: money) -> str { return "paid {amount}" }
    skill question(note: str) -> int { return ask as int "How many, {note}?" }
    skill payment() -> money { return receive as money "payment" }
    skill exact(count: int, price: money) -> str { return "{count} at {price}" }
    skill measure(scan: file) -> str { return "{scan.name} is {scan.width} wide" }
    @expose(false)
    skill hidden() -> int { return 1 }
    on message(text: str) -> str { return delegate "Settle: {text}" with { tools: [pay] } }
}
`})
}

// awaitRequest gives the ID of the first request of a run, once it has one.
func (c apiClient) awaitRequest(run string) (id string) {
	c.t.Helper()
	eventually(c.t, "a request of run "+run, func() bool {
		status := decodeReply[struct{ Approvals []effect.Approval }](c.get("/v1/runs/" + url.PathEscape(run)).want(http.StatusOK))
		if len(status.Approvals) > 0 {
			id = status.Approvals[0].ID
		}
		return id != ""
	})
	return id
}

// accessCase is one use of a route. Each role tries it on a run of its own that belongs to the tenant acme, and waits.
type accessCase struct {
	route       string // as the OpenAPI document has it
	query, body string
	start       string // what starts the run, besides its ID; a message by default
	canceled    bool   // the run is canceled first
	needs       string // the lowest role that may, if that is not run
	status      int    // for a role that may, if that is not 200
	stranger    int    // for another tenant's admin, if that is not 404
	shared      bool   // it changes no run, so that all roles use one
	shows       bool   // its answer has something of the run
}

// The cases that list runs come early, while the shared run is among the newest.
var accessCases = []accessCase{
	{
		route: "POST /mcp", shared: true, stranger: http.StatusOK, shows: true, // MCP tells of an unknown run in a tool's result.
		body: `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "orch-get-run", "arguments": {"id": "{id}", "wait_seconds": 0}}}`,
	},
	{
		route: "POST /mcp", shared: true, stranger: http.StatusOK, shows: true,
		body: `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "orch-list-runs"}}`,
	},
	{route: "GET /mcp", shared: true, status: http.StatusMethodNotAllowed, stranger: http.StatusMethodNotAllowed},
	{route: "DELETE /mcp", shared: true, status: http.StatusMethodNotAllowed, stranger: http.StatusMethodNotAllowed},
	{route: "GET /openapi.json", shared: true, stranger: http.StatusOK},
	{route: "GET /v1/openapi.json", shared: true, stranger: http.StatusOK},
	{route: "GET /v1/agents", shared: true, stranger: http.StatusOK},
	{route: "POST /v1/agents/{agent}/runs", body: `{"message": "hi", "tenant": "acme"}`, shared: true, status: http.StatusCreated, stranger: http.StatusForbidden},
	{route: "GET /v1/runs", shared: true, shows: true, stranger: http.StatusOK},
	{route: "GET /v1/runs/{id}", shared: true, shows: true},
	{route: "GET /v1/runs/{id}/events", shared: true},
	{route: "POST /v1/runs/{id}/requests/{request}", body: `{"approve": true}`, needs: "approve"},
	{route: "POST /v1/runs/{id}/requests/{request}", body: `{"approve": false}`, needs: "approve"},
	{route: "POST /v1/runs/{id}/requests/{request}", body: `{"value": 17}`, start: `"skill": "question", "args": {"note": "` + acmesSecret + `"}`},
	{route: "POST /v1/runs/{id}/events/{name}", body: `{"value": "$5"}`, shared: true},
	{route: "POST /v1/runs/{id}/steer", body: `{"text": "be brief"}`, shared: true},
	{route: "POST /v1/runs/{id}/stop"},
	{route: "POST /v1/runs/{id}/cancel"},
	{route: "POST /v1/runs/{id}/retry", canceled: true},
	{route: "POST /v1/runs/{id}/retry", body: `{"force": true}`, canceled: true, needs: "admin"},
	{
		route: "POST /v1/agents/{agent}/chat", query: "?tenant=acme", shared: true, stranger: http.StatusForbidden,
		body: `{"id": "{id}", "messages": [{"id": "m1", "role": "user", "parts": [{"type": "text", "text": "hi"}]}]}`,
	},
	{route: "GET /v1/agents/{agent}/chat/{id}/stream", query: "?tenant=acme", shared: true, stranger: http.StatusForbidden},
	{route: "GET /v1/agents/{agent}/chat/{id}/stream", shared: true, stranger: http.StatusNoContent},
}

const acmesSecret = "plum-7391"

var (
	apiRoles     = []string{"run", "approve", "admin"}
	healthRoutes = []string{"GET /healthz", "GET /v1/health"}
)

func TestEveryRouteAdmitsOnlyThoseWhoBelong(t *testing.T) {
	t.Parallel()
	p := tillProject(t)
	server, _ := p.serveAPI()
	table := &accessTable{t: t, members: map[string]apiClient{}, stranger: server.as("stranger", "admin", "globex")}
	for _, role := range apiRoles {
		table.members[role] = server.as("acme-"+role, role, "acme")
	}
	revoked := server.as("former", "admin", "acme")
	table.document = readAPIDocument(revoked)
	p.orch("token", "revoke", "former").wantCode(0)
	table.outsiders = []apiClient{server.withToken(""), server.withToken("made-up"), revoked}

	for _, route := range table.document.routes() {
		tried := slices.ContainsFunc(accessCases, func(c accessCase) bool { return c.route == route })
		if !tried && !slices.Contains(healthRoutes, route) {
			t.Errorf("accessCases lacks %s", route)
		}
	}
	for _, route := range healthRoutes {
		table.try(server.withToken(""), accessCase{route: route}, waitingRun{}).want(http.StatusOK)
	}
	server.withToken("").get("/v1/unknown").want(http.StatusUnauthorized)

	shared := table.newRun(accessCase{})
	eventually(t, "the list, which lags", func() bool { return strings.Contains(table.members["run"].get("/v1/runs").body, shared.id) })
	for _, c := range accessCases {
		for _, role := range apiRoles {
			run := shared
			if !c.shared {
				run = table.newRun(c)
			}
			table.keepsOut(c, run)
			want := cmp.Or(c.status, http.StatusOK)
			if slices.Index(apiRoles, role) < slices.Index(apiRoles, c.needs) {
				want = http.StatusForbidden
			}
			if got := table.try(table.members[role], c, run).want(want); c.shows {
				got.want(want, run.id, "waiting")
			}
		}
	}
}

type accessTable struct {
	t         *testing.T
	document  apiDocument
	members   map[string]apiClient // of acme, by role
	stranger  apiClient
	outsiders []apiClient
	runs      int
}

type waitingRun struct{ id, request string }

func (a *accessTable) newRun(c accessCase) waitingRun {
	a.runs++
	owner, id := a.members["admin"], fmt.Sprint("run-", a.runs)
	start := cmp.Or(c.start, `"message": "`+acmesSecret+`"`)
	owner.post("/v1/agents/Till/runs", fmt.Sprintf(`{"id": %q, %s}`, id, start)).want(http.StatusCreated)
	run := waitingRun{id, owner.awaitRequest(id)}
	if c.canceled {
		owner.post("/v1/runs/"+id+"/cancel", "").want(http.StatusOK, `"canceled"`)
	}
	return run
}

// keepsOut wants those who do not belong to learn nothing of a run, by its short name or its full one, and to leave it as it was.
func (a *accessTable) keepsOut(c accessCase, run waitingRun) {
	a.t.Helper()
	owner := a.members["admin"]
	before := owner.get("/v1/runs/" + run.id).body
	for _, outsider := range a.outsiders {
		if got := a.try(outsider, c, run).want(http.StatusUnauthorized); got.header.Get("WWW-Authenticate") != "Bearer" {
			a.t.Errorf("there is no challenge in the answer to %s", got)
		}
	}
	for _, id := range []string{run.id, "@acme:" + run.id} {
		got := a.try(a.stranger, c, waitingRun{id, run.request}).want(cmp.Or(c.stranger, http.StatusNotFound))
		if strings.Contains(got.body, acmesSecret) || c.shows && strings.Contains(got.body, "waiting") {
			a.t.Errorf("another tenant was shown acme's run: %s", got)
		}
	}
	if after := owner.get("/v1/runs/" + run.id).body; after != before {
		a.t.Errorf("%s changed the run from\n%s\nto\n%s", c.route, before, after)
	}
}

// try calls a route, and holds its answer to the document. It reads nothing of a stream that may stay open.
func (a *accessTable) try(client apiClient, c accessCase, run waitingRun) apiReply {
	a.t.Helper()
	fill := strings.NewReplacer("{agent}", "Till", "{id}", run.id, "{request}", run.request, "{name}", "payment")
	method, path, _ := strings.Cut(fill.Replace(c.route+c.query), " ")
	response := client.open(method, path, fill.Replace(c.body), "Accept", "application/json, text/event-stream")
	defer response.Body.Close()
	got := apiReply{t: a.t, request: method + " " + path + " " + c.body, status: response.StatusCode, header: response.Header}
	if response.Header.Get("Content-Type") != "text/event-stream" || path == "/mcp" {
		body, err := io.ReadAll(response.Body)
		must(a.t, err)
		got.body = string(body)
	}
	a.document.wantTrue(c.route, got)
	return got
}

// apiDocument is the OpenAPI document, as a server gave it.
type apiDocument struct {
	Paths    map[string]map[string]json.RawMessage
	compiler *jsonschema.Compiler
}

func readAPIDocument(c apiClient) apiDocument {
	served := c.get("/v1/openapi.json").want(http.StatusOK)
	document := decodeReply[apiDocument](served)
	document.compiler = jsonschema.NewCompiler()
	must(c.t, document.compiler.AddResource("openapi.json", strings.NewReader(served.body)))
	return document
}

func (d apiDocument) routes() (routes []string) {
	for _, path := range slices.Sorted(maps.Keys(d.Paths)) {
		for method := range d.Paths[path] {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	return routes
}

// wantTrue fails unless an answer in JSON fits the schema that its route, if the document has it, gives for its status.
func (d apiDocument) wantTrue(route string, got apiReply) {
	got.t.Helper()
	media := got.header.Get("Content-Type")
	if !slices.Contains(d.routes(), route) || !strings.HasSuffix(media, "json") {
		return
	}
	method, path, _ := strings.Cut(route, " ")
	escape := strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace
	schema, err := d.compiler.Compile(fmt.Sprintf("openapi.json#/paths/%s/%s/responses/%d/content/%s/schema", escape(path), strings.ToLower(method), got.status, escape(media)))
	if err == nil {
		err = schema.Validate(decodeReply[any](got))
	}
	if err != nil {
		got.t.Errorf("the document is not true of %s\n%v", got, err)
	}
}
