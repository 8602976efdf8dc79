//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/orchard/orchard/internal/node/embedded"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// expiringModel plays a nested delegation. Its old key expires at the 40th request.
type expiringModel struct {
	mu       sync.Mutex
	answered map[string][]string // by key
}

const pagesToRead = 45

func (m *expiringModel) answer(r modeltest.Request) modeltest.Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if key == "old-key-0001" && len(m.answered[key]) == 39 {
		return modeltest.Error(http.StatusUnauthorized, "the key has expired")
	}
	results := 0
	for _, message := range r.Messages {
		if message.Role == "tool" {
			results++
		}
	}
	call, reply := fmt.Sprint("inner ", results), modeltest.Reply{}
	switch outer := r.Offers("skill_dig"); {
	case outer && results == 0:
		call, reply.Calls = "outer 0", []modeltest.Call{{Name: "skill_dig"}}
	case outer:
		call, reply.Text = "outer 1", "heard "+r.Last().Text
	case results < pagesToRead:
		reply.Calls = []modeltest.Call{{Name: "page", Args: fmt.Sprintf(`{"n": %d}`, results)}}
	default:
		reply.Text = "roots"
	}
	m.answered[key] = append(m.answered[key], call)
	return reply
}

func TestRetrySendsOnlyTheCallsThatWereLeft(t *testing.T) {
	t.Parallel()
	model := &expiringModel{answered: map[string][]string{}}
	server := modeltest.New(t, model.answer)
	p := newProject(t, files{"main.orch": `agent Digger {
    ` + strings.Replace(modelBlock(server), `"test-key"`, "env.MODEL_KEY", 1) + `
    policy { max_steps: 100, max_tool_calls: 100 }
    memory { conversation { enabled: true } }
    state turns: int = 0
    tool page(n: int) -> str { "page {n}" }
    skill dig() -> str { delegate "read every page" with { tools: [page] } }
    on message(text: str) -> str {
        turns += 1
        return delegate text with { tools: [dig] }
    }
}
`}).with("ORCH_ROLLOVER_EVENTS=150")
	p.orch("deploy", "main.orch").wantCode(0)
	worker, _ := p.with("MODEL_KEY=old-key-0001").workerAndClient("--allow-env", "MODEL_KEY")
	p.orch("start", "Digger", "-t", "oak", "--id", "dig", "--session", "garden", "--wait").wantError(1, "the key has expired", "orch retry dig")
	worker.kill()

	p.with("MODEL_KEY=new-key-0002").workerAndClient("--allow-env", "MODEL_KEY")
	p.orch("retry", "dig").wantReply("heard roots")
	var left []string
	for results := 38; results <= pagesToRead; results++ {
		left = append(left, fmt.Sprint("inner ", results))
	}
	model.mu.Lock()
	defer model.mu.Unlock()
	if got := model.answered["new-key-0002"]; !slices.Equal(got, append(left, "outer 1")) {
		t.Errorf("the retry sent %q", got)
	}
	type memory struct {
		State        struct{ Turns int }
		Conversation []struct{ Text string }
	}
	if got := decode[memory](p.orch("memory", "Digger", "--session", "garden", "--json")); got.State.Turns != 1 || len(got.Conversation) != 2 {
		t.Errorf("the session has %+v", got)
	}
	p.wantBilledOnce("dig", server)
}

