//go:build unix

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/internal/testkit/modeltest"
	"github.com/orchard/orchard/internal/testkit/pgtest"
)

func (p *project) spend(flags ...string) service.SpendReport {
	p.t.Helper()
	return decode[service.SpendReport](p.orch(append([]string{"spend", "--json"}, flags...)...).wantCode(0))
}

// outlastMonthsEnd keeps a budget from being renewed in the middle of a test.
func outlastMonthsEnd() {
	year, month, _ := time.Now().UTC().Date()
	if left := time.Until(time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)); left < patience {
		time.Sleep(left)
	}
}

func TestFiftyRunsOnDyingWorkersKeepToTheirTenantsBudget(t *testing.T) {
	t.Parallel()
	const (
		runs  = 50
		limit = 150 * cent // A call costs a cent and a little.
	)
	fatal := []int{10, 35, 60} // the requests during which a worker is killed
	victims := make(chan string, len(fatal))
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if slices.Contains(fatal, r.Index) {
			victims <- strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
			<-r.Context.Done()
		}
		return modeltest.Reply{Text: "words", Usage: policy.Tokens{Input: 20, Output: int64(r.MaxTokens)}}
	})
	source := spender(server, 1000, "max_steps: 500", `return "{drain(0)} calls"`)["main.orch"]
	p := newProject(t, files{"main.orch": strings.Replace(source, `"test-key"`, "env.OPENAI_API_KEY", 1)})
	p = withDevServer(t, p.with("ORCH_STORE="+pgtest.New(t).NewDatabase(t)))
	address := strings.TrimPrefix(p.env[len(p.env)-1], "TEMPORAL_ADDRESS=")
	workers := map[string]*process{}
	hire := func(key string) { workers[key] = p.with("OPENAI_API_KEY="+key).start("worker", "--agents", ".") }
	for i := range 3 {
		hire(fmt.Sprint("key-of-worker-", i))
	}
	for _, w := range workers {
		w.says("worker started")
	}
	outlastMonthsEnd()
	p.orch("budget", "set", "--tenant", "acme", "--max", "$"+limit.String(), "--per", "month").wantCode(0)

	temporal, err := client.Dial(quietClient(address))
	must(t, err)
	defer temporal.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var started []client.WorkflowRun
	for i := range runs {
		run, err := temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: fmt.Sprint("@acme:run-", i), TaskQueue: "orchard"}, "Spender", "go")
		must(t, err)
		started = append(started, run)
	}
	for range fatal {
		select {
		case key := <-victims:
			workers[key].kill()
			hire(key)
		case <-ctx.Done():
			t.Fatalf("only %d requests came", len(server.Requests()))
		}
	}
	for _, run := range started {
		must(t, run.Get(ctx, nil))
	}

	// At worst a provider bills every request that reached it, answered or not.
	var worstBill policy.Money
	for _, r := range server.Requests() {
		worstBill += (250*cent*20 + 10*policy.Dollar*policy.Money(r.MaxTokens)) / 1_000_000
	}
	bill, requests, got := spenderBill(server), int64(len(server.Requests())), p.spend("--tenant", "acme").Total
	t.Logf("%d requests were billed $%s, or $%s at worst; the ledger has %+v", requests, bill, worstBill, got)
	if counted := got.Spend + got.Unconfirmed; got.Spend > bill || worstBill > counted || counted > limit || counted < limit-cent {
		t.Errorf("want spend <= bill <= spend + unconfirmed, and that within a call of the cap of $%s", limit)
	}
	if got.UnconfirmedCalls < int64(len(fatal)) || got.Calls+got.UnconfirmedCalls < requests {
		t.Error("the ledger lacks some of the requests")
	}
	for _, run := range []client.WorkflowRun{started[0], started[runs-1]} {
		if status := p.status(run.GetID()); status.StoppedBy != "tenant_budget" {
			t.Errorf("the run says %+v", status)
		}
		p.orch("audit", run.GetID()).wantCode(0)
	}
}

func TestARunAtABudgetIsRetriedAndEachCallCountsOnce(t *testing.T) {
	t.Parallel()
	server := greedyModel(t, nil)
	p := newProject(t, spender(server, 1000, "", `return (gen "one") + (gen "two")`)) // A call costs $0.01005.
	outlastMonthsEnd()
	p.orch("run", "main.orch", "-t", "go", "--tenant", "acme", "--id", "early").wantReply("wordswords")
	set := decode[service.Budget](p.orch("budget", "set", "--tenant", "acme", "--max", "$0.031", "--per", "month", "--json").wantCode(0))
	if set.Spend.String() != "0.0201" || set.Left.String() != "0.0109" {
		t.Errorf("a budget that is set late says %+v", set)
	}

	p.orch("run", "main.orch", "-t", "go", "--tenant", "acme", "--id", "late").wantError(1, "(policy)", "tenant_budget reached ($0.031 a month for tenant acme)")
	type stopped struct{ Cap contract.Cap }
	want := contract.Cap{Name: "tenant_budget", Limit: "$0.031 a month", At: "tenant acme"}
	if got := decode[stopped](p.orch("status", "@acme:late", "--json").wantCode(0)); got.Cap != want {
		t.Errorf("the run names %+v", got.Cap)
	}
	p.orch("run", "main.orch", "-t", "go", "--id", "own").wantReply("wordswords")
	p.orch("budget", "remove", "--tenant", "acme").wantReply("removed the budget of $0.031 a month for tenant acme")
	p.orch("retry", "@acme:late").wantReply("wordswords")
	p.orch("audit", "@acme:late").wantCode(0)
	p.orch("fork", "own", "--at", "1", "--result", `{"text": "other"}`).wantReply("otherwords")

	got := p.spend("--by", "tenant,model")
	if len(got.Rows) != 2 || got.Rows[0].Calls != 3 || *got.Rows[1].Tenant != "acme" || *got.Rows[1].Model != "openai/gpt-4o" || got.Rows[1].Calls != 4 {
		t.Errorf("the ledger has %+v", got)
	}
	if bill := spenderBill(server); got.Total.Spend != bill || got.Total.Unconfirmed != 0 {
		t.Errorf("the bill is $%s, and the ledger has %+v", bill, got.Total)
	}

	p.orch("budget", "set", "--agent", "Spender", "--max", "0.07", "--per", "month").wantCode(0)
	p.orch("run", "main.orch", "-t", "go").wantError(1, "agent_budget reached ($0.07 a month for agent Spender)")
	if listed := decode[[]service.Budget](p.orch("budget", "list", "--json").wantCode(0)); len(listed) != 1 || listed[0].Spend != got.Total.Spend || listed[0].Left != 0 {
		t.Errorf("the budgets are %+v", listed)
	}
}
