package openai

import (
	"encoding/json"
	"slices"

	sdk "github.com/sashabaranov/go-openai"
)

// markForCache sets Claude's breakpoints: after the system prompt, at the end, and where the previous request ended.
func markForCache(turns []message) {
	marked, endsTurn := 0, true
	for i, m := range slices.Backward(turns) {
		switch {
		case m.Role == sdk.ChatMessageRoleSystem:
			turns[i].cached = true
		case m.Role == sdk.ChatMessageRoleAssistant:
			endsTurn = true
		case endsTurn && marked < 2 && m.Content != "":
			turns[i].cached, endsTurn = true, false
			marked++
		}
	}
}

// contentPart is a piece of a message's content, in the form that can carry a breakpoint.
type contentPart struct {
	Type  string          `json:"type"`
	Text  string          `json:"text"`
	Cache json.RawMessage `json:"cache_control"`
}

func (m message) MarshalJSON() ([]byte, error) {
	type fields message
	if !m.cached {
		return json.Marshal(fields(m))
	}
	return json.Marshal(struct {
		fields
		Content []contentPart `json:"content"`
	}{fields(m), []contentPart{{"text", m.Content, json.RawMessage(`{"type":"ephemeral"}`)}}})
}
