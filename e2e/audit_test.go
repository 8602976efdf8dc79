//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/proxy"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/runs/audit"
	"github.com/orchard/orchard/internal/runs/history"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

func auditedProject(t *testing.T) (*project, *modeltest.Server) {
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.Last().Role == "tool" {
			return modeltest.Reply{Text: "model-said", Usage: policy.Tokens{Input: 123, Output: 45}}
		}
		return modeltest.Reply{Calls: []modeltest.Call{{Name: "read_file", Args: `{"path":"note.txt"}`}}}
	})
	return newProject(t, files{"note.txt": "tool-gave", "main.orch": `agent Audited {
    ` + modelBlock(server) + `
    use files
    on message(text: str) -> str {
        emit "progress-note"
        let said = budget(spend: $0.10) { delegate text with { tools: [read_file] } }
        approve("go on")
        if text == "fail" { throw "thrown-text" }
        return "final-answer {said.length}"
    }
}
`}), server
}

// awaitApproval waits until the run asks a person, and gives the request's ID.
func awaitApproval(running *process, c client.Client, id string) string {
	var open []effect.Approval
	running.until("a request for approval", func() bool {
		described, err := c.DescribeWorkflow(running.t.Context(), id, "")
		return err == nil && described.GetMemoValue(contract.MemoApprovals, &open) == nil && len(open) > 0
	})
	return open[0].ID
}

func signalApproval(running *process, c client.Client, id string) {
	answer := effect.Answer{ID: awaitApproval(running, c, id), Approve: true, By: "operator"}
	must(running.t, c.SignalWorkflow(running.t.Context(), id, "", contract.ApprovalSignal, answer))
}

