package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/dialect"
	"github.com/orchard/orchard/internal/provider/transport"
)

const maxCalls = 4096

var errOverLimits = fmt.Errorf("%w: the limits are %d MiB and %d tool calls", transport.ErrTooLarge, transport.MaxReply>>20, maxCalls)

// The ways in which servers say that a reply is not whole.
var (
	brokenEnding  = regexp.MustCompile(`error|malformed|timeout|overload|^(abort(ed)?|failed|insufficient_system_resource)$`)
	cutEnding     = regexp.MustCompile(`^(length|model_length|max_(output_)?tokens|model_context_window_exceeded)$`)
	refusedEnding = regexp.MustCompile(`^(content_filter|refusal|safety|recitation|prohibited_content|sensitive)`)
)

// assembly builds a reply from chunks.
type assembly struct {
	onText func(string)
	author string // as in opaque
	splice splice

	text, refusal, reasoning strings.Builder
	details                  details
	extra                    json.RawMessage
	calls                    partialCalls
	finish                   string
	tokens                   policy.Tokens
	began                    bool // a choice has come
	written                  int  // bytes that the model wrote
	opaqueBytes              int
}

func (a *assembly) add(raw []byte) error {
	var c chunk
	err := json.Unmarshal(raw, &c)
	if isError(c.Error) || c.Object == "error" || bytes.HasPrefix(raw, []byte("[")) {
		return &transport.Rejection{Body: raw}
	}
	if err != nil {
		return fmt.Errorf("a malformed event: %w", err)
	}
	if isError(c.Groq.Error) {
		return &transport.Rejection{Body: c.Groq.Error}
	}
	if a.splice.found(c, a) {
		return transport.ErrSpliced
	}
	a.addUsage(c.Groq.Usage)
	if len(c.Choices) > 0 {
		if err := a.addChoice(c.Choices[0]); err != nil {
			return err
		}
	}
	a.addUsage(c.Usage)
	return nil
}

func (a *assembly) finished() bool { return a.finish != "" }

func isError(raw json.RawMessage) bool {
	return present(raw) && !slices.Contains([]string{`""`, "{}", "false"}, string(raw))
}

// addUsage keeps the latest report, since those that send several send running totals.
func (a *assembly) addUsage(u usage) {
	reported := u.tokens()
	output := cmp.Or(reported.Output, a.tokens.Output)
	billed := max(u.billed(), a.tokens.Billed)
	if reported.Prompt() > 0 {
		a.tokens = reported
	}
	a.tokens.Output, a.tokens.Billed = output, billed
}

func (a *assembly) addChoice(c choice) error {
	if isError(c.Error) {
		return &transport.Rejection{Body: c.Error}
	}
	a.addUsage(c.Usage)
	whole := c.Delta == nil && c.Message != nil
	if whole && a.written == 0 {
		a.addDelta(*c.Message, true)
	} else if c.Delta != nil {
		a.addDelta(*c.Delta, false)
	}
	a.began, a.finish = true, cmp.Or(strings.ToLower(c.Finish), a.finish)
	if whole {
		a.finish = cmp.Or(a.finish, "stop")
	}
	// OpenRouter gives a plain stop for an ending that it does not know.
	if native := strings.ToLower(string(c.Native)); brokenEnding.MatchString(native) || cutEnding.MatchString(native) || refusedEnding.MatchString(native) {
		a.finish = native
	}
	if a.written+a.opaqueBytes > transport.MaxReply || len(a.calls) > maxCalls {
		return errOverLimits
	}
	return nil
}

func (a *assembly) addDelta(d delta, whole bool) {
	a.text.WriteString(string(d.Content))
	a.refusal.WriteString(d.Refusal)
	a.reasoning.WriteString(d.Reasoning)
	a.written += len(d.Content) + len(d.Refusal) + max(len(d.Reasoning), len(d.Thought))
	for _, block := range d.ReasoningDetails {
		a.details.add(block)
		a.opaqueBytes += len(block)
	}
	if present(d.Extra) {
		a.extra = d.Extra
	}
	for _, call := range d.ToolCalls {
		if len(a.calls) > maxCalls {
			break
		}
		a.calls.add(call, whole)
		a.written += len(call.Function.Name) + len(call.Function.Arguments)
		a.opaqueBytes += len(call.ID) + len(call.Extra)
	}
	if a.onText != nil && d.Content != "" {
		a.onText(string(d.Content))
	}
}

// check tells whether a stream that has ended holds a reply.
func (a *assembly) check() error {
	calls := a.calls.real()
	halfWritten := func(c *partialCall) bool { return len(c.args) > 0 && !json.Valid(c.args) }
	switch {
	case !a.began || (a.finish == "" && a.written == 0):
		return errors.New("the stream was empty")
	case brokenEnding.MatchString(a.finish):
		return fmt.Errorf("the model stopped with %q", a.finish)
	case a.finish == "stop" && a.written == 0 && a.tokens.Prompt() == 0: // No model has read the prompt.
		return errors.New("the stream was empty")
	case a.finish == "" && slices.ContainsFunc(calls, halfWritten):
		return errors.New("the stream ended inside a tool call")
	case a.finish == "tool_calls" && len(calls) == 0 && a.text.Len() == 0:
		return errors.New("the model stopped for a tool call, and sent none")
	}
	return nil
}

func (a *assembly) reply(req provider.Request, wrapped bool, requestBytes int, maker string) provider.Reply {
	answer := effect.ModelReply{Text: a.text.String()}
	answer.Tokens, answer.Estimated = provider.Usage{
		Reported: a.tokens, OutputIsFinal: true, RequestBytes: requestBytes, WrittenBytes: a.written, MaxTokens: req.MaxTokens,
	}.Bill()
	// The calls of an incomplete reply are dropped: their arguments may be a mere beginning.
	var calls partialCalls
	switch {
	case a.refusal.Len() > 0 || refusedEnding.MatchString(a.finish):
		answer.Finish, answer.Text = effect.Refused, cmp.Or(a.refusal.String(), answer.Text)
	case cutEnding.MatchString(a.finish):
		answer.Finish, answer.CutCall = effect.CutOff, len(a.calls.real()) > 0
	default:
		calls = a.calls.real()
		if wrapped {
			answer.Text = dialect.Unwrap(answer.Text)
		}
	}
	for _, call := range calls {
		answer.Calls = append(answer.Calls, effect.Call{ID: call.id, Name: call.name, Args: string(call.args)})
	}
	req.Tidy(answer.Calls)

	kept := opaque{extras: extras{a.reasoning.String(), a.details.blocks(), a.extra}, CallExtras: map[string]json.RawMessage{}}
	for i, call := range calls {
		if call.extra != nil {
			kept.CallExtras[answer.Calls[i].ID] = call.extra
		}
	}
	if len(calls) == 0 && kept.Reasoning == "" && kept.ReasoningDetails == nil && kept.Extra == nil {
		return provider.NewReply(answer, provider.Opaque{})
	}
	kept.Author = a.author
	data, _ := json.Marshal(kept) // its raw parts were decoded from JSON
	return provider.NewReply(answer, provider.Opaque{Maker: maker, Data: string(data)})
}
