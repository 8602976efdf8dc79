package anthropic

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
)

const (
	textBlock     = "text"
	callBlock     = "tool_use"
	resultBlock   = "tool_result"
	thinkingBlock = "thinking"
	redactedBlock = "redacted_thinking"

	// nothingSaid stands where Anthropic wants text and there is none.
	nothingSaid = "(empty)"
)

var validID = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

type message struct {
	Role    effect.Role `json:"role"`
	Content []block     `json:"content"`
}

type block struct {
	Type    string          `json:"type"`
	Text    string          `json:"text,omitempty"`
	ID      string          `json:"id,omitempty"`
	Name    string          `json:"name,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	CallID  string          `json:"tool_use_id,omitempty"`
	Result  string          `json:"content,omitempty"`
	IsError bool            `json:"is_error,omitempty"`
	Source  *source         `json:"source,omitempty"`
	Cache   *cacheControl   `json:"cache_control,omitempty"`

	thought json.RawMessage // if set, the whole block, as it came
	parts   []block         // if set, a result's content
}

func (b block) MarshalJSON() ([]byte, error) {
	if b.thought != nil {
		return b.thought, nil
	}
	type fields block
	if b.parts != nil {
		return json.Marshal(struct {
			fields
			Parts []block `json:"content"`
		}{fields(b), b.parts})
	}
	return json.Marshal(fields(b))
}

// layout is this package's provider.Opaque data: a reply's thinking, and where its text and calls stood.
type layout []slot

type slot struct {
	Thought   json.RawMessage `json:"thought,omitempty"`
	TextBytes int             `json:"text_bytes,omitempty"`
	Call      bool            `json:"call,omitempty"`
}

func (l layout) opaque(maker string) provider.Opaque {
	if !slices.ContainsFunc(l, func(s slot) bool { return s.Thought != nil }) {
		return provider.Opaque{}
	}
	data, _ := json.Marshal(l) // its raw parts were decoded from JSON
	return provider.Opaque{Maker: maker, Data: string(data)}
}

// blocks lays out an assistant's message. Text and calls that have no slot come last.
func (l layout) blocks(m effect.Message) []block {
	var out []block
	text, calls := m.Text, m.Calls
	textBytes := 0
	for _, s := range l {
		textBytes += s.TextBytes
	}
	for _, s := range l {
		switch {
		case s.Thought != nil:
			out = append(out, block{thought: s.Thought})
		case s.Call && len(calls) > 0:
			out, calls = append(out, newCall(calls[0])), calls[1:]
		case s.TextBytes > 0 && textBytes == len(m.Text):
			cut := min(s.TextBytes, len(text))
			out, text = appendText(out, text[:cut]), text[cut:]
		case s.TextBytes > 0: // the text has changed since, so its pieces are unknown
			out, text = appendText(out, text), ""
		}
	}
	out = appendText(out, text)
	for _, call := range calls {
		out = append(out, newCall(call))
	}
	return out
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// appendText leaves out blank text, which Anthropic refuses.
func appendText(blocks []block, text string) []block {
	if isBlank(text) {
		return blocks
	}
	return append(blocks, block{Type: textBlock, Text: text})
}

func safeID(id string) string {
	if validID.MatchString(id) {
		return id
	}
	return provider.SafeID(id)
}

func newCall(call effect.Call) block {
	args := strings.ToValidUTF8(provider.SafeArgs(call.Args), "\ufffd")
	return block{Type: callBlock, ID: safeID(call.ID), Name: provider.SafeName(call.Name), Input: json.RawMessage(args)}
}

func newResult(m effect.Message) block {
	result := block{Type: resultBlock, CallID: safeID(m.CallID), Result: m.Text, IsError: m.IsError}
	if isBlank(m.Text) {
		result.Result = nothingSaid
	}
	return result
}

// messages gives turns that alternate, and that begin and end with the user's.
// Paired puts results right after their calls, so they lead the next turn.
func messages(conversation []provider.Message, maker string, withThinking bool) []message {
	out := []message{{Role: effect.User}}
	add := func(role effect.Role, blocks ...block) {
		if out[len(out)-1].Role != role {
			out = append(out, message{Role: role})
		}
		last := &out[len(out)-1]
		last.Content = append(last.Content, blocks...)
	}
	for _, m := range provider.Paired(conversation) {
		switch {
		case m.Role == effect.Tool:
			add(effect.User, newResult(m.Message).with(m.Attachments))
		case m.Role != effect.Assistant:
			add(effect.User, appendText(fileBlocks(m.Attachments), m.Text)...)
		case !isBlank(m.Text) || len(m.Calls) > 0:
			var order layout
			if !withThinking || json.Unmarshal([]byte(m.Opaque.For(maker)), &order) != nil {
				order = nil
			}
			add(effect.Assistant, order.blocks(m.Message)...)
		}
	}
	add(effect.User)
	for i := range out {
		if len(out[i].Content) == 0 {
			out[i].Content = appendText(nil, nothingSaid)
		}
	}
	return out
}
