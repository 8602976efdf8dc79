package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/service"
)

func (s *server) addLetters() {
	route(s, huma.Operation{
		OperationID: "answer-request", Method: http.MethodPost, Path: "/v1/runs/{id}/requests/{request}",
		Summary: "Approve or deny a request, or answer a question",
	}, promptly(answerRequest))
	route(s, huma.Operation{
		OperationID: "send-event", Method: http.MethodPost, Path: "/v1/runs/{id}/events/{name}",
		Summary: "Send an event to a run's 'receive'",
	}, promptly(sendEvent))
	route(s, huma.Operation{
		OperationID: "steer-run", Method: http.MethodPost, Path: "/v1/runs/{id}/steer",
		Summary: "Add a message to a run's delegation",
	}, promptly(steerRun))
	route(s, huma.Operation{
		OperationID: "stop-run", Method: http.MethodPost, Path: "/v1/runs/{id}/stop",
		Summary: "End a run's turn early, and keep what it has done",
	}, promptly(stopRun))
}

type answerBody struct {
	Approve *bool       `json:"approve,omitempty" doc:"Approves or denies. It needs the role approve."`
	Set     jsonObject  `json:"set,omitzero" doc:"With an approval, arguments in place of those proposed."`
	Reason  string      `json:"reason,omitempty" doc:"With a denial, what the program and the model are told."`
	Value   effect.JSON `json:"value,omitempty" doc:"The answer to a question. Give this or approve."`
}

type answerInput struct {
	RunPath
	Request string `path:"request" doc:"The ID of one of the run's approvals."`
	Body    answerBody
}

func answerRequest(ctx context.Context, caller *service.Caller, in *answerInput) (*reply[service.AnswerReport], error) {
	letter, err := in.Body.letter(in.Request)
	if err != nil {
		return nil, err
	}
	delivery, err := caller.Send(ctx, in.ID, service.Draft{Letter: letter})
	if err != nil {
		return nil, err
	}
	return &reply[service.AnswerReport]{service.ReportAnswer(delivery)}, service.Unused(delivery)
}

func (b answerBody) letter(request string) (effect.Letter, error) {
	letter := effect.Letter{ID: request, Approve: b.Approve, Set: effect.JSON(b.Set.given()), Reason: b.Reason}
	switch {
	case b.Approve != nil && (b.Value == "" || b.Value == "null"):
		letter.Kind = effect.ApprovalLetter
	case b.Approve == nil && b.Value != "" && letter.Set == "" && b.Reason == "":
		letter.Kind, letter.Value = effect.AnswerLetter, b.Value
	default:
		return letter, huma.Error422UnprocessableEntity(`give either "approve", perhaps with "set" or "reason", or "value" alone`)
	}
	return letter, nil
}

type eventBody struct {
	Value effect.JSON `json:"value,omitempty"`
	ID    string      `json:"id,omitempty" doc:"A second event with this ID is dropped."`
}

type eventInput struct {
	RunPath
	Name string `path:"name" doc:"The event's name."`
	Body eventBody
}

func sendEvent(ctx context.Context, caller *service.Caller, in *eventInput) (*reply[service.LetterReport], error) {
	return sendLetter(ctx, caller, in.ID, effect.Letter{Kind: effect.EventLetter, Name: in.Name, Value: in.Body.Value, ID: in.Body.ID})
}

type steerBody struct {
	Text string `json:"text" minLength:"1"`
	ID   string `json:"id,omitempty" doc:"A second message with this ID is dropped."`
}

type steerInput struct {
	RunPath
	Body steerBody
}

func steerRun(ctx context.Context, caller *service.Caller, in *steerInput) (*reply[service.LetterReport], error) {
	return sendLetter(ctx, caller, in.ID, effect.Letter{Kind: effect.SteerLetter, Text: in.Body.Text, ID: in.Body.ID})
}

func stopRun(ctx context.Context, caller *service.Caller, in *RunPath) (*reply[service.LetterReport], error) {
	return sendLetter(ctx, caller, in.ID, effect.Letter{Kind: effect.StopLetter})
}

func sendLetter(ctx context.Context, caller *service.Caller, id string, letter effect.Letter) (*reply[service.LetterReport], error) {
	delivery, err := caller.Send(ctx, id, service.Draft{Letter: letter})
	if err != nil {
		return nil, err
	}
	return &reply[service.LetterReport]{service.ReportLetter(delivery)}, service.Unused(delivery)
}
