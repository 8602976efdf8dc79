//go:build unix

package e2e

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
)

const runaways = `
    fn down(n: int) -> int { down(n + 1) + 1 }
    fn tasks(n: int) -> int { await spawn tasks(n + 1) }
    fn megabytes(n: int) -> str {
        var s = "0123456789abcdef"
        while s.length < n * 1048576 { s = s + s }
        return s
    }

    skill endless_while() { while true { } }
    skill endless_for() { for i in 0..9000000000000000000 { } }
    skill caught_for_ever() { for i in 0..9000000000000000000 { try { while true { } } catch e { } } }
    skill endless_fns() { down(0) }
    skill endless_tasks() { tasks(0) }
    skill endless_skills() { endless_skills() }
    skill doubling() { var s = "x"; while true { s = s + s } }
    skill hog() {
        let s = megabytes(16)
        var kept = []
        while true { let copy = "{kept.length}{s}"; kept = kept + [() => copy] }
    }
    skill deep_sleepers() {
        var dive: any = null
        dive = (n) => { if n == 0 { sleep(1h) } else { dive(n - 1) } }
        let _all = (0..90000).map((i) => dive(9000), concurrency: 90000)
    }
    skill many_items() {
        var zeros = "0,"
        repeat 24 { zeros += zeros }
        "[{zeros}0]".parse_json()
    }
    skill large_snapshot() {
        let s = megabytes(32)
        let kept = (0..5).map((i) => { let copy = "{i}{s}"; () => copy })
        repeat 2100 { emit "" }
        "kept {kept.map((f) => f().length).sum()}"
    }
    skill slow_steps() {
        let numbers = (0..1900000).map((i) => i * 7919 % 1000003).sort()
        let text = "[\"" + megabytes(32) + megabytes(16) + "\",{numbers.length}]"
        return "{numbers}".parse_json().length + text.parse_json()[1]
    }`

func TestRunawaysEndAndOtherRunsCarryOn(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"agents/greeter.orch": greeter, "agents/probe.orch": mockAgent(runaways, "text")})
	worker, c := p.workerAndClient("--agents", "agents")
	ctx, cancel := context.WithTimeout(t.Context(), 6*patience)
	defer cancel()
	run := func(workflowType string, input any) (reply any, err error) {
		started, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{TaskQueue: "orchard", WorkflowTaskTimeout: 5 * time.Second}, workflowType, input)
		if err == nil {
			err = started.Get(ctx, &reply)
		}
		return reply, err
	}
	for _, c := range []struct {
		skill, want string
		long        bool
	}{
		{"endless_while", "a while loop made 1000000 passes", false},
		{"endless_fns", "calls nest more than 10000 deep", false},
		{"endless_tasks", "calls nest more than 10000 deep", false},
		{"doubling", "a value may hold at most 64 MiB", false},
		{"hog", "values take more than 256 MiB", false},
		{"many_items", "a value may hold at most 64 MiB", false},
		{"large_snapshot", "kept 167772165", true},
		{"deep_sleepers", "values take more than 256 MiB", true},
		{"endless_for", "instructions without a model call", true},
		{"caught_for_ever", "instructions without a model call", true},
		{"endless_skills", "calls nest more than 10000 deep", true},
		{"slow_steps", "3.8e+06", true},
	} {
		t.Run(c.skill, func(t *testing.T) {
			if c.long && !fullSize {
				t.Skip("set ORCH_TEST_LONG=1 to run this long case")
			}
			began, ended := time.Now(), make(chan string, 1)
			go func() { ended <- fmt.Sprint(run("Probe."+c.skill, struct{}{})) }()
			var slowest time.Duration
			for ; len(ended) == 0; time.Sleep(100 * time.Millisecond) {
				asked := time.Now()
				if reply, err := run("Greeter", "you"); reply != "Hello, you!" {
					t.Fatalf("another run gave %v, %v", reply, err)
				}
				slowest = max(slowest, time.Since(asked))
			}
			if got := <-ended; !strings.Contains(got, c.want) {
				t.Errorf("got %.1000s, want %q", got, c.want)
			}
			t.Logf("ended after %s; another run took %s at most", time.Since(began), slowest)
		})
	}
	worker.signal(syscall.SIGTERM).wait().wantCode(0)
	peak := worker.peakBytes()
	if t.Logf("the worker's peak memory was %.0f MiB", peak/(1<<20)); peak > 3<<30 {
		t.Error("that is too much")
	}
}
