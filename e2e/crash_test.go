//go:build unix

package e2e

import (
	"bytes"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

func nestedProgram(server *modeltest.Server) string {
	return `agent Nested {
    ` + modelBlock(server) + `
    use files
    skill dig(topic: str) -> str {
        return delegate "inner {topic}" with { tools: [append_file] }
    }
    on message(text: str) -> str {
        let found = retry(2) {
            budget(spend: $0.50, steps: 5) { delegate "outer {text}" with { tools: [dig, append_file] } }
        } until (reply_text) => reply_text.contains("roots")
        return "first edition: {found}"
    }
}
`
}

// nestedModel takes five steps, just what the budget allows, and holds the fourth at the gate.
func nestedModel(t *testing.T, g *gate) *modeltest.Server {
	return modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		reply := modeltest.Reply{Usage: policy.Tokens{Input: 100, Output: 50}}
		results := 0
		for _, message := range r.Messages {
			if message.Role == "tool" {
				results++
			}
		}
		switch outer := r.Offers("skill_dig"); {
		case outer && results == 0:
			reply.Calls = []modeltest.Call{{Name: "append_file", Args: `{"path":"log.txt","content":"outer;"}`}}
		case outer && results == 1:
			reply.Calls = []modeltest.Call{{Name: "skill_dig", Args: `{"topic":"oak"}`}}
		case outer:
			reply.Text = "the oak has roots"
		case results == 0:
			reply.Calls = []modeltest.Call{{Name: "append_file", Args: `{"path":"log.txt","content":"inner;"}`}}
		default:
			g.hold(r)
			reply.Text = "roots"
		}
		return reply
	})
}

func TestSmokeResumeAfterKillingRunAndServer(t *testing.T) {
	t.Parallel()
	g := newGate()
	server := nestedModel(t, g)
	p := newProject(t, files{"main.orch": nestedProgram(server)})
	running := p.start("run", "main.orch", "-t", "go", "--id", "deep")
	g.await(running, 1)
	before := p.status("deep")
	if before.Status != "running" || before.Interrupted || len(before.Budgets) != 1 || before.Budgets[0].Spend.String() != "0.00045" {
		t.Fatalf("before the crash: %+v", before)
	}

	running.signal(syscall.SIGSTOP) // or it would start another server
	p.killServer()
	running.kill()
	p.write(files{"main.orch": strings.Replace(nestedProgram(server), "first edition", "second edition", 1)})
	after := p.status("deep")
	if !after.Interrupted || after.Usage != before.Usage || !reflect.DeepEqual(after.Budgets, before.Budgets) {
		t.Fatalf("after the crash: %+v\nbefore: %+v", after, before)
	}
	p.killServer()

	g.open()
	began := time.Now()
	got := decode[report](p.orch("resume", "--json").wantCode(0))
	t.Logf("resume took %s", time.Since(began))
	if string(got.Result) != `"first edition: the oak has roots"` || got.ID != "deep" || got.Status != "completed" || got.StoppedBy != "" {
		t.Errorf("resume gave %+v, with the result %s", got, got.Result)
	}
	if got.Usage.Steps != 5 || got.Usage.ToolCalls != 3 || got.Usage.Spend.String() != "0.00075" || got.Usage.Unconfirmed == 0 {
		t.Errorf("the usage is %+v", got.Usage)
	}
	if log := p.read("log.txt"); log != "outer;inner;" {
		t.Errorf("the tools wrote %q", log)
	}
	if sent := server.Requests(); len(sent) != 6 || !bytes.Equal(sent[3].Body, sent[4].Body) {
		t.Errorf("got %d requests, want five and the one in flight again", len(sent))
	}
}

func TestRunOutlivesItsServer(t *testing.T) {
	t.Parallel()
	p, g := counterProject(t)
	running := startSlow(p, g, "patient")
	p.killServer()
	g.open()
	running.wait().wantReply("1 slow")
}

