package aisdk

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/live"
)

// client builds a message as the SDK does, and fails where the SDK would throw.
type client struct {
	t       *testing.T
	parts   []part
	writing map[string]int
}

func (c *client) take(chunks []Chunk) {
	for _, chunk := range chunks {
		kind, action, _ := strings.Cut(chunk.Type, "-")
		switch {
		case chunk.Type == "start":
			c.writing = map[string]int{}
		case chunk.Type == "start-step":
			c.parts = append(c.parts, part{Type: "step-start"})
		case chunk.Type == "reset-step":
			for len(c.parts) > 0 && c.parts[len(c.parts)-1].Type != "step-start" {
				c.parts = c.parts[:len(c.parts)-1]
			}
			clear(c.writing)
		case kind == "text" || kind == "reasoning":
			c.takeText(kind, action, chunk)
		case kind == "tool":
			c.takeTool(action, chunk)
		case kind == "data":
			c.parts = append(c.parts, part{Type: chunk.Type, ID: chunk.ID, Text: string(chunk.Data)})
		case kind == "error":
			c.parts = append(c.parts, part{Type: kind, Text: chunk.ErrorText})
		}
	}
}

func (c *client) takeText(kind, action string, chunk Chunk) {
	if action == "start" {
		c.writing[chunk.ID] = len(c.parts)
		c.parts = append(c.parts, part{Type: kind})
	}
	i, open := c.writing[chunk.ID]
	if !open {
		c.t.Fatalf("%s of a part that is not open", chunk.Type)
	}
	c.parts[i].Text += chunk.Delta
	if kind == "reasoning" {
		c.parts[i].ID = chunk.ID
	}
}

func (c *client) takeTool(action string, chunk Chunk) {
	if action == "input-available" {
		c.parts = append(c.parts, part{Type: "tool-" + chunk.ToolName, ToolCallID: chunk.ToolCallID})
	}
	i := slices.IndexFunc(c.parts, func(p part) bool { return p.ToolCallID == chunk.ToolCallID })
	if action == "approval-response" {
		i = slices.IndexFunc(c.parts, func(p part) bool { return p.ToolCallID == chunk.ApprovalID && p.Approval != nil })
	}
	if i < 0 {
		c.t.Fatalf("%s of an unknown call", chunk.Type)
	}
	p := &c.parts[i]
	p.State, p.Output, p.ProviderExecuted = action, effect.JSON(chunk.Output), p.ProviderExecuted || chunk.ProviderExecuted
	if action == "approval-request" {
		p.Approval = &verdict{}
	}
}

func (c *client) outline() string {
	var lines []string
	for _, p := range c.parts {
		if p.Type != "step-start" {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s%s %s", p.Type, p.Text, p.State, p.Output)))
		}
	}
	return strings.Join(lines, "; ")
}

// stream gives the chunks of events, for the client's copy.
func (c *client) stream(question string, events []live.Event) []Chunk {
	encoder, chunks := NewEncoder(Reply{ID: "r", Run: "r", Question: question, Held: Message{Parts: c.parts}})
	for _, event := range events {
		chunks = append(chunks, encoder.Encode(event)...)
	}
	return chunks
}

func begins(step int) live.Event {
	return live.Event{Kind: live.Model, Step: step, Outcome: live.Started}
}

func writes(step int, text string) live.Event {
	return live.Event{Kind: live.Text, Step: step, Text: text}
}

func says(step int, text string) live.Event {
	return live.Event{Kind: live.Model, Step: step, Outcome: live.OK, Text: text}
}

func returns(value any) live.Event {
	return live.Event{Kind: live.Result, Run: &runs.Run{Summary: runs.Summary{State: runs.Completed}, Result: encode(value)}}
}

func waits(id, kind, summary string) live.Event {
	return live.Event{Kind: live.Approval, Name: id, Outcome: live.Waits, Request: &effect.Approval{ID: id, Kind: kind, Summary: summary}}
}

func closes(id, outcome, text string) live.Event {
	return live.Event{Kind: live.Approval, Name: id, Outcome: outcome, Text: text}
}

