package activities

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/store"
)

func recallFor(goal string) effect.Effect {
	return effect.Effect{Context: &effect.Context{Goal: goal, Egress: effect.Egress{Local: true}}}
}

func wantPassages(t *testing.T, result effect.Result, want ...string) {
	t.Helper()
	if result.Error != nil {
		t.Fatal(result.Error)
	}
	if got := result.Context.Passages; !slices.Equal(got, want) {
		t.Errorf("passages = %.200q, want %q", got, want)
	}
}

// embeddingServer places a text by whether it is about money, and keeps what it is sent.
type embeddingServer struct {
	sync.Mutex
	inputs   []string
	requests int
	faults   []string // the first answers, each a status and a body
}

func (s *embeddingServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Lock()
	defer s.Unlock()
	var request struct {
		Model string
		Input []string
	}
	if s.requests++; s.requests <= len(s.faults) {
		var status int
		_, _ = fmt.Sscan(s.faults[s.requests-1], &status)
		http.Error(w, s.faults[s.requests-1][4:], status)
		return
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || request.Model == "" || slices.Contains(request.Input, "") || r.Header.Get("Authorization") != "Bearer key" {
		http.Error(w, "bad request", http.StatusBadRequest)
		return
	}
	s.inputs = append(s.inputs, request.Input...)
	var vectors, items []string
	for i, text := range request.Input {
		vector := "[0, 9]"
		if strings.Contains(text, "Refund") || strings.Contains(text, "money") {
			vector = "[2, 1]"
		}
		vectors, items = append(vectors, vector), slices.Insert(items, 0, fmt.Sprintf(`{"index": %d, "embedding": %s}`, i, vector))
	}
	switch r.URL.Path {
	case "/v1/embeddings":
		fmt.Fprintf(w, `{"data": [%s]}`, strings.Join(items, ","))
	case "/api/embed":
		fmt.Fprintf(w, `{"embeddings": [%s]}`, strings.Join(vectors, ","))
	default:
		http.NotFound(w, r)
	}
}

func embeddingAgent(t *testing.T, provider string, s *embeddingServer) ir.Agent {
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	agent := desk()
	agent.Memory.TopK = 1
	agent.Memory.Embeddings = &ir.Model{Provider: provider, APIKey: value.Str("key"), BaseURL: value.Str(server.URL + "/v1")}
	agent.Knowledge = []ir.Knowledge{{Text: "We open at nine."}, {File: "terms.md", Text: "Refunds need " + token}}
	return agent
}

func TestNothingIsEmbeddedTwice(t *testing.T) {
	for _, provider := range []string{"openai", "ollama"} {
		server := new(embeddingServer)
		agent := embeddingAgent(t, provider, server)
		for i := range 100 {
			agent.Knowledge = append(agent.Knowledge, ir.Knowledge{Text: fmt.Sprint("Aisle ", i%70)})
		}
		h := newHarness(t, agent)
		for range 2 {
			wantPassages(t, h.do(recallFor("money back "+token)), "Refunds need «T_TOKEN»")
		}
		if len(server.inputs) != 73 || server.requests != 3 || strings.Contains(fmt.Sprint(server.inputs), token) {
			t.Errorf("%s got %d requests with %q", provider, server.requests, server.inputs)
		}

		agent.Knowledge[0].Text = "We open at ten."
		var err error
		h.run.Program, err = h.cfg.Store.PutProgram(t.Context(), encode(t, agent))
		must(t, err)
		wantPassages(t, h.do(recallFor("")), "We open at ten.")
		wantPassages(t, h.do(recallFor("when?")), "We open at ten.")
		if got := server.inputs[73:]; !slices.Equal(got, []string{"We open at ten.", "when?"}) {
			t.Errorf("after an edit, %s got %q", provider, got)
		}
	}
}

func TestEmbeddingFaults(t *testing.T) {
	for _, c := range []struct {
		faults []string
		want   string
	}{
		{[]string{"429 slow down", `200 {"error": {"message": "overloaded"}}`}, ""},
		{[]string{"503 a", "503 b", "503 c", "503 d"}, "d (tried 4 times)"},
		{[]string{`401 {"error": {"message": "bad key"}}`}, "bad key (check OPENAI_API_KEY"},
		{[]string{"429 try again in 20m"}, "asked to wait 20m"},
		{[]string{"200 <html>"}, "not one embedding for each input"},
		{[]string{`200 {"data": [{"embedding": [1]}]}`}, "not one embedding for each input"},
	} {
		server := &embeddingServer{faults: c.faults}
		result := newHarness(t, embeddingAgent(t, "openai", server)).do(recallFor("money"))
		if c.want == "" {
			wantPassages(t, result, "Refunds need «T_TOKEN»")
			continue
		}
		if wantFailure(t, result.Error, "provider", c.want); server.requests != len(c.faults) {
			t.Errorf("%q took %d requests", c.faults, server.requests)
		}
	}
}

func TestEmbeddingsKeepToTheWorkersVariables(t *testing.T) {
	server := new(embeddingServer)
	agent := embeddingAgent(t, "openai", server)
	agent.Memory.Embeddings.APIKey = value.Env("T_TOKEN")
	h := newHarness(t, agent)
	h.cfg.AllowEnv = func(string) bool { return false }
	if wantFailure(t, h.do(recallFor("money")).Error, "provider", "T_TOKEN"); server.requests != 0 {
		t.Error("a request was sent")
	}
}

func TestKnowledgeURLs(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprint(w, "<html><body><p>Refunds take five days.</p></body></html>")
	}))
	defer site.Close()
	agent := desk()
	agent.Memory.TopK, agent.Knowledge = 5, []ir.Knowledge{{Text: "We open at nine."}, {URL: site.URL}}
	h := newHarness(t, agent)
	wantPassages(t, h.do(recallFor("refund")), "Refunds take five days.")
	wantFailure(t, h.do(recallAll).Error, "policy", "knowledge url")
	h.cfg.Ceiling.NoLocalHTTP = true
	wantFailure(t, h.do(recallFor("refund")).Error, "policy", "knowledge url")

	agent.Knowledge[1].URL += "/gone"
	wantFailure(t, newHarness(t, agent).do(recallFor("refund")).Error, "http", "404")
}

