//go:build unix

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	workflowpb "go.temporal.io/api/workflow/v1"

	"github.com/orchard/orchard/internal/testkit/nemesis"
)

// goesBy reports whether an identity that the server shows is this worker's.
func (p *process) goesBy(identity string) bool {
	return strings.HasPrefix(identity, fmt.Sprint(p.cmd.Process.Pid, "@"))
}

func (s scene) awaitPolls(worker *process) {
	s.t.Helper()
	s.await("the worker's polls", func() bool {
		queue, err := s.server.DescribeTaskQueue(s.t.Context(), s.queue, enumspb.TASK_QUEUE_TYPE_ACTIVITY)
		must(s.t, err)
		return slices.ContainsFunc(queue.GetPollers(), func(p *taskqueuepb.PollerInfo) bool { return worker.goesBy(p.GetIdentity()) })
	})
}

func pausedWorkerStartsNoLateWrite(t *testing.T, c *cluster) {
	s := newScene(t, c, "ok", "", `
    skill settle(text: str) -> str {
        http.get("API/clear")
        (0..8).map((order) => { try { pay("{order}") } catch e { e.kind } }, concurrency: 8)
        "settled"
    }`)
	awake := equippedWorker(s.project)
	release := s.hold("/clear")
	id := s.begin("settle", "orders")
	s.awaitCalls(awake, 1)

	// Its polls stay open while it is paused, so the server hands it some of the payments.
	sleeper := equippedWorker(s.project)
	s.awaitPolls(sleeper)
	sleeper.signal(syscall.SIGSTOP)
	release()
	s.await("a payment for the paused worker", func() bool {
		return slices.ContainsFunc(s.describe(id).GetPendingActivities(), func(a *workflowpb.PendingActivityInfo) bool {
			return sleeper.goesBy(a.GetLastWorkerIdentity())
		})
	})
	wantOutcome(t, s.server, id, "settled")
	byTheEnd := s.calls()

	sleeper.signal(syscall.SIGCONT)
	time.Sleep(5 * time.Second) // for it to read what it was handed
	sleeper.signal(syscall.SIGTERM).wait().wantCode(0)
	s.wantCalls(byTheEnd...)
}

func busyWorkerIsNotTakenForDead(t *testing.T, c *cluster) {
	s := newScene(t, c, "ok", "allow_shell: always, i_understand_injection_risk: true", `
    use files
    skill hog(text: str) -> str {
        (0..2).map((i) => shell("sh hog.sh {i}"), concurrency: 2)
        "done"
    }
    skill write(text: str) -> str { try { append_file("log.txt", text); "appended" } catch e { e.kind } }`)
	s.write(files{"hog.sh": `touch "busy$1"; for _ in $(seq 180); do [ -e free ] || sleep 1; done`})
	worker := equippedWorker(s.project, "--allow-shell", "--max-activities", "2")
	hog := s.begin("hog", "slots")
	worker.until("full slots", func() bool { return s.has("busy0") && s.has("busy1") })
	writer := s.begin("write", "once")
	s.await("the call that has to wait", func() bool {
		return slices.ContainsFunc(s.describe(writer).GetPendingActivities(), func(a *workflowpb.PendingActivityInfo) bool {
			return a.GetActivityType().GetName() == "append_file"
		})
	})
	time.Sleep(25 * time.Second) // a call waits 10 s before it doubts its worker
	if s.has("log.txt") {
		t.Fatal("the worker's slots were not full")
	}
	s.write(files{"free": ""})

	wantOutcome(t, s.server, hog, "done")
	wantOutcome(t, s.server, writer, "appended")
	if got := s.read("log.txt"); got != "once" {
		t.Errorf("the file holds %q", got)
	}
	for _, execution := range exportChain(t, s.server, writer) {
		if strings.Contains(execution.String(), "is gone") {
			t.Error("the run says that its worker is gone")
		}
	}
}

// needySkills each need one thing of a worker, a few times over.
const needySkills = `
    skill key(text: str) -> str { repeat 3 { gen text; sleep(10ms) }; "ok" }
    skill variable(text: str) -> str { repeat 3 { if env.PROBE_REGION != "north" { throw "lost" }; sleep(10ms) }; "ok" }
    skill flag(text: str) -> str { repeat 3 { http.get("API/{text}"); sleep(10ms) }; "ok" }`

// refusals are what a worker says of each of needySkills when it lacks what that needs.
var refusals = map[string]struct{ lack, message string }{
	"key":      {"PROBE_KEY", "environment variable PROBE_KEY is not set"},
	"variable": {"PROBE_REGION", "environment variable PROBE_REGION is not set"},
	"flag":     {"--allow-local-http", "which this worker blocks: start it with --allow-local-http"},
}

func (s scene) bareWorker() *process {
	s.t.Helper()
	worker := s.start("worker", "--agents", ".", "--allow-env", "PROBE_KEY,PROBE_REGION")
	worker.says("worker started")
	s.awaitPolls(worker)
	return worker
}

func unequalWorkerFailsNoRun(t *testing.T, c *cluster) {
	const runsOfEach = 3
	s := newScene(t, c, "ok", "", needySkills)
	s.awaitPolls(equippedWorker(s.project))
	bare := s.bareWorker()
	for _, refusal := range refusals {
		if said := bare.stderr.String(); !strings.Contains(said, refusal.lack) {
			t.Errorf("the worker did not warn of %s at its start: %s", refusal.lack, said)
		}
	}
	var runs []string
	for skill := range refusals {
		for i := range runsOfEach {
			runs = append(runs, s.begin(skill, fmt.Sprint(i)))
		}
	}
	for _, id := range runs {
		wantOutcome(t, s.server, id, "ok")
	}
	if got, want := len(s.calls()), 2*3*runsOfEach; got < want {
		t.Errorf("got the calls %q, want at least %d", s.calls(), want)
	}
}

func unequalWorkerAloneGivesUp(t *testing.T, c *cluster) {
	s := newScene(t, c, "ok", "", needySkills)
	s.bareWorker()
	runs := map[string]string{}
	for skill := range refusals {
		runs[skill] = s.begin(skill, "alone")
	}
	// Each of the many offers takes longer on a loaded machine.
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	for skill, id := range runs {
		if err := s.server.GetWorkflow(ctx, id, "").Get(ctx, nil); err == nil || !strings.Contains(err.Error(), refusals[skill].message) {
			t.Errorf("%s ended with %v, want %q", id, err, refusals[skill].message)
		}
		info := s.describe(id).GetWorkflowExecutionInfo()
		if waited := info.GetCloseTime().AsTime().Sub(info.GetStartTime().AsTime()); waited < nemesis.HandBackPatience {
			t.Errorf("%s waited only %s for another worker", id, waited)
		}
	}
	s.wantCalls()
}
