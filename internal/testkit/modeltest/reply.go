package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/policy"
)

const bytesPerToken = 4

// Reply is what the server answers.
type Reply struct {
	Text    string
	Calls   []Call
	Refusal string
	Finish  string // the finish_reason; by default stop, or tool_calls
	// Usage is reported and billed. By default it is a token for every four
	// bytes each way, with the output kept within the request's limit.
	Usage   policy.Tokens
	NoUsage bool // billed, but not reported
	Cut     bool // the stream ends after the text and calls, without finishing

	// A Status, 200 too, makes the reply raw: these are sent as they are, and the rest is ignored.
	Status int
	Header http.Header
	Body   string
}

// Error is a raw reply with an error body of OpenAI's shape.
func Error(status int, message string) Reply {
	quoted, _ := json.Marshal(message) // a string always encodes
	return Reply{
		Status: status,
		Header: http.Header{"Content-Type": {"application/json"}},
		Body:   fmt.Sprintf(`{"error":{"message":%s,"param":null,"code":null}}`, quoted),
	}
}

func (r Reply) withDefaults(req Request, earlierCalls int) Reply {
	written := len(r.Text) + len(r.Refusal)
	r.Calls = slices.Clone(r.Calls)
	for i := range r.Calls {
		call := &r.Calls[i]
		call.ID = cmp.Or(call.ID, fmt.Sprintf("call_%d", earlierCalls+i+1))
		call.Args = cmp.Or(call.Args, "{}")
		written += len(call.Name) + len(call.Args)
		r.Finish = cmp.Or(r.Finish, "tool_calls")
	}
	r.Finish = cmp.Or(r.Finish, "stop")
	if r.Usage == (policy.Tokens{}) {
		r.Usage = policy.Tokens{Input: int64(req.Size/bytesPerToken + 1), Output: int64(written/bytesPerToken + 1)}
		if req.MaxTokens > 0 {
			r.Usage.Output = min(r.Usage.Output, int64(req.MaxTokens))
		}
	}
	return r
}

func (r Reply) writeRaw(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(r.Status)
	_, _ = io.WriteString(w, r.Body) // the client may have left
}

type wireReply struct {
	Choices []wireChoice `json:"choices"`
	Usage   *wireUsage   `json:"usage,omitempty"`
}

type wireChoice struct {
	Index   int          `json:"index"`
	Delta   *wireMessage `json:"delta,omitempty"`
	Message *wireMessage `json:"message,omitempty"`
	Finish  *string      `json:"finish_reason"`
}

type wireMessage struct {
	Role    string     `json:"role,omitempty"`
	Content string     `json:"content,omitempty"`
	Refusal string     `json:"refusal,omitempty"`
	Calls   []wireCall `json:"tool_calls,omitempty"`
}

type wireUsage struct {
	Prompt     int64 `json:"prompt_tokens"`
	Completion int64 `json:"completion_tokens"`
	Total      int64 `json:"total_tokens"`
	Details    struct {
		Cached     int64 `json:"cached_tokens"`
		CacheWrite int64 `json:"cache_write_tokens,omitempty"`
	} `json:"prompt_tokens_details"`
}

func (r Reply) usage() *wireUsage {
	if r.NoUsage {
		return nil
	}
	u := wireUsage{Prompt: r.Usage.Prompt(), Completion: r.Usage.Output, Total: r.Usage.Prompt() + r.Usage.Output}
	u.Details.Cached, u.Details.CacheWrite = r.Usage.Cached, r.Usage.CacheWrite
	return &u
}

func (r Reply) write(w http.ResponseWriter, req Request) {
	if req.stream {
		r.writeStream(w, req.wantsUsage)
		return
	}
	message := wireMessage{Role: "assistant", Content: r.Text, Refusal: r.Refusal}
	for i, call := range r.Calls {
		message.Calls = append(message.Calls, wireCall{i, call.ID, "function", wireFunction{call.Name, call.Args}})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(wireReply{[]wireChoice{{Message: &message, Finish: &r.Finish}}, r.usage()})
}

func (r Reply) writeStream(w http.ResponseWriter, wantsUsage bool) {
	w.Header().Set("Content-Type", "text/event-stream")
	// Failed writes mean that the client has left, which tests bring about on purpose.
	send := func(chunk wireReply) {
		data, _ := json.Marshal(chunk)
		_, _ = fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush()
	}
	delta := func(m wireMessage) { send(wireReply{Choices: []wireChoice{{Delta: &m}}}) }

	delta(wireMessage{Role: "assistant", Refusal: r.Refusal})
	for _, piece := range halves(r.Text) {
		delta(wireMessage{Content: piece})
	}
	for i, call := range r.Calls {
		delta(wireMessage{Calls: []wireCall{{i, call.ID, "function", wireFunction{Name: call.Name}}}})
		for _, piece := range halves(call.Args) {
			delta(wireMessage{Calls: []wireCall{{Index: i, Function: wireFunction{Arguments: piece}}}})
		}
	}
	if r.Cut {
		return
	}
	send(wireReply{Choices: []wireChoice{{Delta: &wireMessage{}, Finish: &r.Finish}}})
	if usage := r.usage(); usage != nil && wantsUsage {
		send(wireReply{Choices: []wireChoice{}, Usage: usage})
	}
	_, _ = io.WriteString(w, "data: [DONE]\n\n")
}

// halves splits text between two characters, so that clients must join pieces.
func halves(text string) []string {
	characters := strings.Split(text, "")
	middle := len(characters) / 2
	pieces := []string{strings.Join(characters[:middle], ""), strings.Join(characters[middle:], "")}
	return slices.DeleteFunc(pieces, func(piece string) bool { return piece == "" })
}
