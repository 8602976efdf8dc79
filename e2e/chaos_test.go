//go:build unix

package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/store"
	"github.com/orchard/orchard/internal/testkit/modeltest"
	"github.com/orchard/orchard/internal/testkit/pgtest"
)

const chaosAgent = `agent Chaos {
    MODEL
    policy { allow_local_http: true, allow_unsafe_tools: true }
    state turns: int = 0

    tool look(run: str) -> str { http.get("API/look/{run}") }
    tool note(run: str) -> str { http.post("API/note/{run}", body: run) }
    @unsafe
    tool pay(run: str) -> str { http.post("API/pay/{run}", body: run) }

    on message(run: str) -> str {
        turns += 1
        let both = parallel { found: delegate "find {run}" with { tools: [look] }, noted: note(run) }
        remember "found" = both.found
        var paid = ""
        try { paid = pay(run) } catch e { paid = e.kind }
        var stopped = ""
        try {
            budget(spend: $0.0005) { while true { gen "drain {run}" } }
        } catch e { stopped = e.kind }
        return "{turns} {recall_one("found")} {both.noted} {stopped} {paid}"
    }
}
`

// chaosCap is the budget in tokens, at the scripted model's dollar a million.
const chaosCap = 500

// witness is the world outside a chaos test's runs. It is slow, so that kills find calls in flight.
type witness struct {
	mu      sync.Mutex
	keys    map[string][]string // of each arrival, by path
	drained map[string]int      // tokens billed within the budget, by run
}

const witnessDelay = 250 * time.Millisecond

var chaosRun = regexp.MustCompile(`run-\d+`)

func (w *witness) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	w.mu.Lock()
	w.keys[r.URL.Path] = append(w.keys[r.URL.Path], r.Header.Get("Idempotency-Key"))
	w.mu.Unlock()
	time.Sleep(witnessDelay)
	_, _ = io.WriteString(out, r.URL.Path)
}

// answer bills a request as it arrives, whether or not its sender lives to hear the reply.
func (w *witness) answer(r modeltest.Request) modeltest.Reply {
	defer time.Sleep(witnessDelay)
	last := r.Last()
	run := chaosRun.FindString(last.Text)
	switch {
	case last.Role == "tool":
		return modeltest.Reply{Text: "found:" + run}
	case r.Offers("look"):
		return modeltest.Reply{Calls: []modeltest.Call{{Name: "look", Args: fmt.Sprintf(`{"run":%q}`, run)}}}
	}
	const input = 10
	w.mu.Lock()
	defer w.mu.Unlock()
	w.drained[run] += input + r.MaxTokens
	return modeltest.Reply{Text: "words", Usage: policy.Tokens{Input: input, Output: int64(r.MaxTokens)}}
}

// check gives how many effects were repeated.
func (w *witness) check(t *testing.T, replies map[string]string) (repeats int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for run, reply := range replies {
		start, payments := fmt.Sprintf("1 found:%s /note/%[1]s policy ", run), len(w.keys["/pay/"+run])
		if right := reply == start+"/pay/"+run && payments == 1 || reply == start+"unknown_outcome" && payments <= 1; !right {
			t.Errorf("%s paid %d times and replied %q", run, payments, reply)
		}
		if w.drained[run] > chaosCap {
			t.Errorf("%s was billed %d tokens under a cap of %d", run, w.drained[run], chaosCap)
		}
	}
	if len(w.drained) == 0 {
		t.Error("no run spent anything")
	}
	pathOf := map[string]string{}
	for path, keys := range w.keys {
		if keys[0] == "" || pathOf[keys[0]] != "" || len(slices.Compact(slices.Clone(keys))) != 1 {
			t.Errorf("%s came with the keys %q, and the first was used for %q too", path, keys, pathOf[keys[0]])
		}
		pathOf[keys[0]], repeats = path, repeats+len(keys)-1
	}
	return repeats
}

// temporalOnPostgres starts a server with the namespace default, and gives its address.
func temporalOnPostgres(t *testing.T, p *project, database *pgtest.Server) (address string, restart func()) {
	program := os.Getenv("ORCH_TEST_TEMPORAL_BINARY")
	if program == "" {
		program = p.path("temporal-on-postgres")
		if out, err := exec.Command("go", "build", "-o", program, "./testdata/temporal").CombinedOutput(); err != nil {
			t.Fatalf("building the server: %v\n%s", err, out)
		}
	}
	address = freeAddress(t)
	args := []string{database.NewDatabase(t), database.NewDatabase(t), address, freeAddress(t), freeAddress(t), freeAddress(t)}
	server := p.launch(p.command(program, args...))
	namespaces, err := client.NewNamespaceClient(quietClient(address))
	must(t, err)
	defer namespaces.Close()
	server.until("the namespace", func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		_ = namespaces.Register(ctx, &workflowservice.RegisterNamespaceRequest{Namespace: "default", WorkflowExecutionRetentionPeriod: durationpb.New(24 * time.Hour)})
		// The server's caches learn of a namespace later than Describe does.
		probe, err := client.NewLazyClient(quietClient(address))
		must(t, err)
		defer probe.Close()
		_, err = probe.DescribeWorkflowExecution(ctx, "none", "")
		return errors.As(err, new(*serviceerror.NotFound))
	})
	return address, func() {
		server.kill()
		server = p.launch(p.command(program, args...))
	}
}

