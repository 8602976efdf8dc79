package aisdk

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs/live"
)

// The tools that stand for requests. The approval of an @unsafe call goes by that call's own name.
const (
	askTool      = "ask"
	approvalTool = "approval"
	unsafeKind   = "unsafe"
)

// unshown are the language's own look-ups, which tell a user nothing.
var unshown = []string{effect.NowTool, effect.UUIDTool, effect.ZoneTool}

// call is a tool part of the message.
type call struct {
	id, name string
	input    json.RawMessage
	request  *effect.Approval // if one stands behind it

	// These tie an approved @unsafe call to the events of its work, which have another step.
	parent   int
	args     string
	approved bool

	shown   bool
	asked   bool // the client has its approval
	settled bool // the client had its outcome when the stream began
}

type question struct {
	Question string      `json:"question"`
	Schema   effect.JSON `json:"schema,omitempty"`
}

type proposal struct {
	Kind    string `json:"kind"`
	Summary string `json:"summary"`
}

// Pause gives the chunks that put an open request to the user and end the stream. It takes the place of Encode.
func (e *Encoder) Pause(event live.Event) []Chunk {
	e.waitFor = ""
	c := e.openRequest(event)
	isQuestion := c.request.Kind == effect.AskKind
	e.show(c, !isQuestion)
	if !isQuestion {
		e.askApproval(c)
	}
	e.message.finish("tool-calls")
	return e.message.flush()
}

func (e *Encoder) request(event live.Event) {
	if event.Outcome != live.Waits {
		e.closeRequest(event)
		return
	}
	if event.Name == e.waitFor {
		e.waitFor = ""
		return
	}
	e.show(e.openRequest(event), true)
}

func (e *Encoder) openRequest(event live.Event) *call {
	request := event.Request
	c := &call{id: partID(e.run, request.ID), request: request, parent: event.Parent}
	c.name, c.input = approvalTool, encode(proposal{request.Kind, request.Summary})
	switch request.Kind {
	case effect.AskKind:
		c.name, c.input = askTool, encode(question{request.Summary, request.Schema})
	case unsafeKind:
		c.name, c.args, _ = strings.Cut(request.Summary, " ")
		c.input = asJSON(c.args)
	}
	return e.track(c)
}

func (e *Encoder) closeRequest(event live.Event) {
	c := e.calls[partID(e.run, event.Name)]
	if c == nil {
		return
	}
	c.parent = event.Parent
	if c.request.Kind == effect.AskKind {
		e.closeQuestion(c, event)
		return
	}

	c.approved = event.Outcome == "approved"
	response := Chunk{Type: "tool-approval-response", ApprovalID: c.id, Approved: new(c.approved)}
	if !c.approved {
		response.Reason = refusalOf(event)
	}
	if e.show(c, true); c.shown && !c.settled {
		e.askApproval(c)
		e.message.add(response)
	}
	switch {
	case !c.approved:
		e.close(c, Chunk{Type: "tool-output-denied"})
	case c.request.Kind != unsafeKind:
		e.close(c, Chunk{Type: "tool-output-available", Output: encode("approved")})
	}
}

func (e *Encoder) closeQuestion(c *call, event live.Event) {
	if event.Outcome == "answered" {
		e.close(c, Chunk{Type: "tool-output-available", Output: asJSON(event.Text)})
		return
	}
	e.fail(c, cmp.Or(refusalOf(event), event.Outcome))
}

func refusalOf(event live.Event) string {
	if event.Outcome == "timeout" {
		return "nobody answered in time"
	}
	return event.Text
}

func (e *Encoder) askApproval(c *call) {
	if !c.asked {
		e.message.add(Chunk{Type: "tool-approval-request", ApprovalID: c.id, ToolCallID: c.id, Reason: c.request.Warning})
	}
	c.asked = true
}

func (e *Encoder) tool(event live.Event) {
	id := partID(e.run, event.Step)
	c := cmp.Or(e.calls[id], e.approvedAs(event))
	if c == nil {
		if !e.isHandlers(event) || slices.Contains(unshown, event.Name) {
			return
		}
		c = e.track(&call{id: id, name: event.Name, input: asJSON(cmp.Or(event.Args, "{}"))})
	}
	e.calls[id], c.approved = c, false
	switch event.Outcome {
	case live.Started:
		e.show(c, true)
	case live.OK:
		output := Chunk{Type: "tool-output-available", Output: asJSON(event.Text)}
		if event.Proposed != "" && c.request != nil {
			output.ToolMetadata = &ToolMetadata{Request: c.request.ID, Edited: asJSON(event.Args)}
		}
		e.close(c, output)
	default:
		e.fail(c, cmp.Or(event.Text, event.Outcome))
	}
}

// approvedAs finds the approved call whose work an event tells of. The event may have only the start of its arguments.
func (e *Encoder) approvedAs(event live.Event) *call {
	proposed := strings.TrimSuffix(cmp.Or(event.Proposed, event.Args), "…")
	i := slices.IndexFunc(e.open, func(c *call) bool {
		return c.approved && c.name == event.Name && c.parent == event.Parent && strings.HasPrefix(c.args, proposed)
	})
	if i < 0 {
		return nil
	}
	return e.open[i]
}

// track gives the call with c's ID, which a retry or a reset may have told of before.
func (e *Encoder) track(c *call) *call {
	if known := e.calls[c.id]; known != nil {
		return known
	}
	if held, ok := e.message.meet(c.id); ok {
		c.shown, c.asked = true, held.Approval != nil
		c.settled = held.ProviderExecuted && strings.HasPrefix(held.State, "output-")
	}
	e.calls[c.id], e.open = c, append(e.open, c)
	return c
}

// show adds a call's part, once. A call that is not the server's is one that the client makes.
func (e *Encoder) show(c *call, isServers bool) {
	if c.shown || e.isHidden() {
		return
	}
	c.shown = true
	var chunks []Chunk
	input := Chunk{Type: "tool-input-available", ToolCallID: c.id, ToolName: c.name, Input: c.input, ProviderExecuted: isServers}
	if c.request != nil {
		input.ToolMetadata = &ToolMetadata{Request: c.request.ID, Warning: c.request.Warning}
	}
	if c.request != nil && c.request.Kind == effect.AskKind { // A page that shows only text must show the question too.
		chunks = whole("text", c.id, c.request.Summary)
	}
	e.message.addPart(append(chunks, input)...)
}

func (e *Encoder) fail(c *call, text string) {
	e.close(c, Chunk{Type: "tool-output-error", ErrorText: text})
}

func (e *Encoder) close(c *call, outcome Chunk) {
	e.open = slices.DeleteFunc(e.open, func(other *call) bool { return other == c })
	if e.show(c, true); c.shown && !c.settled {
		outcome.ToolCallID, outcome.ProviderExecuted = c.id, true
		e.message.add(outcome)
	}
}