func TestRetryToMendedCodePaysNothingAgain(t *testing.T) {
	t.Parallel()
	c := newClerk(t)
	c.orch(clerkCall("run", "order", "oak", "steps=100")...).wantError(1, "orch retry oak")
	c.write(files{"other.orch": greeter})
	c.orch("retry", "oak", "--to", "other.orch").wantError(2, "has Greeter")
	c.orch("retry", "oak").wantError(1, "cannot move")
	c.orch("retry", "oak", "--to", "unpaid.orch").wantError(1, "cannot move", "http.post", "--force")
	c.orch("upgrade", "oak", "--to", "mended.orch").wantError(1, "it has ended")

	plan := decode[moved](c.orch("retry", "oak", "--to", "mended.orch", "--dry-run", "--json").wantCode(0))
	if plan.Outcome != "possible" || plan.Steps < 101 || plan.KeptSteps != plan.Steps || plan.Spend == 0 || plan.KeptSpend != plan.Spend {
		t.Errorf("the plan is %+v", plan)
	}
	if got := c.status("oak"); got.Status != "failed" {
		t.Errorf("after refusals and a dry run, the run is %+v", got)
	}
	c.orch("retry", "oak", "--to", "mended.orch").wantReply("1 paid")
	c.wantWork(100, "oak")
	c.orch("retry", "oak").wantError(1, "completed")
	c.wantBilledOnce("oak", c.model)
}

func TestRetryFromAStepRunsInTheOriginalsFolder(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"word.txt": "old", "main.orch": mockAgent("use files", `let word = read_file("word.txt").content
if word == "old" { throw "stale" }
return word`)})
	p.orch("run", "main.orch", "-t", "go", "--id", "one").wantError(1, "stale")
	p.write(files{"word.txt": "new"})
	elsewhere := p.neighbour(t, files{"word.txt": "elsewhere"})
	elsewhere.orch("retry", "one", "--at", "9999").wantError(1, "9999")
	elsewhere.orch("retry", "one", "--at", fmt.Sprint(p.stepOf("one", "read_file").Step)).wantReply("new")
}

func TestRetryNamesTheTurnThatChangedItsState(t *testing.T) {
	t.Parallel()
	c := newClerk(t)
	c.orch(clerkCall("run", "order", "oak")...).wantCode(1)
	c.orch("run", "main.orch", "--skill", "count", "--session", "oak", "--id", "meanwhile").wantReply("1")
	c.orch("retry", "oak", "--to", "mended.orch").wantError(1, "meanwhile", "--force")
	c.orch("retry", "oak", "--to", "mended.orch", "--force").wantCode(0)
	c.wantWork(2, "oak")
}

func TestRetryAsksBeforeAPaymentInDoubt(t *testing.T) {
	t.Parallel()
	api := newTill(t, false)
	p := newProject(t, files{"main.orch": trustedAgent(echoingModel,
		"@unsafe\ntool pay(url: str) -> str { http.post(url, body: { cents: 5 }) }", "return pay(text)")})
	p.orch("run", "main.orch", "-t", api.url, "--id", "one").wantError(1, "unknown_outcome")
	if plan := decode[moved](p.orch("retry", "one", "--dry-run", "--json").wantCode(0)); len(plan.InDoubt) != 1 {
		t.Errorf("the plan is %+v", plan)
	}
	retry := p.start("retry", "one")
	request := p.announced(retry, 1)[0]
	if request.Kind != "repeat" || len(api.arrivals()) != 1 {
		t.Fatalf("it asks %+v after the payments %q", request, api.arrivals())
	}
	p.orch("retry", "one").wantError(1, "has not ended", "orch resume one")
	p.orch("approve", "one", request.ID).wantCode(0)
	retry.wait().wantReply("paid")
	if keys := api.arrivals(); len(keys) != 2 || keys[0] != keys[1] {
		t.Errorf("the API got the keys %q", keys)
	}
}

func TestRetryOfCanceledAndTerminatedRuns(t *testing.T) {
	t.Parallel()
	c := newClerk(t)
	worker, server := c.serveFleet()
	for _, name := range []string{"canceled", "terminated"} {
		c.orch(clerkCall("start", "ship", name)...).wantCode(0)
		awaitApproval(worker, server, name)
	}
	c.orch("cancel", "canceled").wantCode(0)
	must(t, server.TerminateWorkflow(t.Context(), "terminated", "", "by mistake"))
	c.awaitListed(2, "canceled")
	wantMoves(t, decode[[]moved](c.orch("retry", "--status", "canceled", "--json").wantCode(0)), "canceled started, terminated started")
	for _, name := range []string{"canceled", "terminated"} {
		signalApproval(worker, server, name)
		c.orch("resume", name).wantReply("1 butler")
	}
	c.wantWork(6, "canceled", "terminated")
}