func TestCtrlCLeavesTheRunSaved(t *testing.T) {
	t.Parallel()
	p, g := counterProject(t)
	startSlow(p, g, "mail 7").signal(syscall.SIGINT).wait().wantError(130, "orch resume 'mail 7'")
	if listed := p.runs(1); !listed[0].Interrupted || listed[0].Status != "running" {
		t.Errorf("runs gave %+v", listed)
	}

	must(t, os.Remove(p.path("main.orch")))
	g.open()
	elsewhere := p.neighbour(t, nil)
	elsewhere.orch("resume", "mail 7").wantReply("1 slow")
	elsewhere.orch("resume", "mail 7").wantReply("1 slow")
	elsewhere.orch("resume").wantError(1, "no interrupted run")
}

func TestSecondResumeJoinsAndCanTakeOver(t *testing.T) {
	t.Parallel()
	p, g := counterProject(t)
	running := startSlow(p, g, "shared")
	joiners := []*process{p.start("resume"), p.start("run", "main.orch", "-t", "ignored", "--id", "shared")}
	for _, joiner := range joiners {
		joiner.says("waiting for run shared")
	}
	running.kill()
	g.await(joiners[0], 2)
	g.open()
	for _, joiner := range joiners {
		joiner.wait().wantReply("1 slow")
	}
	if sent := g.arrived.Load(); sent != 2 {
		t.Errorf("the model was called %d times, want 2", sent)
	}
}

func TestTurnWaitsBehindALiveRun(t *testing.T) {
	t.Parallel()
	p, g := counterProject(t)
	first := startSlow(p, g, "first")
	second := p.start("run", "main.orch", "-t", "quick", "--id", "second")
	second.says("waiting for run first")
	eventually(t, "the status to name the holder", func() bool {
		got := p.status("second")
		return got.Status == "waiting" && got.Holder == "first"
	})
	p.orch("run", "main.orch", "-t", "quick", "--session", "other").wantReply("1 quick")
	g.open()
	first.wait().wantReply("1 slow")
	second.wait().wantReply("2 quick")
}

func TestTurnBehindAnInterruptedRunGivesUp(t *testing.T) {
	t.Parallel()
	p, g := counterProject(t)
	startSlow(p, g, "first").kill()
	p.orch("run", "main.orch", "-t", "quick", "--id", "second").wantError(1, "orch resume first", "orch cancel first")
	if got := p.status("second"); got.Status != "canceled" {
		t.Errorf("the run that gave up is %s", got.Status)
	}
	g.open()
	p.orch("resume").wantReply("1 slow")
	p.orch("run", "main.orch", "-t", "quick", "--id", "second").wantReply("2 quick")
}

func TestCancel(t *testing.T) {
	t.Parallel()
	p, g := counterProject(t)

	live := startSlow(p, g, "live")
	p.orch("cancel", "live").wantReply("run live is canceled")
	live.wait().wantError(1, "canceled")

	startSlow(p, g, "dead").kill()
	if got := decode[report](p.orch("cancel", "dead", "--json").wantCode(0)); got.Status != "canceled" {
		t.Errorf("cancel gave %+v", got)
	}
	p.orch("resume").wantError(1, "no interrupted run")

	p.orch("run", "main.orch", "-t", "quick", "--id", "done").wantReply("1 quick")
	p.orch("cancel", "done").wantReply("run done had already completed")
	p.orch("cancel", "unknown").wantError(1, `no run with the ID "unknown"`)
}

func TestRunIsFollowedAcrossRollovers(t *testing.T) {
	t.Parallel()
	g := newGate()
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.Last().Text == "slow" {
			g.hold(r)
		}
		return modeltest.Reply{Text: r.Last().Text}
	})
	p := newProject(t, files{"main.orch": `agent Long {
    ` + modelBlock(server) + `
    on message(text: str) -> str {
        gen "first"
        for i in 0..2200 { emit i }
        return gen text
    }
}
`})
	running := startSlow(p, g, "long")
	joiner := p.start("resume", "long", "--json")
	joiner.says("waiting for run long")
	if got := p.status("long"); got.Status != "running" || got.Usage.Steps == 0 || len(got.Pending) != 1 {
		t.Errorf("status gave %+v", got)
	}
	running.kill()
	g.open()
	if got := decode[report](joiner.wait().wantCode(0)); string(got.Result) != `"slow"` || got.Usage.Steps != 2 {
		t.Errorf("resume gave %+v", got)
	}
	p.runs(1)
}
