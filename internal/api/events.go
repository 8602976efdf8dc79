package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/orchard/orchard/internal/runs/live"
	"github.com/orchard/orchard/internal/service"
)

// keepAliveEvery is well within the minute after which proxies commonly drop a silent connection.
const keepAliveEvery = 15 * time.Second

func (s *server) addEvents() {
	// The schema is that of one event, whose data is a JSON text.
	message := &huma.Schema{Type: huma.TypeObject, Required: []string{"event", "data"}, Properties: map[string]*huma.Schema{
		"id":    {Type: huma.TypeString},
		"event": {Type: huma.TypeString},
		"data":  {Type: huma.TypeString, Extensions: map[string]any{"contentMediaType": "application/json", "contentSchema": schemaOf[live.Event](s)}},
	}}
	route(s, huma.Operation{
		OperationID: "follow-run", Method: http.MethodGet, Path: "/v1/runs/{id}/events",
		Summary: "Follow a run's steps, requests, text and result",
		Responses: map[string]*huma.Response{
			"200": {
				Description: "Server-sent events. The last is 'result', or 'problem' if the stream broke off.",
				Content:     map[string]*huma.MediaType{"text/event-stream": {Schema: message}},
			},
			"204": {Description: "The ID is that of the result, and nothing has happened since."},
		},
	}, s.followRun)
}

type followInput struct {
	RunPath
	LastEventID string `header:"Last-Event-ID" doc:"The ID of the last event that the client has. It overrides 'after'."`
	After       string `query:"after" doc:"The same, for a client that cannot set the header."`
}

func (s *server) followRun(request context.Context, caller *service.Caller, in *followInput) (*huma.StreamResponse, error) {
	stream, release, err := s.openStream(request)
	if err != nil {
		return nil, err
	}
	events, err := caller.Follow(stream, in.ID, cmp.Or(in.LastEventID, in.After))
	if err != nil {
		err = cmp.Or(context.Cause(stream), err)
		release()
		if errors.Is(err, live.ErrEnded) { // This status stops an EventSource from connecting again.
			return &huma.StreamResponse{Body: func(ctx huma.Context) { ctx.SetStatus(http.StatusNoContent) }}, nil
		}
		return nil, err
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		defer release()
		_, w := humago.Unwrap(ctx)
		s.sendEvents(request, w, events)
	}}, nil
}

func (s *server) sendEvents(request context.Context, w http.ResponseWriter, events iter.Seq2[live.Event, error]) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // Otherwise nginx holds the events back.
	out := &eventWriter{w: w}
	defer out.keepAlive(keepAliveEvery)()
	if out.write(": open\n\n") != nil {
		return
	}
	for e, err := range events {
		if err != nil {
			problem, _ := errors.AsType[huma.StatusError](s.problem(request, err))
			e = live.Event{Kind: "problem", Outcome: fmt.Sprint(problem.GetStatus()), Text: problem.Error()}
		}
		if out.send(e) != nil {
			return
		}
	}
}

// eventWriter writes server-sent events, and the comments between them.
type eventWriter struct {
	mu sync.Mutex
	w  http.ResponseWriter
}

func (o *eventWriter) write(text string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, err := o.w.Write([]byte(text)); err != nil {
		return err
	}
	return http.NewResponseController(o.w).Flush()
}

func (o *eventWriter) send(e live.Event) error {
	data, err := json.Marshal(e) // It has no line break, so no text can pose as another event.
	if err != nil {
		return err
	}
	id := ""
	if e.ID != "" {
		id = "id: " + e.ID + "\n"
	}
	return o.write(fmt.Sprintf("%sevent: %s\ndata: %s\n\n", id, e.Kind, data))
}

// keepAlive writes a comment now and then, and none once stop has returned.
func (o *eventWriter) keepAlive(every time.Duration) (stop func()) {
	stopped := make(chan struct{})
	var writing sync.WaitGroup
	writing.Go(func() {
		for ticks := time.Tick(every); ; {
			select {
			case <-stopped:
				return
			case <-ticks:
				_ = o.write(": alive\n\n") // A failed write ends the request's context.
			}
		}
	})
	return func() {
		close(stopped)
		writing.Wait()
	}
}
