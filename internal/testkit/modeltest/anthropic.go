package modeltest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/provider/dialect"
)

const maxBreakpoints = 4

var validToolUseID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

// NewAnthropic is New for Anthropic's Messages API. Its URL has no /v1, and it always streams.
func NewAnthropic(t testing.TB, answer func(Request) Reply) *Server {
	t.Helper()
	server := start(t, answer, func(s *Server, mux *http.ServeMux) {
		mux.HandleFunc("POST /v1/messages", func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Anthropic-Version") == "" {
				AnthropicError(http.StatusBadRequest, "invalid_request_error", "anthropic-version is required").writeRaw(w)
				return
			}
			s.serveAPI(w, r, parseAnthropic, Reply.writeAnthropic)
		})
	})
	server.URL = strings.TrimSuffix(server.URL, "/v1")
	return server
}

// AnthropicError is a raw reply with an error body of Anthropic's shape.
func AnthropicError(status int, kind, message string) Reply {
	return Reply{
		Status: status,
		Header: http.Header{"Content-Type": {"application/json"}},
		Body:   fmt.Sprintf(`{"type":"error","error":{"type":%s,"message":%s}}`, dialect.Quote(kind), dialect.Quote(message)),
	}
}

type anthropicRequest struct {
	Model       string           `json:"model"`
	MaxTokens   int              `json:"max_tokens"`
	Stream      bool             `json:"stream"`
	Temperature *float64         `json:"temperature"`
	System      []anthropicBlock `json:"system"`
	Messages    []struct {
		Role    string           `json:"role"`
		Content []anthropicBlock `json:"content"`
	} `json:"messages"`
	Tools []struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Schema      json.RawMessage `json:"input_schema"`
		Cache       json.RawMessage `json:"cache_control"`
	} `json:"tools"`
	Output struct {
		Format struct {
			Type   string          `json:"type"`
			Schema json.RawMessage `json:"schema"`
		} `json:"format"`
	} `json:"output_config"`
}

type anthropicBlock struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Input     json.RawMessage `json:"input"`
	CallID    string          `json:"tool_use_id"`
	Content   string          `json:"content"`
	IsError   bool            `json:"is_error"`
	Thinking  *string         `json:"thinking"`
	Signature string          `json:"signature"`
	Data      string          `json:"data"`
	Cache     json.RawMessage `json:"cache_control"`
}

// parseAnthropic reads a request to the Messages API as chat messages. Unknown
// fields are refused, and so is tool_choice, which newer models refuse when it forces a tool.
func parseAnthropic(body []byte) (Request, error) {
	var wire anthropicRequest
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&wire); err != nil {
		return Request{}, fmt.Errorf("the body is not a request for a message: %w", err)
	}
	req := Request{
		Body: body, Size: len(body), Model: wire.Model, MaxTokens: wire.MaxTokens, Temperature: wire.Temperature,
		Schema: wire.Output.Format.Schema, Strict: wire.Output.Format.Schema != nil, stream: wire.Stream,
	}
	problems := []error{wire.check(), checkAnthropicFormat(req.Schema)}
	for _, tool := range wire.Tools {
		root, _ := dialect.Parse(tool.Schema)
		if !validName.MatchString(tool.Name) || req.Offers(tool.Name) || root.Text("type") != "object" ||
			root.Get("anyOf") != nil || root.Get("oneOf") != nil || root.Get("allOf") != nil {
			problems = append(problems, fmt.Errorf("the tool %q needs a valid, unique name and a plain object for its input", tool.Name))
		}
		req.Tools = append(req.Tools, Tool{Name: tool.Name, Description: tool.Description, Schema: tool.Schema})
	}
	for _, b := range wire.System {
		problems = append(problems, b.check("system"))
		req.Messages = append(req.Messages, Message{Role: "system", Text: b.Text})
	}
	for _, m := range wire.Messages {
		said := Message{Role: m.Role}
		for _, b := range m.Content {
			problems = append(problems, b.check(m.Role))
			switch said.Text += b.Text; b.Type {
			case "tool_use":
				said.Calls = append(said.Calls, Call{ID: b.ID, Name: b.Name, Args: string(b.Input)})
			case "tool_result":
				if said.Text != "" {
					problems = append(problems, errors.New("tool_result blocks must come first in their message"))
				}
				req.Messages = append(req.Messages, Message{Role: "tool", CallID: b.CallID, Text: b.Content})
			}
		}
		if said.Text != "" || len(said.Calls) > 0 {
			req.Messages = append(req.Messages, said)
		}
	}
	return req, errors.Join(append(problems, checkPairing(req.Messages))...)
}

