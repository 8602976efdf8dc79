package machine

import (
	"fmt"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/core/value"
)

const genError = "GenError"

// generation is a gen, which asks again while a typed reply cannot be read.
type generation struct {
	Type         int          `json:"type"` // in Program.GenTypes, or -1
	Retries      int          `json:"retries,omitempty"`
	Conversation conversation `json:"talk"`
	Call         modelCall    `json:"call"`
}

func (m *Machine) startGeneration(t *task, typ int) error {
	options, prompt := t.pop(), t.pop()
	_, agent := m.here(t)
	chosen, err := m.choose(t, options)
	if err != nil {
		return err
	}
	g := &generation{Type: typ, Call: modelCall{Name: "gen", Summary: "gen", choice: chosen}}
	g.Conversation = chosen.newConversation(personaPrompt(&m.program.Agents[agent]), nil)
	if typ >= 0 {
		wanted := m.program.GenTypes[typ]
		g.Call.Schema, g.Call.SchemaName = typejson.OfType(m.program.Program, wanted), m.program.TypeName(wanted)
		g.Call.Summary += " as " + g.Call.SchemaName
		if !t.Ambient.InRetry {
			g.Retries = m.policy(t).MaxGenRetries
		}
	}
	if v := options.Get("temperature"); !v.IsNull() {
		if !v.IsNumber() || v.Float() < 0 || v.Float() > 2 {
			return value.Errorf("argument", "temperature must be a number from 0 to 2, not %s", value.Clip(m.show(v), 80))
		}
		g.Call.Temperature = new(v.Float())
	}
	if v := options.Get("max_tokens"); !v.IsNull() {
		if v.Kind() != value.KindInt || v.Int() < 1 {
			return value.Errorf("argument", "max_tokens must be an int of at least 1, not %s", value.Clip(m.show(v), 80))
		}
		g.Call.MaxTokens = int(v.Int())
	}
	var messages []value.Value
	if context := options.Get("context"); context.Kind() == value.KindList {
		messages = context.Items()
	} else if !context.IsNull() {
		messages = []value.Value{context}
	}
	for _, message := range append(messages, prompt) {
		text, err := value.Text(message)
		if err != nil {
			return err
		}
		m.charge(len(text))
		g.Conversation.say(text)
	}
	files, err := m.givenFiles(options)
	if err != nil {
		return err
	}
	g.Conversation.attach(files)
	t.enter(g, 0)
	return nil
}

func (g *generation) resume(m *Machine, t *task) error {
	reply, err := g.Call.advance(m, t, &g.Conversation)
	if reply == nil {
		return err
	}
	if g.Type < 0 {
		return m.finish(t, value.Str(reply.Text))
	}
	m.charge(len(reply.Text))
	read := typejson.FromReply
	if m.Version.Has(rules.MendedReplies) {
		read = typejson.FromMendedReply
	}
	v, err := read(m.program.Program, m.program.GenTypes[g.Type], reply.Text)
	if err == nil {
		return m.finish(t, m.widen(v))
	}
	if g.Retries == 0 {
		message := fmt.Sprintf("the model's reply is not a valid %s: %v", g.Call.SchemaName, err)
		return failure(genError, value.Str(message), value.Str(reply.Text))
	}
	g.Retries--
	// Nothing will answer calls that the model made though it was offered no tools.
	g.Conversation.Messages[len(g.Conversation.Messages)-1] = effect.Message{Role: effect.Assistant, Text: reply.Text}
	g.Conversation.say(fmt.Sprintf("That is not a valid %s: %v. Answer again, with only JSON that fits the schema.", g.Call.SchemaName, err))
	return nil
}
