package prompttools

import (
	"context"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
)

const add = `{"name":"add","args":{"n":1}}`

// hear has a model write text a character at a time.
func hear(t *testing.T, text string, finish effect.Finish) (reply provider.Reply, shown string) {
	var live strings.Builder
	req := provider.Request{Tools: []effect.ToolDef{{Name: "add"}}, OnText: func(d string) { live.WriteString(d) }}
	reply, fault := Complete(t.Context(), req, func(_ context.Context, plain provider.Request) (provider.Reply, *effect.ModelFault) {
		for character := range strings.SplitSeq(text, "") {
			plain.OnText(character)
		}
		return provider.NewReply(effect.ModelReply{Text: text, Finish: finish}, provider.Opaque{}), nil
	})
	if fault != nil {
		t.Fatal(fault.Message)
	}
	return reply, live.String()
}

func TestCalls(t *testing.T) {
	const one = `add{"n":1};`
	for text, want := range map[string]string{
		"\ufeff " + add + "\r\n":                                            one,
		"```json\n" + add + "\n```":                                         one,
		"<think>{ " + add + "</think>\n```\n" + add + "```":                 one,
		"Hm.</think>" + add:                                                 one,
		"Let me see. <tool_call>" + add + "</tool_call>\n<tool_call>" + add: one + one,
		"[" + add + "," + add + "]":                                         one + one,
		add + "\n" + add:                                                    one + one,
		`{"tool":"add","parameters":{"n":1}}`:                               one,
		`{"tool_calls":[{"type":"function","function":{"name":"add","arguments":"{\"n\":1}"}}]}`: one,
		`{"name":"add"}`:                                    "add{};",
		`{"name":"sub","arguments":{}}`:                     "sub{};",
		`{"name":"add","args":{"s":"</think><tool_call>"}}`: `add{"s":"</think><tool_call>"};`,
		`{"name":"add","args":{"n":`:                        `add{"name":"add","args":{"n":;`,
	} {
		reply, shown := hear(t, text, "")
		got := ""
		for _, call := range reply.Calls {
			got += call.Name + call.Args + ";"
		}
		if got != want || strings.ContainsAny(shown+reply.Text, "{<`") {
			t.Errorf("%s: got %s, with %q shown", text, got, shown)
		}
	}
}

func TestAnswers(t *testing.T) {
	for _, text := range []string{
		"", "1 < 2 <t", "[]", "{}", `{"name":"Ada"}`, `{"name":"add","age":3}`, "[" + add + ",1]",
		"Send " + add, add + " is how.", "Like so:\n```json\n" + add + "\n```", "<think>" + add, "<think><tool_call>" + add + "</tool_call></think>No.",
		"Like so:\n```\n<tool_call>" + add + "</tool_call>\n```",
	} {
		if reply, shown := hear(t, text, ""); len(reply.Calls) > 0 || reply.Text != text || shown != text {
			t.Errorf("%s: got %+v, with %q shown", text, reply, shown)
		}
	}
}

func TestACutOffReplyCallsNothingAndProseIsLive(t *testing.T) {
	if reply, shown := hear(t, "If 1 < 2: <tool_call>"+add, effect.CutOff); len(reply.Calls) > 0 || shown != "If 1 < 2: " {
		t.Errorf("got %+v, with %q shown", reply, shown)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("<think>a</think>b<tool_call>" + add + "</tool_call>")
	f.Add("```json\n[" + add + `,{"function":{"name":"add","arguments":"{}"}}]` + "```")
	f.Fuzz(func(t *testing.T, text string) {
		reply, shown := hear(t, text, "")
		if !strings.HasPrefix(text, shown) || (len(reply.Calls) == 0 && (shown != text || reply.Text != text)) {
			t.Fatalf("got %+v, with %q shown", reply, shown)
		}
		for _, call := range reply.Calls {
			if call.ID == "" || call.Name == "" || call.Args == "" {
				t.Fatalf("got %+v", call)
			}
		}
	})
}
