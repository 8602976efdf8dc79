//go:build unix

package e2e

import (
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.temporal.io/sdk/client"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// clerkAgent has a skill that fails on its last line, and one that waits for a person. Every release must compile it.
const clerkAgent = `agent Clerk {
    MODEL
    persona { instructions: "Speak as a butler." }
    policy { allow_local_http: true, allow_unsafe_tools: true, max_steps: 200 }
    state turns: int = 0

    @unsafe
    tool pay(name: str) -> str { http.post("API", body: name) }

    skill prepare(name: str, steps: int) {
        turns += 1
        for i in 0..steps { let _said = gen "{name} {i}" }
        pay(name)
    }
    skill order(name: str, steps: int = 2) -> str {
        prepare(name, steps)
        let marks = ["paid"]
        return "{turns} {marks[1]}"
    }
    skill ship(name: str, steps: int = 2) -> str {
        prepare(name, steps)
        approve("ship {name}")
        let said = gen "thank {name}"
        return "{turns} {said}"
    }
    skill count() -> int {
        turns += 1
        return turns
    }
}
`

// clerkProject has main.orch, mended.orch with its last line mended and a new persona, and unpaid.orch, which never pays.
type clerkProject struct {
	*project
	model *modeltest.Server // answers with the persona that it was given

	mu       sync.Mutex
	payments []string
}

func newClerk(t *testing.T) *clerkProject {
	t.Helper()
	c := &clerkProject{}
	api := httptest.NewServer(c)
	t.Cleanup(api.Close)
	c.model = modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if strings.Contains(r.System(), "pirate") {
			return modeltest.Reply{Text: "pirate"}
		}
		return modeltest.Reply{Text: "butler"}
	})
	program := strings.NewReplacer("MODEL", modelBlock(c.model), "API", api.URL).Replace(clerkAgent)
	mended := "// This comment shifts every line.\n" + strings.NewReplacer("marks[1]", "marks[0]", "butler", "pirate").Replace(program)
	c.project = newProject(t, files{"main.orch": program, "mended.orch": mended, "unpaid.orch": strings.Replace(mended, "  pay(name)\n", "\n", 1)})
	return c
}

func (c *clerkProject) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a body that is cut short shows in the list
	c.mu.Lock()
	defer c.mu.Unlock()
	c.payments = append(c.payments, string(body))
}

// wantWork checks the count of model calls, and that each of these names, in any order, was paid once.
func (c *clerkProject) wantWork(modelCalls int, payments ...string) {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	paid := slices.Sorted(slices.Values(c.payments))
	if got := len(c.model.Requests()); got != modelCalls || !slices.Equal(paid, slices.Sorted(slices.Values(payments))) {
		c.t.Fatalf("got %d model calls and the payments %q, want %d and %q", got, paid, modelCalls, payments)
	}
}

// serveFleet deploys main.orch, and starts a worker.
func (c *clerkProject) serveFleet() (*process, client.Client) {
	c.orch("deploy", "main.orch").wantCode(0)
	return c.workerAndClient("--allow-local-http")
}

// clerkCall gives the arguments of run or start for a run that has the ID name, and a session of that name.
func clerkCall(verb, skill, name string, more ...string) []string {
	target := map[string]string{"run": "main.orch", "start": "Clerk"}[verb]
	return append([]string{verb, target, "--skill", skill, "name=" + name, "--id", name, "--session", name}, more...)
}

// moved is the JSON of a retry or an upgrade.
type moved struct {
	ID, Outcome, Reason, Next string
	NextAt                    string `json:"next_at"`
	Forcible                  bool
	Steps                     int
	KeptSteps                 int `json:"kept_steps"`
	Spend                     policy.Money
	KeptSpend                 policy.Money `json:"kept_spend"`
	InDoubt                   []string     `json:"in_doubt"`
}

func wantMoves(t *testing.T, moves []moved, want string) {
	t.Helper()
	var got []string
	for _, m := range moves {
		got = append(got, m.ID+" "+m.Outcome)
	}
	slices.Sort(got)
	if strings.Join(got, ", ") != want {
		t.Fatalf("got %+v, want %s", moves, want)
	}
}

// awaitListed waits until the server's list, which lags behind, has this many runs in a state.
func (p *project) awaitListed(count int, status string) {
	p.t.Helper()
	eventually(p.t, fmt.Sprint(count, " runs that are ", status), func() bool {
		return len(decode[[]report](p.orch("runs", "--status", status, "--json").wantCode(0))) == count
	})
}

func awaitMove(worker *process, server client.Client, id string) (outcome contract.MoveOutcome) {
	worker.t.Helper()
	worker.until("the outcome of the upgrade", func() bool {
		described, err := server.DescribeWorkflow(worker.t.Context(), id, "")
		return err == nil && described.GetMemoValue(contract.MemoUpgrade, &outcome) == nil
	})
	return outcome
}

// wantBilledOnce holds status, audit and trace to what the model's server billed, after gc has had its chance.
func (p *project) wantBilledOnce(id string, model *modeltest.Server) {
	p.t.Helper()
	p.ageStore()
	p.orch("gc").wantCode(0)
	tokens := model.Bill()
	bill := policy.Money(tokens.Input+tokens.Output) * (policy.Dollar / 1_000_000)
	var traceSpend policy.Money
	for _, step := range decode[[]traced](p.orch("trace", id, "--json").wantCode(0)) {
		if step.Parent == 0 {
			traceSpend += step.Spend
		}
	}
	audited := decode[report](p.orch("audit", id, "--json").wantCode(0))
	if shown := p.status(id).Usage.Spend; bill == 0 || shown != bill || audited.Usage.Spend != bill || traceSpend != bill {
		p.t.Errorf("the bill is $%s, but status has $%s, audit $%s and trace $%s", bill, shown, audited.Usage.Spend, traceSpend)
	}
}

// ageStore makes all that is stored older than the day for which gc keeps it anyway.
func (p *project) ageStore() {
	p.t.Helper()
	db, err := sql.Open("sqlite", filepath.Join(p.home, "store.db")+"?_pragma=busy_timeout(30000)")
	must(p.t, err)
	defer db.Close()
	for _, table := range []string{"blob_uses", "commits", "runs", "scopes"} {
		_, err := db.Exec("UPDATE " + table + " SET written = written - 25 * 3600 * 1000")
		must(p.t, err)
	}
}
