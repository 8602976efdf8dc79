package openai

import (
	"encoding/json"
	"slices"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/dialect"
)

// The types of output item that go back as input.
const (
	reasoningItem = "reasoning"
	messageItem   = "message"
	callItem      = "function_call"
)

// commentary is the phase of a message that is not the answer.
const commentary = "commentary"

// layout is the opaque data of a response: its items in order. Text and calls
// are only marked, so that what goes back is the message as it now stands.
type layout []slot

type slot struct {
	Type      string          `json:"type"`
	ID        string          `json:"id,omitempty"`
	Phase     string          `json:"phase,omitempty"`
	Bytes     int             `json:"bytes,omitempty"` // a message's share of the text
	Aside     string          `json:"aside,omitempty"` // the words of a message that has no share
	Reasoning json.RawMessage `json:"reasoning,omitempty"`
}

// fitted gives a layout with a place for all of a message and nothing else.
func (l layout) fitted(m effect.Message) layout {
	calls, bytes, lastText := 0, 0, -1
	for i, s := range l {
		switch {
		case s.Type == callItem:
			calls++
		case s.Type == messageItem && s.Aside == "":
			bytes, lastText = bytes+s.Bytes, i
		}
	}
	if calls != len(m.Calls) || (lastText < 0 && m.Text != "") {
		l = slices.Repeat(layout{{Type: callItem}}, len(m.Calls))
		if m.Text != "" {
			l = slices.Insert(l, 0, slot{Type: messageItem, Bytes: len(m.Text)})
		}
	} else if bytes != len(m.Text) && lastText >= 0 {
		for i := range l {
			l[i].Bytes = 0
		}
		l[lastText].Bytes = len(m.Text)
	}
	for len(l) > 0 && l[len(l)-1].Type == reasoningItem {
		l = l[:len(l)-1] // reasoning is refused without the item that it led to
	}
	return l
}

// items gives an assistant's message as input.
func (l layout) items(m effect.Message) []json.RawMessage {
	var out []json.RawMessage
	text, calls := m.Text, m.Calls
	for _, s := range l.fitted(m) {
		var fields dialect.Object
		switch s.Type {
		case reasoningItem:
			out = append(out, s.Reasoning)
			continue
		case messageItem:
			fields, text = s.message(s.Aside+text[:s.Bytes]), text[s.Bytes:]
		case callItem:
			fields = item("type", callItem, "call_id", provider.SafeID(calls[0].ID),
				"name", provider.SafeName(calls[0].Name), "arguments", provider.SafeArgs(calls[0].Args))
			calls = calls[1:]
		}
		if s.ID != "" {
			fields.Set("id", dialect.Quote(s.ID))
		}
		out = append(out, fields.JSON())
	}
	return out
}

func (s slot) message(text string) dialect.Object {
	fields := item("type", messageItem, "role", "assistant", "content", text)
	if s.ID != "" { // with an ID, it must have the shape of output
		part := item("type", "output_text", "text", text)
		part.Set("annotations", json.RawMessage("[]"))
		fields.Set("content", dialect.Array([]json.RawMessage{part.JSON()}))
		fields.Set("status", dialect.Quote("completed"))
	}
	if s.Phase != "" {
		fields.Set("phase", dialect.Quote(s.Phase))
	}
	return fields
}
