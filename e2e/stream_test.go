//go:build unix

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/runs"
	"github.com/orchard/orchard/internal/runs/history"
	"github.com/orchard/orchard/internal/runs/live"
)

func wantSameEvents(t *testing.T, who string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s got:\n%s\nwant:\n%s", who, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (c apiClient) answer(run string, request sent, value string) {
	c.t.Helper()
	c.post("/v1/runs/"+run+"/requests/"+request.Name, `{"value": `+value+`}`).want(http.StatusOK)
}

func TestStreamsAgreeThroughCutsAndKills(t *testing.T) {
	t.Parallel()
	const questions = contract.MemoApprovalsShown + 2
	long := strings.Repeat("why ", 400)
	p, proceed := streamingProject(t)
	p.write(files{"main.orch": strings.NewReplacer("agent Talker {", "agent Talker {\n    use calculator", "return said", fmt.Sprintf(`let sum = calculate("6 * 7")
        let answers = (0..%d).map((n) => ask as int "%s{n}", concurrency: %[1]d)
        return "{said} {sum.result} {answers.length}"`, questions, long)).Replace(p.read("main.orch"))})
	startWorker := func() *process { return p.start("worker", "--agents", ".", "--allow-env", "LIVE_KEY") }
	worker := startWorker()
	worker.says("worker started")
	doomed, token := p.startAPI(), p.createToken("page", "run", "acme")
	c := p.startAPI().withToken(token)
	servers := []apiClient{doomed.withToken(token), c}
	p.orch("start", "Talker", "-t", "go", "--id", "talk", "--tenant", "acme").wantCode(0) // The API does not read ORCH_ROLLOVER_EVENTS.

	steady, cutter := follow(servers, "talk", "", false), follow(servers, "talk", "", true)
	awaitText := func(want string) {
		t.Helper()
		eventually(t, want, func() bool { return steady.text() == want && cutter.text() == want })
	}
	awaitText("false \x1b[2Jstart")
	worker.kill()
	startWorker()
	awaitText("key «LIVE_KEY» and")
	doomed.kill()
	eventually(t, "the preview on another server", func() bool { return strings.Contains(steady.String(), `"replaced"`) })
	awaitText("key «LIVE_KEY» and")
	proceed <- struct{}{}
	for _, request := range steady.await(c, questions, live.Ask, live.Waits) {
		if !strings.HasPrefix(request.Request.Summary, long) || request.Request.Schema == "" || request.Step == 0 {
			t.Errorf("a request is not whole: %s", request.data)
		}
		c.answer("talk", request, "1")
	}

	want := steady.toEnd(c)
	wantSameEvents(t, "the client that was cut", cutter.toEnd(c), want)
	wantSameEvents(t, "a late client", follow(servers[1:], "talk", "", false).toEnd(c), want)
	wantSameEvents(t, "a late client that was cut", follow(servers[1:], "talk", "", true).toEnd(c), want)
	awaitText(liveReply)
	counts := []int{
		len(steady.having("emit", "")), len(steady.having(live.Model, live.Failed)), len(steady.having(live.Model, live.OK)),
		len(steady.having(live.Ask, live.Waits)), len(steady.having(live.Ask, "answered")),
	}
	if !slices.Equal(counts, []int{21, 1, 1, questions, questions}) || strings.Contains(steady.String()+cutter.String(), "sk-live") {
		t.Errorf("got %v in:\n%s", counts, steady)
	}
	if tool := steady.having(live.Tool, live.OK)[0]; tool.Args != `{"expression":"6 * 7"}` || tool.Text != `{"result":42}` {
		t.Errorf("the tool's call: %s", tool.data)
	}
	result := steady.having(live.Result, "completed")[0]
	if result.Run.ID != "talk" || result.Run.Reply() != fmt.Sprint(liveReply, " 42 ", questions) {
		t.Errorf("the result: %s", result.data)
	}
	executions := map[string]bool{}
	for _, e := range steady.recorded {
		execution, _, _ := strings.Cut(e.ID, ".")
		executions[execution] = true
	}
	if len(executions) < 5 {
		t.Errorf("the run had only %d executions", len(executions))
	}
	c.call(http.MethodGet, "/v1/runs/talk/events", "", "Last-Event-ID", result.ID).want(http.StatusNoContent)
	p.orch("audit", "@acme:talk").wantCode(0)
}

