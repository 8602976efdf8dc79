package aisdk

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
)

// Post is what the SDK's default transport sends. An application may add fields, which mean nothing here.
type Post struct {
	_         struct{}          `additionalProperties:"true"`
	ID        string            `json:"id" doc:"The chat's ID, which is the session."`
	Messages  []json.RawMessage `json:"messages" minItems:"1" nullable:"false" doc:"The SDK's UI messages. Only the last is read, or the one that messageId names."`
	Trigger   string            `json:"trigger,omitempty" enum:"submit-message,regenerate-message"`
	MessageID string            `json:"messageId,omitempty" doc:"The assistant's message that holds answers, if it is not the last."`
}

// Regenerates reports whether the user asks for the reply again.
func (p Post) Regenerates() bool { return p.Trigger == "regenerate-message" }

// Message is a UI message: a user's new one, or the client's copy of a reply that is to go on.
type Message struct {
	ID    string `json:"id"`
	Role  string `json:"role"`
	Parts []part `json:"parts"`
}

type part struct {
	Type             string      `json:"type"`
	ID               string      `json:"id"`
	Text             string      `json:"text"`
	State            string      `json:"state"`
	ToolCallID       string      `json:"toolCallId"`
	ProviderExecuted bool        `json:"providerExecuted"`
	Output           effect.JSON `json:"output"`
	ErrorText        string      `json:"errorText"`
	Approval         *verdict    `json:"approval"`
}

type verdict struct {
	Approved *bool  `json:"approved"`
	Reason   string `json:"reason"`
}

// Newest gives the one message of a post that counts.
func (p Post) Newest() (m Message, err error) {
	if len(p.Messages) == 0 {
		return m, errors.New("there is no message")
	}
	chosen := len(p.Messages) - 1
	if p.MessageID != "" && !p.Regenerates() {
		if named := slices.IndexFunc(p.Messages, p.names); named >= 0 {
			chosen = named
		}
	}
	switch err := json.Unmarshal(p.Messages[chosen], &m); {
	case err != nil, m.ID == "":
		return m, errors.New(`a message is an object such as {"id": "m1", "role": "user", "parts": [{"type": "text", "text": "Hello"}]}`)
	case m.IsUsers():
	case m.Role != "assistant":
		return m, errors.New("the newest message must have the role user or assistant")
	case p.Regenerates():
		return m, errors.New("only the reply to a user's message can be regenerated")
	}
	return m, nil
}

func (p Post) names(message json.RawMessage) bool {
	var head struct {
		ID string `json:"id"`
	}
	return json.Unmarshal(message, &head) == nil && head.ID == p.MessageID
}

// IsUsers tells a user's message from a reply.
func (m Message) IsUsers() bool { return m.Role == "user" }

// Text gives what a user wrote. It refuses a file, since the agent would answer without having seen it.
func (m Message) Text() (string, error) {
	var texts []string
	for _, p := range m.Parts {
		switch p.Type {
		case "text":
			texts = append(texts, p.Text)
		case "file":
			return "", errors.New("a chat takes only text; give a file to a skill, with POST /v1/agents/{agent}/runs")
		}
	}
	text := strings.Join(texts, "\n\n")
	if strings.TrimSpace(text) == "" {
		return "", errors.New("the message has no text")
	}
	return text, nil
}

// Answers gives what the user has said, in a reply's parts, to a run's requests.
func (m Message) Answers(run string) (letters []effect.Letter) {
	for _, p := range m.Parts {
		request, ours := strings.CutPrefix(p.ToolCallID, partID(run, ""))
		isQuestion := p.Type == "tool-"+askTool && !p.ProviderExecuted
		switch {
		case !ours:
		case p.State == "approval-responded" && p.Approval != nil && p.Approval.Approved != nil:
			letters = append(letters, effect.Letter{Kind: effect.ApprovalLetter, ID: request, Approve: p.Approval.Approved, Reason: p.Approval.Reason})
		case isQuestion && p.State == "output-available":
			if p.Output == "" { // JSON leaves out undefined.
				p.Output = "null"
			}
			letters = append(letters, effect.Letter{Kind: effect.AnswerLetter, ID: request, Value: p.Output})
		case isQuestion && p.State == "output-error":
			letters = append(letters, effect.Letter{Kind: effect.ApprovalLetter, ID: request, Approve: new(false), Reason: p.ErrorText})
		}
	}
	return letters
}

// partID names a step or a request. The client looks an ID up in all of a chat's messages, so it has the run's too.
func partID[T int | string](run string, inRun T) string { return fmt.Sprintf("%s:%v", run, inRun) }
