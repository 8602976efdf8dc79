package openai

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

func TestRequestAndStreamedReply(t *testing.T) {
	usage := policy.Tokens{Input: 10, Cached: 20, CacheWrite: 30, Output: 5}
	server := always(t, modeltest.Reply{Text: "grüß dich", Usage: usage})
	var deltas []string
	req := hello()
	req.System, req.Temperature, req.OnText = "be brief", new(0.0), func(d string) { deltas = append(deltas, d) }
	reply := complete(t, connect(t, server.URL+"/"), req)
	if reply.Text != "grüß dich" || !slices.Equal(deltas, []string{"grüß", " dich"}) || reply.Tokens != usage || reply.Estimated || server.Bill() != usage {
		t.Errorf("got %+v from %q", reply, deltas)
	}
	complete(t, connect(t, server.URL), hello())

	first, second := server.Requests()[0], server.Requests()[1]
	if first.Temperature == nil || *first.Temperature != 0 || first.System() != "be brief" || first.Last().Text != "hello" ||
		first.Model != "m" || first.MaxTokens != 100 || first.Header.Get("Authorization") != "Bearer "+testKey {
		t.Errorf("sent %s", first.Body)
	}
	if strings.Contains(string(second.Body), "temperature") {
		t.Errorf("sent %s", second.Body)
	}
}

