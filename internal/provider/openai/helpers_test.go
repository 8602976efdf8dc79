package openai

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

const (
	testKey = "sk-test-key"
	stop    = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
	done    = "[DONE]"
)

func connect(t *testing.T, url string) *model {
	t.Helper()
	return configure(t, provider.Config{Provider: "openai", Name: "m", APIKey: testKey, BaseURL: url})
}

func configure(t *testing.T, cfg provider.Config) *model {
	t.Helper()
	p, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	return p.(*model)
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func always(t *testing.T, reply modeltest.Reply) *modeltest.Server {
	return modeltest.New(t, func(modeltest.Request) modeltest.Reply { return reply })
}

func raw(body string) modeltest.Reply { return modeltest.Reply{Status: http.StatusOK, Body: body} }

func sse(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

func textChunk(content string) string { return `{"choices":[{"delta":{"content":"` + content + `"}}]}` }

func calls(deltas string) string { return `{"choices":[{"delta":{"tool_calls":[` + deltas + `]}}]}` }

func hello() provider.Request {
	return provider.Request{MaxTokens: 100, Messages: []provider.Message{{Message: effect.Message{Role: effect.User, Text: "hello"}}}}
}

func complete(t *testing.T, m *model, req provider.Request) provider.Reply {
	t.Helper()
	reply, fault := m.Complete(t.Context(), req)
	if fault != nil {
		t.Fatalf("fault: %+v", fault)
	}
	return reply
}

// answered continues a conversation with a reply, as it comes back from storage, and an empty result for each call.
func answered(t *testing.T, req provider.Request, reply provider.Reply) provider.Request {
	t.Helper()
	var stored provider.Message
	data, err := json.Marshal(reply.Message)
	if err != nil || json.Unmarshal(data, &stored) != nil {
		t.Fatalf("cannot store %+v", reply.Message)
	}
	req.Messages = append(req.Messages, stored)
	for _, call := range reply.Calls {
		req.Messages = append(req.Messages, provider.Message{Message: effect.Message{Role: effect.Tool, CallID: call.ID}})
	}
	return req
}