func ran(step int, name, args, result string) live.Event {
	return live.Event{Kind: live.Tool, Step: step, Name: name, Args: args, Outcome: live.OK, Text: result}
}

var stories = map[string]struct {
	question string
	events   []live.Event
	want     string
}{
	"the model's text is the reply": {
		events: []live.Event{begins(1), writes(1, "Hel"), says(1, "Hello"), returns("Hello")},
		want:   "text Hello",
	},
	"the handler returns something else": {
		events: []live.Event{begins(1), writes(1, "Hel"), says(1, "Hello"), returns("HELLO")},
		want:   "text HELLO",
	},
	"the handler returns nothing": {
		events: []live.Event{begins(1), writes(1, "Hel"), says(1, "Hello"), returns(nil)},
	},
	"a tool follows the text that is returned": {
		events: []live.Event{begins(1), says(1, "Hi"), ran(2, "save", "{}", "1"), ran(3, "now", "{}", "2"), returns("Hi")},
		want:   "tool-save output-available 1; text Hi",
	},
	"a worker dies": {
		events: []live.Event{
			begins(1), writes(1, "False"), {Kind: live.Replaced, Step: 1}, writes(1, "Fal"), {Kind: live.Model, Step: 1, Outcome: live.Failed},
			begins(2), writes(2, "Tr"), says(2, "True"), returns("True"),
		},
		want: "text True",
	},
	"two models write at once": {
		events: []live.Event{begins(1), begins(2), writes(1, "a"), writes(2, "b"), says(2, "bb"), says(1, "aa"), returns("bb")},
		want:   "text bb",
	},
	"a delegation": {
		events: []live.Event{
			{Kind: "delegate", Step: 1, Outcome: live.Started},
			{Kind: live.Model, Step: 2, Parent: 1, Outcome: live.Started}, writes(2, "Wait"),
			{Kind: live.Model, Step: 2, Parent: 1, Outcome: live.OK, Text: "Wait.", Calls: "[{}]"},
			{Kind: live.Tool, Step: 4, Parent: 3, Name: "inner", Outcome: live.OK},
			{Kind: live.Tool, Step: 3, Parent: 1, Name: "outer", Outcome: "tool", Text: "broken"},
			{Kind: "emit", Step: 5, Text: "note"}, returns("Sorry"),
		},
		want: `reasoning Wait.; tool-outer output-error; data-emit "note"; text Sorry`,
	},
	"approved calls end in another order": {
		events: []live.Event{
			waits("a1", "unsafe", `pay {"to":"x"}`), waits("a2", "unsafe", `pay {"to":"yy"}`), waits("a3", "shell", "ls"), waits("a4", "approve", "Go?"),
			closes("a1", "approved", ""), closes("a2", "approved", ""), closes("a3", "timeout", ""), closes("a4", "approved", ""),
			ran(5, "pay", `{"to":"y…`, "2"), ran(6, "pay", `{"to":"x"}`, "1"), returns("Paid"),
		},
		want: `tool-pay output-available 1; tool-pay output-available 2; tool-approval output-denied; tool-approval output-available "approved"; text Paid`,
	},
	"a question": {
		events: []live.Event{waits("a1", "ask", "Which?"), closes("a1", "answered", "17"), returns("Thanks")},
		want:   "text Which?; tool-ask output-available 17; text Thanks",
	},
	"the message after a typed answer": {
		question: "a2",
		events: []live.Event{
			ran(1, "before", "{}", "1"), waits("a2", "ask", "Which?"), closes("a2", "answered", "17"), ran(3, "after", "{}", "2"), returns("Thanks"),
		},
		want: "tool-after output-available 2; text Thanks",
	},
	"the run is canceled": {
		events: []live.Event{
			{Kind: live.Tool, Step: 1, Name: "slow", Outcome: live.Started}, begins(2), writes(2, "Hal"),
			{Kind: live.Result, Run: &runs.Run{Summary: runs.Summary{State: runs.Canceled}}},
		},
		want: "tool-slow output-error; error the run ended as canceled",
	},
}

