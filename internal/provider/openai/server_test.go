package openai

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// steered is a conversation of another model's, with a person's messages after results and after a blank reply.
func steered() provider.Request {
	req := hello()
	req.System = "Be brief."
	for _, m := range []effect.Message{
		{Role: effect.Assistant, Calls: []effect.Call{{ID: "call_Qm3x81LbT0aZ7c2Hh5vKpW9d", Name: "a"}, {ID: "toolu_2", Name: "a"}}},
		{Role: effect.Tool, CallID: "call_Qm3x81LbT0aZ7c2Hh5vKpW9d", Text: "1"}, {Role: effect.Tool, CallID: "toolu_2", Text: "2"},
		{Role: effect.User, Text: "hurry"}, {Role: effect.Assistant}, {Role: effect.User, Text: "well?"},
		{Role: effect.Assistant, Text: "Soon."}, {Role: effect.User, Text: "now"},
	} {
		req.Messages = append(req.Messages, provider.Message{Message: m})
	}
	return req
}

// demands has each server's objection to a message that follows another, or "" if it has none.
var demands = map[string]func(last, m message) string{
	"Mistral's IDs": func(_, m message) string {
		return objection(m.ToolCallID != "" && !mistralID.MatchString(m.ToolCallID), "Tool call id was x but must be a-z, A-Z, 0-9, with a length of 9.")
	},
	"Mistral's order": func(last, m message) string {
		return objection(last.Role == "tool" && m.Role == "user", "Unexpected role 'user' after role 'tool'")
	},
	"a chat template": func(last, m message) string {
		return objection(last.Role == m.Role && m.Role != "tool", "Conversation roles must alternate user/assistant/user/assistant/...")
	},
	"DeepSeek": func(_, m message) string {
		return objection(m.Role == "assistant" && m.Reasoning == "", "The `reasoning_content` in the thinking mode must be passed back to the API.")
	},
	"Gemini": func(_, m message) string {
		return objection(m.ToolCalls != nil && m.ToolCalls[0].Extra == nil, "Function call is missing a thought_signature in functionCall parts.")
	},
}

func objection(objects bool, words string) string {
	if objects {
		return words
	}
	return ""
}

func demanding(t *testing.T, demand func(last, m message) string) *modeltest.Server {
	return modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		var sent struct{ Messages []message }
		_ = json.Unmarshal(r.Body, &sent) // the server has read it
		for i, m := range sent.Messages[1:] {
			if m.Content == "" && m.ToolCalls == nil {
				return modeltest.Error(400, "Assistant message must have either content or tool_calls, but not none.")
			}
			if words := demand(sent.Messages[i], m); words != "" {
				return modeltest.Error(400, words)
			}
		}
		return modeltest.Reply{Text: "ok"}
	})
}

func TestAFallbackGetsAConversationThatItAccepts(t *testing.T) {
	for name, demand := range demands {
		t.Run(name, func(t *testing.T) {
			server, req := demanding(t, demand), steered()
			_, fault := connect(t, server.URL).Complete(t.Context(), req)
			if fault == nil || fault.Quirk == "" {
				t.Fatalf("got %+v", fault)
			}
			req.Quirks = []string{fault.Quirk}
			complete(t, connect(t, server.URL), req)
			if body := string(server.Requests()[1].Body); !strings.Contains(body, "hurry") || !strings.Contains(body, "well?") {
				t.Errorf("a message was lost: %s", body)
			}
		})
	}
	for name, cfg := range map[string]provider.Config{"Mistral's IDs": {Provider: "openai", Name: "mistral-large"}, "Gemini": {Provider: "gemini", Name: "m"}} {
		cfg.BaseURL = demanding(t, demands[name]).URL
		complete(t, configure(t, cfg), steered())
	}
}

func TestAnotherModelOfOneGatewayGetsNoSignatures(t *testing.T) {
	server := always(t, raw(sse(calls(`{"id":"c","function":{"name":"a","arguments":"{}"},"extra_content":{"sealed":1}}`), stop, done)))
	req := answered(t, hello(), complete(t, connect(t, server.URL), hello()))
	complete(t, configure(t, provider.Config{Provider: "openai", Name: "other", BaseURL: server.URL}), req)
	if body := string(server.Requests()[1].Body); strings.Contains(body, "sealed") {
		t.Errorf("sent %s", body)
	}
}

func TestAzureAddresses(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, sse(`{"id":"","choices":[],"prompt_filter_results":[]}`, textChunk(r.RequestURI), stop, done))
	})
	for path, want := range map[string]string{
		"/":                        "/openai/v1/chat/completions",
		"/openai":                  "/openai/v1/chat/completions",
		"/openai/v1/":              "/openai/v1/chat/completions",
		"/?api-version=2024-10-21": "/openai/deployments/mine/chat/completions?api-version=2024-10-21",
		"/openai/deployments/d/chat/completions?api-version=2024-10-21": "/openai/deployments/d/chat/completions?api-version=2024-10-21",
	} {
		m := configure(t, provider.Config{Provider: "azure", Name: "mine", APIKey: testKey, BaseURL: url + path})
		if got := complete(t, m, hello()).Text; got != want {
			t.Errorf("%s: got %s", path, got)
		}
	}
}