// exportChain reads a run's executions as the server has them, oldest first.
func exportChain(t testing.TB, c client.Client, id string) (chain []*historypb.History) {
	for runID := ""; len(chain) == 0 || runID != ""; {
		h := &historypb.History{}
		for events := c.GetWorkflowHistory(t.Context(), id, runID, false, 0); events.HasNext(); {
			event, err := events.Next()
			must(t, err)
			h.Events = append(h.Events, event)
		}
		chain, runID = append(chain, h), h.Events[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId()
	}
	slices.Reverse(chain)
	return chain
}

func historyJSON(t testing.TB, h *historypb.History) string {
	data, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(h)
	must(t, err)
	return string(data)
}

func (p *project) auditFiles(chain []*historypb.History) result {
	args := []string{"audit", "--json", "--history"}
	for i, h := range slices.Backward(chain) {
		name := fmt.Sprintf("history-%d.json", i)
		p.write(files{name: historyJSON(p.t, h)})
		args = append(args, name)
	}
	return p.orch(args...)
}

// alter replaces text in the payloads of the first event of this type that has it.
func alter(t *testing.T, chain []*historypb.History, eventType, old, with string) {
	for _, h := range chain {
		for _, event := range h.Events {
			found := false
			replace := func(_ *proxy.VisitPayloadsContext, payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
				for _, p := range payloads {
					found = found || bytes.Contains(p.Data, []byte(old))
					p.Data = bytes.ReplaceAll(p.Data, []byte(old), []byte(with))
				}
				return payloads, nil
			}
			if event.GetEventType().String() == eventType {
				must(t, proxy.VisitPayloads(t.Context(), event, proxy.VisitPayloadsOptions{Visitor: replace}))
			}
			if found {
				return
			}
		}
	}
	t.Fatalf("no %s event has %s", eventType, old)
}

func TestAuditAgreesWithTheBillAndNoticesAlterations(t *testing.T) {
	t.Parallel()
	p, server := auditedProject(t)
	_, c := p.workerAndClient()
	running := p.with("ORCH_ROLLOVER_EVENTS=15").start("run", "main.orch", "-t", "first-input", "--id", "long")
	signalApproval(running, c, "long")
	running.wait().wantReply("final-answer 10")

	bill, requests := server.Bill(), len(server.Requests())
	got := decode[audit.Report](p.orch("audit", "long", "--json").wantCode(0))
	chain := exportChain(t, c, "long")
	if !got.OK || got.Open || got.FromSnapshot || got.Executions != len(chain) || len(chain) < 3 {
		t.Fatalf("of %d executions, the audit says %+v", len(chain), got)
	}
	dollars := strings.TrimRight(fmt.Sprintf("0.%06d", bill.Input+bill.Output), "0")
	if got.Usage.InputTokens != bill.Input || got.Usage.OutputTokens != bill.Output || got.Usage.Spend.String() != dollars {
		t.Errorf("the audit's usage is %+v, but the bill is %+v", got.Usage, bill)
	}
	for _, kind := range []string{"reserve", "settle", "approval"} {
		if !slices.ContainsFunc(got.Decisions, func(d effect.Decision) bool { return d.Kind == kind }) {
			t.Errorf("no decision to %s is among %+v", kind, got.Decisions)
		}
	}
	if summary := p.orch("audit", "long").wantCode(0); !strings.Contains(summary.stdout, "approved by operator") {
		t.Errorf("the approval is not in %s", summary)
	}
	late := decode[audit.Report](p.auditFiles(chain[2:]).wantCode(0).wantStderr("oldest snapshot"))
	if !late.FromSnapshot || late.Usage != got.Usage {
		t.Errorf("from a snapshot, the audit says %+v", late)
	}
	p.auditFiles(slices.Delete(slices.Clone(chain), 1, 2)).wantCode(1).wantStderr("does not follow")

	failing := p.start("run", "main.orch", "-t", "fail", "--id", "failed")
	signalApproval(failing, c, "failed")
	failing.wait().wantCode(1)
	p.orch("audit", "failed").wantCode(0)
	requests += 2

	for _, a := range []struct{ name, id, event, old, with, reason string }{
		{"input", "long", "WorkflowExecutionStarted", "first-input", "other-input", "should be"},
		{"token count", "long", "ActivityTaskCompleted", ":123", ":12", "should be"},
		{"reply text", "long", "ActivityTaskCompleted", "model-said", "model-lied", "should be"},
		{"tool result", "long", "ActivityTaskCompleted", "tool-gave", "tool-lied", "should be"},
		{"price", "long", "ActivityTaskCompleted", `"output":"0.000001"`, `"output":"0.000002"`, "should be"},
		{"program", "long", "ActivityTaskCompleted", "thrown-text", "another-one", "hash"},
		{"tool input", "long", "ActivityTaskScheduled", "note.txt", "else.txt", "input."},
		{"approval", "long", "WorkflowExecutionSignaled", `"approve":true`, `"approve":false`, "disagree"},
		{"approver", "long", "WorkflowExecutionSignaled", "operator", "intruder", "should be"},
		{"record", "long", "MarkerRecorded", "progress-note", "another-note", "record.text"},
		{"memo", "long", "WorkflowPropertiesModified", `"steps":2`, `"steps":1`, "memo.usage.steps"},
		{"result", "long", "WorkflowExecutionCompleted", "final-answer", "other-answer", "result is"},
		{"failure", "failed", "WorkflowExecutionFailed", "main.orch", "else.orch", "failure.trace"},
		{"saved snapshot", "long", "WorkflowExecutionContinuedAsNew", `"last_step":`, `"last_step":1`, "snapshot.machine.last_step"},
		{"restored snapshot", "long", "WorkflowExecutionStarted", `"last_step":`, `"last_step":1`, "snapshot.machine.last_step"},
	} {
		t.Run(a.name, func(t *testing.T) {
			altered := exportChain(t, c, a.id)
			alter(t, altered, a.event, a.old, a.with)
			got := decode[audit.Report](p.neighbour(t, nil).auditFiles(altered).wantCode(1).wantStderr(a.reason))
			if got.OK || got.Mismatch == nil || got.Mismatch.Event == 0 {
				t.Errorf("the audit says %+v", got)
			}
		})
	}
	if now := len(server.Requests()); now != requests {
		t.Errorf("the audits made %d model requests", now-requests)
	}
}

func TestAuditOfOpenStoppedAndResetRuns(t *testing.T) {
	t.Parallel()
	p, _ := auditedProject(t)
	p.write(files{"note.txt": strings.Repeat("large enough for the store ", 2000)})
	_, c := p.workerAndClient()
	wantAudit := func(id string, open bool) {
		t.Helper()
		if got := decode[audit.Report](p.orch("audit", id, "--json").wantCode(0)); !got.OK || got.Open != open || got.Usage.Steps != 2 {
			t.Errorf("the audit of %s says %+v", id, got)
		}
	}
	waiting := func(id string) *process {
		running := p.with("ORCH_ROLLOVER_EVENTS=20").start("run", "main.orch", "-t", "go", "--id", id)
		awaitApproval(running, c, id)
		return running
	}
	running := waiting("canceled")
	wantAudit("canceled", true)
	p.orch("cancel", "canceled").wantCode(0)
	running.wait()
	wantAudit("canceled", false)

	exported := exportChain(t, c, "canceled")
	p.auditFiles(exported).wantCode(0)
	newProject(t, nil).auditFiles(exported).wantError(1, "--home")

	waiting("terminated").kill()
	p.orch("cancel", "terminated").wantCode(0)
	wantAudit("terminated", false)

	running = waiting("reset")
	exported = exportChain(t, c, "reset")
	latest, err := history.Parse([]byte(historyJSON(t, exported[len(exported)-1])))
	must(t, err)
	_, err = c.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: client.DefaultNamespace, WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: "reset", RunId: latest.RunID},
		WorkflowTaskFinishEventId: 4, RequestId: "once",
	})
	must(t, err)
	awaitApproval(running, c, "reset")
	wantAudit("reset", true)
	signalApproval(running, c, "reset")
	running.wait().wantReply("final-answer 10")
	wantAudit("reset", false)

	p.orch("audit", "absent").wantError(1, "there is no run")
	p.orch("audit", "--history", "main.orch").wantError(2, "not a Temporal history")
}
