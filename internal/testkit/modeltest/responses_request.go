package modeltest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const leastOutputTokens = 16

type wireResponsesRequest struct {
	Model        string            `json:"model"`
	Instructions string            `json:"instructions"`
	Input        []json.RawMessage `json:"input"`
	Tools        []struct {
		Tool
		Type   string `json:"type"`
		Strict *bool  `json:"strict"`
	} `json:"tools"`
	Text struct {
		Format struct {
			Type, Name string
			Schema     json.RawMessage
			Strict     bool
		} `json:"format"`
	} `json:"text"`
	MaxOutputTokens *int     `json:"max_output_tokens"`
	Temperature     *float64 `json:"temperature"`
	Include         []string `json:"include"`
	Store           *bool    `json:"store"`
	Stream          bool     `json:"stream"`
}

func parseResponsesRequest(body []byte) (Request, error) {
	var wire wireResponsesRequest
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&wire); err != nil {
		return Request{}, fmt.Errorf("the body is not a request for a response: %w", err)
	}
	format := wire.Text.Format
	req := Request{
		Body: body, Size: len(body), Model: wire.Model, Temperature: wire.Temperature, Responses: true,
		Schema: format.Schema, SchemaName: format.Name, Strict: format.Strict,
		stream: wire.Stream, wantsReasoning: slices.Contains(wire.Include, "reasoning.encrypted_content"),
	}
	if wire.Store == nil || *wire.Store {
		return req, errors.New("store must be false")
	}
	if wire.MaxOutputTokens != nil {
		req.MaxTokens = *wire.MaxOutputTokens
		if req.MaxTokens < leastOutputTokens {
			return req, fmt.Errorf("max_output_tokens must be at least %d", leastOutputTokens)
		}
	}
	for _, tool := range wire.Tools {
		if tool.Type != "function" || tool.Strict == nil {
			return req, fmt.Errorf("the tool %q needs type and strict", tool.Name)
		}
		req.Tools = append(req.Tools, tool.Tool)
	}
	if len(req.Tools) > maxTools {
		return req, fmt.Errorf("tools must have at most %d items", maxTools)
	}
	if wire.Instructions != "" {
		req.Messages = []Message{{Role: "system", Text: wire.Instructions}}
	}
	if err := req.readInput(wire.Input); err != nil {
		return req, err
	}
	return req, check(wireRequest{}, req)
}

// readInput turns items into messages, with a response's items as one.
func (r *Request) readInput(input []json.RawMessage) error {
	reasoned, bare := false, false
	for i, raw := range input {
		var item responseItem
		if err := json.Unmarshal(raw, &item); err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
		fromModel := item.Role == "assistant" || item.Type == "function_call"
		switch {
		case bare && !fromModel:
			return fmt.Errorf("input[%d] is reasoning without its following item", i-1)
		case fromModel && item.ID != "" && !reasoned:
			return fmt.Errorf("input[%d] was provided without its reasoning item", i)
		case fromModel && (len(r.Messages) == 0 || r.Last().Role != "assistant"):
			r.Messages = append(r.Messages, Message{Role: "assistant"})
		}
		bare = item.Type == "reasoning"
		reasoned = bare || (reasoned && fromModel)
		switch {
		case bare:
			if item.Encrypted != SealedReasoning+item.ID || item.Summary == nil {
				return fmt.Errorf("input[%d] is reasoning that this server did not make", i)
			}
		case item.Type == "function_call":
			last := &r.Messages[len(r.Messages)-1]
			last.Calls = append(last.Calls, Call{item.CallID, item.Name, item.Arguments})
		case item.Type == "function_call_output" && item.Output != nil:
			r.Messages = append(r.Messages, Message{Role: "tool", CallID: item.CallID, Text: *item.Output})
		case item.Type != "message" || item.Content == nil:
			return fmt.Errorf("input[%d] is incomplete or of an unknown type", i)
		case fromModel:
			r.Messages[len(r.Messages)-1].Text += item.text()
		default:
			r.Messages = append(r.Messages, Message{Role: item.Role, Text: item.text()})
		}
	}
	if bare {
		return errors.New("the input ends with reasoning")
	}
	return nil
}

func (i responseItem) text() (text string) {
	var parts []responsePart
	if json.Unmarshal(i.Content, &text) != nil && json.Unmarshal(i.Content, &parts) == nil {
		for _, part := range parts {
			text += part.Text
		}
	}
	return text
}
