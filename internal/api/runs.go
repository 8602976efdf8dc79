package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/service"
)

func (s *server) addRuns() {
	route(s, huma.Operation{
		OperationID: "list-runs", Method: http.MethodGet, Path: "/v1/runs",
		Summary: "List runs, a page at a time",
	}, promptly(listRuns))
	route(s, huma.Operation{
		OperationID: "get-run", Method: http.MethodGet, Path: "/v1/runs/{id}",
		Summary: "Show a run, or wait for its end",
	}, s.showRun)
	route(s, huma.Operation{
		OperationID: "cancel-run", Method: http.MethodPost, Path: "/v1/runs/{id}/cancel",
		Summary: "End a run without committing its turn",
	}, promptly(cancelRun))
	route(s, huma.Operation{
		OperationID: "retry-run", Method: http.MethodPost, Path: "/v1/runs/{id}/retry",
		Summary: "Carry on a run that has failed, keeping what it has done",
	}, promptly(retryRun))
}

// RunPath is the parameter of every route under a run. Huma sees only embedded types that are exported.
type RunPath struct {
	ID string `path:"id" doc:"The run's ID."`
}

type listInput struct {
	Agent     string     `query:"agent" doc:"An agent with its skills, or Agent.skill alone."`
	Status    runs.State `query:"status"`
	Open      bool       `query:"open" doc:"Only the runs that are running or waiting."`
	Session   string     `query:"session"`
	Tenant    string     `query:"tenant" doc:"Only this tenant's runs. A tenant's token can name only its own."`
	Since     time.Time  `query:"since" doc:"The earliest start."`
	ErrorKind string     `query:"error_kind"`
	Limit     int        `query:"limit" minimum:"1" maximum:"200" default:"50"`
	After     string     `query:"after" doc:"The 'next' of the page before."`
}

// Resolve refuses an empty filter, so that a client's unset variable cannot mean every session or every tenant.
func (*listInput) Resolve(ctx huma.Context) (faults []error) {
	address := ctx.URL()
	for name, values := range address.Query() {
		if name != "after" && (len(values) > 1 || values[0] == "") {
			faults = append(faults, &huma.ErrorDetail{Location: "query." + name, Message: "expected one value that is not empty"})
		}
	}
	return faults
}

type runPage struct {
	Runs []runs.Summary `json:"runs" nullable:"false"`
	Next string         `json:"next,omitempty" doc:"Give this as 'after' for the next page. Only the last page has none, and any may be short."`
}

func listRuns(ctx context.Context, caller *service.Caller, in *listInput) (*reply[runPage], error) {
	filter := runs.Filter{Agent: in.Agent, Status: in.Status, Open: in.Open, Session: in.Session, Since: in.Since, ErrorKind: in.ErrorKind}
	filter.Tenant = contract.Tenant(in.Tenant)
	page, err := caller.Runs(ctx, service.RunQuery{Filter: filter, Limit: in.Limit, After: in.After})
	return &reply[runPage]{runPage{append([]runs.Summary{}, page.Runs...), page.Next}}, err
}

type showInput struct {
	RunPath
	Waiting
}

func (s *server) showRun(ctx context.Context, caller *service.Caller, in *showInput) (*reply[*runs.Run], error) {
	wait, err := s.beginWait(ctx, in.Waiting)
	if err != nil {
		return nil, err
	}
	defer wait.release()
	run, err := wait.forRun(ctx, caller, in.ID)
	return &reply[*runs.Run]{run}, err
}

func cancelRun(ctx context.Context, caller *service.Caller, in *RunPath) (*reply[*runs.Run], error) {
	run, err := caller.Cancel(ctx, in.ID)
	return &reply[*runs.Run]{run}, err
}

type retryOrder struct {
	Latest bool `json:"latest,omitempty" doc:"Go on with the agent's newest version. It needs the role admin."`
	At     int  `json:"at,omitempty" minimum:"0" doc:"Do everything from this step on again. It needs the role admin."`
	Force  bool `json:"force,omitempty" doc:"Go on although work would be repeated. It needs the role admin."`
}

type retryInput struct {
	RunPath
	Body *retryOrder
}

func retryRun(ctx context.Context, caller *service.Caller, in *retryInput) (*reply[*runs.Run], error) {
	var asked service.RetryOrder
	if in.Body != nil {
		asked = service.RetryOrder{Latest: in.Body.Latest, At: in.Body.At, Force: in.Body.Force}
	}
	run, err := caller.Retry(ctx, in.ID, asked)
	return &reply[*runs.Run]{run}, err
}
