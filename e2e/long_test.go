//go:build unix

package e2e

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	_ "modernc.org/sqlite"

	"github.com/orchard/orchard/internal/node/embedded"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// fullSize is set to run the tests that take minutes.
var fullSize = os.Getenv("ORCH_TEST_LONG") == "1"

// atFullSize reports whether a test should do all of its work. If not, a skipped subtest says what is left out.
func atFullSize(t *testing.T, leftOut string) bool {
	if !fullSize {
		t.Run("full size", func(t *testing.T) { t.Skip("set ORCH_TEST_LONG=1 for " + leftOut) })
	}
	return fullSize
}

func sized(t *testing.T, quick, full int) int {
	if atFullSize(t, fmt.Sprintf("a size of %d, not %d", full, quick)) {
		return full
	}
	return quick
}

// outlast is wait, for a run that may need more than the usual patience.
func (p *process) outlast() result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(5 * patience):
	}
	return p.wait()
}

// workerAndClient starts a worker, and connects to the embedded server that it keeps alive.
func (p *project) workerAndClient(flags ...string) (*process, client.Client) {
	p.t.Helper()
	worker := p.start(append([]string{"worker"}, flags...)...)
	worker.says("orchard")
	worker.until("the server", func() bool { _, serving := embedded.PID(p.home); return serving })
	lease, err := embedded.Attach(p.t.Context(), p.home)
	must(p.t, err)
	p.t.Cleanup(func() { _ = lease.Close() })
	options := quietClient(lease.Address())
	options.ConnectionOptions.GrpcCompression = &client.GrpcCompressionNone{} // A baseline's worker connects as ours do.
	c, err := client.Dial(options)
	must(p.t, err)
	p.t.Cleanup(c.Close)
	return worker, c
}

// footprint is what a run has left behind.
type footprint struct {
	executions, mostEvents, historyBytes, storeBytes int64
	failedTasks                                      int // workflow tasks that the worker or the server gave up
}

func (p *project) footprint(id string) (f footprint) {
	p.t.Helper()
	worker, c := p.workerAndClient()
	defer worker.kill()
	for execution := (&commonpb.WorkflowExecution{WorkflowId: id}); f.executions == 0 || execution.RunId != ""; f.executions++ {
		described, err := c.DescribeWorkflowExecution(p.t.Context(), id, execution.RunId)
		must(p.t, err)
		info := described.GetWorkflowExecutionInfo()
		f.mostEvents, f.historyBytes = max(f.mostEvents, info.GetHistoryLength()), f.historyBytes+info.GetHistorySizeBytes()
		request := &workflowservice.GetWorkflowExecutionHistoryRequest{Namespace: embedded.Namespace, Execution: info.GetExecution()}
		for more := true; more; more = len(request.NextPageToken) > 0 {
			page, err := c.WorkflowService().GetWorkflowExecutionHistory(p.t.Context(), request)
			must(p.t, err)
			for _, event := range page.GetHistory().GetEvents() {
				switch event.GetEventType() {
				case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED:
					execution.RunId = event.GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId()
				case enumspb.EVENT_TYPE_WORKFLOW_TASK_FAILED:
					f.failedTasks++
				}
			}
			request.NextPageToken = page.GetNextPageToken()
		}
	}
	db, err := sql.Open("sqlite", filepath.Join(p.home, "store.db"))
	must(p.t, err)
	defer db.Close()
	must(p.t, db.QueryRow(`SELECT sum(length(data)) FROM blobs`).Scan(&f.storeBytes))
	p.t.Logf("%s: %+v", id, f)
	if f.mostEvents > 10_000 {
		p.t.Errorf("an execution of %s has %d events", id, f.mostEvents)
	}
	return f
}

// prose is text that does not repeat, so the store cannot share any of it.
func prose(seed uint64, size int) string {
	random, text := rand.New(rand.NewPCG(seed, 0)), make([]byte, size)
	for i := range text {
		text[i] = byte('a' + random.IntN(26))
	}
	return string(text)
}

