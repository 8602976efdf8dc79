package modeltest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
)

// NeedsResponses is how a server from NewResponses refuses chat completions.
const NeedsResponses = "This model is only supported in v1/responses and not in v1/chat/completions."

// NewResponses is New for a model that only the Responses API serves. It stores
// nothing, and each reply starts with reasoning that must come back unchanged.
func NewResponses(t testing.TB, answer func(Request) Reply) *Server {
	t.Helper()
	return start(t, answer, func(s *Server, mux *http.ServeMux) {
		mux.HandleFunc("POST /v1/chat/completions", func(w http.ResponseWriter, _ *http.Request) {
			Error(http.StatusNotFound, NeedsResponses).writeRaw(w)
		})
		mux.HandleFunc("POST /v1/responses", func(w http.ResponseWriter, r *http.Request) {
			s.serveAPI(w, r, parseResponsesRequest, Reply.writeResponse)
		})
	})
}

// SealedReasoning begins all encrypted reasoning from a server of NewResponses.
const SealedReasoning = "sealed-"

type responseItem struct {
	Type      string          `json:"type"`
	ID        string          `json:"id,omitempty"`
	Role      string          `json:"role,omitempty"`
	Content   json.RawMessage `json:"content,omitempty"`
	Summary   json.RawMessage `json:"summary,omitempty"`
	Encrypted string          `json:"encrypted_content,omitempty"`
	CallID    string          `json:"call_id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments string          `json:"arguments,omitempty"`
	Output    *string         `json:"output,omitempty"`
}

type responsePart struct {
	Type    string `json:"type"`
	Text    string `json:"text,omitempty"`
	Refusal string `json:"refusal,omitempty"`
}

type wireResponse struct {
	Object     string            `json:"object"`
	Status     string            `json:"status"`
	Output     []responseItem    `json:"output"`
	Incomplete map[string]string `json:"incomplete_details"`
	Usage      *responseUsage    `json:"usage"`
}

type responseUsage struct {
	Input   int64            `json:"input_tokens"`
	Output  int64            `json:"output_tokens"`
	Details map[string]int64 `json:"input_tokens_details"`
}

type responseEvent struct {
	Type     string        `json:"type"`
	Index    int           `json:"output_index"`
	Delta    string        `json:"delta,omitempty"`
	Item     *responseItem `json:"item,omitempty"`
	Response *wireResponse `json:"response,omitempty"`
}

func (r Reply) response(req Request) wireResponse {
	reasoning := responseItem{Type: "reasoning", ID: fmt.Sprint("rs_", req.Index), Summary: json.RawMessage("[]")}
	if req.wantsReasoning {
		reasoning.Encrypted = SealedReasoning + reasoning.ID
	}
	out := wireResponse{Object: "response", Status: "completed", Output: []responseItem{reasoning}}
	if r.Text != "" || r.Refusal != "" {
		part := responsePart{Type: "output_text", Text: r.Text}
		if r.Refusal != "" {
			part = responsePart{Type: "refusal", Refusal: r.Refusal}
		}
		content, _ := json.Marshal([]responsePart{part}) // strings always encode
		out.Output = append(out.Output, responseItem{Type: "message", ID: fmt.Sprint("msg_", req.Index), Role: "assistant", Content: content})
	}
	for i, call := range r.Calls {
		id := fmt.Sprintf("fc_%d_%d", req.Index, i)
		out.Output = append(out.Output, responseItem{Type: "function_call", ID: id, CallID: call.ID, Name: call.Name, Arguments: call.Args})
	}
	if reason := map[string]string{"length": "max_output_tokens", "content_filter": "content_filter"}[r.Finish]; reason != "" {
		out.Status, out.Incomplete = "incomplete", map[string]string{"reason": reason}
	}
	if !r.NoUsage {
		out.Usage = &responseUsage{r.Usage.Prompt(), r.Usage.Output, map[string]int64{"cached_tokens": r.Usage.Cached, "cache_write_tokens": r.Usage.CacheWrite}}
	}
	return out
}

func (r Reply) writeResponse(w http.ResponseWriter, req Request) {
	response := r.response(req)
	if !req.stream {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(response)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	// Failed writes mean that the client has left, which tests bring about on purpose.
	send := func(event responseEvent) {
		data, _ := json.Marshal(event)
		_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event.Type, data)
		_ = http.NewResponseController(w).Flush()
	}
	send(responseEvent{Type: "response.created", Response: &wireResponse{Object: "response", Status: "in_progress"}})
	for i, item := range response.Output {
		send(responseEvent{Type: "response.output_item.added", Index: i, Item: &responseItem{Type: item.Type, ID: item.ID, CallID: item.CallID, Name: item.Name}})
		kind, written := "response.function_call_arguments.delta", item.Arguments
		if item.Type == "message" && r.Refusal != "" {
			kind, written = "response.refusal.delta", r.Refusal
		} else if item.Type == "message" {
			kind, written = "response.output_text.delta", r.Text
		}
		for _, piece := range halves(written) {
			send(responseEvent{Type: kind, Index: i, Delta: piece})
		}
		send(responseEvent{Type: "response.output_item.done", Index: i, Item: &item})
	}
	if !r.Cut {
		send(responseEvent{Type: "response." + response.Status, Response: &response})
	}
}