const twoQuestions = `agent Asker {
    on message(text: str) -> str {
        emit "begun"
        let first = ask as int "First?"
        emit "between"
        let second = ask as int "Second?"
        return "{first} {second}"
    }
}
`

// countingClient counts queries, and the histories that are loaded for a replay.
type countingClient struct {
	client.Client
	loads, queries, unanswered atomic.Int64
}

func (c *countingClient) QueryWorkflow(ctx context.Context, id, execution, query string, args ...any) (converter.EncodedValue, error) {
	c.queries.Add(1)
	answer, err := c.Client.QueryWorkflow(ctx, id, execution, query, args...)
	if err != nil && ctx.Err() != nil { // A busy machine may be late.
		c.unanswered.Add(1)
	}
	return answer, err
}

func (c *countingClient) GetWorkflowHistory(ctx context.Context, id, execution string, poll bool, filter enumspb.HistoryEventFilterType) client.HistoryEventIterator {
	c.loads.Add(1)
	return c.Client.GetWorkflowHistory(ctx, id, execution, poll, filter)
}

func TestStreamsFollowARunWhereverItGoes(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": twoQuestions, "new.orch": strings.Replace(twoQuestions, "{first} {second}", "{first} and {second}", 1)})
	p.orch("deploy", "main.orch").wantCode(0)
	_, temporal := p.workerAndClient()
	server := p.startAPI()
	token := p.createToken("page", "admin", "")
	begin := func(t *testing.T, id string) (c apiClient, f *follower, first sent) {
		t.Parallel()
		c = apiClient{t, server.url, token}
		c.post("/v1/agents/Asker/runs", fmt.Sprintf(`{"message": "go", "id": %q}`, id)).want(http.StatusCreated)
		f = follow([]apiClient{c}, id, "", false)
		return c, f, f.await(c, 1, live.Ask, live.Waits)[0]
	}
	wantSameLater := func(t *testing.T, c apiClient, id string, want []string) {
		t.Helper()
		for _, cut := range []bool{false, true} {
			wantSameEvents(t, fmt.Sprint("a late client, cut: ", cut), follow([]apiClient{c}, id, "", cut).toEnd(c), want)
		}
	}

	t.Run("retry", func(t *testing.T) {
		c, f, first := begin(t, "retried")
		c.answer("retried", first, "1")
		c.post("/v1/runs/retried/requests/"+f.await(c, 2, live.Ask, live.Waits)[1].Name, `{"approve": false}`).want(http.StatusOK)
		before, failure := f.toEnd(c), f.having(live.Result, "failed")[0]
		c.get("/v1/runs/retried/events?after=" + failure.ID).want(http.StatusNoContent)
		c.post("/v1/runs/retried/retry", `{}`)
		again := follow([]apiClient{c}, "retried", failure.ID, false)
		c.answer("retried", again.await(c, 1, live.Ask, live.Waits)[0], "2")
		after := again.toEnd(c)
		if again.recorded[0].Kind != live.Retry || len(again.having("emit", "")) > 0 || len(again.having(live.Result, "completed")) != 1 {
			t.Errorf("after the retry came:\n%s", again)
		}
		wantSameLater(t, c, "retried", slices.Concat(before[:len(before)-1], after))
	})

	t.Run("two resets", func(t *testing.T) {
		c, f, first := begin(t, "reset")
		c.answer("reset", first, "1")
		f.await(c, 2, live.Ask, live.Waits)
		var base *history.Execution
		for execution, err := range (history.Source{Client: temporal}).Follow(t.Context(), "reset") {
			must(t, err)
			base = execution
		}
		point := len(base.Events) - 1
		for base.Events[point].GetWorkflowTaskCompletedEventAttributes() == nil {
			point--
		}
		for i := range 2 {
			request := resetRequest("reset", base.RunID, base.Events[point])
			request.RequestId = fmt.Sprint("reset-", i)
			_, err := temporal.ResetWorkflowExecution(t.Context(), request)
			must(t, err)
			f.await(c, 1+i, live.Reset, "")
			eventually(t, "the second question again", func() bool { return strings.Count(f.String(), `"text":"Second?"`) == 2+i })
		}
		asked := f.having(live.Ask, live.Waits)
		c.answer("reset", asked[len(asked)-1], "2")
		want := f.toEnd(c)
		if strings.Count(f.String(), `"begun"`) != 1 || len(f.having(live.Result, "completed")) != 1 {
			t.Errorf("got:\n%s", f)
		}
		wantSameLater(t, c, "reset", want)
	})

	t.Run("upgrade", func(t *testing.T) {
		c, f, first := begin(t, "moved")
		p.neighbour(t, nil).orch("upgrade", "moved", "--to", p.path("new.orch")).wantCode(0)
		c.answer("moved", first, "1")
		c.answer("moved", f.await(c, 2, live.Ask, live.Waits)[1], "2")
		want := f.toEnd(c)
		if len(want) != 7 || f.having(live.Result, "")[0].Run.Reply() != "1 and 2" {
			t.Errorf("got:\n%s", f)
		}
		wantSameLater(t, c, "moved", want)
	})

	t.Run("wrong IDs and a revoked token", func(t *testing.T) {
		c, _, first := begin(t, "guarded")
		c.post("/v1/agents/Asker/runs", `{"message": "go", "id": "other"}`).want(http.StatusCreated)
		c.get("/v1/runs/other/events?after="+first.ID).want(http.StatusUnprocessableEntity, "not the ID of an event of this run")
		c.get("/v1/runs/guarded/events?after=17").want(http.StatusUnprocessableEntity, "not an event's ID")
		c.get("/v1/runs/absent/events?after=" + first.ID).want(http.StatusNotFound)
		here := p.neighbour(t, nil)
		brief := apiClient{t, server.url, here.createToken("brief", "run", "")}
		var last sent
		for last = range brief.events(t.Context(), "guarded", "") {
			if last.ID == first.ID {
				here.orch("token", "revoke", "brief").wantCode(0)
			}
		}
		if last.Kind != "problem" || last.Outcome != "401" {
			t.Errorf("the stream ended with %s", last.data)
		}
	})

	t.Run("status replays once", func(t *testing.T) {
		c, f, first := begin(t, "polled")
		counting := &countingClient{Client: temporal}
		service := &runs.Service{Client: counting}
		poll := func(question string) {
			var polls sync.WaitGroup
			for range 20 {
				polls.Go(func() {
					run, err := service.Status(t.Context(), "polled")
					if err != nil || run.Stale != "" || len(run.Pending) != 1 || !strings.Contains(run.Pending[0], question) {
						t.Errorf("got %+v, %v", run, err)
					}
				})
			}
			polls.Wait()
		}
		poll("First?")
		poll("First?")
		if loads := counting.loads.Load(); loads != 1 {
			t.Errorf("40 looks at a run that stands still made %d replays", loads)
		}
		c.answer("polled", first, "1")
		f.await(c, 2, live.Ask, live.Waits)
		poll("Second?")
		if loads := counting.loads.Load() - counting.unanswered.Load(); loads != 1 || counting.queries.Load() != 1 {
			t.Errorf("20 looks after it moved made %d queries, and %d replays that no late answer explains", counting.queries.Load(), loads-1)
		}
	})
}
