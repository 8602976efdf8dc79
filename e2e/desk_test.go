//go:build unix

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"go.temporal.io/sdk/client"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/node/embedded"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// The story that both tests tell, as testdata/python/desk.py does too.
const (
	deskMail    = "My order came broken."
	deskSteer   = "Say sorry, too."
	deskPayment = `{"reference": "pay-1", "amount": "$40.00"}`
	deskReply   = "Sorry. It is settled."
)

// supportDesk is the desk example on a worker, with a model that proposes a refund of $80. Its one run has the ID mail.
type supportDesk struct {
	*project
	model       *modeltest.Server
	worker      *process
	server      client.Client
	disruptions int
}

func newSupportDesk(t *testing.T) *supportDesk {
	model := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		switch r.Index {
		case 0:
			return modeltest.Reply{Calls: []modeltest.Call{{Name: "refund", Args: `{"order": 17, "amount": "$80.00"}`}}}
		case 1:
			return modeltest.Reply{Calls: []modeltest.Call{{Name: "await_payment"}}}
		}
		return modeltest.Reply{Text: deskReply}
	})
	example, err := os.ReadFile("../examples/desk.orch")
	must(t, err)
	program := regexp.MustCompile(`model \{.*\}`).ReplaceAllLiteralString(string(example), modelBlock(model))
	d := &supportDesk{project: newProject(t, files{"desk.orch": program}), model: model}
	d.orch("deploy", "desk.orch").wantCode(0)
	d.worker, d.server = d.workerAndClient()
	return d
}

func (d *supportDesk) startWorker() {
	d.worker = d.start("worker")
	d.worker.says("worker started")
}

// execution gives the ID of the run's newest execution, and whether it has done all that it can for now.
func (d *supportDesk) execution() (id string, idle bool) {
	described, err := d.server.DescribeWorkflowExecution(d.t.Context(), "mail", "")
	must(d.t, err)
	info := described.GetWorkflowExecutionInfo()
	idle = info.GetCloseTime() == nil && described.GetPendingWorkflowTask() == nil && len(described.GetPendingActivities()) == 0
	return info.GetExecution().GetRunId(), idle
}

// disrupt makes the waiting run roll over, and then kills its worker. It fails unless both happen.
func (d *supportDesk) disrupt() {
	d.t.Helper()
	var before string
	d.worker.until("the run to wait", func() (idle bool) {
		before, idle = d.execution()
		return idle
	})
	// A run looks at its history's length only when something reaches it, and a letter that it cannot use will do.
	d.disruptions++
	must(d.t, d.server.SignalWorkflow(d.t.Context(), "mail", "", string(effect.AnswerLetter), effect.Letter{ID: "none", Value: "0"}))
	d.worker.until("a rollover", func() bool {
		after, idle := d.execution()
		return idle && after != before
	})
	d.worker.kill()
	if status := d.worker.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL {
		d.t.Fatalf("the worker had ended by itself: %s", d.worker.result())
	}
}

// wantSettled checks what was paid, what the model was sent, and the run's record.
func (d *supportDesk) wantSettled(t *testing.T, badSignals int) {
	t.Helper()
	wantOutcome(t, d.server, "mail", deskReply)
	if paid := d.read("refunds.log"); paid != "order 17: $40\n" {
		t.Errorf("the refunds are %q", paid)
	}
	sent := d.model.Requests()
	if len(sent) != 3 || len(d.model.Rejected()) != 0 {
		t.Fatalf("%d requests, and these rejected: %v", len(sent), d.model.Rejected())
	}
	wantConversation(t, sent[2].Messages, []expectedMessage{
		{"system", nil},
		{"user", []string{"order 17: " + deskMail}},
		{"assistant", nil},
		{"tool", []string{"edited", "refunded $40"}},
		{"assistant", nil},
		{"tool", []string{"paid $40.00 as pay-1"}},
		{"user", []string{deskSteer}},
	})
	if unused := unusedOf(t, d.server, "mail"); unused.Count != d.disruptions+badSignals {
		t.Errorf("after %d disruptions and %d bad signals, these are unused: %+v", d.disruptions, badSignals, unused)
	}
	d.wantEditOnRecord(t)
	d.orch("audit", "mail").wantCode(0)
}