func (r anthropicRequest) check() error {
	switch {
	case r.Model == "" || r.MaxTokens < 1:
		return errors.New("model and max_tokens are required")
	case r.Temperature != nil && (*r.Temperature < 0 || *r.Temperature > 1):
		return errors.New("temperature: range: 0..1")
	case len(r.Messages)%2 == 0:
		return errors.New("the conversation must end with a user message")
	case r.Output.Format.Schema != nil && r.Output.Format.Type != "json_schema":
		return errors.New("output_config.format.type must be json_schema")
	}
	blocks := slices.Clone(r.System)
	for i, m := range r.Messages {
		if m.Role != []string{"user", "assistant"}[i%2] || len(m.Content) == 0 {
			return fmt.Errorf("messages.%d: roles must alternate, and content must not be empty", i)
		}
		blocks = append(blocks, m.Content...)
	}
	for _, tool := range r.Tools {
		blocks = append(blocks, anthropicBlock{Cache: tool.Cache})
	}
	if len(slices.DeleteFunc(blocks, func(b anthropicBlock) bool { return b.Cache == nil })) > maxBreakpoints {
		return fmt.Errorf("at most %d blocks may be marked for the cache", maxBreakpoints)
	}
	return nil
}

func (b anthropicBlock) check(role string) error {
	valid := false
	switch b.Type {
	case "text":
		valid = strings.TrimSpace(b.Text) != ""
	case "tool_use":
		valid = role == "assistant" && validToolUseID.MatchString(b.ID)
	case "tool_result":
		valid = role == "user" && (!b.IsError || b.Content != "")
	case "thinking":
		valid = role == "assistant" && b.Thinking != nil && b.Signature != "" && b.Cache == nil
	case "redacted_thinking":
		valid = role == "assistant" && b.Data != "" && b.Cache == nil
	}
	if !valid {
		return fmt.Errorf("a %q block of the %s is empty, malformed or misplaced", b.Type, role)
	}
	return nil
}

func checkAnthropicFormat(raw json.RawMessage) error {
	if raw == nil {
		return nil
	}
	root, _ := dialect.Parse(raw)
	var walk func(raw json.RawMessage, inside []string) error
	walk = func(raw json.RawMessage, inside []string) error {
		s, _ := dialect.Parse(raw)
		if ref := s.Text("$ref"); ref == "#" || slices.Contains(inside, ref) {
			return errors.New("output_config.format.schema: it must not refer to itself")
		} else if ref != "" {
			return walk(root.Object("$defs").Get(strings.TrimPrefix(ref, "#/$defs/")), append(inside, ref))
		}
		switch {
		case s.Get("type") == nil && s.Get("anyOf") == nil:
			return errors.New("output_config.format.schema: every part needs a type")
		case slices.Contains(s.Strings("type"), "object") && string(s.Get("additionalProperties")) != "false":
			return errors.New("output_config.format.schema: additionalProperties must be false")
		case slices.ContainsFunc([]string{"minimum", "maximum", "maxItems", "minLength", "maxLength"}, func(k string) bool { return s.Get(k) != nil }):
			return errors.New("output_config.format.schema: bounds are not supported")
		}
		parts := s.List("anyOf")
		if items := s.Get("items"); items != nil {
			parts = append(parts, items)
		}
		for _, property := range s.Object("properties") {
			parts = append(parts, property.Value)
		}
		for _, part := range parts {
			if err := walk(part, inside); err != nil {
				return err
			}
		}
		return nil
	}
	return walk(raw, nil)
}

var stopReasons = map[string]string{"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}

// writeAnthropic streams the reply. A Finish that chat completions lack is sent as it is.
func (r Reply) writeAnthropic(w http.ResponseWriter, _ Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	// Failed writes mean that the client has left, which tests bring about on purpose.
	send := func(kind, fields string) {
		_, _ = fmt.Fprintf(w, "event: %s\ndata: {\"type\":%q%s}\n\n", kind, kind, fields)
		_ = http.NewResponseController(w).Flush()
	}
	index := 0
	block := func(start, delta, text string) {
		at := fmt.Sprintf(`,"index":%d`, index)
		send("content_block_start", at+`,"content_block":`+start)
		for _, piece := range halves(text) {
			send("content_block_delta", fmt.Sprintf(`%s,"delta":{%s:%s}`, at, delta, dialect.Quote(piece)))
		}
		send("content_block_stop", at)
		index++
	}
	var firstUsage, lastUsage string
	if u := r.Usage; !r.NoUsage {
		firstUsage = fmt.Sprintf(`,"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"cache_creation_input_tokens":%d,"output_tokens":1}`,
			u.Input, u.Cached, u.CacheWrite)
		lastUsage = fmt.Sprintf(`,"usage":{"output_tokens":%d}`, u.Output)
	}
	send("message_start", `,"message":{"type":"message","role":"assistant","content":[],"stop_reason":null`+firstUsage+"}")
	send("ping", "")
	if r.Text != "" {
		block(`{"type":"text","text":""}`, `"type":"text_delta","text"`, r.Text)
	}
	for _, call := range r.Calls {
		start := fmt.Sprintf(`{"type":"tool_use","id":%s,"name":%s,"input":{}}`, dialect.Quote(call.ID), dialect.Quote(call.Name))
		block(start, `"type":"input_json_delta","partial_json"`, call.Args)
	}
	if r.Cut {
		return
	}
	ending := fmt.Sprintf(`"stop_reason":%q`, cmp.Or(stopReasons[r.Finish], r.Finish))
	if r.Refusal != "" {
		ending = fmt.Sprintf(`"stop_reason":"refusal","stop_details":{"type":"refusal","explanation":%s}`, dialect.Quote(r.Refusal))
	}
	send("message_delta", `,"delta":{`+ending+"}"+lastUsage)
	send("message_stop", "")
}