func TestRetryOfManyRuns(t *testing.T) {
	t.Parallel()
	c := newClerk(t)
	c.serveFleet()
	c.orch(clerkCall("run", "order", "here")...).wantCode(1)
	for _, name := range []string{"fleet", "stale"} {
		c.orch(clerkCall("start", "order", name, "--wait")...).wantCode(1)
	}
	c.orch("start", "Clerk", "--skill", "count", "--session", "stale", "--wait").wantReply("1")
	c.orch("deploy", "mended.orch").wantCode(0)
	c.awaitListed(3, "failed")

	c.orch("retry", "--agent", "Nobody", "--json").wantReply("[]")
	planned := c.orch("retry", "--session", "fleet", "--to", "latest", "--dry-run", "--json").wantCode(0)
	wantMoves(t, decode[[]moved](planned), "fleet possible")
	made := c.orch("retry", "--agent", "Clerk", "--since", "1h", "--to", "latest", "--json")
	made.wantCode(1).wantStderr("[3/3]", "3 selected: 1 completed, 1 started, 1 refused")
	wantMoves(t, decode[[]moved](made), "fleet started, here completed, stale refused")
	c.orch("resume", "fleet").wantReply("1 paid")
	c.wantWork(6, "here", "fleet", "stale")
}

func TestRetryRefusesWhatHistoryHasLost(t *testing.T) {
	t.Parallel()
	c := newClerk(t)
	_, server := c.serveFleet()
	c.with("ORCH_ROLLOVER_EVENTS=25").orch(clerkCall("start", "order", "oak", "steps=10", "--wait")...).wantCode(1)
	chain := exportChain(t, server, "oak")
	for _, lost := range []int{0, len(chain) - 1} {
		runID := chain[lost].Events[0].GetWorkflowExecutionStartedEventAttributes().GetOriginalExecutionRunId()
		_, err := server.WorkflowService().DeleteWorkflowExecution(t.Context(), &workflowservice.DeleteWorkflowExecutionRequest{
			Namespace: embedded.Namespace, WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: "oak", RunId: runID},
		})
		must(t, err)
		eventually(t, "the deletion", func() bool {
			_, err := server.DescribeWorkflowExecution(t.Context(), "oak", runID)
			return err != nil
		})
		c.orch("retry", "oak", "--to", "mended.orch").wantError(1, "cannot move", "expired")
	}
	c.wantWork(10, "oak")
}

// BenchmarkPlanning times a whole dry run, process and server's start included, against the run that it plans for.
func BenchmarkPlanning(b *testing.B) {
	const steps = 3000
	for b.Loop() {
		program := mockAgent("policy { max_steps: 5000 }", fmt.Sprintf("for i in 0..%d { let _said = gen \"step {i}\" }\nthrow text", steps))
		p := newProject(b, files{"main.orch": program, "mended.orch": strings.Replace(program, "throw text", "return text", 1)})
		ran := fastest(1, func() { p.start("run", "main.orch", "-t", "typo", "--id", "long").outlast().wantError(1, "typo") })
		var plan moved
		planned := fastest(1, func() {
			plan = decode[moved](p.orch("retry", "long", "--to", "mended.orch", "--dry-run", "--json").wantCode(0))
		})
		if plan.KeptSteps != steps {
			b.Fatalf("the plan is %+v", plan)
		}
		b.ReportMetric(ran.Seconds(), "run-s")
		b.ReportMetric(planned.Seconds(), "plan-s")
		b.ReportMetric(float64(planned)/float64(ran), "time-ratio")
	}
}
