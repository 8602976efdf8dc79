package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/orchard/orchard/internal/api/aisdk"
	"github.com/orchard/orchard/internal/service"
)

func (s *server) addChat() {
	chunks := func() *huma.Response {
		return &huma.Response{
			Description: "The AI SDK's UI message stream. It ends with the reply, an error, or a request that the caller may answer.",
			Content:     map[string]*huma.MediaType{"text/event-stream": {}},
		}
	}
	route(s, huma.Operation{
		OperationID: "chat", Method: http.MethodPost, Path: "/v1/agents/{agent}/chat",
		Summary:   "Send a message or an answer from the AI SDK's useChat",
		Responses: map[string]*huma.Response{"200": chunks()},
	}, s.postToChat)
	route(s, huma.Operation{
		OperationID: "rejoin-chat", Method: http.MethodGet, Path: "/v1/agents/{agent}/chat/{id}/stream",
		Summary:   "Get a chat's newest reply again, from its start",
		Responses: map[string]*huma.Response{"200": chunks(), "204": {Description: "The chat has no reply yet."}},
	}, s.rejoinChat)
}

// ChatPlace has the parameters of both routes. Huma sees only embedded types that are exported.
type ChatPlace struct {
	Agent  string `path:"agent"`
	Tenant string `query:"tenant" doc:"Whose chat it is. A tenant's token can name only its own."`
}

type chatInput struct {
	ChatPlace
	Body aisdk.Post
}

func (s *server) postToChat(ctx context.Context, caller *service.Caller, in *chatInput) (*huma.StreamResponse, error) {
	chat, err := caller.Chat(in.Agent, in.Body.ID, in.Tenant)
	if err != nil {
		return nil, err
	}
	message, err := in.Body.Newest()
	if err != nil {
		return nil, huma.Error422UnprocessableEntity(err.Error())
	}
	if message.IsUsers() {
		return s.streamReply(ctx, chatStream{chat: chat}, func(ctx context.Context) (service.Reply, error) {
			return say(ctx, chat, message, in.Body.Regenerates())
		})
	}
	reply, err := chat.ReplyWithID(message.ID)
	if err != nil {
		return nil, err
	}
	return s.streamReply(ctx, chatStream{chat: chat, held: message}, func(ctx context.Context) (service.Reply, error) {
		return reply, chat.Answer(ctx, reply.Run, message.Answers(reply.Run))
	})
}

func say(ctx context.Context, chat *service.Chat, message aisdk.Message, again bool) (service.Reply, error) {
	text, err := message.Text()
	if err != nil {
		return service.Reply{}, huma.Error422UnprocessableEntity(err.Error())
	}
	reply, err := chat.Say(ctx, message.ID, text)
	if err == nil && again {
		err = chat.RetryIfFailed(ctx, reply.Run)
	}
	return reply, err
}

type rejoinInput struct {
	ChatPlace
	ID string `path:"id" doc:"The chat's ID."`
}

func (s *server) rejoinChat(ctx context.Context, caller *service.Caller, in *rejoinInput) (*huma.StreamResponse, error) {
	chat, err := caller.Chat(in.Agent, in.ID, in.Tenant)
	if err != nil {
		return nil, err
	}
	return s.streamReply(ctx, chatStream{chat: chat}, chat.Latest)
}