func mockAgent(members, body string) string {
	return "agent Probe {\nmodel { provider: mock, name: \"echo\" }\n" + members + "\non message(text: str) {\n" + body + "\n}\n}\n"
}

// delegateFor runs a nested delegation of this many steps, each with a result of 1 KB.
func delegateFor(t testing.TB, steps int) (*project, time.Duration) {
	script := []string{`- tool_calls: [{name: skill_dig, args: {}}]`}
	for i := range steps - 3 {
		script = append(script, fmt.Sprintf(`- tool_calls: [{name: page, args: {n: %d}}]`, i))
	}
	p := newProject(t, files{"script.yaml": strings.Join(append(script, "- text: dug", "- text: done"), "\n"), "main.orch": `agent Long {
    model { provider: mock, name: "script.yaml" }
    policy { max_steps: 5000, max_tool_calls: 5000 }
    tool page(n: int) -> str { "{n} ` + prose(1, 1024) + `" }
    skill dig() -> str { delegate "read every page" with { tools: [page] } }
    on message(text: str) -> str { delegate text with { tools: [dig] } }
}
`})
	began := time.Now()
	got := decode[report](p.start("run", "main.orch", "-t", "go", "--id", "long", "--json").outlast().wantCode(0))
	if string(got.Result) != `"done"` || got.Usage.Steps != int64(steps) {
		t.Fatalf("got %+v", got)
	}
	t.Logf("%d steps took %s", steps, time.Since(began))
	return p, time.Since(began)
}

func TestLongDelegationGrowsInAStraightLine(t *testing.T) {
	t.Parallel()
	steps := sized(t, 40, 300)
	p, _ := delegateFor(t, steps)
	short := p.footprint("long")
	p, _ = delegateFor(t, 10*steps)
	long := p.footprint("long")
	if long.executions < 2 || long.historyBytes >= 12*short.historyBytes || long.storeBytes >= 12*short.storeBytes {
		t.Errorf("ten times the steps grew from %+v to %+v", short, long)
	}
}

func BenchmarkTenTimesTheSteps(b *testing.B) {
	for b.Loop() {
		_, short := delegateFor(b, 300)
		_, long := delegateFor(b, 3000)
		b.ReportMetric(float64(long)/float64(short), "time-ratio")
	}
}

func TestLargePromptIsNotStoredAtEachTurn(t *testing.T) {
	t.Parallel()
	const promptSize, resultSize = 800_000, 5000
	turns, prompt := sized(t, 20, 100), prose(2, promptSize)
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.Index < turns {
			return modeltest.Reply{Calls: []modeltest.Call{{Name: "page", Args: fmt.Sprintf(`{"n":%d}`, r.Index)}}}
		}
		return modeltest.Reply{Text: fmt.Sprint(r.Messages[1].Text == prompt, len(r.Messages))}
	})
	p := newProject(t, files{"main.orch": `agent Reader {
    ` + modelBlock(server) + `
    policy { max_steps: 200 }
    tool page(n: int) -> str { "{n} ` + prose(3, resultSize) + `" }
    on message(text: str) -> str { delegate text with { tools: [page] } }
}
`}).with("ORCH_ROLLOVER_EVENTS=30")
	p.pipe(prompt, "run", "main.orch", "-t", "-", "--id", "reader").wantReply(fmt.Sprint(true, 2+2*turns))
	f := p.footprint("reader")
	if most := int64(4*promptSize+turns*2*resultSize) + f.executions*150_000; f.executions < 4 || f.storeBytes+f.historyBytes > most {
		t.Errorf("got %+v, want %d bytes at most", f, most)
	}
}

