package activities

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.temporal.io/sdk/worker"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

// withServer gives a worker whose model is served on loopback, with env.T_TOKEN as its key.
func withServer(t *testing.T, handle http.HandlerFunc) *harness {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	agent := desk()
	agent.Models = []ir.Model{{Provider: "openai", Name: value.Str("local"), APIKey: value.Env("T_TOKEN"), BaseURL: value.Str(server.URL + "/v1")}}
	return newHarness(t, agent)
}

func sendText(w http.ResponseWriter, pieces ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, piece := range pieces {
		_, _ = fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\n\n", piece)
	}
	_ = http.NewResponseController(w).Flush()
}

func sendReply(w http.ResponseWriter, pieces ...string) {
	sendText(w, pieces...)
	_, _ = io.WriteString(w, "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n")
}

func ask(transcript, text string) effect.Effect {
	return effect.Effect{Model: &effect.ModelCall{
		Transcript: transcript, System: "Be brief.", Messages: []effect.Message{{Role: effect.User, Text: text}}, Keep: true, MaxTokens: 100,
	}}
}

func TestConversationContinuesOnAnotherWorkerWithoutSecrets(t *testing.T) {
	requests := make(chan string, 2)
	h := withServer(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- string(body)
		key := r.Header.Get("Authorization")
		sendReply(w, key[:12], key[12:], " tok")
	})
	var shown strings.Builder
	h.cfg.OnText = func(_ string, _ int, delta string) { shown.WriteString(delta) }
	const want = "Bearer «T_TOKEN» tok"

	first := h.do(ask("", "one"))
	if first.Reply == nil || first.Reply.Text != want || shown.String() != want {
		t.Fatalf("reply %+v, fault %+v, shown %q", first.Reply, first.Fault, shown.String())
	}
	stored, err := h.cfg.Store.Blob(t.Context(), first.Reply.Transcript)
	if err != nil || strings.Contains(string(stored), token) {
		t.Errorf("stored %s, %v", stored, err)
	}
	h.do(ask(first.Reply.Transcript, "two"))
	<-requests
	second := <-requests
	for _, text := range []string{"Be brief.", `"one"`, want, `"two"`} {
		if strings.Count(second, text) != 1 {
			t.Errorf("want %s once in %s", text, second)
		}
	}
}

func TestMissingKeyIsNamed(t *testing.T) {
	h := withServer(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	t.Setenv("T_TOKEN", "")
	if f := h.do(ask("", "hi")).Fault; f == nil || f.Retryable || !strings.Contains(f.Message, "T_TOKEN") || !strings.Contains(f.Message, "any value") {
		t.Errorf("fault = %+v", f)
	}
}

func TestReplySurvivesTheStore(t *testing.T) {
	var h *harness
	h = withServer(t, func(w http.ResponseWriter, _ *http.Request) {
		_ = h.cfg.Store.Close()
		sendReply(w, "paid for")
	})
	if reply := h.do(ask("", "hi")).Reply; reply == nil || reply.Text != "paid for" || reply.Transcript != "" {
		t.Errorf("reply = %+v", reply)
	}
	if f := h.do(ask("", "hi")).Fault; f == nil || !f.Retryable || f.MaybeBilled {
		t.Errorf("with the store gone beforehand, fault = %+v", f)
	}
}

func TestStoppingWorkerGivesNoPartialReply(t *testing.T) {
	h := withServer(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		sendText(w, "half a")
		<-r.Context().Done()
	})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	h.cfg.OnText = func(string, int, string) { stop() }
	result, err := h.tryOn(h.worker().SetWorkerOptions(worker.Options{BackgroundActivityContext: ctx}), ask("", "hi"))
	if f := result.Fault; err != nil || result.Reply != nil || f == nil || !f.Retryable || !f.MaybeBilled {
		t.Errorf("reply %+v, fault %+v, error %v", result.Reply, f, err)
	}
}
