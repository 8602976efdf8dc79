package casetest

import (
	"strings"
	"testing"

	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/ir"
)

const talker = `agent Talker {
    model { provider: mock }
    @unsafe
    tool pay(amount: money) -> money { amount }
    @timeout(1m)
    tool hasty() -> str { ask "Quick?" }
    tool note() -> str { try { return receive "note" with { timeout: 1h } } catch e { return e.kind } }
    skill paying() -> str { try { return "{pay($80)}" } catch e { return e.message } }
    skill asking() -> str { try { return "{ask as int "How many?"}" } catch e { return e.kind } }
    skill hurrying() -> str { try { return hasty() } catch e { return e.message } }
    skill waiting() -> str { receive "note" }
    skill twice() -> str { "{note()} {note()}" }
    skill racing() -> str {
        let slow = spawn asking()
        "{note()} {await slow}"
    }
    on message(text: str) -> str { delegate text }
}`

func TestACaseTalksToItsRun(t *testing.T) {
	program, problems := compiler.Compile("main.orch", compiler.Options{ReadFile: func(string) ([]byte, error) { return []byte(talker), nil }})
	if program == nil {
		t.Fatal(problems)
	}
	encoded, err := ir.Encode(program)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ text, fault string }{
		{"skill: paying, approvals: [yes], expect: {reply: $80}", ""},
		{"skill: paying, approvals: [false], expect: {reply_contains: 'denied: pay'}", ""},
		{"skill: paying, approvals: [{set: {amount: 40.10}}], expect: {reply: $40.10}", ""},
		{"skill: paying, approvals: [{deny: too much, by: support}], expect: {reply_contains: denied by support (too much)}", ""},
		{"skill: paying, approvals: [timeout], expect: {reply_contains: nobody answered within 7d}", ""},
		{"skill: paying, approvals: [{set: {sum: 40}}]", `there is no "sum"`},
		{"skill: paying, approvals: [{answer: 40}]", "wants an approval or a denial"},
		{"skill: paying, approvals: [true, timeout]", "1 of the approvals were never asked for"},
		{"skill: asking, approvals: [{answer: 17}], expect: {reply: '17'}", ""},
		{"skill: asking, approvals: [timeout], expect: {reply: timeout}", ""},
		{"skill: asking, approvals: [false], expect: {reply: denied}", ""},
		{"skill: asking, approvals: [{answer: many}]", "expected int"},
		{"skill: asking, approvals: [true]", "is a question"},
		{"skill: hurrying, approvals: [timeout], expect: {reply_contains: hasty}", ""},
		{"skill: racing, approvals: [timeout], send: [{event: note, value: a, during: receive}], expect: {reply: a timeout}", ""},
		{"skill: twice, send: [{event: note, value: a}, {event: note, value: 1.10}], expect: {reply: a 1.10}", ""},
		{"skill: twice, send: [{event: note, value: a, id: x}, {event: note, value: b, id: x}], expect: {reply: a timeout}", ""},
		{"skill: twice, send: [{event: note, value: a, during: receive 2}], expect: {reply: timeout a}", ""},
		{"skill: twice, send: [{event: note, value: a, after: receive 1}], expect: {reply: timeout a}", ""},
		{"skill: twice, send: [{event: note, value: a, after: receive 2}]", "item 1 of send was not used"},
		{"skill: twice, send: [{event: note, value: a, during: receive 3}]", "did not come to receive 3, only to [receive 2]"},
		{"skill: twice, send: [{event: note, value: a}, {event: nose, value: b}]", "item 2 of send was not used"},
		{"skill: waiting", "it has no timeout"},
		{"skill: waiting, send: [{stop: enough, during: receive}], expect: {error: enough}", ""},
		{"skill: waiting, send: [{steer: hello, during: receive}, {event: note, value: a, after: receive}]", "item 1 of send was not used"},
		{"skill: waiting, send: [{event: note, steer: hello}]", "one of event, steer and stop"},
		{"model: [{when: be brief, text: a}], send: [{steer: be brief}], expect: {reply: a}", ""},
		{"model: [{text: a}, {when: be brief, text: b}], send: [{steer: be brief, during: model}], expect: {reply: b}", ""},
		{"send: [{stop: enough, by: support, during: model}], expect: {reply_contains: by support (enough)}", ""},
	} {
		cases, err := Parse([]byte("- {" + c.text + "}"))
		if err != nil {
			t.Fatalf("%s: %v", c.text, err)
		}
		_, rewritten, err := Append(nil, cases[0])
		if err != nil {
			t.Fatalf("%s: %v", c.text, err)
		}
		for _, written := range []Case{cases[0], rewritten} {
			faults := strings.Join(Run(t.Context(), encoded, nil, written), "; ")
			if (faults == "") != (c.fault == "") || !strings.Contains(faults, c.fault) {
				t.Errorf("%s gives %q, want %q", c.text, faults, c.fault)
			}
		}
	}
}
