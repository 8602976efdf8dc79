package runs

import (
	"context"
	"strings"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
)

// laggingServer is too old for STARTS_WITH, and its list is behind what it says of each run.
type laggingServer struct {
	client.Client
	listed, newest map[string]enumspb.WorkflowExecutionStatus
}

func (s laggingServer) ListWorkflow(_ context.Context, request *workflowservice.ListWorkflowExecutionsRequest) (*workflowservice.ListWorkflowExecutionsResponse, error) {
	if strings.Contains(request.GetQuery(), "STARTS_WITH") {
		return nil, serviceerror.NewInvalidArgument("invalid query")
	}
	page := &workflowservice.ListWorkflowExecutionsResponse{}
	for id, status := range s.listed {
		if !strings.Contains(request.GetQuery(), "!= '"+status.String()+"'") {
			page.Executions = append(page.Executions, &workflowpb.WorkflowExecutionInfo{
				Execution: &commonpb.WorkflowExecution{WorkflowId: id}, Type: &commonpb.WorkflowType{Name: "Desk.refund"}, Status: status,
			})
		}
	}
	return page, nil
}

func (s laggingServer) DescribeWorkflow(_ context.Context, id, _ string) (*client.WorkflowExecutionDescription, error) {
	status, ok := s.newest[id]
	if !ok {
		return nil, serviceerror.NewNotFound("no such workflow")
	}
	described := &client.WorkflowExecutionDescription{}
	described.Status, described.WorkflowType.Name = status, "Desk.refund"
	return described, nil
}

func TestOnlyTheNewestExecutionCounts(t *testing.T) {
	const running, failed = enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, enumspb.WORKFLOW_EXECUTION_STATUS_FAILED
	s := &Service{Client: laggingServer{
		listed: map[string]enumspb.WorkflowExecutionStatus{"retried": failed, "just-failed": running, "deleted": failed},
		newest: map[string]enumspb.WorkflowExecutionStatus{"retried": running, "just-failed": failed},
	}}
	for _, agent := range []string{"", "Desk", "Desk.refund"} {
		got, err := s.Select(t.Context(), Filter{Agent: agent, Status: Failed}, 0)
		if err != nil || len(got) != 1 || got[0].ID != "just-failed" {
			t.Errorf("agent %q: got %+v (%v)", agent, got, err)
		}
	}
	if got, err := s.Select(t.Context(), Filter{Agent: "Des"}, 0); err != nil || len(got) != 0 {
		t.Errorf("another agent has %+v (%v)", got, err)
	}
	if got, err := s.Select(t.Context(), Filter{}, 1); err != nil || len(got) != 1 {
		t.Errorf("a limit of 1 gave %+v (%v)", got, err)
	}
}

func TestUsersTextStaysOutOfTheQuery(t *testing.T) {
	const text = `x' OR WorkflowId != '`
	if got := (Filter{Agent: text, Session: text}).query(); got != everyRun {
		t.Errorf("got %s", got)
	}
}