func TestAddresses(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, sse(textChunk(r.RequestURI+r.Header.Get("Authorization")), stop, done))
	})
	for _, c := range []struct{ provider, path, want string }{
		{"ollama", "", "/v1/chat/completions"},
		{"ollama", "/v1/", "/v1/chat/completions"},
		{"groq", "/x/v1/chat/completions", "/x/v1/chat/completions"},
		{"openai", "/v1?api-version=1", "/v1/chat/completions?api-version=1"},
	} {
		m := configure(t, provider.Config{Provider: c.provider, Name: "m", BaseURL: url + c.path})
		if got := complete(t, m, hello()).Text; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestReasoningModelsGetTheNewTokenLimit(t *testing.T) {
	server := always(t, modeltest.Reply{Text: "ok"})
	for name, want := range map[string]string{"gpt-5-mini": "max_completion_tokens", "gpt-6.1-sol": "max_completion_tokens", "o3": "max_completion_tokens", "gpt-35-turbo": "max_tokens", "olmo": "max_tokens"} {
		complete(t, configure(t, provider.Config{Provider: "openai", Name: name, BaseURL: server.URL}), hello())
		sent := server.Requests()
		if body := string(sent[len(sent)-1].Body); !strings.Contains(body, `"`+want+`":100`) {
			t.Errorf("%s: sent %s", name, body)
		}
	}
}

func TestQuirksGetTheRequestAccepted(t *testing.T) {
	holds := func(part string) func(string) bool {
		return func(body string) bool { return strings.Contains(body, part) }
	}
	for _, c := range []struct {
		model, complaint string
		refuses          func(body string) bool
		then             string
	}{
		{"m", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", holds(`"max_tokens"`), `"max_completion_tokens":100`},
		{"gpt-5", "Unrecognized request argument: max_completion_tokens", holds("max_completion_tokens"), `"max_tokens":100`},
		{"m", "'temperature' does not support 0 with this model", holds("temperature"), `"stream":true`},
		{"m", "unknown field stream_options", holds("stream_options"), `"stream":true`},
		{"m", "streaming is not supported", holds(`"stream":true`), `"stream":false`},
		{"m", "this response_format is unavailable", holds("response_format"), `JSON Schema:\n{\"type\":\"integer\"}`},
		{"m", "Function tools with reasoning_effort are not supported", func(body string) bool { return !holds(`"none"`)(body) }, `"reasoning_effort":"none"`},
	} {
		server := modeltest.New(t, func(req modeltest.Request) modeltest.Reply {
			if c.refuses(string(req.Body)) {
				return modeltest.Error(http.StatusBadRequest, c.complaint)
			}
			return modeltest.Reply{Text: "7"}
		})
		m := configure(t, provider.Config{Provider: "openai", Name: c.model, BaseURL: server.URL})
		req := hello()
		req.Temperature, req.Schema, req.Tools = new(0.0), json.RawMessage(`{"type":"integer"}`), []effect.ToolDef{{Name: "a"}}
		_, fault := m.Complete(t.Context(), req)
		if fault == nil || fault.Quirk == "" || !strings.Contains(fault.Message, c.complaint) {
			t.Fatalf("%s: got %+v", c.complaint, fault)
		}
		req.Quirks = []string{fault.Quirk}
		if reply := complete(t, m, req); reply.Text != "7" || !holds(c.then)(string(server.Requests()[1].Body)) {
			t.Errorf("%s: got %q for %s", c.complaint, reply.Text, server.Requests()[1].Body)
		}
	}
}

func TestAQuirkIsSuggestedOnce(t *testing.T) {
	req := hello()
	req.Quirks = []string{otherTokenLimit}
	_, fault := connect(t, always(t, modeltest.Error(400, "max_tokens is unsupported")).URL).Complete(t.Context(), req)
	if fault == nil || fault.Quirk != "" || fault.Retryable {
		t.Fatalf("got %+v", fault)
	}
}

func TestSchemaRootIsWrappedAndUnwrapped(t *testing.T) {
	server := always(t, modeltest.Reply{Text: `{"value":[{"a":null}]}`})
	var streamed string
	req := hello()
	req.SchemaName, req.OnText = "list<Row>", func(d string) { streamed += d }
	req.Schema = json.RawMessage(`{"type":"array","items":{"$ref":"#/$defs/Row"},"$defs":{"Row":{"type":"object","properties":{"a":{"anyOf":[{"type":"string"},{"type":"null"}]}}}}}`)
	reply := complete(t, connect(t, server.URL), req)
	if reply.Text != `[{"a":null}]` || streamed != reply.Text || !server.Requests()[0].Strict {
		t.Fatalf("got %q, streamed %q, for %s", reply.Text, streamed, server.Requests()[0].Body)
	}
}

func TestWhatGoesBackIsValid(t *testing.T) {
	const oddName = "files.read/all"
	m := connect(t, always(t, raw(sse(
		calls(`{"index":0,"id":"same","function":{"name":"`+provider.SafeName(oddName)+`","arguments":{"a":1}}}`),
		calls(`{"index":1,"id":"same","function":{"name":"b","arguments":""}}`),
		calls(`{"index":2,"function":{"name":"no such tool","arguments":"{\"a\":"}}`),
		calls(`{"index":3,"function":{"arguments":"[1]"}}`),
		stop, done))).URL)
	req := hello()
	req.Tools = []effect.ToolDef{{Name: oddName}, {Name: "b"}}
	for range 3 { // the server refuses a history with repeated IDs, bad names or bad arguments
		reply := complete(t, m, req)
		var got []string
		for _, call := range reply.Calls {
			got = append(got, call.Name+" "+call.Args)
		}
		if !slices.Equal(got, []string{oddName + ` {"a":1}`, "b {}", `no such tool {"a":`, " [1]"}) {
			t.Fatalf("got %q", got)
		}
		req = answered(t, req, reply)
	}
	req.Messages[len(req.Messages)-2].CallID = "stray" // leaves one call unanswered, and one result uncalled
	complete(t, m, req)
}

func TestOpaqueDataReturnsOnlyToItsMaker(t *testing.T) {
	const signature = `{"google":{"thought_signature":"c2ln"}}`
	detail := func(fields string) string {
		return `{"choices":[{"delta":{"reasoning_content":"hm","reasoning_details":[{"type":"reasoning.text","index":0,` + fields + `}]}}]}`
	}
	maker := always(t, raw(sse(detail(`"text":"a"`), detail(`"text":"b"`), detail(`"signature":"s"`),
		calls(`{"id":"functions.a:0","function":{"name":"a","arguments":"{}"},"extra_content":`+signature+`}`), stop, done)))
	other := always(t, modeltest.Reply{Text: "ok"})
	req := answered(t, hello(), complete(t, connect(t, maker.URL), hello()))
	complete(t, connect(t, maker.URL), req)
	complete(t, connect(t, other.URL), req)
	for _, part := range []string{signature, `"reasoning_content":"hmhmhm"`, `[{"type":"reasoning.text","index":0,"text":"ab","signature":"s"}]`, "functions.a:0"} {
		if body := maker.Requests()[1].Body; !strings.Contains(string(body), part) {
			t.Errorf("its maker did not get %s in %s", part, body)
		}
		if strings.Contains(string(other.Requests()[0].Body), part) {
			t.Errorf("another server got %s", part)
		}
	}
}

func TestRedirects(t *testing.T) {
	elsewhere := always(t, modeltest.Reply{Text: "leaked"})
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/away/chat/completions":
			http.Redirect(w, r, elsewhere.URL+"/chat/completions", http.StatusTemporaryRedirect)
		case "/near/chat/completions":
			http.Redirect(w, r, "/here", http.StatusPermanentRedirect)
		default:
			body, _ := io.ReadAll(r.Body)
			_, _ = io.WriteString(w, sse(textChunk(fmt.Sprint(strings.Contains(string(body), "hello"))), stop))
		}
	})
	_, fault := connect(t, url+"/away").Complete(t.Context(), hello())
	if fault == nil || fault.Retryable || !strings.Contains(fault.Message, "redirect") || len(elsewhere.Requests()) > 0 {
		t.Errorf("got %+v", fault)
	}
	if got := complete(t, connect(t, url+"/near"), hello()).Text; got != "true" {
		t.Error("the body was lost in a redirect on the same server")
	}
}
