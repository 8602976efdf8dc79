//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

type listedRun struct{ ID, Session, Input string }

const selectable = `agent Front_Desk {
    model { provider: mock, name: "echo" }
    skill pick(at: int) -> int { [1][at] }
    on message(text: str) -> str { for i in [1, 2, 3, 4] { let _reply = gen "{i}" }; "done" }
}`

// wantListed waits for the server's list to catch up, and gives the runs by their ID.
func (p *project) wantListed(ids string, flags ...string) map[string]listedRun {
	p.t.Helper()
	byID := map[string]listedRun{}
	eventually(p.t, fmt.Sprintf("runs %v to list %q", flags, ids), func() bool {
		var got []string
		for _, run := range decode[[]listedRun](p.orch(append([]string{"runs", "--json"}, flags...)...).wantCode(0)) {
			got = append(got, run.ID)
			byID[run.ID] = run
		}
		slices.Sort(got)
		return strings.Join(got, " ") == ids
	})
	return byID
}

// Temporal's own server lacks our search attributes, and its CLI writes no memo.
func TestRunsSelectsWhatAnyClientStarted(t *testing.T) {
	t.Parallel()
	p := withDevServer(t, newProject(t, files{"main.orch": selectable}))
	p.start("worker", "--agents", ".").says("worker started")
	const session = `o'hara`
	long := "\x1b[31m" + strings.Repeat("x", 40<<10)
	p.orch("start", "Front_Desk", "-t", long, "--id", "ours", "--wait").wantCode(0)
	execute(t, p, "Front_Desk", `"rolled over"`, "-i", `{"session": "o'hara", "rollover_events": 10}`, "-w", "theirs").wait().wantCode(0)
	execute(t, p, "Front_Desk.pick", `{"at": 5}`, "-w", "broken").wait()
	execute(t, p, "Front_Desk.pick", `{"at": 6}`, "-w", "mended").wait()
	execute(t, p, "Front_Desk.pick", `{"at": 0}`, "-w", "mended").wait().wantCode(0)

	all := p.wantListed("broken mended ours theirs", "--agent", "Front_Desk", "--since", "1d")
	if all["theirs"] != (listedRun{"theirs", session, "rolled over"}) || all["mended"].Input != `{"at":0}` || len(all["ours"].Input) != 200 {
		t.Errorf("got %+v", all)
	}
	p.wantListed("broken mended", "--agent", "Front_Desk.pick")
	p.wantListed("broken", "--status", "failed")
	p.wantListed("broken", "--error-kind", "index")
	p.wantListed("theirs", "--session", session)
	p.wantListed("", "--error-kind", "denied")
	p.wantListed("", "--agent", "Front")
	p.wantListed("", "--since", "2999-01-01")

	if table := p.orch("runs").wantCode(0).stdout; !strings.Contains(table, `\u001b[31mxxx`) || strings.Contains(table, strings.Repeat("x", 60)) {
		t.Errorf("the table is %q", table)
	}
	if got := decode[listedRun](p.orch("status", "ours", "--json").wantCode(0)); got.Input != long {
		t.Errorf("status has %d bytes of an input of %d", len(got.Input), len(long))
	}

	// No worker serves this queue, so the retries stay as they were started.
	const id = `it's\retried`
	for _, inputs := range [][]string{{"-i", `"first words"`, "-i", `{"session": "ada"}`}, {"-i", "null", "-i", `{"retry": {}}`}} {
		p.temporal(t, append([]string{"workflow", "start", "--type", "Idle", "-t", "idle", "-w", id}, inputs...)...)
		p.temporal(t, "workflow", "terminate", "-w", id)
	}
	eventually(t, "a retry to show its run's input", func() bool {
		return p.wantListed(id, "--agent", "Idle")[id] == listedRun{id, "ada", "first words"}
	})
	last := decode[struct {
		WorkflowExecutionInfo struct{ Execution struct{ RunID string } }
	}](p.temporal(t, "workflow", "describe", "-w", id, "-o", "json"))
	options := fmt.Sprintf(`{"retry": {"from": %q}}`, last.WorkflowExecutionInfo.Execution.RunID)
	p.temporal(t, "workflow", "start", "--type", "Idle", "-t", "idle", "-w", id, "-i", "null", "-i", options)
	if got := p.wantListed(id, "--session", "ada", "--status", "running")[id]; got.Input != "first words" {
		t.Errorf("the second retry shows %+v", got)
	}
}