func TestLargeConstantsAreNotStoredAtEachRollover(t *testing.T) {
	t.Parallel()
	const size = 2 << 20
	p := newProject(t, files{"main.orch": mockAgent(`state book: str = "`+prose(4, size)+`"`, `
        var log = ""
        for i in 0..20 { log += gen "{i}" }
        book.length + text.length`)}).with("ORCH_ROLLOVER_EVENTS=1")
	p.pipe(prose(5, size), "run", "main.orch", "-t", "-", "--id", "book").wantReply(fmt.Sprint(2 * size))
	if f := p.footprint("book"); f.executions < 20 || f.storeBytes > 3*size+f.executions*150_000 {
		t.Errorf("got %+v", f)
	}
}

func TestLargeValues(t *testing.T) {
	t.Parallel()
	big := prose(6, 5<<20)
	content := files{"big.txt": big, "huge.txt": strings.Repeat("\"", 9<<20)}
	for i := range 50 {
		content[fmt.Sprintf("part%d.txt", i)] = prose(uint64(100+i), 200_000)
	}
	shared := newProject(t, nil)
	for _, c := range []struct{ name, members, body, input, reply, failure string }{
		{name: "result", body: `read_file("big.txt").content.length`, reply: "5242880"},
		{name: "input and reply", body: `text + "!"`, input: big, reply: big + "!"},
		{name: "parallel results", reply: "10000000",
			body: `(0..50).map((i) => read_file("part{i}.txt").content, concurrency: 50).join("").length`},
		{name: "parallel arguments", input: big, reply: "5000000",
			body: `(0..10).map((i) => write_file("out{i}.txt", text.substring(i * 500000, (i + 1) * 500000)).bytes, concurrency: 10).sum()`},
		{name: "caught error", members: `tool fail(why: str) { throw why }`, input: big, reply: "5242880",
			body: "try { fail(text) } catch e { sleep(1ms); return e.message.length }"},
		{name: "uncaught error", members: `tool fail(why: str) { throw why }`, body: `fail(text)`, input: big, failure: "fail (main.orch"},
		{name: "error of a pack", body: `read_file(text)`, input: big, failure: "main.orch"},
		{name: "result past the limit", body: `read_file("huge.txt")`, failure: "the result of read_file has"},
		{name: "arguments past the limit", body: `write_file("out.txt", text + text + text + text)`, input: big, failure: "the arguments of write_file are larger than 16 MiB"},
		{name: "full workflow task", input: big, reply: "128", body: `
            let noise = (0..16000).map((i) => "<").join("")
            let chatter = spawn (0..40).map((i) => { emit noise })
            let written = (0..128).map((i) => write_file("out{i}.txt", text.substring(i, i + 31500)), concurrency: 128)
            await chatter
            written.length`},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := shared.neighbour(t, content)
			p.write(files{"main.orch": mockAgent("use files\n"+c.members, c.body)})
			got := p.pipe(c.input+"\n", "run", "main.orch", "-t", "-", "--id", c.name)
			if c.failure == "" {
				got.wantReply(c.reply)
			} else if got.wantError(1, c.failure); len(got.stderr) > 100_000 {
				t.Errorf("the error has %d bytes", len(got.stderr))
			}
		})
	}
}

func TestThousandsOfWaitsAtOnce(t *testing.T) {
	t.Parallel()
	count := sized(t, 3000, 30_000)
	p := newProject(t, files{"main.orch": mockAgent(`
        policy { approval_timeout: 1s }
        skill ask(n: int) -> int {
            return (0..n).map((i) => { try { approve("request {i}"); 0 } catch e { 1 } }, concurrency: n).sum()
        }`, `
        let n = text.to_int()
        let futures = (0..n).map((i) => spawn sleep(1s))
        let slept = (0..n).map((i) => { sleep(10ms); 1 }, concurrency: n).sum()
        let denied = ask(n)
        "{futures.map((f) => await f).length} {slept} {denied}"`)}).with("ORCH_ROLLOVER_EVENTS=15")
	p.orch("run", "main.orch", "-t", fmt.Sprint(count), "--id", "crowd").wantReply(fmt.Sprint(count, count, count))
	if f := p.footprint("crowd"); f.executions < 2 || f.failedTasks > 0 {
		t.Errorf("got %+v", f)
	}
}
