package aisdk

import (
	"cmp"
	"slices"
	"strings"
)

// message writes chunks, and keeps track of the message that the client has built from them.
//
// Each part has a step to itself, for two reasons. The client can take back only its last step, which is where a draft
// stands. And it decides from the last step alone whether to post answers, so that is where an open request stands.
type message struct {
	chunks []Chunk
	// unmet has the parts that the client held when the stream began, and that no event has stood for yet.
	unmet map[string]part

	stepOpen  bool
	stepEmpty bool
	draft     strings.Builder // the text that stands in the last step, and may still be taken back
}

const draftID = "text"

// begin starts a message, or goes on with the client's copy.
func (m *message) begin(id string, held Message) {
	m.add(Chunk{Type: "start", MessageID: id})
	m.unmet = map[string]part{}
	var lastStep []part
	for _, p := range held.Parts {
		if id := cmp.Or(p.ToolCallID, p.ID); id != "" {
			m.unmet[id] = p
		}
		if lastStep = append(lastStep, p); p.Type == "step-start" {
			lastStep = nil
		}
	}
	onlyText := !slices.ContainsFunc(lastStep, func(p part) bool { return p.Type != "text" })
	m.stepEmpty = len(held.Parts) > 0 && onlyText
	if onlyText && len(lastStep) > 0 { // The reply is sent whole, so what came of it before must go.
		m.add(Chunk{Type: "reset-step"})
	}
}

func (m *message) add(chunks ...Chunk) { m.chunks = append(m.chunks, chunks...) }

func (m *message) flush() (chunks []Chunk) {
	chunks, m.chunks = m.chunks, nil
	return chunks
}

// meet gives the client's copy of a part, if it had one when the stream began.
func (m *message) meet(id string) (p part, held bool) {
	p, held = m.unmet[id]
	delete(m.unmet, id)
	return p, held
}

// isBehind reports whether the events have yet to reach the end of the client's copy.
func (m *message) isBehind() bool { return len(m.unmet) > 0 }

// clearStep leaves an empty step at the message's end.
func (m *message) clearStep() {
	m.withdraw()
	if m.stepEmpty {
		return
	}
	m.finishStep()
	m.add(Chunk{Type: "start-step"})
	m.stepOpen, m.stepEmpty = true, true
}

func (m *message) finishStep() {
	if m.stepOpen {
		m.add(Chunk{Type: "finish-step"})
	}
	m.stepOpen = false
}

// addPart puts a part's chunks in a step of their own, in place of any draft.
func (m *message) addPart(chunks ...Chunk) {
	m.clearStep()
	m.add(chunks...)
	m.stepEmpty = false
}

// write makes text the draft, and sends only what is new if the draft so far begins it.
func (m *message) write(text string) {
	if !strings.HasPrefix(text, m.draft.String()) {
		m.withdraw()
	}
	fresh := text[m.draft.Len():]
	if fresh == "" {
		return
	}
	if m.draft.Len() == 0 {
		m.addPart(Chunk{Type: "text-start", ID: draftID})
	}
	m.add(Chunk{Type: "text-delta", ID: draftID, Delta: fresh})
	m.draft.WriteString(fresh)
}

func (m *message) withdraw() {
	if m.draft.Len() > 0 {
		m.add(Chunk{Type: "reset-step"})
		m.draft.Reset()
		m.stepEmpty = true
	}
}

// settle ends the message with its reply. A reply with no text leaves an empty last step, so that the client finds no answers to post.
func (m *message) settle(reply string) {
	if m.write(reply); reply == "" {
		m.clearStep()
	} else {
		m.add(Chunk{Type: "text-end", ID: draftID})
	}
	m.finish("stop")
}

func (m *message) finish(reason string) {
	m.finishStep()
	m.add(Chunk{Type: "finish", FinishReason: reason})
}

// whole gives the chunks of a part of the kind text or reasoning.
func whole(kind, id, text string) []Chunk {
	if text == "" {
		return nil
	}
	return []Chunk{{Type: kind + "-start", ID: id}, {Type: kind + "-delta", ID: id, Delta: text}, {Type: kind + "-end", ID: id}}
}
