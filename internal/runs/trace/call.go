package trace

import (
	"encoding/json"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
)

// Call is all of one step that called a model or a tool.
type Call struct {
	Step    int    `json:"step"`
	Kind    string `json:"kind"` // model, tool or skill
	Name    string `json:"name"` // of the tool or skill; for a model, gen, delegate or summary
	At      string `json:"at"`
	Outcome string `json:"outcome"`         // ok, open, canceled, or what went wrong
	Error   string `json:"error,omitempty"` // why it gave no reply or result

	// These are a model's.
	Request *Request `json:"request,omitempty"`
	Reply   *Reply   `json:"reply,omitempty"`

	// These are a tool's or a skill's. They are JSON for a pack's or a server's tool, and as the program prints them for a declared one.
	Args   string        `json:"args,omitempty"`
	Result string        `json:"result,omitempty"`
	Files  []effect.File `json:"files,omitempty"` // beside an MCP tool's result
	// Cut is set if only the first 500 bytes of a declared call's arguments or result are on record: a fork or a move took it over.
	Cut bool `json:"cut,omitempty"`
}

// Request is what a model was asked, before it was put in its provider's protocol.
type Request struct {
	Model       string   `json:"model"` // provider/name
	MaxTokens   int      `json:"max_tokens"`
	Temperature *float64 `json:"temperature,omitempty"`
	Effort      string   `json:"effort,omitempty"`
	Quirks      []string `json:"quirks,omitempty"` // the changes of form that this model's earlier refusals asked for

	System   string          `json:"system"`
	Tools    []Tool          `json:"tools"`
	Schema   json.RawMessage `json:"schema,omitempty"` // of the answer
	Messages []Message       `json:"messages"`

	// Only Reader.All sets these. Messages then follow the Earlier ones that step Continues sent and got,
	// and with SameOpening, System and Tools are left out since they are that step's.
	Continues   int  `json:"-"`
	Earlier     int  `json:"-"`
	SameOpening bool `json:"-"`
}

// Tool is a tool as a model is offered it.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// Message is one message of a request.
type Message struct {
	Role    effect.Role   `json:"role"`
	Text    string        `json:"text"`
	Calls   []effect.Call `json:"tool_calls,omitempty"` // of an assistant
	CallID  string        `json:"call_id,omitempty"`    // of a tool's result
	IsError bool          `json:"is_error,omitempty"`
	Files   []effect.File `json:"files,omitempty"` // those whose bytes were sent; the text tells of any other
}

// Reply is what a model answered.
type Reply struct {
	Text      string        `json:"text"`
	Calls     []effect.Call `json:"tool_calls,omitempty"`
	Reasoning string        `json:"reasoning,omitempty"` // only a delegation keeps it
	Tokens    policy.Tokens `json:"tokens"`
	Estimated bool          `json:"estimated,omitempty"` // the provider reported no usage
}

// NoCall says why a step has no Call.
type NoCall struct{ error }
