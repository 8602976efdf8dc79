//go:build unix

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.temporal.io/sdk/client"

	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/node/embedded"
)

// logged gives the sorted words of log.txt.
func logged(p *project) []string {
	data, _ := os.ReadFile(p.path("log.txt")) // it may not be there yet
	return slices.Sorted(slices.Values(strings.Fields(string(data))))
}

func awaitLog(p *project, server *process, want string) {
	p.t.Helper()
	server.until("the log "+want, func() bool { return len(logged(p)) >= len(strings.Fields(want)) })
	if got := strings.Join(logged(p), " "); got != want {
		p.t.Fatalf("the log has %q, want %q", got, want)
	}
}

func scheduleOf(p *project, agent string) client.ScheduleHandle {
	p.t.Helper()
	lease, err := embedded.Attach(p.t.Context(), p.home)
	must(p.t, err)
	p.t.Cleanup(func() { _ = lease.Close() })
	c, err := client.Dial(client.Options{HostPort: lease.Address(), ConnectionOptions: client.ConnectionOptions{DialOptions: lease.DialOptions()}})
	must(p.t, err)
	p.t.Cleanup(c.Close)
	return c.ScheduleClient().GetHandle(p.t.Context(), "orchard-"+agent)
}

func TestEachFinishedWriteGetsOneRun(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"inbox/early.txt": "early", "inbox/.hidden": "hidden", "inbox/late.part": "late", "main.orch": `agent Inbox {
    model { provider: mock, name: "echo" }
    use files
    on start() { append_file("log.txt", "START ") }
    on file(path: str) in "inbox" { append_file("log.txt", read_file(path).content + " ") }
}
`})
	first := p.start("serve", "main.orch")
	awaitLog(p, first, "START early")
	must(t, os.Rename(p.path("inbox/late.part"), p.path("inbox/поздно.txt")))
	awaitLog(p, first, "START early late")
	first.signal(syscall.SIGTERM).wait().wantCode(0)

	p.write(files{"inbox/missed.txt": "missed"})
	second := p.start("serve", "main.orch")
	p.start("serve", "main.orch")
	awaitLog(p, second, "START START START early late missed")
	p.write(files{"inbox/early.txt": "rewritten"})
	awaitLog(p, second, "START START START early late missed rewritten")
}

// bigSpender spends $0.40 a run, and reserves a little over $0.50.
func bigSpender(handler string) files {
	return files{"script.yaml": "- {text: ok, input_tokens: 0, output_tokens: 100}\n", "main.orch": `agent Spender {
    model { provider: mock, name: "script.yaml", max_tokens: 128
        pricing { input_per_mtok: 0, output_per_mtok: 4000 } }
    policy { max_spend: $1.00 }
    use files
    ` + handler + "\n}\n"}
}

func TestFilesWaitAtTheSharedCap(t *testing.T) {
	t.Parallel()
	p := newProject(t, bigSpender(`on file(path: str) in "inbox" {
        let said = gen "hi"
        append_file("log.txt", read_file(path).content + " ")
    }`))
	p.write(files{"inbox/a": "a", "inbox/b": "b", "inbox/c": "c"})
	server := p.start("serve", "main.orch")
	server.says("orch deploy --reset-spend Spender")
	server.until("two files", func() bool { return len(logged(p)) == 2 })
	server.signal(syscall.SIGTERM).wait().wantCode(0)

	p.write(files{"inbox/d": "d"})
	server = p.start("serve", "main.orch")
	server.says("Paused at the spend cap of $1.00")
	type version struct{ Triggers struct{ Spend policy.Money } }
	if spent := decode[[]version](p.orch("agents", "--json"))[0].Triggers.Spend; spent.String() != "0.80" {
		t.Errorf("the triggers spent $%s", spent)
	}
	p.orch("deploy", "--reset-spend", "Spender").wantCode(0)
	awaitLog(p, server, "a b c d")
}

func TestScheduleFollowsDeploysAndTheCap(t *testing.T) {
	t.Parallel()
	const tick = `on schedule(every: 1s) {
        let said = gen "hi"
        append_file("log.txt", "tick ")
    }`
	p := newProject(t, bigSpender(tick))
	workers := []*process{p.start("worker", "--agents", "."), p.start("worker", "--agents", ".")}
	for _, w := range workers {
		w.says("worker started")
	}
	schedule := scheduleOf(p, "Spender")
	describe := func() client.Schedule {
		described, err := schedule.Describe(t.Context())
		must(t, err)
		return described.Schedule
	}
	awaitPause := func(limit, log string) {
		t.Helper()
		eventually(t, "the pause at "+limit, func() bool {
			state := describe().State
			return state.Paused && strings.Contains(state.Note, limit)
		})
		awaitLog(p, workers[0], log)
	}
	deploy := func(handler, limit string) {
		t.Helper()
		p.write(files{"main.orch": strings.Replace(bigSpender(handler)["main.orch"], "$1.00", limit, 1)})
		p.orch("deploy", "main.orch").wantCode(0)
	}
	awaitPause("$1.00", "tick tick")
	deploy(tick, "$1.40")
	awaitPause("$1.40", "tick tick tick")

	must(t, schedule.Pause(t.Context(), client.SchedulePauseOptions{Note: "maintenance"}))
	deploy(`on schedule(cron: "0 9 1 * 7", tz: "Europe/Paris") { emit "hi" }`, "$9.00")
	if s := describe(); fmt.Sprintf("%v %s %s %d", s.State.Paused, s.State.Note, s.Spec.TimeZoneName, len(s.Spec.Calendars)) != "true maintenance Europe/Paris 2" {
		t.Errorf("the schedule has the state %+v and the spec %+v", s.State, s.Spec)
	}
	deploy(`on start() { emit "hi" }`, "$9.00")
	if _, err := schedule.Describe(t.Context()); err == nil {
		t.Error("the schedule outlived its handler")
	}
	p.orch("deploy", "--rollback", "Spender").wantCode(0)
	if zone := describe().Spec.TimeZoneName; zone != "Europe/Paris" {
		t.Errorf("after the rollback the zone is %q", zone)
	}
}

func TestServeTellsOfRunsThatFailOrWait(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"in/ask": "", "in/stop": "", "in/throw": "", "main.orch": `agent Loud {
    on file(path: str) in "in" {
        match path.basename() { "ask" => approve("may I"), "stop" => { halt "enough" }, _ => { throw "it broke" } }
    }
}`})
	server := p.start("serve", "main.orch")
	for _, line := range []string{"orch approvals Loud-", "halted: enough", "error (thrown): it broke"} {
		server.says(line)
	}
}