func TestEachStoryGivesItsMessageWhereverItIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, story := range stories {
		t.Run(name, func(t *testing.T) {
			all := (&client{t: t}).stream(story.question, story.events)
			for cut := range all {
				c := &client{t: t}
				c.take(all[:cut])
				if cut > 0 && all[cut-1].Type == "reasoning-start" { // The chunks of one part are sent in one write.
					continue
				}
				again := slices.DeleteFunc(slices.Clone(story.events), func(e live.Event) bool { return e.Kind == live.Text && random.IntN(2) == 0 })
				c.take(c.stream(story.question, again))
				if got := c.outline(); got != story.want {
					t.Errorf("cut after %d chunks:\n got %s\nwant %s", cut, got, story.want)
				}
			}
		})
	}
}

func TestOnlyWhatMayBeTheReplyIsPreviewed(t *testing.T) {
	c := &client{t: t}
	c.take(c.stream("", []live.Event{
		{Kind: live.Model, Step: 1, Outcome: live.Started, Typed: true}, writes(1, "{"),
		{Kind: live.Model, Step: 3, Parent: 2, Outcome: live.Started}, writes(3, "in a tool"),
		begins(4), writes(4, "Hel"), writes(1, "}"), writes(4, "lo"),
	}))
	if got := c.outline(); got != "text Hello" {
		t.Errorf("got %s", got)
	}
}

func TestAnOpenRequestStandsAloneInTheLastStep(t *testing.T) {
	c := &client{t: t}
	for range 2 { // A post with no answer changes nothing.
		encoder, chunks := NewEncoder(Reply{ID: "r", Run: "r", Held: Message{Parts: c.parts}})
		for _, event := range []live.Event{{Kind: live.Tool, Step: 1, Name: "slow", Outcome: live.Started}, begins(2), says(2, "draft")} {
			chunks = append(chunks, encoder.Encode(event)...)
		}
		c.take(append(chunks, encoder.Pause(waits("a3", "unsafe", "pay {}"))...))
		if got := c.outline(); got != "tool-slow input-available; tool-pay approval-request" || c.parts[len(c.parts)-2].Type != "step-start" {
			t.Errorf("got %+v", c.parts)
		}
	}
}

func TestAnswersAreAllThatIsTakenFromAReply(t *testing.T) {
	post := Post{MessageID: "r", Messages: []json.RawMessage{[]byte(`7`), []byte(`{"id": "r", "role": "assistant", "parts": [
		{"type": "tool-pay", "toolCallId": "r:a1", "state": "approval-responded", "input": {"to": "me"}, "approval": {"approved": true}},
		{"type": "tool-pay", "toolCallId": "other:a2", "state": "approval-responded", "approval": {"approved": true}},
		{"type": "tool-pay", "toolCallId": "r:a3", "state": "approval-requested", "approval": {"approved": true}},
		{"type": "tool-pay", "toolCallId": "r:a4", "state": "output-available", "output": 1},
		{"type": "tool-ask", "toolCallId": "r:a5", "state": "output-available", "output": 12345678901234567890},
		{"type": "tool-ask", "toolCallId": "r:a6", "state": "output-error", "errorText": "no"}]}`), []byte(`{"id": "u", "role": "user"}`)}}
	message, err := post.Newest()
	if err != nil {
		t.Fatal(err)
	}
	const want = `[{"id":"a1","approve":true},{"id":"a5","value":12345678901234567890},{"id":"a6","approve":false,"reason":"no"}]`
	if got := string(encode(message.Answers("r"))); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAMessageThatCannotBeUsedIsRefused(t *testing.T) {
	for written, want := range map[string]string{
		`"hello"`:                       "is an object",
		`{"role": "user"}`:              "is an object",
		`{"id": "m", "role": "system"}`: "user or assistant",
		`{"id": "m", "role": "user", "content": "hello"}`:                                           "no text",
		`{"id": "m", "role": "user", "parts": [{"type": "file"}, {"type": "text", "text": "see"}]}`: "only text",
	} {
		message, err := Post{Messages: []json.RawMessage{[]byte(written)}}.Newest()
		if err == nil {
			_, err = message.Text()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", written, err, want)
		}
	}
}
