//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/orchard/orchard/internal/testkit/pgtest"
)

// TestUpgradeFinishesRunsInFlight kills a past release in the middle of its runs, and has this build take over.
func TestUpgradeFinishesRunsInFlight(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, r *pastRelease) {
		t.Run("embedded", func(t *testing.T) {
			t.Parallel()
			p, world := newDeskProject(t)
			upgrade(t, p.using(r.binary(t)), p, world, []string{"run", "main.orch"})
		})
		t.Run("postgres", func(t *testing.T) {
			t.Parallel()
			database := pgtest.New(t)
			p, world := newDeskProject(t)
			address, _, _ := temporalOnPostgres(t, p, database)
			p = p.with("TEMPORAL_ADDRESS="+address, "ORCH_STORE="+database.NewDatabase(t))
			upgrade(t, p.using(r.binary(t)), p, world, []string{"start", "Desk", "--wait"})
		})
	})
}

// deskRun is a run of the agent Desk, and all that it must leave behind.
type deskRun struct {
	id, session, reply string
	steps              int64  // of models
	trace              string // the names of its calls
}

// upgrade starts each run with the command line starter: in a process of its own, or on the worker.
func upgrade(t *testing.T, old, current *project, world *deskWorld, starter []string) {
	old.orch("compile", "main.orch", "-o", "old.json").wantCode(0)
	tick := leaveRunsInFlight(old, world, starter)
	before := []string{"model: inner oak", "model: outer oak", "note: asked", "note: dozing", "note: tick 1 began"}
	world.wantCalls(t, before)

	runs := []deskRun{
		{"nested", "garden", "1 the oak has roots", 4, "nested remember delegate model dig delegate model append_file model model model append_file"},
		{"gated", "shared", "1 re gated", 1, "gated note http.post note http.post remember gen"},
		{"queued", "shared", "2 after gated", 0, "queued note http.post recall remember"},
		{"asleep", "bed", "1 rested", 0, "asleep remember note http.post note http.post recall"},
		{tick, "default", "", 0, "note http.post note http.post"},
	}
	finish(current, world, runs)
	world.wantCalls(t, append(before, "model: gated", "model: result roots", "model: result written",
		"note: allowed", "note: queued", "note: tick 1 ended", "note: tick 2 began", "note: tick 2 ended", "note: woke"))
	if log := current.read("log.txt"); log != "inner;outer;" {
		t.Errorf("the file tools wrote %q", log)
	}
	for _, run := range runs {
		wantAuditAndTrace(current, run)
	}

	wantMemory(current, "garden", "turns=1 facts=map[topic:oak] said=[outer oak|the oak has roots]")
	wantMemory(current, "shared", "turns=2 facts=map[last:queued] said=[]")
	wantMemory(current, "bed", "turns=1 facts=map[dream:rested] said=[]")
	current.orch("run", "old.json", "--skill", "recap", "--session", "garden").wantReply("2 oak")
	current.orch("deploy", "main.orch").wantCode(0)
	current.orch("start", "Desk", "--skill", "recap", "--session", "garden", "--wait").wantReply("3 oak")
}

// leaveRunsInFlight ends with every process of the old release dead, and gives the ID of the schedule's run.
func leaveRunsInFlight(old *project, world *deskWorld, starter []string) (tick string) {
	worker := old.start("worker", "--agents", ".", "--allow-local-http")
	worker.says("worker started")
	processes := []*process{worker}
	start := func(skill, session string) *process {
		running := old.start(slices.Concat(starter, []string{"--skill", skill, "--id", skill, "--session", session})...)
		processes = append(processes, running)
		return running
	}
	awaitStatus := func(running *process, id string, reached func(report) bool) {
		running.until("the run "+id+" to wait", func() bool {
			got := old.orch("status", id, "--json")
			return got.code == 0 && reached(decode[report](got))
		})
	}

	tick = awaitRequest(old, worker, "tick 1").Run
	awaitRequest(old, start("gated", "shared"), "may I")
	awaitStatus(start("queued", "shared"), "queued", func(got report) bool { return got.Holder == "gated" })
	world.gate.await(start("nested", "garden"), 1)
	// The sleeper comes last, so that it is still asleep at the crash.
	awaitStatus(start("asleep", "bed"), "asleep", func(got report) bool {
		return len(got.Pending) == 1 && strings.HasPrefix(got.Pending[0], "sleep")
	})

	// All stop before any dies, or one would give up on another's lock, or start the server again.
	for _, running := range processes {
		running.signal(syscall.SIGSTOP)
	}
	old.killServer()
	for _, running := range processes {
		running.kill()
	}
	eventually(old.t, "the held request to be dropped", world.dropped.Load)
	return tick
}

func finish(current *project, world *deskWorld, runs []deskRun) {
	for _, run := range runs {
		if got := current.status(run.id); got.Status != "running" && got.Status != "waiting" {
			current.t.Fatalf("after the crash, %s is %s", run.id, got.Status)
		}
	}
	world.gate.open()
	// Without --agents, the worker has only the program that the old release deployed.
	worker := current.start("worker", "--allow-local-http")
	worker.says("worker started")
	for _, summary := range []string{"may I", "tick 1"} {
		request := awaitRequest(current, worker, summary)
		current.orch("approve", request.Run, request.ID).wantCode(0)
	}
	for _, run := range runs {
		got := current.orch("resume", run.id).wantCode(0)
		if reply := strings.TrimSpace(got.stdout); reply != run.reply {
			current.t.Errorf("want the reply %q from %s", run.reply, got)
		}
	}
	// The old release's schedule goes on: the second tick runs through, and the third waits.
	awaitRequest(current, worker, "tick 3")
}

func awaitRequest(p *project, running *process, summary string) (found openRequest) {
	p.t.Helper()
	running.until("the request "+summary, func() bool {
		for _, request := range p.openRequests() {
			if request.Summary == summary {
				found = request
			}
		}
		return found.ID != ""
	})
	return found
}

func wantAuditAndTrace(p *project, run deskRun) {
	p.t.Helper()
	type finding struct {
		OK, Open     bool
		FromSnapshot bool `json:"from_snapshot"`
		Usage        struct{ Steps int64 }
	}
	audited := decode[finding](p.orch("audit", run.id, "--json").wantCode(0))
	if !audited.OK || audited.Open || audited.FromSnapshot || audited.Usage.Steps != run.steps {
		p.t.Errorf("the audit of %s says %+v", run.id, audited)
	}
	var calls []string
	for _, step := range decode[[]traced](p.orch("trace", run.id, "--json").wantCode(0)) {
		if slices.Contains([]string{"skill", "tool", "gen", "delegate", "model"}, step.Kind) {
			calls = append(calls, step.Name)
		}
	}
	if got := strings.Join(calls, " "); got != run.trace {
		p.t.Errorf("the trace of %s has %q, want %q", run.id, got, run.trace)
	}
}

func wantMemory(p *project, session, want string) {
	p.t.Helper()
	type memory struct {
		Facts        map[string]string
		State        struct{ Turns int }
		Conversation []struct{ Text string }
	}
	held := decode[memory](p.orch("memory", "Desk", "--session", session, "--json").wantCode(0))
	var said []string
	for _, message := range held.Conversation {
		said = append(said, message.Text)
	}
	if got := fmt.Sprintf("turns=%d facts=%v said=[%s]", held.State.Turns, held.Facts, strings.Join(said, "|")); got != want {
		p.t.Errorf("the session %s has %s, want %s", session, got, want)
	}
}
