package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

func (s *server) addAgents() {
	route(s, huma.Operation{
		OperationID: "list-agents", Method: http.MethodGet, Path: "/v1/agents",
		Summary: "List the deployed agents, with their skills and schemas",
	}, promptly(listAgents))
	route(s, huma.Operation{
		OperationID: "start-run", Method: http.MethodPost, Path: "/v1/agents/{agent}/runs",
		Summary:       "Start a run from a message, or from a skill and its arguments",
		DefaultStatus: http.StatusCreated,
		Responses: map[string]*huma.Response{"200": {
			Description: "Nothing was started: a run has this ID already, or the message has steered an open turn.",
			Content:     map[string]*huma.MediaType{"application/json": {Schema: schemaOf[runs.Run](s)}},
		}},
	}, s.startRun)
}

type agentList struct {
	Agents []service.Offer `json:"agents" nullable:"false"`
}

func listAgents(ctx context.Context, caller *service.Caller, _ *struct{}) (*reply[agentList], error) {
	offers, err := caller.Agents(ctx)
	return &reply[agentList]{agentList{append([]service.Offer{}, offers...)}}, err
}

// order is all that a caller may say of a new run.
type order struct {
	Message  *string    `json:"message,omitempty" doc:"For the agent's 'on message'. Give this or skill."`
	Skill    string     `json:"skill,omitempty"`
	Args     jsonObject `json:"args,omitzero" doc:"The skill's arguments, by name."`
	Files    []upload   `json:"files,omitempty"`
	ID       string     `json:"id,omitempty" doc:"The same ID twice is one run."`
	Session  string     `json:"session,omitempty" doc:"Runs of one session share its memory, and take turns."`
	Tenant   string     `json:"tenant,omitempty" minLength:"1" doc:"Whose run it is. A tenant's token can name only its own."`
	WhenBusy string     `json:"when_busy,omitempty" enum:"queue,reject,steer" doc:"What to do if the session has a turn open; queue by default."`
}

type upload struct {
	Parameter string `json:"parameter,omitempty" doc:"The skill's parameter that takes the file."`
	Name      string `json:"name"`
	Data      []byte `json:"data" doc:"The file's bytes, in base64."`
}

type startInput struct {
	Agent string `path:"agent"`
	Waiting
	Body order
}

type startOutput struct {
	Status int
	Body   *runs.Run
}

func (s *server) startRun(ctx context.Context, caller *service.Caller, in *startInput) (*startOutput, error) {
	// The wait takes its place first, so that a request which is refused has started nothing.
	wait, err := s.beginWait(ctx, in.Waiting)
	if err != nil {
		return nil, err
	}
	defer wait.release()
	starting, cancel := context.WithTimeout(ctx, workPatience)
	defer cancel()
	run, started, err := caller.Start(starting, in.Agent, in.Body.forService())
	if err == nil && wait.length > 0 && run.State.Open() {
		run, err = wait.forRun(ctx, caller, run.ID)
	}
	if started {
		return &startOutput{http.StatusCreated, run}, err
	}
	return &startOutput{http.StatusOK, run}, err
}

func (o order) forService() service.Order {
	converted := service.Order{
		ID: o.ID, Session: o.Session, Tenant: o.Tenant, WhenBusy: o.WhenBusy,
		Message: o.Message, Skill: o.Skill, Args: o.Args.given(),
	}
	for _, file := range o.Files {
		converted.Files = append(converted.Files, service.Upload{Parameter: file.Parameter, Name: file.Name, Data: file.Data})
	}
	return converted
}
