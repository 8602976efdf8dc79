package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/providers"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/history"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/transcript"
)

const conversationCacheBytes = 128 << 20

// Reader reads the calls of one run, for one goroutine.
type Reader struct {
	runs    *runs.Service
	source  history.Source
	id      string
	secrets secret.Source

	archive  *transcript.Archive
	programs map[string]program    // by hash
	uncut    map[int]effect.Record // by step, from the executions that have been replayed
	told     map[string]told       // during All, by transcript
}

type program struct {
	*ir.Program
	env *secret.Env
}

// told is a conversation that All has given.
type told struct{ step, messages int }

// NewReader takes a run's full ID. It redacts with secrets whatever the worker has not stored in its redacted form.
func NewReader(s *runs.Service, id string, secrets secret.Source) *Reader {
	return &Reader{
		runs: s, source: s.History(), id: id, secrets: secrets,
		archive: transcript.New(s.Store, conversationCacheBytes), programs: map[string]program{}, uncut: map[int]effect.Record{},
	}
}

func isNoCall(err error) bool { return errors.As(err, new(NoCall)) }

func (r *Reader) notCall(step int, what string) error {
	return NoCall{fmt.Errorf("step %d of run %s (%s) is no call of a model or a tool", step, r.id, what)}
}

func (r *Reader) program(ctx context.Context, run effect.Run) (program, error) {
	if p, ok := r.programs[run.Program]; ok {
		return p, nil
	}
	if err := r.runs.Store.Expect(run.Store); err != nil {
		return program{}, err
	}
	encoded, err := r.runs.Store.Program(ctx, run.Program)
	if err != nil {
		return program{}, err
	}
	decoded, err := ir.Decode(encoded)
	if err != nil {
		return program{}, err
	}
	r.programs[run.Program] = program{decoded, secret.Load(decoded, r.secrets)}
	return r.programs[run.Program], nil
}

// callOf describes an activity. Without a result it is open, unless its execution is over.
func (r *Reader) callOf(ctx context.Context, asked effect.Request, result *effect.Result, over bool) (*Call, error) {
	if asked.Model == nil && asked.Tool == nil {
		return nil, r.notCall(asked.Step, asked.Name)
	}
	p, err := r.program(ctx, asked.Run)
	if err != nil {
		return nil, err
	}
	call := &Call{Step: asked.Step, Name: asked.Name, At: asked.At, Outcome: "open"}
	if over {
		call.Outcome = "canceled"
	}
	if result == nil {
		result = new(effect.Result)
	} else {
		ended := describe(*result)
		call.Outcome, call.Error = ended.outcome, ended.text
	}
	if call.Outcome == "ok" || result.Reply != nil {
		call.Error = ""
	}
	if result.Capped && result.Unsent {
		call.Error = "a budget refused it, so it was not sent"
	}
	redactor := p.env.Redactor(asked.Run.Revealed)
	if asked.Tool != nil {
		call.Kind, call.Args, call.Result, call.Files = "tool", string(redactor.JSON(asked.Tool.Args)), string(result.Value), result.Files
		return call, nil
	}
	if asked.Agent < 0 || asked.Agent >= len(p.Agents) || asked.Model.Model < 0 || asked.Model.Model >= len(p.Agents[asked.Agent].Models) {
		return nil, fmt.Errorf("step %d names a model that its program lacks", asked.Step)
	}
	call.Kind = "model"
	return call, r.addExchange(ctx, call, asked.Model, result, p.Agents[asked.Agent].Models[asked.Model.Model], redactor)
}

// addExchange gives a model's call its request and reply.
func (r *Reader) addExchange(ctx context.Context, call *Call, asked *effect.ModelCall, result *effect.Result, model ir.Model, redactor *secret.Redactor) error {
	var saved string
	if reply := result.Reply; reply != nil {
		call.Reply, saved = &Reply{Text: reply.Text, Calls: reply.Calls, Tokens: reply.Tokens, Estimated: reply.Estimated}, reply.Transcript
	}
	// What the worker saved is the very conversation that it sent, and then the reply.
	continued := asked
	if saved != "" {
		continued = &effect.ModelCall{Transcript: saved}
	}
	conversation, err := r.archive.Continue(ctx, continued, redactor)
	if err != nil {
		return fmt.Errorf("step %d: %w", call.Step, err)
	}
	defer r.archive.Release(conversation)
	request := conversation.Request(asked)
	request.MaxTokens = cmp.Or(result.MaxTokens, request.MaxTokens)
	if last := len(request.Messages) - 1; saved != "" && last >= 0 {
		call.Reply.Reasoning = providers.Reasoning(model.Provider, request.Messages[last].Opaque)
		request.Messages = request.Messages[:last]
	}
	before := r.told[asked.Transcript]
	if r.told != nil && saved != "" {
		r.told[saved] = told{call.Step, len(conversation.Messages)}
	}
	request.Messages = request.Messages[min(before.messages, len(request.Messages)):]
	if asked.Showing != nil {
		viewer := transcript.Viewer{Blobs: r.runs.Store, Tenant: contract.TenantOf(r.id), Redactor: redactor, Call: asked}
		shown, err := viewer.WithFiles(ctx, request.Messages)
		switch {
		case err == nil:
			request.Messages = shown
		case !errors.As(err, new(transcript.Unshowable)) && !errors.Is(err, transcript.ErrManyFiles):
			return fmt.Errorf("step %d: %w", call.Step, err)
		default: // The worker has most likely failed for the same reason.
			call.Error = cmp.Or(call.Error, err.Error())
		}
	}
	call.Request = requestOf(model, request)
	call.Request.Continues, call.Request.Earlier = before.step, before.messages
	if before.step != 0 && asked.System == "" {
		call.Request.System, call.Request.Tools, call.Request.SameOpening = "", nil, true
	}
	return nil
}

func requestOf(model ir.Model, sent provider.Request) *Request {
	request := &Request{
		Model: model.Provider + "/" + model.Name.String(), MaxTokens: sent.MaxTokens, Temperature: sent.Temperature, Effort: string(sent.Effort), Quirks: sent.Quirks,
		System: sent.System, Tools: []Tool{}, Schema: sent.Schema, Messages: []Message{},
	}
	for _, tool := range sent.Tools {
		request.Tools = append(request.Tools, Tool(tool))
	}
	for _, m := range sent.Messages {
		message := Message{Role: m.Role, Text: m.Text, Calls: m.Calls, CallID: m.CallID, IsError: m.IsError}
		for _, attachment := range m.Attachments {
			message.Files = append(message.Files, attachment.File)
		}
		request.Messages = append(request.Messages, message)
	}
	return request
}
