package transcript

import (
	"context"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/secret"
)

// Continue gives the conversation that a call sends. What is new is redacted first, so that the model sees just what is stored.
func (a *Archive) Continue(ctx context.Context, call *effect.ModelCall, redactor *secret.Redactor) (*Conversation, error) {
	c, err := a.Load(ctx, call.Transcript)
	if err != nil {
		return nil, err
	}
	if call.Transcript == "" || call.System != "" {
		c.Open(redactor.Text(call.System), call.Tools)
	}
	for _, m := range call.Messages {
		c.Messages = append(c.Messages, provider.Message{Message: CleanMessage(redactor, m)})
	}
	return c, nil
}

// Request gives what a call asks of its provider. Its files are still references: see Viewer.
func (c *Conversation) Request(call *effect.ModelCall) provider.Request {
	return provider.Request{
		System: c.System, Tools: c.Tools, Messages: c.Messages,
		Schema: call.Schema, SchemaName: call.SchemaName,
		MaxTokens: call.MaxTokens, Temperature: call.Temperature, Effort: call.Effort, Quirks: call.Quirks, Turn: call.Turn,
	}
}

// CleanMessage redacts a message.
func CleanMessage(redactor *secret.Redactor, m effect.Message) effect.Message {
	m.Text, m.Calls, m.CallID = redactor.Text(m.Text), CleanCalls(redactor, m.Calls), redactor.Text(m.CallID)
	return m
}

// CleanCalls redacts a model's calls.
func CleanCalls(redactor *secret.Redactor, calls []effect.Call) (clean []effect.Call) {
	for _, c := range calls {
		clean = append(clean, effect.Call{ID: redactor.Text(c.ID), Name: redactor.Text(c.Name), Args: string(redactor.JSON([]byte(c.Args)))})
	}
	return clean
}