func (d *supportDesk) wantEditOnRecord(t *testing.T) {
	t.Helper()
	type step struct{ Name, Args, Proposed string }
	trace := d.orch("trace", "mail", "--json").wantCode(0)
	for _, s := range decode[[]step](trace) {
		if s.Name == "refund" && strings.Contains(s.Proposed, "80") && strings.Contains(s.Args, "40") {
			return
		}
	}
	t.Errorf("want the refund as it was proposed and as it ran in %s", trace)
}

type expectedMessage struct {
	role  string
	parts []string
}

func wantConversation(t *testing.T, got []modeltest.Message, want []expectedMessage) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("the model was sent %+v", got)
	}
	for i, message := range got {
		fits := message.Role == want[i].role
		for _, part := range want[i].parts {
			fits = fits && strings.Contains(message.Text, part)
		}
		if !fits {
			t.Errorf("message %d is %+v, want %+v", i, message, want[i])
		}
	}
}

// awaitKind waits for an open request of this kind, and gives its ID.
func (d *supportDesk) awaitKind(kind string) string {
	d.t.Helper()
	var open []openRequest
	d.worker.until("a request of the kind "+kind, func() bool {
		open = d.openRequests("mail")
		return len(open) == 1 && open[0].Kind == kind
	})
	return open[0].ID
}

// Each answer and the event are sent while the run has no worker.
func TestDeskIsSettledThroughOrch(t *testing.T) {
	t.Parallel()
	d := newSupportDesk(t)
	d.with("ORCH_ROLLOVER_EVENTS=1").orch("start", "Desk", "-t", deskMail, "--id", "mail").wantCode(0)

	question := d.awaitKind(effect.AskKind)
	d.disrupt()
	d.orch("answer", "mail", question, "seventeen").wantError(2, "seventeen")
	d.orch("answer", "mail", question, "17").wantCode(0)
	d.startWorker()

	refund := d.awaitKind("unsafe")
	d.disrupt()
	d.orch("approve", "mail", refund, "--set", "amount=plenty").wantError(2, "amount")
	d.orch("approve", "mail", refund, "--set", "amount=$40", "--by", "manager").wantCode(0)
	d.startWorker()

	awaitReceive(d.worker, d.server, "mail")
	d.disrupt()
	d.startWorker()
	d.orch("steer", "mail", deskSteer).wantCode(0)

	d.disrupt()
	d.orch("send", "mail", "payment", `{"amount": "$40.00"}`).wantError(2, "reference")
	d.orch("send", "mail", "payment", deskPayment, "--id", "bank-1").wantCode(0)
	d.startWorker()
	d.wantSettled(t, 0)
}

func pythonWithTemporal(t *testing.T) string {
	t.Helper()
	const howToInstall = "put on the PATH a Python that has e2e/testdata/python/requirements.txt"
	python := need(t, "python3", howToInstall)
	err := exec.Command(python, "-c", "import temporalio").Run()
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("Temporal's Python SDK is missing: %s", howToInstall)
	}
	if err != nil {
		t.Skipf("Temporal's Python SDK is missing: %s", howToInstall)
	}
	return python
}

func TestDeskIsSettledThroughTemporalsPythonSDK(t *testing.T) {
	t.Parallel()
	python := pythonWithTemporal(t)
	script, err := filepath.Abs("testdata/python/desk.py")
	must(t, err)
	d := newSupportDesk(t)
	lease, err := embedded.Attach(t.Context(), d.home)
	must(t, err)
	defer lease.Close()
	command := d.command(python, script, lease.Address())
	goOn, err := command.StdinPipe()
	must(t, err)
	caller := d.launch(command)

	for _, wait := range []string{"the answer", "the approval", "the payment", "the payment, and is steered"} {
		caller.says("waits for " + wait + "\n")
		d.disrupt()
		d.startWorker()
		_, err := fmt.Fprintln(goOn)
		must(t, err)
	}
	if got := caller.wait().wantCode(0); !strings.HasSuffix(got.stdout, deskReply+"\n") {
		t.Errorf("got %s", got)
	}
	d.wantSettled(t, 1)
}
