package api

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/orchard/orchard/internal/api/aisdk"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/runs/live"
	"github.com/orchard/orchard/internal/service"
)

// chatStream is one response to a chat's client.
type chatStream struct {
	chat  *service.Chat
	reply service.Reply
	held  aisdk.Message // the client's copy of the reply, if it has posted one
}

// streamReply takes a place for a stream before it acts, so that a request which is refused has done nothing.
// The action gives the reply to stream, which has no run if there is none.
func (s *server) streamReply(request context.Context, c chatStream, act func(context.Context) (service.Reply, error)) (*huma.StreamResponse, error) {
	stream, release, err := s.openStream(request)
	if err != nil {
		return nil, err
	}
	acting, cancel := context.WithTimeout(request, workPatience)
	defer cancel()
	var events iter.Seq2[live.Event, error]
	if c.reply, err = act(acting); err == nil && c.reply.Run != "" {
		events, err = c.chat.Follow(stream, c.reply.Run, "")
	}
	if err != nil {
		release()
		return nil, err
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		defer release()
		if events == nil {
			ctx.SetStatus(http.StatusNoContent)
			return
		}
		_, w := humago.Unwrap(ctx)
		s.sendChunks(request, w, c.chunks(stream, events))
	}}, nil
}

func (s *server) sendChunks(request context.Context, w http.ResponseWriter, batches iter.Seq2[[]aisdk.Chunk, error]) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // Otherwise nginx holds the chunks back.
	w.Header().Set(aisdk.Header, aisdk.Version)
	out := &eventWriter{w: w}
	defer out.keepAlive(keepAliveEvery)()
	for chunks, err := range batches {
		if err != nil { // To the client, a stream that merely ends is a whole reply.
			chunks = []aisdk.Chunk{aisdk.Failure(s.problem(request, err).Error())}
		}
		var text strings.Builder
		for _, chunk := range chunks {
			text.WriteString(chunk.Event())
		}
		if text.Len() > 0 && out.write(text.String()) != nil {
			return
		}
	}
	_ = out.write(aisdk.LastEvent) // The client may have left.
}

// chunks gives each event's chunks, up to the result or to a request for this client.
func (c chatStream) chunks(ctx context.Context, events iter.Seq2[live.Event, error]) iter.Seq2[[]aisdk.Chunk, error] {
	return func(yield func([]aisdk.Chunk, error) bool) {
		encoder, first := aisdk.NewEncoder(aisdk.Reply{ID: c.reply.ID(), Run: c.reply.Run, Question: c.reply.Question, Held: c.held})
		if !yield(first, nil) {
			return
		}
		for event, err := range events {
			pauses := false
			if err == nil && event.Request != nil && event.Outcome == live.Waits {
				pauses, err = c.isForClient(ctx, event.Request.ID)
			}
			switch {
			case err != nil:
				yield(nil, err)
				return
			case pauses:
				yield(encoder.Pause(event), nil)
				return
			case !yield(encoder.Encode(event), nil):
				return
			}
		}
	}
}

// isForClient passes over a request that the client has just answered, which stays open until a worker reads the answer.
func (c chatStream) isForClient(ctx context.Context, request string) (bool, error) {
	isAnswer := func(letter effect.Letter) bool { return letter.ID == request }
	if request == c.reply.Question || slices.ContainsFunc(c.held.Answers(c.reply.Run), isAnswer) {
		return false, nil
	}
	return c.chat.IsOpen(ctx, c.reply.Run, request)
}