func TestSemanticRecallFindsWhatThePromptLacks(t *testing.T) {
	for _, semantic := range []bool{true, false} {
		agent := desk()
		agent.Memory.Semantic, agent.Memory.TopK = semantic, 5
		h := newHarness(t, agent)
		for i, said := range [][2]string{{"s", "my cat is Tom"}, {"other", "my cat is Felix"}, {"s", "hello"}, {"s", "cat food"}} {
			h.run.Session, h.run.Key = said[0], fmt.Sprint("run-a-", i)
			h.do(effect.Effect{Step: i, Commit: &effect.Commit{Exchanges: []effect.Exchange{{Memory: "Desk", Goal: said[1], Answer: "noted"}}}})
		}
		scope := store.Scope{Memory: "Desk", Session: "s"}
		for i := range 8 {
			must(t, h.cfg.Store.Remember(t.Context(), scope, fmt.Sprint("filler", i), strings.Repeat("x", maxPromptFact)))
		}
		must(t, h.cfg.Store.Remember(t.Context(), scope, "a cat", "shown"))
		must(t, h.cfg.Store.Remember(t.Context(), scope, "vet", "cat clinic"))

		result := h.do(recallFor("cat"))
		if len(result.Context.Conversation) != 4 {
			t.Errorf("the window is %+v", result.Context.Conversation)
		}
		var want []string
		if semantic {
			want = []string{"A remembered fact: vet: cat clinic", "Earlier in this conversation:\nUser: my cat is Tom\n\nAssistant: noted"}
		}
		wantPassages(t, result, want...)
	}
}
