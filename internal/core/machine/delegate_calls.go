package machine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/core/value"
)

func (m *Machine) argumentsOf(call effect.Call) (value.Value, error) {
	if strings.TrimSpace(call.Args) == "" {
		return value.Map(), nil
	}
	if m.Version.Has(rules.MendedReplies) {
		call.Args = typejson.EscapeControls(call.Args)
	}
	args, err := m.readJSON([]byte(call.Args))
	if err == nil && !args.HasFields() {
		err = errors.New("the arguments must be a JSON object")
	}
	return args, badArguments(call.Name, err)
}

// admit counts the model's next call, or ends the delegation if that is task_complete.
func (d *delegation) admit(m *Machine, t *task) error {
	call := d.Calls[0]
	args, err := m.argumentsOf(call)
	if result, given := args.Lookup("result"); call.Name == taskComplete.Name && given {
		return d.complete(m, t, result)
	}
	if d.Held != nil && slices.Contains(d.Repeats, call.ID) {
		d.answer(m, "Not made: it repeats an earlier call of this reply.", false)
		return nil
	}
	if ok, err := m.countToolCall(t); !ok {
		return err
	}
	if err == nil {
		call.Args = m.show(args) // the same call, however it was spelt
	}
	_, agent := m.here(t)
	d.Lapses = 0
	d.Key, d.Phase = digest(fmt.Sprint(agent, call.Name, "\x00", call.Args)), confirming
	m.Ledger.Scopes[d.Span.Scope].Outside, t.Ambient.Repeating = false, false
	return nil
}

// confirm starts the call, unless it must be refused; the model is told of a refusal.
func (d *delegation) confirm(m *Machine, t *task) {
	call := d.Calls[0]
	_, agent := m.here(t)
	args, err := m.argumentsOf(call)
	failures := d.beginAttempt(m)
	switch {
	case call.Name == taskComplete.Name:
		err = badArguments(call.Name, errors.New(`give an object with "result"`))
	case !slices.Contains(d.Offered, call.Name):
		err = value.Errorf("name", "there is no tool %q; the tools are %s", value.Clip(call.Name, 100), strings.Join(d.Offered, ", "))
	case failures >= maxFailures:
		err = value.Errorf("policy", "this call of %s has failed %d times and is disabled; try something else", call.Name, maxFailures)
	case err == nil && m.UnknownOutcomes[d.Key]:
		var ok bool
		if ok, err = m.approved(t, "repeat", fmt.Sprintf("%s %s again, though it may have taken effect", call.Name, args)); !ok && err == nil {
			return
		}
	}
	if err == nil {
		t.Ambient.Repeating = m.UnknownOutcomes[d.Key]
		delete(m.UnknownOutcomes, d.Key)
		d.Phase = calling
		err = m.callByModel(t, m.findTool(agent, call.Name, false), args)
	}
	if err != nil {
		e := m.asThrown(err)
		m.decide(t, "tool", "refused", "%s", e)
		m.recordRefusal(t, call.Name, call.Args, e)
		d.fail(m, e)
	}
}

func (d *delegation) catch(m *Machine, t *task, err *thrown) bool {
	switch {
	case m.isStop(err) && !d.Throws:
		d.Phase = stopped
	case m.isStop(err) || d.Phase != calling:
		return false
	default:
		d.fail(m, err)
	}
	t.stack = t.stack[:t.top().Base+1]
	return true
}

func (d *delegation) fail(m *Machine, err *thrown) {
	d.noteFailure(m)
	d.Failed = m.Version.Has(rules.WholeEndings)
	if err.kind() == unknownOutcome {
		m.UnknownOutcomes[d.Key] = true
		d.answer(m, unknownOutcome+": "+err.Error(), true)
		return
	}
	d.answer(m, err.Error(), true)
}

// answer gives the model the result of its call.
func (d *delegation) answer(m *Machine, text string, failed bool) {
	if len(text) > maxToolResult {
		note := fmt.Sprintf("\n[cut: the result has %d bytes]", len(text))
		text = value.Clip(text, maxToolResult-len(note)) + note
	}
	if m.Ledger.Scopes[d.Span.Scope].Outside && d.Phase != admitting { // While admitting, the words are our own.
		text = fence(text)
	}
	text = strings.Join(append(d.Notes, text), "\n")
	d.Notes = nil
	if failed {
		text = value.Map(entry("error", value.Str(text))).String()
	}
	d.Conversation.add(effect.Message{Role: effect.Tool, CallID: d.Calls[0].ID, Text: text, IsError: failed})
	d.Calls, d.Phase = d.Calls[1:], admitting
	if len(d.Calls) == 0 {
		d.Phase = d.afterCalls()
	}
}
