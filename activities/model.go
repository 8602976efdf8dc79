package activities

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/providers"
	"github.com/orchard/orchard/internal/transcript"
)

// A reply has been paid for, so saving its transcript gets a few quick tries, and never holds it up for long.
const (
	saveAttempts = 3
	savePause    = 100 * time.Millisecond
	savePatience = 5 * time.Second
)

// fault answers a model call for which no request was sent.
func fault(err error, retryable bool) effect.Result {
	return effect.Result{Fault: &effect.ModelFault{Message: err.Error(), Retryable: retryable}, Unsent: true}
}

// callModel makes one request at most. It gives no Go error, since only the machine may try again.
func (j *job) callModel(ctx context.Context) effect.Result {
	call := j.Model
	model, err := j.provider()
	if err != nil {
		return fault(err, false)
	}
	conversation, err := j.transcripts.Continue(ctx, call, j.redactor)
	if err != nil {
		return fault(err, !isPermanent(err))
	}
	defer j.transcripts.Release(conversation)
	if j.OnTextEnd != nil {
		defer j.OnTextEnd(j.workflowID, j.Step)
	}

	var reply provider.Reply
	result := j.payFor(ctx, conversation, func() (result effect.Result) {
		if reply, result.Fault = j.complete(ctx, model, conversation); result.Fault == nil {
			result.Reply, result.Warnings = new(reply.ModelReply), reply.Warnings
		}
		return result
	})
	answer := result.Reply
	if answer == nil {
		return result
	}
	answer.Text, answer.Calls = j.redactor.Text(answer.Text), transcript.CleanCalls(j.redactor, answer.Calls)
	if call.Keep {
		reply.Message.Message = transcript.CleanMessage(j.redactor, reply.Message.Message)
		reply.Message.Opaque.Data = string(j.redactor.JSON([]byte(reply.Message.Opaque.Data)))
		conversation.Messages = append(conversation.Messages, reply.Message)
		answer.Transcript = j.save(ctx, conversation)
	}
	return result
}

// complete sends the request, and shows the reply's text as it comes.
func (j *job) complete(ctx context.Context, model provider.Provider, conversation *transcript.Conversation) (provider.Reply, *effect.ModelFault) {
	request, shown := conversation.Request(j.Model), j.redactor.Stream()
	if j.OnText != nil {
		request.OnText = func(delta string) { j.show(shown.Next(delta)) }
	}
	reply, failure := j.completeWithFiles(ctx, model, request)
	if failure == nil && ctx.Err() != nil {
		// A stream that we cut off can look like one that ended.
		failure = &effect.ModelFault{Message: "the model call was interrupted: " + context.Cause(ctx).Error(), Retryable: true, MaybeBilled: true}
	}
	if failure == nil {
		j.show(shown.Rest())
	}
	return reply, failure
}

func (j *job) provider() (provider.Provider, error) {
	if j.Model.Model < 0 || j.Model.Model >= len(j.agent.Models) {
		return nil, fmt.Errorf("agent %s has no model number %d", j.agent.Name, j.Model.Model)
	}
	m := j.agent.Models[j.Model.Model]
	cfg := provider.Config{Provider: m.Provider, Script: m.Script}
	var err error
	if cfg.APIKey, err = j.env.APIKey(m); err != nil {
		return nil, err
	}
	if cfg.Name, err = j.env.Text(m.Name); err != nil {
		return nil, fmt.Errorf("the model's name: %w", err)
	}
	if cfg.BaseURL, err = j.env.Text(m.BaseURL); err != nil {
		return nil, fmt.Errorf("the model's base_url: %w", err)
	}
	return providers.New(cfg)
}

func (j *job) show(text string) {
	if text != "" && j.OnText != nil {
		j.OnText(j.workflowID, j.Step, text)
	}
}

// save gives the conversation's reference, or nothing if the store will not take it.
func (j *job) save(ctx context.Context, c *transcript.Conversation) string {
	ctx, cancel := context.WithTimeout(ctx, savePatience)
	defer cancel()
	for attempt := 1; ; attempt++ {
		ref, err := j.transcripts.Save(ctx, c, j.workflowID)
		if err == nil {
			return ref
		}
		if attempt == saveAttempts || ctx.Err() != nil {
			activity.GetLogger(ctx).Warn("the reply is used, but its transcript is not stored", "error", j.errorText(err.Error()))
			return ""
		}
		time.Sleep(savePause)
	}
}
