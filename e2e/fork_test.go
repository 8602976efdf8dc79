//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const forkable = `agent Forkable {
    model { provider: mock, name: "echo" }
    state n: int = 0
    on start() { emit gen "boot" }
    @timeout(1h)
    skill timed() -> str { let a = gen "a"; let b = gen as int "b"; "{a} {b}" }
    tool gated() { approve("go on") }
    skill waits() { gated() }
    skill leaves() -> str { let _slow = spawn gen "late"; "{run.id} {run.session}" }
    on message(text: str) -> str { n += 1; "{n} {timed()}" }
}`

// stepOf gives the last step of a run that has this name.
func (p *project) stepOf(id, name string) traced {
	p.t.Helper()
	for _, n := range slices.Backward(decode[[]traced](p.orch("trace", id, "--json").wantCode(0))) {
		if n.Name == name {
			return n
		}
	}
	p.t.Fatalf("run %s has no step %s", id, name)
	return traced{}
}

func TestForkKeepsItsStateAndItsTime(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": forkable})
	const said = " [mock:echo] You said: a "
	p.orch("run", "main.orch", "-t", "x", "--id", "one").wantReply("1" + said + "0")
	p.orch("run", "main.orch", "-t", "x").wantReply("2" + said + "0")
	p.orch("fork", "one", "--at", "1").wantReply("1" + said + "0")

	typed := fmt.Sprint(p.stepOf("one", "gen as int").Step)
	seven := p.orch("fork", "one", "--at", typed, "--result", "7", "--id", "seven").wantReply("1" + said + "7")
	if strings.Contains(seven.stderr, "warning") {
		t.Errorf("a result that fits got a warning: %s", seven)
	}
	if replaced := p.stepOf("seven", "gen as int"); fmt.Sprint(replaced.Step) != typed {
		t.Errorf("the fork's trace has %+v", replaced)
	}
	p.orch("fork", "seven", "--at", typed, "--result", "8").wantReply("1" + said + "8")
	p.orch("fork", "one", "--at", typed, "--result", `"many"`).wantReply("1" + said + "0").wantStderr("not of the step's type")
	p.orch("fork", "one", "--at", fmt.Sprint(p.stepOf("one", "gen").Step), "--result", `{"text": 5}`).wantError(2, `"text" is a string`)
	p.orch("fork", "one", "--at", typed, "--id", "seven").wantError(2, "another --id")
	p.orch("fork", "one", "--at", typed, "--same-queue").wantError(2, "leave out --same-queue")
}

func TestForkOnTheFleetAsksOnlyIfItCouldRepeat(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"fleet/main.orch": `agent Payer {
    model { provider: mock, name: "echo" }
    use files
    on message(text: str) -> int {
        let amount = gen as int "how much?"
        if amount > 0 { append_file("paid.txt", "{amount};") }
        amount
    }
}`})
	p.start("worker", "--agents", "fleet").says("worker started")
	p.orch("start", "Payer", "-t", "order 17", "--id", "unpaid", "--wait").wantReply("0")
	step := fmt.Sprint(p.stepOf("unpaid", "gen as int").Step)
	p.orch("fork", "unpaid", "--at", step, "--result", "7", "--id", "paid", "--same-queue").wantReply("7")

	again := p.start("fork", "paid", "--at", step, "--result", "8", "--id", "again", "--same-queue")
	asked := p.announced(again, 1)
	if paid := p.read("fleet/paid.txt"); paid != "7;" {
		t.Fatalf("before the approval, the worker's folder has %q", paid)
	}
	p.orch("approve", "again", asked[0].ID).wantCode(0)
	again.wait().wantReply("8")
	if paid := p.read("fleet/paid.txt"); paid != "7;8;" {
		t.Errorf("the worker's folder has %q", paid)
	}
	p.orch("audit", "paid").wantCode(0)
	if got := decode[listedRun](p.orch("status", "again", "--json").wantCode(0)); got.Input != "order 17" {
		t.Errorf("the fork of a fork shows %+v", got)
	}
}

func TestTraceOfAnUnfinishedTool(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": forkable})
	p.orch("trace", "main.orch").wantError(1, "no run of the agent Forkable")
	running := p.start("run", "main.orch", "--skill", "waits", "--id", "open")
	running.says("go on")
	if tool := p.stepOf("open", "gated"); tool.Parent != p.stepOf("open", "waits").Step || tool.Outcome != "open" {
		t.Errorf("got %+v", tool)
	}
	running.kill()
	p.orch("cancel", "open").wantCode(0)
	if tool := p.stepOf("open", "gated"); tool.Outcome != "canceled" {
		t.Errorf("got %+v", tool)
	}
	p.orch("trace", "open", "--html", "main.orch").wantError(2, "would write over")
}

func TestRecordedCasesPass(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": forkable, "other.orch": greeter})
	turn := decode[report](p.pipe("\tx\n", "run", "main.orch", "--json").wantCode(0))
	p.orch("run", "main.orch", "--skill", "leaves", "--id", "left").wantReply("left default")
	for _, id := range []string{turn.ID, "left"} {
		p.orch("test", "--record", id).wantCode(0)
	}
	p.orch("test", "other.orch", "--record", "left").wantError(2, "has Greeter")
	p.orch("compile", "main.orch", "-o", "main.json").wantCode(0)
	if passed := decode[[]struct{ Passed bool }](p.orch("test", "main.json", "--json").wantCode(0)); len(passed) != 2 {
		t.Errorf("got %+v", passed)
	}
}
