package machine

import (
	"errors"
	"fmt"
	"strings"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/value"
)

const (
	maxToolResult = 48 << 10
	maxQuery      = 4 << 10
	maxNotes      = 20
)

type phase string

const (
	preparing  phase = ""
	thinking   phase = "thinking"
	compacting phase = "compacting"
	admitting  phase = "admitting"
	confirming phase = "confirming"
	calling    phase = "calling"
	finishing  phase = "finishing"
	stopped    phase = "stopped"
)

// delegation is the loop of model call, its tool calls, and their results. Its local is the goal.
type delegation struct {
	Phase     phase    `json:"phase,omitempty"`
	Span      *span    `json:"span"`
	Picked    []string `json:"picked"` // the `tools` option; nil if not given
	Offered   []string `json:"offered,omitempty"`
	Throws    bool     `json:"throws,omitempty"` // on_limit: "throw"
	Remembers bool     `json:"remembers,omitempty"`

	Files []effect.File `json:"files,omitempty"` // that go with the goal

	Conversation conversation  `json:"talk"`
	Model        modelCall     `json:"model"`
	Calls        []effect.Call `json:"calls,omitempty"` // those of the last reply that have no result yet
	Key          string        `json:"key,omitempty"`   // of Calls[0]
	Notes        []string      `json:"notes,omitempty"` // for the result of Calls[0]
	// Reopened is the answer with which it would have ended, but for a message that has yet to join a request.
	Reopened *string `json:"reopened,omitempty"`

	ending
	attempt

	Compaction *compaction `json:"compaction,omitempty"`
	Compacted  int64       `json:"compacted,omitempty"` // Conversation.Likely after the last one
}

func (d *delegation) isOutermost() bool { return d.Remembers }

func (m *Machine) startDelegation(t *task) error {
	if m.Stop != nil {
		t.freeze()
		return nil
	}
	options := t.pop()
	goal, err := value.Text(t.pop())
	if err != nil {
		return err
	}
	limits, err := m.limitsOf(options.Get("budget"), options.Get("max_steps"), options.Get("tool_calls"))
	if err != nil {
		return err
	}
	d := &delegation{
		Throws: options.Get("on_limit").Str() == "throw", Remembers: t.Ambient.Delegations == 0,
		Model: modelCall{Name: "delegate", Summary: "delegate " + value.Clip(goal, 60), Keep: true, Shrinks: true},
	}
	d.Model.Steerable = d.isOutermost() && m.Version.Has(rules.Inbox)
	if d.Model.choice, err = m.choose(t, options); err != nil {
		return err
	}
	if d.Picked, err = m.toolNames(options.Get("tools")); err != nil {
		return err
	}
	if d.Files, err = m.givenFiles(options); err != nil {
		return err
	}
	if depth := m.policy(t).MaxDelegateDepth; t.Ambient.Delegations >= depth {
		m.noteDepth(t, depth)
		message := fmt.Sprintf("delegation too deep: max_delegate_depth reached (%d)", depth)
		m.decide(t, "depth", "refused", "%s", message)
		if d.Throws {
			return value.Errorf("policy", "%s", message)
		}
		t.push(value.Str(message))
		return nil
	}
	m.charge(len(goal))
	t.push(value.Str(goal))
	t.enter(d, 1)
	d.Span = m.open(t, effect.Record{Kind: "delegate", Name: "delegate", Args: goal}, policy.Scope{Limits: limits}, true)
	t.Ambient.Delegations++
	t.Ambient.InRetry = false // a GenError in here goes to the model, never to the retry
	return nil
}

func (m *Machine) toolNames(list value.Value) ([]string, error) {
	if list.IsNull() {
		return nil, nil
	}
	names := []string{}
	for _, item := range list.Items() {
		if item.Kind() == value.KindFunc {
			item = value.Str(m.program.Funcs[item.Closure().Func].ToolName())
		}
		if err := expect("tools", item, value.KindStr); err != nil {
			return nil, err
		}
		names = append(names, item.Str())
	}
	return names, expect("tools", list, value.KindList)
}

