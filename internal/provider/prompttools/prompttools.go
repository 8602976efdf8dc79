// Package prompttools lets a model without tool calling use tools, by
// describing them in the prompt and reading JSON replies as calls.
package prompttools

import (
	"context"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/dialect"
)

const instructions = `To use a tool, reply with only this JSON: {"name": "the tool", "args": {its arguments}}
For several at once, reply with a list of these. The results come in the next message.
When you need no more tools, reply with your answer. The tools are:`

// Complete answers req through a completion that is shown no tools, calls or results.
func Complete(ctx context.Context, req provider.Request,
	complete func(context.Context, provider.Request) (provider.Reply, *effect.ModelFault),
) (provider.Reply, *effect.ModelFault) {
	plain := req
	plain.Tools, plain.Messages = nil, flatten(req.Messages)
	if len(req.Tools) == 0 {
		return complete(ctx, plain)
	}
	plain.System = strings.TrimSpace(req.System + "\n\n" + describe(req.Tools))
	live := gate{show: req.OnText}
	if req.OnText != nil {
		plain.OnText = live.add
	}
	reply, fault := complete(ctx, plain)
	if fault != nil || reply.Finish != "" {
		reply.CutCall = reply.Finish == effect.CutOff && beginsCall.MatchString(reply.Text)
		return reply, fault
	}
	if prose, calls := read(reply.Text, req.Tools); len(calls) > 0 {
		req.Tidy(calls)
		reply.Text, reply.Calls = prose, calls
		return provider.NewReply(reply.ModelReply, provider.Opaque{}), nil
	}
	live.release(live.text.Len())
	return reply, nil
}

// beginsCall matches a text in which a call has begun.
var beginsCall = regexp.MustCompile(openCall + `|(?m)^\s*\[?\s*\{\s*"name"\s*:\s*"[^"]*"\s*,\s*"arg`)

func describe(tools []effect.ToolDef) string {
	lines := []string{instructions}
	for _, tool := range tools {
		var spec dialect.Object
		args, _ := dialect.Parse(tool.Schema)
		spec.Set("name", dialect.Quote(tool.Name))
		spec.Set("description", dialect.Quote(tool.Description))
		spec.Set("args_schema", args.JSON())
		lines = append(lines, string(spec.JSON()))
	}
	return strings.Join(lines, "\n")
}

// flatten rewrites calls and results as text. Neighbours of one role are
// joined, since many small models' templates want the roles to alternate.
func flatten(messages []provider.Message) []provider.Message {
	var out []provider.Message
	names := map[string]string{}
	for _, m := range provider.Paired(messages) {
		role, text := m.Role, m.Text
		for _, call := range m.Calls {
			names[call.ID] = call.Name
		}
		switch {
		case len(m.Calls) > 0:
			text = writeCalls(m.Calls) // alone, for the model copies what it sees itself do
		case role == effect.Tool && m.IsError:
			role, text = effect.User, "Error from "+names[m.CallID]+":\n"+text
		case role == effect.Tool:
			role, text = effect.User, "Result of "+names[m.CallID]+":\n"+text
		}
		if last := len(out) - 1; last >= 0 && out[last].Role == role {
			out[last].Text += "\n\n" + text
		} else {
			out = append(out, provider.Message{Message: effect.Message{Role: role, Text: text}})
		}
		out[len(out)-1].Attachments = append(out[len(out)-1].Attachments, m.Attachments...)
	}
	return out
}

func writeCalls(calls []effect.Call) string {
	var items []json.RawMessage
	for _, call := range calls {
		var item dialect.Object
		item.Set("name", dialect.Quote(call.Name))
		item.Set("args", json.RawMessage(provider.SafeArgs(call.Args)))
		items = append(items, item.JSON())
	}
	if len(items) == 1 {
		return string(items[0])
	}
	return string(dialect.Array(items))
}
