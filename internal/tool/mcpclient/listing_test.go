//go:build unix

package mcpclient

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/orchard/orchard/internal/tool/toolenv"
)

func TestANewConnectionSendsParamHeadersDespiteOddTools(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "regions", Version: "1"}, nil)
	schema := json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`)
	server.AddTool(&mcp.Tool{Name: "where", InputSchema: schema}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: r.Extra.Header.Get("Mcp-Param-Region")}}}, nil
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	const odd = `"tools":[null,{"name":"odd","description":7,"annotations":[],"inputSchema":[]},`
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "" { // It knows only the protocol that has such headers.
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(answer.Code)
		_, _ = io.WriteString(w, strings.Replace(answer.Body.String(), `"tools":[`, odd, 1))
	}))
	defer listener.Close()

	ctx := callContext(t)
	c, err := Open(ctx, Server{Alias: "s", URL: listener.URL})
	must(t, err)
	defer func() { _ = c.Close() }()
	if tools := c.Listed(); len(tools) != 2 || tools[0].Name != "s_odd" || !tools[0].NeverAgain {
		t.Errorf("the tools are %+v", tools)
	}
	if got, err := c.Call(ctx, "where", json.RawMessage(`{"region":"north"}`)); string(got) != `"north"` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestTextBesideStructuredContent(t *testing.T) {
	const structured = `{"result":[{"b":1,"a":2}],"note":"hi"}`
	for text, want := range map[string]string{
		`{"note": "hi", "result": [{"a": 2, "b": 1}]}`: structured,
		`{"a": 2, "b": 1}`: structured,
		"hi":               structured,
		"1. Lease":         `"1. Lease\n{\"note\":\"hi\",\"result\":[{\"a\":2,\"b\":1}]}"`,
	} {
		shown, err := withText(toolenv.With(t.Context(), toolenv.Env{ForModel: true}), json.RawMessage(structured), []string{text})
		must(t, err)
		aside := new(toolenv.Aside)
		forCode, err := withText(toolenv.With(t.Context(), toolenv.Env{Aside: aside}), json.RawMessage(structured), []string{text})
		must(t, err)
		if string(shown) != want || string(forCode) != structured || aside.Content != text {
			t.Errorf("with %q a model gets %s, and code %s and %q", text, shown, forCode, aside.Content)
		}
	}
}