func quietClient(address string) client.Options {
	return client.Options{HostPort: address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))}
}

// seeThrough starts a run once and waits for its reply, whatever happens to the server meanwhile.
func seeThrough(ctx context.Context, server client.Client, run string) (reply string) {
	options := client.StartWorkflowOptions{ID: run, TaskQueue: "orchard", WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE}
	for ; ; time.Sleep(200 * time.Millisecond) {
		started, err := server.ExecuteWorkflow(ctx, options, "Chaos", run, contract.Options{Session: run, RolloverEvents: 40})
		if err == nil {
			err = started.Get(ctx, &reply)
		}
		switch {
		case err == nil:
			return reply
		case ctx.Err() != nil, errors.As(err, new(*temporal.WorkflowExecutionError)):
			return "error: " + err.Error()
		}
	}
}

// Not parallel: workers that live for six seconds must get some work done in them.
func TestFleetOutlivesChaos(t *testing.T) {
	const killEvery = 2 * time.Second
	runs, arrivals, limit := 15, 5, 5*time.Minute // runs arrive during that many kills
	if atFullSize(t, "200 runs, not 15") {
		runs, arrivals, limit = 200, 20, 10*time.Minute
	}
	database := pgtest.New(t)
	w := &witness{keys: map[string][]string{}, drained: map[string]int{}}
	api := httptest.NewServer(w)
	t.Cleanup(api.Close)
	p := newProject(t, files{"main.orch": strings.NewReplacer("MODEL", modelBlock(modeltest.New(t, w.answer)), "API/", api.URL+"/").Replace(chaosAgent)})
	address, restartTemporal := temporalOnPostgres(t, p, database)
	storeURL := database.NewDatabase(t)
	p = p.with("TEMPORAL_ADDRESS="+address, "ORCH_STORE="+storeURL)

	startWorker := func() *process { return p.start("worker", "--agents", ".", "--allow-local-http") }
	workers := []*process{startWorker(), startWorker(), startWorker()}
	for _, worker := range workers {
		worker.says("worker started")
	}
	server, err := client.Dial(quietClient(address))
	must(t, err)
	defer server.Close()

	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	type outcome struct{ run, reply string }
	outcomes, began := make(chan outcome, runs), time.Now()
	for i := range runs {
		time.AfterFunc(killEvery*time.Duration(arrivals*i)/time.Duration(runs), func() {
			run := fmt.Sprint("run-", i)
			outcomes <- outcome{run, seeThrough(ctx, server, run)}
		})
	}

	replies, kills := map[string]string{}, 0
	served := make([]int, len(workers)) // ticks since each began to work
	for ticks := time.Tick(killEvery); len(replies) < runs || kills < arrivals && ctx.Err() == nil; {
		select {
		case o := <-outcomes:
			replies[o.run] = o.reply
			continue
		case <-ticks:
		}
		for i, worker := range workers {
			if strings.Contains(worker.stderr.String(), "worker started") {
				served[i]++
			}
		}
		// On a loaded machine a worker may be slow to start, and killing it at once would starve the runs.
		if victim := kills % len(workers); served[victim] >= min(kills+1, len(workers)) {
			workers[victim].kill()
			switch kills++; kills {
			case arrivals * 2 / 5:
				database.Stop()
				time.Sleep(500 * time.Millisecond)
				database.Start()
			case arrivals * 4 / 5:
				restartTemporal()
			}
		}
		for i, worker := range workers {
			if worker.ended() { // one that starts while a server is away gives up
				if said := worker.stderr.String(); strings.Contains(said, pgtest.Password) || strings.Contains(said, "panic") {
					t.Errorf("a worker said %s", said)
				}
				workers[i], served[i] = startWorker(), 0
			}
		}
	}
	t.Logf("%d runs, %d kills and %d repeated effects in %s", runs, kills, w.check(t, replies), time.Since(began).Round(time.Second))

	s, err := store.Open(t.Context(), storeURL, "")
	must(t, err)
	defer func() { _ = s.Close() }()
	for run := range replies {
		if facts, err := s.Facts(t.Context(), store.Scope{Memory: "Chaos", Session: run}); err != nil || len(facts) != 1 {
			t.Errorf("%s remembered %v, %v", run, facts, err)
		}
	}
}
