package mock

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/provider"
)

func play(ctx context.Context, tb testing.TB, name, script string, req provider.Request) (provider.Reply, *effect.ModelFault) {
	tb.Helper()
	m, err := New(provider.Config{Name: name, Script: script})
	if err != nil {
		tb.Fatal(err)
	}
	return m.Complete(ctx, req)
}

func TestEchoRepeatsTheLastUserMessage(t *testing.T) {
	var streamed string
	reply, fault := play(t.Context(), t, "echo", "", provider.Request{
		Messages: []provider.Message{
			{Message: effect.Message{Role: effect.User, Text: "earlier"}},
			{Message: effect.Message{Role: effect.User, Text: strings.Repeat("é", 401)}},
			{Message: effect.Message{Role: effect.Assistant, Text: "later"}},
		},
		OnText: func(delta string) { streamed += delta },
	})
	want := "[mock:echo] You said: " + strings.Repeat("é", 400)
	if fault != nil || reply.Text != want || streamed != want || reply.Message.Text != want {
		t.Fatalf("got %+v, %+v, streamed %q", reply, fault, streamed)
	}
}

func TestTurns(t *testing.T) {
	script := "\ufeff" + strings.ReplaceAll(`- &first {text: 42, input_tokens: 7, output_tokens: 0, delay: 1ms}
- tool_calls:
    - {name: a, args: {z: 2.0, y: [0x10, ~, True, "<b>", 2026-01-02], 1: 12345678901234567890123}}
    - {name: a, args: [5]}
    - {name: a}
- <<: *first
  text: |
    two
    lines
- error: 503
- error: 400
- tool_calls: [{name: teleport}]
`, "\n", "\r\n")
	usual := policy.Tokens{Input: 100, Output: 50}
	for turn, want := range map[int]effect.ModelReply{
		0: {Text: "42", Tokens: policy.Tokens{Input: 7}},
		1: {Tokens: usual, Calls: []effect.Call{
			{ID: "mock_1_0", Name: "a", Args: `{"z":2.0,"y":[16,null,true,"<b>","2026-01-02"],"1":12345678901234567890123}`},
			{ID: "mock_1_1", Name: "a", Args: `[5]`},
			{ID: "mock_1_2", Name: "a", Args: `{}`},
		}},
		2: {Text: "two\nlines\n", Tokens: policy.Tokens{Input: 7}},
		6: {Text: "(mock script exhausted)", Tokens: usual},
	} {
		reply, fault := play(t.Context(), t, "s.yaml", script, provider.Request{Turn: turn, Tools: []effect.ToolDef{{Name: "a"}}})
		if fault != nil || !reflect.DeepEqual(reply.ModelReply, want) {
			t.Errorf("turn %d: got %+v, %+v", turn, reply.ModelReply, fault)
		}
	}
	for turn, want := range map[int]effect.ModelFault{3: {Message: "503", Status: 503, Retryable: true}, 4: {Message: "400", Status: 400}, 5: {Message: "teleport"}} {
		_, fault := play(t.Context(), t, "s.yaml", script, provider.Request{Turn: turn})
		if fault == nil || fault.Status != want.Status || fault.Retryable != want.Retryable || !strings.Contains(fault.Message, want.Message) {
			t.Errorf("turn %d: got %+v", turn, fault)
		}
	}
}

func TestDelayEndsWithTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	go cancel()
	if _, fault := play(ctx, t, "s.yaml", "- delay: 2d", provider.Request{}); fault == nil || !fault.Retryable {
		t.Fatalf("got %+v", fault)
	}
}

