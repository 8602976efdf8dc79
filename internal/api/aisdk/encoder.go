package aisdk

import (
	"cmp"
	"slices"

	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/live"
)

// Reply says which message to write.
type Reply struct {
	ID  string // the message's
	Run string
	// Question is the request at which the message begins, if the user typed its answer. An earlier message has all before.
	Question string
	// Held is the client's copy, if it goes on with one. It decides only which chunks that client is spared.
	Held Message
}

// Encoder turns the events of a run, from its start, into the chunks of one message.
// The same recorded events give the same message, however the previews went and wherever a stream was cut.
type Encoder struct {
	run     string
	waitFor string // the request before which nothing is shown
	message message

	// delegations are the open ones that the handler itself began. What happens inside a tool is not shown.
	delegations map[int]bool
	calls       map[string]*call // by their parts' IDs
	open        []*call          // oldest first

	writer  int // the step of the model call that is previewed
	written string
}

// NewEncoder gives an encoder and the first chunks of its stream.
func NewEncoder(r Reply) (*Encoder, []Chunk) {
	e := &Encoder{run: r.Run, waitFor: r.Question, delegations: map[int]bool{}, calls: map[string]*call{}}
	e.message.begin(r.ID, r.Held)
	return e, e.message.flush()
}

// Encode gives an event's chunks. Those of the result end the stream.
func (e *Encoder) Encode(event live.Event) []Chunk {
	switch event.Kind {
	case live.Model:
		e.model(event)
	case live.Text, live.Replaced:
		e.preview(event)
	case "delegate":
		e.delegations[event.Step] = event.Outcome == live.Started && event.Parent == 0
	case live.Tool, "skill":
		e.tool(event)
	case live.Approval, live.Ask:
		e.request(event)
	case "emit":
		e.addOnce(Chunk{Type: "data-emit", ID: partID(e.run, event.Step), Data: encode(event.Text)})
	case live.Retry, live.Reset:
		e.writer = 0
		e.message.withdraw()
	case live.Result:
		e.end(event.Run)
	}
	return e.message.flush()
}

func (e *Encoder) isHidden() bool { return e.waitFor != "" }

func (e *Encoder) isHandlers(event live.Event) bool {
	return event.Parent == 0 || e.delegations[event.Parent]
}

// model previews a call whose text may turn out to be the reply. Of several at once, that is the first.
func (e *Encoder) model(event live.Event) {
	if event.Typed || !e.isHandlers(event) {
		return
	}
	if event.Outcome == live.Started {
		if e.writer == 0 {
			e.writer, e.written = event.Step, ""
		}
		return
	}
	if event.Step == e.writer {
		e.writer = 0
		if event.Outcome != live.OK {
			e.message.withdraw()
		} else if event.Calls == "" && !event.Past {
			e.draft(event.Text)
		}
	}
	if event.Outcome == live.OK && event.Calls != "" { // What a model says as it calls tools is never the reply.
		e.addOnce(whole("reasoning", partID(e.run, event.Step), event.Text)...)
	}
}

func (e *Encoder) preview(event live.Event) {
	switch {
	case event.Step != e.writer:
		return
	case event.Kind == live.Replaced:
		e.written = ""
	default:
		e.written += event.Text
	}
	e.draft(e.written)
}

func (e *Encoder) draft(text string) {
	if !e.isHidden() && !e.message.isBehind() {
		e.message.write(text)
	}
}

// addOnce adds a part that has an ID and never changes, unless the client has it.
func (e *Encoder) addOnce(chunks ...Chunk) {
	if len(chunks) == 0 {
		return
	}
	if _, held := e.message.meet(chunks[0].ID); !held && !e.isHidden() {
		e.message.addPart(chunks...)
	}
}

func (e *Encoder) end(run *runs.Run) {
	for _, c := range slices.Clone(e.open) {
		if c.shown {
			e.fail(c, "the run ended first")
		}
	}
	switch {
	case run.State != runs.Completed:
		e.message.clearStep()
		e.message.finishStep()
		e.message.add(Failure(failureOf(run)))
	case string(run.Result) == "null":
		e.message.settle("")
	default:
		e.message.settle(run.Reply())
	}
}

func failureOf(run *runs.Run) string {
	var cause string
	if run.Error != nil {
		cause = *run.Error
	}
	return cmp.Or(cause, "the run ended as "+string(run.State))
}
