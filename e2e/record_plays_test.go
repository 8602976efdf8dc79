//go:build unix

package e2e

import (
	"slices"
	"strings"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/orchard/orchard/internal/testkit/filetest"
)

// nextRequest waits for a request other than the one that was answered last.
func (k take) nextRequest(running *process, answered string) (id string) {
	running.until("another request", func() bool {
		id = awaitApproval(running, k.server, k.id)
		return id != answered
	})
	return id
}

func (k take) answered() *process {
	running := k.run()
	k.orch("answer", k.id, k.nextRequest(running, ""), "3", "--by", "support").wantCode(0)
	awaitReceive(running, k.server, k.id)
	k.orch("send", k.id, "word", "oak", "--by", "support").wantCode(0)
	return running
}

func (k take) talked() *process {
	running, l := k.run(), listener{k.project, k.worker, k.server}
	request := k.nextRequest(running, "")
	l.signal(k.id, numberEvent("first", "1"))
	l.signal(k.id, numberEvent("first", "2"))
	l.signal(k.id, numberEvent("", `"no number"`))
	k.orch("answer", k.id, request, "17", "--by", "support").wantCode(0)
	request = k.nextRequest(running, request)
	k.orch("approve", k.id, request, "--set", "amount=$20", "--by", "manager").wantCode(0)
	request = k.nextRequest(running, request)
	k.orch("steer", k.id, "Say sorry.", "--by", "support").wantCode(0)
	k.orch("deny", k.id, request, "--reason", "once is enough", "--by", "manager").wantCode(0)
	running.says("settled")
	_, err := l.update(k.id, numberEvent("second", "3"))
	must(k.t, err)
	k.nextRequest(running, request)
	k.orch("stop", k.id, "--by", "support").wantCode(0)
	return running
}

func (k take) withPicture() *process {
	k.write(files{"project/picture.png": string(filetest.PNG(4, 3, "oak"))})
	return k.start("run", "main.orch", "-t", "go", "--id", k.id, "--session", "garden")
}

func (k take) mend() {
	k.write(files{"mended.orch": strings.Replace(k.read("main.orch"), "marks[1]", "marks[0]", 1)})
}

func (k take) retried() *process {
	k.mend()
	k.run().wait().wantCode(1)
	return k.start("retry", k.id, "--to", "mended.orch")
}

func (k take) upgraded() *process {
	k.mend()
	running := k.run()
	awaitApproval(running, k.server, k.id)
	k.orch("upgrade", k.id, "--to", "mended.orch").wantCode(0)
	signalApproval(running, k.server, k.id)
	return running
}

func (k take) budgeted() *process {
	k.orch("budget", "set", "--tenant", "acme", "--max", "$0.22", "--per", "month").wantCode(0)
	return k.start("run", "main.orch", "-t", "go", "--tenant", "acme", "--id", "budgeted")
}

// inLine starts two runs of one session, and lets the first end once the second waits behind it.
func (k take) inLine(first, second string) *process {
	start := func(id string) *process {
		return k.start("start", "Queued", "-t", id, "--id", id, "--session", "shared", "--wait")
	}
	k.orch("deploy", "main.orch").wantCode(0)
	ahead := start(first)
	awaitApproval(ahead, k.server, first)
	behind := start(second)
	behind.until("its place in line", func() bool {
		got := k.orch("status", second, "--json")
		return got.code == 0 && decode[report](got).Holder == first
	})
	signalApproval(ahead, k.server, first)
	return behind
}

func (k take) queued() *process { return k.inLine("ahead", k.id) }

func (k take) waking() *process { return k.inLine(k.id, "behind") }

// lastEvent gives the ID of the run's latest event of a type, or 0.
func (k take) lastEvent(wanted enumspb.EventType) int64 {
	for _, event := range slices.Backward(exportChain(k.t, k.server, k.id)[0].Events) {
		if event.GetEventType() == wanted {
			return event.GetEventId()
		}
	}
	return 0
}

func (k take) reset() *process {
	running := k.run()
	awaitApproval(running, k.server, k.id)
	_, err := k.server.ResetWorkflowExecution(k.t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: client.DefaultNamespace, WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: k.id},
		WorkflowTaskFinishEventId: k.lastEvent(enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED), RequestId: "once",
	})
	must(k.t, err)
	signalApproval(running, k.server, k.id)
	return running
}

func (k take) lacking() *process {
	k.orch("deploy", "main.orch").wantCode(0)
	k.orch("start", "Lacking", "-t", "go", "--id", k.id).wantCode(0)
	k.worker.until("a call that is handed back", func() bool { return k.lastEvent(enumspb.EVENT_TYPE_ACTIVITY_TASK_FAILED) > 0 })
	k.with("SAVED_WORD=go").start("worker", "--allow-env", "SAVED_WORD").says("worker started")
	return k.start("resume", k.id)
}
