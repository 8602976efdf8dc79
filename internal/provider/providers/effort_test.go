package providers

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/provider"
)

func TestEffortIsSentInEachProvidersTermsUntilItIsRefused(t *testing.T) {
	for _, c := range []struct {
		provider, name string
		effort         ir.Effort
		quirks         []string
		want           string
	}{
		{"openai", "o3", ir.HighEffort, nil, `reasoning_effort="high"`},
		{"openai", "o3", ir.LowEffort, []string{"use_responses"}, `reasoning={"effort":"low"}`},
		{"groq", "openai/gpt-oss-20b", ir.LowEffort, []string{"no_effort_max"}, `reasoning_effort="low"`},
		{"openrouter", "openai/o3", ir.LowEffort, nil, `reasoning={"effort":"low"}`},
		{"anthropic", "claude-opus-4-6", ir.MinimalEffort, nil, `thinking={"type":"adaptive"}output_config={"effort":"low"}`},
		{"anthropic", "claude-opus-5", ir.NoEffort, nil, `thinking={"type":"disabled"}`},
		{"anthropic", "claude-haiku-4-5-20251001", ir.HighEffort, nil, `thinking={"type":"enabled","budget_tokens":5904}`},
	} {
		bodies := make(chan []byte, 1)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			bodies <- body
			http.Error(w, `{"error": {"message": "this model does not support that effort"}}`, http.StatusBadRequest)
		}))
		t.Cleanup(server.Close)
		model, err := New(provider.Config{Provider: c.provider, Name: c.name, APIKey: "key", BaseURL: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		request := provider.Request{MaxTokens: 10_000, Effort: c.effort, Quirks: c.quirks}
		for _, want := range []string{c.want, ""} {
			_, fault := model.Complete(t.Context(), request)
			if got := effortIn(t, <-bodies); got != want || (fault.Quirk == "") != (want == "") {
				t.Errorf("%s/%s was sent %s, want %s; the fault is %+v", c.provider, c.name, got, want, fault)
			}
			request.Quirks = append(request.Quirks, fault.Quirk)
		}
	}
}

func effortIn(t *testing.T, body []byte) string {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(body, &fields); err != nil {
		t.Fatal(err)
	}
	var found strings.Builder
	for _, key := range []string{"reasoning_effort", "reasoning", "thinking", "output_config"} {
		if fields[key] != nil {
			found.WriteString(key + "=" + string(fields[key]))
		}
	}
	return found.String()
}
