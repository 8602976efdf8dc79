package machine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

// maxLapses is how many times in a row a model is asked again after a blank ending or a call that was cut off.
const maxLapses = 2

const (
	blankPrompt = "Your reply was empty. Go on with the task, or give your whole answer now."
	cutPrompt   = "Your reply was cut off at the limit on its length, so none of its tool calls was made. " +
		"Try again with less: shorter arguments, or the work split over several replies."
	heldPrompt = "Not done yet: the task ends only if the other calls of this reply succeed, and the user has added nothing. " +
		"Read what came of them, and then finish again."
)

// ending is what a delegation keeps in order to end with a true answer.
type ending struct {
	Said   string `json:"said,omitempty"`   // the last words that came beside calls
	Beside bool   `json:"beside,omitempty"` // they are in the last reply
	Lapses int    `json:"lapses,omitempty"`
	Failed bool   `json:"failed,omitempty"` // a call of the last reply has failed
	// Held is the result of a task_complete that waits for the other calls of its reply.
	Held *string `json:"held,omitempty"`
	// Repeats are the IDs of the calls after it that repeat one before it, which are left out as in Orchard 3.1.
	Repeats []string `json:"repeats,omitempty"`
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// follow acts on a model's reply.
func (d *delegation) follow(m *Machine, t *task, reply *effect.ModelReply) error {
	whole := m.Version.Has(rules.WholeEndings)
	d.Failed, d.Beside = false, false
	switch {
	case reply.Finish == effect.CutOff:
		d.Lapses++
		m.warn(t, "a tool call was cut off at max_tokens and was not made; the model is asked to write less")
		d.Conversation.say(cutPrompt)
	case len(reply.Calls) > 0:
		if whole && !isBlank(reply.Text) {
			d.Said, d.Beside = reply.Text, true
		}
		if whole {
			d.Repeats = repeatsAfterEnding(reply.Calls)
		}
		d.Calls, d.Phase = reply.Calls, admitting
	case !whole || !isBlank(reply.Text):
		return d.end(m, t, reply.Text)
	case d.Lapses < maxLapses:
		d.Lapses++
		d.Conversation.say(blankPrompt)
	case d.Said != "":
		m.warn(t, "the model ended with empty replies, so the delegation's answer is what it said last")
		return d.end(m, t, d.Said)
	default:
		return failure("provider", value.Str("the model ended with an empty reply, though it was asked again for its answer"),
			value.Map(entry("status", value.Null), entry("retryable", value.Bool(false)), entry("reason", value.Str("empty")), entry("text", value.Str(""))))
	}
	return nil
}

func repeatsAfterEnding(calls []effect.Call) (ids []string) {
	end := slices.IndexFunc(calls, func(call effect.Call) bool { return call.Name == taskComplete.Name })
	if end < 0 {
		return nil
	}
	for _, late := range calls[end+1:] {
		if slices.ContainsFunc(calls[:end], func(early effect.Call) bool { return early.Name == late.Name && early.Args == late.Args }) {
			ids = append(ids, late.ID)
		}
	}
	return ids
}

// end concludes with an answer, unless the model must first hear a message.
func (d *delegation) end(m *Machine, t *task, answer string) error {
	d.Phase = thinking
	if d.reopens(m, answer) {
		return nil
	}
	return d.conclude(m, t, "ok", answer)
}

// complete acts on a call of task_complete.
func (d *delegation) complete(m *Machine, t *task, result value.Value) error {
	answer := result.String()
	if m.Version.Has(rules.WholeEndings) {
		if result.IsNull() || isBlank(answer) {
			// A blank may be meant, but not by a model that has said something and may think it delivered.
			if answer = d.Said; answer != "" && !d.Beside && d.Lapses == 0 {
				d.Lapses++
				d.answer(m, "the result is empty; call it again with your whole answer", true)
				return nil
			}
		}
		if len(d.Calls) > 1 || d.Failed || d.Held != nil {
			d.Held = cmp.Or(d.Held, &answer)
			d.answer(m, heldPrompt, false)
			return nil
		}
	}
	if !d.reopens(m, answer) {
		return d.conclude(m, t, "ok", answer)
	}
	d.postponeEnd()
	return nil
}

// afterCalls gives the phase that follows the last call of a reply.
func (d *delegation) afterCalls() phase {
	if d.Held != nil {
		return finishing
	}
	return thinking
}

// finish ends with the result that was held, unless a call has failed on which it may have counted.
func (d *delegation) finish(m *Machine, t *task) error {
	answer := *d.Held
	d.Held, d.Phase = nil, thinking
	if d.Failed {
		return nil
	}
	return d.end(m, t, answer)
}

// reopens reports whether a message has come that the model must hear before it may end with an answer.
func (d *delegation) reopens(m *Machine, answer string) bool {
	if !d.Model.Steerable || !m.hasMessages() || m.Stop != nil {
		return false
	}
	d.Reopened = &answer
	return true
}

// postponeEnd answers task_complete, and the calls after it, which would never have been made.
func (d *delegation) postponeEnd() {
	for _, call := range d.Calls {
		d.Conversation.add(effect.Message{Role: effect.Tool, CallID: call.ID, Text: "Not done: the user has sent another message, which follows."})
	}
	d.Calls, d.Phase = nil, thinking
}
