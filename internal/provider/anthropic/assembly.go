package anthropic

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/dialect"
	"github.com/orchard/orchard/internal/provider/transport"
)

const maxBlocks = 4096

var errOverLimit = fmt.Errorf("%w: the limits are %d MiB and %d blocks", transport.ErrTooLarge, transport.MaxReply>>20, maxBlocks)

type event struct {
	Type    string          `json:"type"`
	Error   json.RawMessage `json:"error"`
	Message wireMessage     `json:"message"`
	Index   int             `json:"index"`
	Block   json.RawMessage `json:"content_block"`
	Usage   usage           `json:"usage"`
	Delta   struct {
		Text      string `json:"text"`
		Input     string `json:"partial_json"`
		Thinking  string `json:"thinking"`
		Signature string `json:"signature"`
		ending
	} `json:"delta"`
}

type wireMessage struct {
	ID      string            `json:"id"`
	Content []json.RawMessage `json:"content"`
	Usage   usage             `json:"usage"`
	ending
}

type ending struct {
	Reason  sdk.StopReason `json:"stop_reason"`
	Details struct {
		Explanation string `json:"explanation"`
	} `json:"stop_details"`
}

type usage struct {
	Input      *int64 `json:"input_tokens"` // what was neither read from the cache nor written to it
	Cached     *int64 `json:"cache_read_input_tokens"`
	CacheWrite *int64 `json:"cache_creation_input_tokens"`
	Output     *int64 `json:"output_tokens"`
}

// update takes the counts that are given, which are running totals.
func (u usage) update(tokens *policy.Tokens) {
	const absurd = 1e12
	take := func(count *int64, reported *int64) {
		if reported != nil && *reported >= 0 && *reported < absurd {
			*count = *reported
		}
	}
	take(&tokens.Output, u.Output)
	next := *tokens
	take(&next.Input, u.Input)
	take(&next.Cached, u.Cached)
	take(&next.CacheWrite, u.CacheWrite)
	if next.Prompt() > 0 { // gateways send zeros for counts that they do not repeat
		*tokens = next
	}
}

// partialBlock is a content block as it began, and what has been added to it.
type partialBlock struct {
	index     int
	fields    dialect.Object
	kind      string
	added     strings.Builder
	signature strings.Builder
}

// thought gives a thinking block whole, with fields that are empty or unknown to us.
func (b *partialBlock) thought() json.RawMessage {
	if b.kind == thinkingBlock {
		b.fields.Set("thinking", dialect.Quote(b.fields.Text("thinking")+b.added.String()))
		b.fields.Set("signature", dialect.Quote(cmp.Or(b.signature.String(), b.fields.Text("signature"))))
	}
	return b.fields.JSON()
}

// assembly builds a reply from events.
type assembly struct {
	onText func(string)

	id          string
	restarted   bool // message_start has come again, with the same ID
	blocks      []*partialBlock
	tokens      policy.Tokens
	stop        sdk.StopReason
	explanation string // of a refusal
	ended       bool
	counted     bool // the output in tokens is final
	written     int  // bytes that the model wrote
}

func (a *assembly) add(raw []byte) error {
	var e event
	err := json.Unmarshal(raw, &e)
	switch {
	case e.Type == "error" || (e.Type == "" && e.Error != nil):
		return &transport.Rejection{Body: raw}
	case e.Type == "" && err == nil:
		return errNotMessage
	case a.splicedBy(e):
		return transport.ErrSpliced
	case e.Type == "message_start":
		a.id, a.restarted = e.Message.ID, len(a.blocks) > 0
		a.addMessage(e.Message)
	case e.Type == "content_block_start":
		a.begin(e.Index, e.Block)
	case e.Type == "content_block_delta":
		err = cmp.Or(err, a.extend(e))
	case e.Type == "message_delta":
		e.Usage.update(&a.tokens)
		a.counted = a.counted || e.Usage.Output != nil
		a.end(e.Delta.ending)
	case e.Type == "message_stop":
		a.ended = true
	case e.Type != "":
		return nil // a ping, or a kind that came after this code
	}
	if err != nil {
		return fmt.Errorf("a malformed event: %w", err)
	}
	if a.written > transport.MaxReply || len(a.blocks) > maxBlocks {
		return errOverLimit
	}
	return nil
}

