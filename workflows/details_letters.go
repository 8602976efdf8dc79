package workflows

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/markdown"
	"github.com/orchard/orchard/internal/core/value"
)

// The UI puts the details into a URL, which its server takes up to 1 MB. Escaping can make a text many times as long.
const (
	requestSize  = 32 << 10 // of one request's text
	requestsSize = 96 << 10 // of Markdown, after which no other request is shown
)

func openRequests(open []effect.Effect, takesLetters bool) (paragraphs []string) {
	size := 0
	for i, e := range open {
		if i == shownItems || size > requestsSize {
			return append(paragraphs, fmt.Sprintf("And %s, which `orch approvals` shows.", count(int64(len(open)-i), "more request")))
		}
		request := requestText(e)
		size += len(request)
		paragraphs = append(paragraphs, request, howToAnswer(*e.Approval, takesLetters))
	}
	return paragraphs
}

func requestText(e effect.Effect) string {
	request := e.Approval
	heading := "**Waiting for approval** "
	if request.Kind == effect.AskKind {
		heading = "**Waiting for an answer** "
	}
	lines := []string{heading + markdown.Inline(strings.TrimSpace(request.ID+" "+e.At)) + " until " + moment(request.Until)}
	if request.Warning != "" {
		lines = append(lines, "**Warning:** "+markdown.Inline(request.Warning))
	}
	if len(request.Summary) > requestSize {
		lines = append(lines, "**Warning:** only the start of this request is shown. `orch approvals` shows all of it.")
	}
	return strings.Join(append(lines, markdown.Lines(value.Clip(request.Summary, requestSize))), "\n")
}

func howToAnswer(request effect.Approval, takesLetters bool) string {
	id := quoted(request.ID)
	if request.Kind == effect.AskKind {
		return strings.Join([]string{
			howTo("answer", effect.AnswerLetter, `{"id": `+id+`, "value": VALUE, "by": "your name"}`),
			"VALUE is JSON that fits " + schemaText(request.Schema),
			howTo("decline", effect.ApprovalLetter, `{"id": `+id+`, "approve": false, "reason": "why"}`),
		}, "\n")
	}
	ways := []string{howTo("approve", effect.ApprovalLetter, `{"id": `+id+`, "approve": true, "by": "your name"}`)}
	if !takesLetters {
		return ways[0] + "\n" + howTo("deny", effect.ApprovalLetter, `{"id": `+id+`, "approve": false}`)
	}
	ways = append(ways, howTo("deny", effect.ApprovalLetter, `{"id": `+id+`, "approve": false, "reason": "why"}`))
	if request.Schema != "" {
		ways = append(ways,
			howTo("edit and approve", effect.ApprovalLetter, `{"id": `+id+`, "approve": true, "set": {"NAME": VALUE}}`),
			"The arguments must fit "+schemaText(request.Schema))
	}
	return strings.Join(ways, "\n")
}

func awaitedEvents(open []effect.Effect) (paragraphs []string) {
	for _, e := range firstFew(open) {
		event := e.Receive
		heading := "**Waiting for the event** " + markdown.Inline(event.Name) + " at " + markdown.Inline(e.At)
		if !event.Endless {
			heading += " until " + moment(event.Until)
		}
		paragraphs = append(paragraphs, strings.Join([]string{
			heading,
			howTo("give it", effect.EventLetter, `{"name": `+quoted(event.Name)+`, "value": VALUE}`),
			"VALUE is JSON that fits " + schemaText(event.Schema),
		}, "\n"))
	}
	if more := len(open) - shownItems; more > 0 {
		paragraphs = append(paragraphs, fmt.Sprintf("And %s, which the query `status` shows.", count(int64(more), "more event")))
	}
	return paragraphs
}

func howToSteerAndStop() string {
	return strings.Join([]string{
		"**To send a signal**, choose More Actions, then Send a Signal.",
		howTo("steer a delegation", effect.SteerLetter, `{"text": "your message"}`),
		howTo("stop the run and keep its work", effect.StopLetter, `{"reason": "why"}`),
	}, "\n")
}

func howTo(purpose string, signal effect.LetterKind, data string) string {
	return fmt.Sprintf("To %s, signal `%s` with %s", purpose, signal, markdown.Inline(data))
}

func schemaText(schema effect.JSON) string {
	return markdown.Inline(value.Clip(string(schema), listedSize))
}

func quoted(text string) string {
	encoded, _ := json.Marshal(text) // a string cannot fail
	return string(encoded)
}
