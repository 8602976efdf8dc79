package openai

import (
	"encoding/json"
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

func responding(t *testing.T, reply modeltest.Reply) *modeltest.Server {
	return modeltest.NewResponses(t, func(modeltest.Request) modeltest.Reply { return reply })
}

func viaResponses() provider.Request {
	req := hello()
	req.Quirks, req.Tools = []string{useResponses}, []effect.ToolDef{{Name: "a.b"}}
	return req
}

// adapt follows quirks as the machine does, until there is a reply.
func adapt(t *testing.T, m *model, req *provider.Request) provider.Reply {
	t.Helper()
	for {
		reply, fault := m.Complete(t.Context(), *req)
		if fault == nil {
			return reply
		}
		if fault.Quirk == "" || fault.Retryable || slices.Contains(req.Quirks, fault.Quirk) {
			t.Fatalf("got %+v after %q", fault, req.Quirks)
		}
		req.Quirks = append(req.Quirks, fault.Quirk)
	}
}

func TestModelsThatStartWithResponses(t *testing.T) {
	for name, want := range map[string][2]bool{ // without tools, and with
		"gpt-5-pro": {true, true}, "o3-pro-2025-06-10": {true, true}, "gpt-5.1-codex-max": {true, true}, "codex-mini-latest": {true, true},
		"gpt-5.6-sol": {false, true}, "gpt-5.10": {false, true}, "gpt-6-astra": {false, true},
		"gpt-5.5": {}, "gpt-5-mini": {}, "gpt-4o": {}, "gpt-35-turbo": {},
	} {
		own := configure(t, provider.Config{Provider: "openai", Name: name, APIKey: testKey})
		other := configure(t, provider.Config{Provider: "openai", Name: name, BaseURL: "http://127.0.0.1/v1"})
		withTools := provider.Request{Tools: []effect.ToolDef{{Name: "a"}}}
		if got := [2]bool{own.usesResponses(hello()), own.usesResponses(withTools)}; got != want || other.usesResponses(withTools) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAConversationThroughResponses(t *testing.T) {
	usage := policy.Tokens{Input: 10, Cached: 20, CacheWrite: 30, Output: 5}
	server := responding(t, modeltest.Reply{Text: "grüß dich", Usage: usage, Calls: []modeltest.Call{
		{ID: "same", Name: provider.SafeName("a.b"), Args: `{"n":1}`}, {ID: "same", Name: "no such", Args: `{"n":`},
	}})
	m, req := connect(t, server.URL), viaResponses()
	var deltas []string
	req.Quirks, req.System, req.Temperature, req.OnText = nil, "be brief", new(0.0), func(d string) { deltas = append(deltas, d) }
	reply := adapt(t, m, &req)
	if !slices.Equal(deltas, []string{"grüß", " dich"}) || reply.Text != "grüß dich" || reply.Tokens != usage || reply.Estimated ||
		len(reply.Calls) != 2 || reply.Calls[0] != (effect.Call{ID: "same", Name: "a.b", Args: `{"n":1}`}) {
		t.Fatalf("got %+v from %q", reply, deltas)
	}
	req = answered(t, req, reply)
	req.Messages[1].Text = "redacted"
	req = answered(t, req, complete(t, m, req))
	complete(t, m, req)
	last := server.Requests()[2]
	if strings.Count(string(last.Body), modeltest.SealedReasoning) != 2 || last.System() != "be brief" || last.Temperature == nil ||
		last.MaxTokens != 100 || last.Messages[2].Text != "redacted" || len(last.Messages) != 8 {
		t.Errorf("sent %s", last.Body)
	}

	other := responding(t, modeltest.Reply{Text: "ok"})
	complete(t, connect(t, other.URL), req)
	chat, _ := json.Marshal(m.newChat(req))
	for _, body := range [][]byte{other.Requests()[0].Body, chat} {
		if strings.Contains(string(body), "rs_") {
			t.Errorf("reasoning leaked into %s", body)
		}
	}
}

func TestChatsOpaqueDataStaysOutOfResponses(t *testing.T) {
	server := responding(t, modeltest.Reply{Text: "ok"})
	m := connect(t, server.URL)
	earlier := provider.NewReply(effect.ModelReply{Calls: []effect.Call{{ID: "x", Name: "a"}}}, provider.Opaque{Maker: m.config.Maker(), Data: `{"reasoning_content":"private"}`})
	complete(t, m, answered(t, viaResponses(), earlier))
	if body := string(server.Requests()[0].Body); strings.Contains(body, "private") {
		t.Errorf("sent %s", body)
	}
}

func TestPhasesGoBack(t *testing.T) {
	message := func(phase, text string) string {
		return `{"type":"response.output_item.done","item":{"type":"message","id":"m","phase":"` + phase + `","content":[{"type":"output_text","text":"` + text + `"}]}}`
	}
	server := responding(t, raw(sse(`{"type":"response.output_item.done","item":{"type":"reasoning","id":"rs"}}`,
		message("commentary", "é "), message("final_answer", "b"), `{"type":"response.completed","response":{"output":[]}}`)))
	m := connect(t, server.URL)
	complete(t, m, answered(t, viaResponses(), complete(t, m, viaResponses())))
	if body := string(server.Requests()[1].Body); !strings.Contains(body, `"é ","phase":"commentary"`) || !strings.Contains(body, `"b","phase":"final_answer"`) {
		t.Errorf("sent %s", body)
	}
}

func TestTypedResponses(t *testing.T) {
	for _, quirks := range [][]string{{useResponses}, {useResponses, noStream}} {
		server := responding(t, modeltest.Reply{Text: `{"value":7}`, NoUsage: true})
		req, shown := hello(), ""
		req.Quirks, req.MaxTokens, req.Schema, req.OnText = quirks, 5, json.RawMessage(`{"type":"integer"}`), func(d string) { shown += d }
		reply := complete(t, connect(t, server.URL), req)
		if reply.Text != "7" || shown != "7" || !reply.Estimated || reply.Tokens.Output == 0 || !server.Requests()[0].Strict {
			t.Errorf("%q: got %+v, shown as %q", quirks, reply, shown)
		}
	}
}

func TestIncompleteResponses(t *testing.T) {
	for _, c := range []struct {
		reply modeltest.Reply
		want  effect.Finish
	}{
		{modeltest.Reply{Text: "words", Finish: "length", Calls: []modeltest.Call{{Name: "a"}}}, effect.CutOff},
		{modeltest.Reply{Text: "words", Finish: "content_filter"}, effect.Refused},
		{modeltest.Reply{Refusal: "words"}, effect.Refused},
	} {
		m := connect(t, responding(t, c.reply).URL)
		reply := complete(t, m, viaResponses())
		if reply.Finish != c.want || reply.Text != "words" || len(reply.Calls) > 0 || reply.Estimated {
			t.Errorf("%+v: got %+v", c.reply, reply)
		}
		complete(t, m, answered(t, viaResponses(), reply))
	}
}

func TestFailedResponses(t *testing.T) {
	failed := func(code string) modeltest.Reply {
		return raw(sse(`{"type":"response.failed","response":{"status":"failed","error":{"code":"` + code + `","message":"why"}}}`))
	}
	passing := func(message string) effect.ModelFault {
		return effect.ModelFault{Message: message, Retryable: true, MaybeBilled: true}
	}
	for name, c := range map[string]struct {
		reply modeltest.Reply
		want  effect.ModelFault
	}{
		"cut":         {modeltest.Reply{Calls: []modeltest.Call{{Name: "a"}}, Cut: true}, passing("ended early")},
		"marker only": {raw(sse(`{"type":"response.output_text.delta","delta":"hi"}`, done)), passing("ended early")},
		"server":      {failed("server_error"), passing("why")},
		"no reason":   {raw(sse(`{"type":"response.failed","response":{}}`)), passing("failed")},
		"error event": {raw("event: error\n" + sse(`{"type":"error","code":"server_error","message":"why"}`)), passing("why")},
		"prompt":      {failed("invalid_prompt"), effect.ModelFault{Message: "why", MaybeBilled: true}},
		"quota":       {failed("insufficient_quota"), effect.ModelFault{Message: "why", MaybeBilled: true}},
		"overflow":    {failed("context_length_exceeded"), effect.ModelFault{Message: "why", Overflow: true}},
		"encryption":  {modeltest.Error(400, "The encrypted content could not be verified."), effect.ModelFault{Status: 400, Quirk: noEncryptedReasoning}},
	} {
		t.Run(name, func(t *testing.T) {
			_, fault := connect(t, responding(t, c.reply).URL).Complete(t.Context(), viaResponses())
			expectFault(t, fault, c.want)
		})
	}
}

func TestWithoutTheResponsesEndpointReasoningIsTurnedOff(t *testing.T) {
	const complaint = "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'."
	missing := modeltest.New(t, func(req modeltest.Request) modeltest.Reply {
		if strings.Contains(string(req.Body), `"reasoning_effort":"none"`) {
			return modeltest.Reply{Text: "ok"}
		}
		return modeltest.Error(http.StatusBadRequest, complaint)
	})
	translating := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), `"reasoning_effort":"none"`) {
			_, _ = io.WriteString(w, sse(textChunk("ok"), stop, done))
			return
		}
		http.Error(w, complaint, http.StatusBadRequest)
	})
	for _, url := range []string{missing.URL, translating} {
		req := viaResponses()
		req.Quirks = nil
		if reply := adapt(t, connect(t, url), &req); reply.Text != "ok" || !slices.Equal(req.Quirks, []string{useResponses, noReasoning}) {
			t.Errorf("got %q after %q", reply.Text, req.Quirks)
		}
	}
}