// splicedBy tells whether an event belongs to a second message. A gateway that merely repeats message_start is let pass.
func (a *assembly) splicedBy(e event) bool {
	switch e.Type {
	case "message_start":
		return len(a.blocks) > 0 && (e.Message.ID != a.id || len(e.Message.Content) > 0)
	case "content_block_start":
		return a.restarted && slices.ContainsFunc(a.blocks, func(b *partialBlock) bool { return b.index == e.Index })
	}
	return false
}

func (a *assembly) addMessage(m wireMessage) {
	for i, content := range m.Content {
		a.begin(i, content)
	}
	m.Usage.update(&a.tokens)
	a.counted = m.Reason != "" // at the start of a stream the count is a token or two
	a.end(m.ending)
}

func (a *assembly) end(e ending) {
	a.stop, a.explanation = cmp.Or(e.Reason, a.stop), cmp.Or(e.Details.Explanation, a.explanation)
}

func (a *assembly) begin(index int, raw json.RawMessage) {
	fields, _ := dialect.Parse(raw)
	b := &partialBlock{index: index, fields: fields, kind: fields.Text("type")}
	a.blocks, a.written = append(a.blocks, b), a.written+len(raw)
	if b.kind == textBlock {
		a.addText(b, fields.Text("text"))
	}
}

func (a *assembly) extend(e event) error {
	for _, b := range slices.Backward(a.blocks) {
		if b.index != e.Index {
			continue
		}
		d := e.Delta
		a.written += len(d.Text) + len(d.Input) + len(d.Thinking) + len(d.Signature)
		switch b.kind {
		case textBlock:
			a.addText(b, d.Text)
		case callBlock:
			b.added.WriteString(d.Input)
		case thinkingBlock:
			b.added.WriteString(d.Thinking)
			b.signature.WriteString(d.Signature)
		}
		return nil
	}
	return fmt.Errorf("block %d never began", e.Index)
}

func (a *assembly) addText(b *partialBlock, text string) {
	b.added.WriteString(text)
	if a.onText != nil && text != "" {
		a.onText(text)
	}
}

// check tells whether a message that has stopped is a reply.
func (a *assembly) check() error {
	says := func(b *partialBlock) bool { return b.kind == callBlock || (b.kind == textBlock && b.added.Len() > 0) }
	switch {
	case len(a.blocks) > maxBlocks:
		return errOverLimit
	case a.stop == sdk.StopReasonPauseTurn: // only server tools pause, and we offer none to resume
		return fmt.Errorf("the model stopped with %q", a.stop)
	case a.stop == sdk.StopReasonEndTurn && a.tokens.Prompt() == 0 && !slices.ContainsFunc(a.blocks, says): // No model has read the prompt.
		return errors.New("the stream was empty")
	case a.stop == sdk.StopReasonToolUse && !slices.ContainsFunc(a.blocks, says):
		return errors.New("the model stopped for a tool call, and sent none")
	}
	return nil
}

func (a *assembly) reply(req provider.Request, asked request, requestBytes int, maker string) provider.Reply {
	var answer effect.ModelReply
	var text strings.Builder
	var order layout
	for _, b := range a.blocks {
		switch b.kind {
		case textBlock:
			text.WriteString(b.added.String())
			order = append(order, slot{TextBytes: b.added.Len()})
		case callBlock:
			args := cmp.Or(b.added.String(), string(b.fields.Get("input")))
			answer.Calls = append(answer.Calls, effect.Call{ID: b.fields.Text("id"), Name: b.fields.Text("name"), Args: args})
			order = append(order, slot{Call: true})
		case thinkingBlock, redactedBlock:
			order = append(order, slot{Thought: b.thought()})
		}
	}
	answer.Text = text.String()
	answer.Tokens, answer.Estimated = provider.Usage{
		Reported: a.tokens, OutputIsFinal: a.counted, RequestBytes: requestBytes, WrittenBytes: a.written, MaxTokens: asked.MaxTokens,
	}.Bill()
	switch a.stop {
	case sdk.StopReasonRefusal:
		answer.Finish, answer.Text = effect.Refused, cmp.Or(a.explanation, answer.Text)
	case sdk.StopReasonMaxTokens, sdk.StopReasonModelContextWindowExceeded:
		answer.Finish, answer.CutCall = effect.CutOff, len(answer.Calls) > 0
	}
	if answer.Finish != "" {
		// Its calls may be a mere beginning, and its thinking unsigned.
		answer.Calls = nil
		return provider.NewReply(answer, provider.Opaque{})
	}
	if asked.wrapped {
		answer.Text = dialect.Unwrap(answer.Text)
	}
	req.Tidy(answer.Calls)
	return provider.NewReply(answer, order.opaque(maker))
}