func (d *delegation) resume(m *Machine, t *task) error {
	if m.Stop != nil && d.Phase != calling && d.Phase != stopped && t.Result == nil {
		t.freeze()
		return nil
	}
	var err error
	switch d.Phase {
	case stopped:
		return d.conclude(m, t, stoppedKind, "["+m.Stop.String()+"]")
	case preparing:
		err = d.prepare(m, t)
	case thinking:
		err = d.think(m, t)
	case compacting:
		err = d.compact(m, t)
	case admitting:
		err = d.admit(m, t)
	case finishing:
		err = d.finish(m, t)
	case confirming:
		d.confirm(m, t)
	case calling:
		d.noteSuccess(m)
		d.answerWith(m, t.pop())
	}
	var breach *policy.Breach
	if errors.As(err, &breach) && d.Reopened != nil { // No cap may cost the answer that there already was.
		return d.conclude(m, t, "ok", *d.Reopened)
	}
	if breach != nil && !d.Throws {
		m.noteCap(breach)
		return d.conclude(m, t, "policy", "[stopped by policy: "+breach.Error()+"]")
	}
	return err
}

func (d *delegation) prepare(m *Machine, t *task) error {
	_, index := m.here(t)
	agent, goal := &m.program.Agents[index], t.locals()[0].Str()
	t.stack = t.stack[:t.top().Base+1]
	if m.connectFirst(t, index, d.Picked) {
		return nil
	}
	tools, err := m.offer(index, d.Picked)
	if err != nil {
		return err
	}
	var known effect.Recalled
	if memory := agent.Memory; d.Remembers && (memory.Facts || memory.Conversation || memory.Semantic || len(agent.Knowledge) > 0) {
		result := t.takeResult()
		if result == nil {
			wanted := effect.Context{Goal: value.Clip(goal, maxQuery), Egress: m.egress(t), Allowance: m.allowance(t, memory)}
			m.ask(t, effect.Effect{Name: "memory.load", Context: &wanted})
			return nil
		}
		if result.Capped {
			return m.embeddingsCapped(t, result)
		}
		if err := errorOf(result, "runtime", "loading the agent's memory"); err != nil {
			return err
		}
		if result.Context != nil {
			known = *result.Context
		}
	}
	for _, offered := range tools {
		d.Offered = append(d.Offered, offered.Name)
	}
	d.Conversation = d.Model.newConversation(delegationPrompt(agent, known), tools)
	if d.Remembers && agent.Memory.Conversation {
		for _, message := range m.window(agent.Memory.Name, agent.Memory.Window, known.Conversation) {
			d.Conversation.add(message)
		}
	}
	d.Conversation.say(goal)
	d.Conversation.attach(d.Files)
	d.Phase = thinking
	return nil
}

// window gives the last messages of a conversation, with this turn's, starting at one from the user.
func (m *Machine) window(memory string, size int, messages []effect.Message) []effect.Message {
	for _, e := range m.Exchanges {
		if e.Memory == memory {
			messages = append(messages, effect.Message{Role: effect.User, Text: e.Goal}, effect.Message{Role: effect.Assistant, Text: e.Answer})
		}
	}
	messages = messages[max(0, len(messages)-size):]
	for len(messages) > 0 && messages[0].Role != effect.User {
		messages = messages[1:]
	}
	return messages
}

func (d *delegation) think(m *Machine, t *task) error {
	if d.Model.Models == nil && d.nearlyFull(m, t) { // between steps
		d.startCompaction(m, t)
		return nil
	}
	d.Model.TakesCutCall = m.Version.Has(rules.WholeEndings) && d.Lapses < maxLapses
	reply, err := d.Model.advance(m, t, &d.Conversation)
	if d.Model.InFlight {
		d.Reopened = nil
	}
	if errors.Is(err, errOverflow) {
		d.startCompaction(m, t)
		return nil
	}
	if reply == nil {
		return err
	}
	return d.follow(m, t, reply)
}

func (d *delegation) conclude(m *Machine, t *task, outcome, answer string) error {
	_, index := m.here(t)
	if memory := m.program.Agents[index].Memory; d.Remembers && memory.Conversation {
		said := strings.Join(append([]string{t.locals()[0].Str()}, d.Model.Heard...), "\n\n")
		m.Exchanges = append(m.Exchanges, effect.Exchange{Memory: memory.Name, Goal: said, Answer: answer})
	}
	d.Span.close(m, t, outcome, answer)
	return m.finish(t, value.Str(answer))
}

func (d *delegation) abort(m *Machine, t *task, err *thrown) { d.Span.abandon(m, t, err) }
