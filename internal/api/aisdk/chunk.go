// Package aisdk speaks the UI message stream of Vercel's AI SDK: it reads what useChat posts,
// and turns a run's events into the chunks from which the client builds one assistant message.
package aisdk

import "encoding/json"

// Header marks a response as a UI message stream, when its value is Version.
const (
	Header  = "X-Vercel-AI-UI-Message-Stream"
	Version = "v1"
)

// LastEvent follows the last chunk.
const LastEvent = "data: [DONE]\n\n"

// Chunk is the data of one server-sent event. Its Type decides which other fields are set.
type Chunk struct {
	Type         string `json:"type"`
	MessageID    string `json:"messageId,omitempty"`
	FinishReason string `json:"finishReason,omitempty"`
	ErrorText    string `json:"errorText,omitempty"`

	ID    string          `json:"id,omitempty"` // of a part that is no tool call
	Delta string          `json:"delta,omitempty"`
	Data  json.RawMessage `json:"data,omitempty"`

	ToolCallID string          `json:"toolCallId,omitempty"`
	ToolName   string          `json:"toolName,omitempty"`
	Input      json.RawMessage `json:"input,omitempty"`
	Output     json.RawMessage `json:"output,omitempty"`
	// ProviderExecuted tells the client that a call is not its own to make.
	ProviderExecuted bool          `json:"providerExecuted,omitempty"`
	ToolMetadata     *ToolMetadata `json:"toolMetadata,omitempty"`

	ApprovalID string `json:"approvalId,omitempty"`
	Approved   *bool  `json:"approved,omitempty"`
	Reason     string `json:"reason,omitempty"`
}

// Event gives the chunk as a server-sent event. Its JSON has no line break, so no text can pose as another chunk.
func (c Chunk) Event() string { return "data: " + string(encode(c)) + "\n\n" }

// ToolMetadata goes with a call that a request stands behind.
type ToolMetadata struct {
	Request string          `json:"request"` // its ID in the run
	Warning string          `json:"warning,omitempty"`
	Edited  json.RawMessage `json:"edited,omitempty"` // the arguments that ran, if a person changed them
}

// Failure is the chunk that ends a stream with an error.
func Failure(text string) Chunk { return Chunk{Type: "error", ErrorText: text} }

// asJSON gives text that is JSON as it is, and any other as a string.
func asJSON(text string) json.RawMessage {
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return encode(text)
}

func encode(value any) json.RawMessage {
	encoded, _ := json.Marshal(value) // This package's own values always encode.
	return encoded
}
