package modeltest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
)

// Request is a chat completion request as the server understood it.
type Request struct {
	Context context.Context // ends when the client leaves or the test does
	Index   int             // among the server's Requests, from 0
	Header  http.Header
	Body    []byte
	Size    int // of Body

	Model       string
	Messages    []Message // the system message included
	Tools       []Tool
	MaxTokens   int // under either of its names
	Temperature *float64
	Schema      json.RawMessage
	SchemaName  string
	Strict      bool

	Responses bool // it came through the Responses API

	stream, wantsUsage, wantsReasoning bool
}

// Message is one message of a request.
type Message struct {
	Role   string // system, user, assistant or tool
	Text   string
	Calls  []Call
	CallID string
	Files  []File
}

// Call is a call of a tool. In a reply, an empty ID gets a fresh one and empty Args are {}.
type Call struct {
	ID   string
	Name string
	Args string
}

// Tool is a tool on offer.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"parameters"`
}

// Last is the newest message.
func (r Request) Last() Message { return r.Messages[len(r.Messages)-1] }

// System is the system prompt, if there is one.
func (r Request) System() string {
	if first := r.Messages[0]; first.Role == "system" {
		return first.Text
	}
	return ""
}

// Offers tells whether a tool is on offer.
func (r Request) Offers(name string) bool {
	return slices.ContainsFunc(r.Tools, func(t Tool) bool { return t.Name == name })
}

type wireRequest struct {
	Model    string `json:"model"`
	Messages []struct {
		Role    string     `json:"role"`
		Content *content   `json:"content"`
		Calls   []wireCall `json:"tool_calls"`
		CallID  string     `json:"tool_call_id"`
	} `json:"messages"`
	Tools []struct {
		Function Tool `json:"function"`
	} `json:"tools"`
	MaxTokens           *int     `json:"max_tokens"`
	MaxCompletionTokens *int     `json:"max_completion_tokens"`
	Temperature         *float64 `json:"temperature"`
	Stream              bool     `json:"stream"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	ResponseFormat struct {
		JSONSchema struct {
			Name   string          `json:"name"`
			Schema json.RawMessage `json:"schema"`
			Strict bool            `json:"strict"`
		} `json:"json_schema"`
	} `json:"response_format"`
}

type wireCall struct {
	Index    int          `json:"index"`
	ID       string       `json:"id,omitempty"`
	Type     string       `json:"type,omitempty"`
	Function wireFunction `json:"function"`
}

type wireFunction struct {
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments"`
}

func parseRequest(body []byte) (Request, error) {
	var wire wireRequest
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, fmt.Errorf("the body is not a chat request: %w", err)
	}
	format := wire.ResponseFormat.JSONSchema
	req := Request{
		Body: body, Size: len(body), Model: wire.Model, Temperature: wire.Temperature,
		Schema: format.Schema, SchemaName: format.Name, Strict: format.Strict,
		stream: wire.Stream, wantsUsage: wire.StreamOptions.IncludeUsage,
	}
	for _, limit := range []*int{wire.MaxTokens, wire.MaxCompletionTokens} {
		if limit != nil {
			req.MaxTokens = *limit
		}
	}
	for _, tool := range wire.Tools {
		req.Tools = append(req.Tools, tool.Function)
	}
	for _, m := range wire.Messages {
		message := Message{Role: m.Role, CallID: m.CallID}
		if m.Content != nil {
			message.Text, message.Files = m.Content.text, m.Content.files
		}
		for _, c := range m.Calls {
			message.Calls = append(message.Calls, Call{c.ID, c.Function.Name, c.Function.Arguments})
		}
		req.Messages = append(req.Messages, message)
	}
	return req, check(wire, req)
}
