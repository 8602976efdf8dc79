package prompttools

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider/dialect"
)

const (
	openCall, closeCall   = "<tool_call>", "</tool_call>"
	openThink, closeThink = "<think>", "</think>"
	space                 = " \t\r\n\ufeff"
	maxCalls              = 4096
)

var (
	// What may stand before, between and after the calls of a reply.
	framing   = regexp.MustCompile("^(?:[\\s\ufeff,]|```(?i:json|tool_call|tool_code)?|" + openCall + "|" + closeCall + ")*")
	callStart = regexp.MustCompile(`^\[?\s*\{\s*"(?:name|tool)"\s*:\s*"([^"\\]+)"\s*,\s*"(?:args|arguments|parameters)"\s*:`)
)

// read gives the calls that a reply consists of, and any words before tagged
// ones. It gives no calls for an answer, even one with JSON in it.
func read(reply string, tools []effect.ToolDef) (prose string, calls []effect.Call) {
	offered := func(name string) bool {
		return slices.ContainsFunc(tools, func(tool effect.ToolDef) bool { return tool.Name == name })
	}
	reply = strings.Trim(reply, space)
	if calls := readAll(reply, offered); calls != nil {
		return "", calls // first, since tags inside its strings mean nothing
	}
	// Some templates write the opening tag themselves.
	if _, after, thought := strings.Cut(reply, closeThink); thought && !json.Valid([]byte(reply)) {
		reply = after
		if calls := readAll(reply, offered); calls != nil {
			return "", calls
		}
	} else if strings.HasPrefix(reply, openThink) {
		return "", nil
	}
	if before, tagged, found := strings.Cut(reply, openCall); found && strings.Count(before, "`")%2 == 0 && !json.Valid([]byte(reply)) {
		return strings.Trim(before, space), readAll(tagged, offered)
	}
	return "", nil
}

// readAll reads text that is nothing but calls.
func readAll(text string, offered func(string) bool) []effect.Call {
	var calls []effect.Call
	for len(calls) <= maxCalls {
		text = text[len(framing.FindString(text)):]
		if text == "" {
			return calls
		}
		var value json.RawMessage
		decoder := json.NewDecoder(strings.NewReader(text))
		if decoder.Decode(&value) != nil {
			// A broken call is still a call, so that the model is told and can try again.
			if start := callStart.FindStringSubmatch(text); start != nil && offered(start[1]) {
				return append(calls, effect.Call{Name: start[1], Args: text})
			}
			return nil
		}
		items := []json.RawMessage{value}
		if object, _ := dialect.Parse(value); len(object) == 1 && object.Get("tool_calls") != nil {
			items = object.List("tool_calls")
		} else if value[0] == '[' {
			items = nil
			_ = json.Unmarshal(value, &items) // it was just decoded
		}
		for _, item := range items {
			call, isCall := readCall(item, offered)
			if !isCall {
				return nil
			}
			calls = append(calls, call)
		}
		text = text[decoder.InputOffset():]
	}
	return nil
}

// readCall takes an object with a call's keys and no others. Without arguments,
// it must name a tool on offer, or any record with a name would be a call.
func readCall(raw json.RawMessage, offered func(string) bool) (effect.Call, bool) {
	object, _ := dialect.Parse(raw)
	if function := object.Object("function"); len(function) > 0 {
		object.Delete("function", "id", "type")
		if len(object) > 0 {
			return effect.Call{}, false
		}
		object = function
	}
	call := effect.Call{Name: cmp.Or(object.Text("name"), object.Text("tool"))}
	for _, field := range object {
		switch field.Key {
		case "args", "arguments", "parameters":
			call.Args = cmp.Or(object.Text(field.Key), strings.TrimPrefix(string(field.Value), `""`))
		case "name", "tool", "id", "type":
		default:
			return effect.Call{}, false
		}
	}
	return call, offered(call.Name) || (call.Name != "" && strings.HasPrefix(call.Args, "{"))
}
