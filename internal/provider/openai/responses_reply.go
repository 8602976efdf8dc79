package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/dialect"
	"github.com/orchard/orchard/internal/provider/transport"
)

// responseEvent is one event of a stream, or a whole response. The SDK's types drop encrypted reasoning.
type responseEvent struct {
	Type     sdk.ResponseStreamEventType `json:"type"`
	Delta    lenient                     `json:"delta"`
	Item     json.RawMessage             `json:"item"`
	Response response                    `json:"response"`
	Object   string                      `json:"object"`
	Choices  json.RawMessage             `json:"choices"`
	response
}

type response struct {
	Status     lenient           `json:"status"`
	Error      json.RawMessage   `json:"error"`
	Output     []json.RawMessage `json:"output"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input   count        `json:"input_tokens"`
		Output  count        `json:"output_tokens"`
		Details cacheDetails `json:"input_tokens_details"`
	} `json:"usage"`
}

type outputItem struct {
	Type, ID, Phase, Name string
	CallID                string `json:"call_id"`
	Arguments             lenient
	Encrypted             string `json:"encrypted_content"`
	Content               []struct{ Type, Text, Refusal string }
}

// responseAssembly builds a reply from the events of a response. Deltas are
// shown as they come, and the reply is made of the finished items.
type responseAssembly struct {
	assembly
	streamed strings.Builder
	items    []json.RawMessage
	received int // bytes of deltas and items, so most count twice
	layout   layout
	// commenting is set while the item that streams is commentary, which a model writes on its way to the answer.
	commenting bool
	commented  bool // commentary was kept out of the text
}

func (a *responseAssembly) add(raw []byte) error {
	var e responseEvent
	err := json.Unmarshal(raw, &e)
	switch {
	case isError(e.Error) || e.Type == sdk.ResponseStreamEventError || e.Object == "error" || bytes.HasPrefix(raw, []byte("[")):
		return &transport.Rejection{Body: raw}
	case err != nil:
		return fmt.Errorf("a malformed event: %w", err)
	case present(e.Choices):
		return errNotChat
	case e.Object == "response" && e.Type == "":
		return a.end(e.response, string(e.Status))
	}
	a.received += len(e.Delta) + len(e.Item)
	if a.received > 3*transport.MaxReply {
		return errOverLimits
	}
	switch e.Type {
	case sdk.ResponseStreamEventCreated:
		if a.received > 0 {
			return transport.ErrSpliced
		}
	case sdk.ResponseStreamEventOutputItemAdded:
		item, _ := dialect.Parse(e.Item)
		a.commenting = item.Text("phase") == commentary
	case sdk.ResponseStreamEventOutputTextDelta:
		if a.commenting {
			break
		}
		a.streamed.WriteString(string(e.Delta))
		if a.onText != nil && e.Delta != "" {
			a.onText(string(e.Delta))
		}
	case sdk.ResponseStreamEventOutputItemDone:
		a.items = append(a.items, e.Item)
	case sdk.ResponseStreamEventCompleted, sdk.ResponseStreamEventIncomplete, sdk.ResponseStreamEventFailed:
		return a.end(e.Response, cmp.Or(string(e.Response.Status), strings.TrimPrefix(string(e.Type), "response.")))
	}
	return nil
}

func (a *responseAssembly) end(r response, status string) error {
	switch {
	case isError(r.Error):
		return &transport.Rejection{Body: r.Error}
	case status == string(sdk.ResponseStatusCompleted):
		a.finish = "stop"
	case status != string(sdk.ResponseStatusIncomplete):
		return fmt.Errorf("the response ended as %q", status)
	case r.Incomplete.Reason == "content_filter":
		a.finish = "content_filter"
	default:
		a.finish = "length"
	}
	a.addUsage(usage{Prompt: r.Usage.Input, Completion: r.Usage.Output, Details: r.Usage.Details})
	if len(r.Output) > 0 { // some gateways leave it empty
		a.items = r.Output
	}
	if err := a.readItems(); err != nil {
		return err
	}
	if a.commented && a.finish == "stop" && a.text.Len()+a.refusal.Len() == 0 {
		return errors.New("the model stopped after its commentary, with no answer")
	}
	if a.text.Len() == 0 && !a.commented {
		a.text.WriteString(a.streamed.String())
	}
	a.written += a.text.Len() + a.refusal.Len()
	if a.written+a.opaqueBytes > transport.MaxReply || len(a.calls) > maxCalls {
		return errOverLimits
	}
	if rest, agrees := strings.CutPrefix(a.text.String(), a.streamed.String()); agrees && rest != "" && a.onText != nil {
		a.onText(rest)
	}
	return nil
}

func (a *responseAssembly) readItems() error {
	lostReasoning := false
	// Beside calls, commentary is the message's text. Without them that text is the answer, of which it is no part.
	answers := !slices.ContainsFunc(a.items, func(raw json.RawMessage) bool {
		item, _ := dialect.Parse(raw)
		return item.Text("type") == callItem
	})
	for _, raw := range a.items {
		var item outputItem
		if err := json.Unmarshal(raw, &item); err != nil {
			return fmt.Errorf("a malformed output item: %w", err)
		}
		place := slot{Type: item.Type, ID: item.ID, Phase: item.Phase}
		switch {
		case item.Type == reasoningItem && item.Encrypted == "":
			lostReasoning = true // nothing is stored, so its ID alone would not be found
			continue
		case item.Type == reasoningItem:
			place, a.opaqueBytes = slot{Type: reasoningItem, Reasoning: raw}, a.opaqueBytes+len(raw)
		case item.Type == messageItem && item.Phase == commentary && answers:
			for _, part := range item.Content {
				place.Aside += part.Text
				a.refusal.WriteString(part.Refusal)
			}
			a.commented, a.written = true, a.written+len(place.Aside)
		case item.Type == messageItem:
			for _, part := range item.Content {
				a.text.WriteString(part.Text)
				a.refusal.WriteString(part.Refusal)
				place.Bytes += len(part.Text)
			}
		case item.Type == callItem:
			a.calls = append(a.calls, &partialCall{id: item.CallID, name: item.Name, args: []byte(item.Arguments)})
			a.written += len(item.Name) + len(item.Arguments)
		default:
			continue
		}
		if lostReasoning {
			place.ID = "" // with it, the server would ask for the reasoning too
		}
		a.layout = append(a.layout, place)
	}
	return nil
}

func (a *responseAssembly) check() error {
	if a.finish == "" {
		return errors.New("the stream ended early")
	}
	return nil
}

func (a *responseAssembly) reply(req provider.Request, wrapped bool, requestBytes int, maker string) provider.Reply {
	answer := a.assembly.reply(req, wrapped, requestBytes, maker).ModelReply
	if answer.Finish != "" || len(a.layout) == 0 {
		return provider.NewReply(answer, provider.Opaque{})
	}
	data, _ := json.Marshal(a.layout) // its raw parts were decoded from JSON
	return provider.NewReply(answer, provider.Opaque{Maker: maker, Data: string(data)})
}