func TestOpenRouterCachesForClaudeOnly(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var sent struct {
			Messages []struct{ Content json.RawMessage }
		}
		_ = json.NewDecoder(r.Body).Decode(&sent) // then nothing is marked
		var marked []int
		for i, m := range sent.Messages {
			if strings.Contains(string(m.Content), `"cache_control":{"type":"ephemeral"}`) {
				marked = append(marked, i)
			}
		}
		_, _ = io.WriteString(w, sse(textChunk(fmt.Sprint(marked)), stop, done))
	})
	for name, want := range map[string]string{"anthropic/claude-haiku-4.5": "[0 6 8]", "openai/gpt-5": "[]"} {
		if got := complete(t, configure(t, provider.Config{Provider: "openrouter", Name: name, BaseURL: url}), steered()).Text; got != want {
			t.Errorf("%s: marked %s", name, got)
		}
	}
}

func TestOpenRoutersBillIsTheCost(t *testing.T) {
	price := policy.Price{Rates: policy.Rates{Input: policy.Dollar}}
	for _, c := range []struct{ provider, usage, want string }{
		{"openrouter", `"cost":0.129,"cost_details":{"upstream_inference_cost":0.129}`, "0.129"},
		{"openrouter", `"cost":1.5e-13`, "0.000000000001"},
		{"openrouter", `"cost":0.01,"is_byok":true,"cost_details":{"upstream_inference_cost":0.2}`, "0.21"},
		{"openrouter", `"cost":0.01,"is_byok":true`, "2.00"},
		{"openrouter", `"cost":{"total":-1}`, "2.00"},
		{"openai", `"cost":0.129`, "2.00"},
	} {
		server := always(t, raw(sse(textChunk("ok"), stop, `{"usage":{"prompt_tokens":2,"completion_tokens":1,`+c.usage+`}}`, done)))
		reply := complete(t, configure(t, provider.Config{Provider: c.provider, Name: "m", BaseURL: server.URL}), hello())
		if got := price.Cost(reply.Tokens).String(); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func piece(id, delta string) string {
	return `{"id":"` + id + `","choices":[{"delta":{` + delta + `}}]}`
}

func said(phase, text string) string {
	return fmt.Sprintf(`{"type":"message","id":"msg_%s","phase":%[1]q,"content":[{"type":"output_text","text":%q}]}`, phase, text)
}

func completed(items ...string) string {
	return `{"type":"response.completed","response":{"status":"completed","output":[` + strings.Join(items, ",") + `]}}`
}

func TestRepliesThatAreNotWhatTheySeemAreTriedAgain(t *testing.T) {
	const (
		opens   = `"role":"assistant","content":"a"`
		pays    = `"tool_calls":[{"index":0,"id":"c","function":{"name":"pay","arguments":"{}"}}]`
		created = `{"type":"response.created"}`
	)
	for name, c := range map[string]struct {
		events []string
		quirks []string
	}{
		"spliced text":        {events: []string{piece("1", opens), piece("2", opens), piece("2", `"content":"b"`), stop}},
		"a spliced call":      {events: []string{piece("1", pays), piece("2", pays), piece("2", ""), stop}},
		"an upstream's error": {events: []string{textChunk("half"), `{"choices":[{"delta":{},"finish_reason":"stop","native_finish_reason":"network_error"}]}`}},
		"a blank stop":        {events: []string{textChunk(""), stop}},
		"a spliced response":  {[]string{created, `{"type":"response.output_text.delta","delta":"a"}`, created, completed()}, []string{useResponses}},
		"only commentary":     {[]string{completed(said("commentary", "Let me look."))}, []string{useResponses}},
	} {
		req := hello()
		req.Quirks = c.quirks
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, sse(c.events...)) })
		if _, fault := connect(t, url).Complete(t.Context(), req); fault == nil || !fault.Retryable || !fault.MaybeBilled {
			t.Errorf("%s: got %+v", name, fault)
		}
	}
	everyChunkNew := always(t, raw(sse(piece("1", opens), piece("2", opens), piece("3", opens), stop)))
	if got := complete(t, connect(t, everyChunkNew.URL), hello()).Text; got != "aaa" {
		t.Errorf("with a new ID in each chunk: %q", got)
	}
}

func TestCommentaryIsNoPartOfTheAnswerButGoesBack(t *testing.T) {
	aside, answer := said("commentary", "Let me look."), said("final_answer", "Friday.")
	bodies := make(chan string, 2)
	m := connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
		_, _ = io.WriteString(w, sse(`{"type":"response.output_item.added","item":`+aside+`}`,
			`{"type":"response.output_text.delta","delta":"Let me look."}`, completed(aside, answer)))
	}))
	req, shown := hello(), ""
	req.Quirks, req.OnText = []string{useResponses}, func(delta string) { shown += delta }
	reply := complete(t, m, req)
	if reply.Text != "Friday." || shown != reply.Text {
		t.Errorf("got %q, and showed %q", reply.Text, shown)
	}
	complete(t, m, answered(t, req, reply))
	<-bodies
	if body := <-bodies; strings.Count(body, `"Let me look."`) != 1 || strings.Count(body, `"Friday."`) != 1 {
		t.Errorf("sent %s", body)
	}
}