func TestMistakesInAScript(t *testing.T) {
	bomb := "- tool_calls:\n  - name: a\n    args:\n    - &n0 " + strings.Repeat("x", 4000) + "\n"
	for i := range 40 {
		bomb += fmt.Sprintf("    - &n%d [*n%d, *n%d]\n", i+1, i, i)
	}
	for script, want := range map[string]string{
		"- text: a\n- txet: b":                     `line 2: unknown key "txet"`,
		"- tool_calls: [{name: a, arguments: {}}]": `line 1: unknown key "arguments"`,
		"- tool_calls: [{args: {}}]":               "needs a name",
		"text: a":                                  "list of turns",
		"```yaml\n- text: a\n```":                  "Markdown fence on line 1",
		"- text:\u00A0a":                           "line 1 has a no-break space",
		"- hello":                                  "a turn has keys",
		"- text: {a: 1}":                           "put it in quotes",
		"- {text: a, text: b}":                     "appears twice",
		"- delay: 2":                               "must be a duration",
		"- error: 200":                             "from 400 to 599",
		"- input_tokens: -1":                       "whole number",
		"- text: a\n- text: 'b":                    "line 2",
		"- text: a\n---\n- text: b":                "one YAML document",
		"- tool_calls: [{name: a, args: .inf}]":    "no form in JSON",
		"- tool_calls: [{name: a, args: &a [*a]}]": "levels deep",
		"- &a {<<: *a}":                            "levels deep",
		bomb:                                       "expands to more than",
	} {
		if _, err := load(script); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", script, err, want)
		}
	}
	for _, script := range []string{"", "# nothing\n", "[]", "---\n-\n- {}\n---\n"} {
		if _, err := load(script); err != nil {
			t.Errorf("%q: %v", script, err)
		}
	}
}

func TestInvent(t *testing.T) {
	const node = `{"$ref":"#/$defs/N"}`
	for schema, want := range map[string]string{
		`{}`: `"text"`,
		`{"type":"array","items":{"type":"boolean"}}`:                                   `[true]`,
		`{"anyOf":[{"type":"null"},{"type":"number"}]}`:                                 `0`,
		`{"type":"string","enum":["calm","gale"]}`:                                      `"calm"`,
		`{"type":"string","pattern":"^\\$","examples":["$1.50"]}`:                       `"$1.50"`,
		`{"type":"object","additionalProperties":{"type":"integer"}}`:                   `{}`,
		`{"type":"object","properties":{"z":{"type":"integer"},"a":{"type":"string"}}}`: `{"z":0,"a":"text"}`,
		`{"$ref":"#/$defs/N","$defs":{"N":{"type":"object","required":["kids"],"properties":{"next":{"anyOf":[` + node + `,{"type":"null"}]},"kids":{"type":"array","items":` + node + `}}}}}`: `{"next":null,"kids":[]}`,
	} {
		for name, script := range map[string]string{"echo": "", "s.yaml": `- text: ""`} {
			reply, fault := play(t.Context(), t, name, script, provider.Request{Schema: json.RawMessage(schema)})
			if fault != nil || reply.Text != want {
				t.Errorf("%s: got %s, %+v; want %s", schema, reply.Text, fault, want)
			}
		}
	}
	if _, err := invent([]byte(`{"type":"object","required":["a"],"properties":{"a":{"$ref":"#"}}}`)); err == nil {
		t.Error("a type with no finite value got one")
	}
}

func TestInventEndsOnTypesThatAllReferToEachOther(t *testing.T) {
	var fields, defs []string
	for i := range 12 {
		fields = append(fields, fmt.Sprintf(`"f%d":{"anyOf":[{"$ref":"#/$defs/T%d"},{"type":"null"}]}`, i, i))
	}
	for i := range 12 {
		defs = append(defs, fmt.Sprintf(`"T%d":{"type":"object","properties":{%s}}`, i, strings.Join(fields, ",")))
	}
	value, err := invent([]byte(`{"$ref":"#/$defs/T0","$defs":{` + strings.Join(defs, ",") + `}}`))
	if err != nil || !json.Valid(value) {
		t.Fatalf("got %.80s, %v", value, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("- &a {text: hi, delay: 1s}\n- <<: *a\n  tool_calls: [{name: a, args: {b: [1, 2.5, ~, !!int 3]}}]")
	f.Fuzz(func(t *testing.T, script string) {
		turns, _ := parse(script)
		for _, turn := range turns {
			for _, call := range turn.calls {
				if !json.Valid([]byte(call.Args)) {
					t.Fatalf("arguments %q", call.Args)
				}
			}
		}
	})
}
