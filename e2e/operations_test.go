//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

var endpointsURL = regexp.MustCompile(`url"?[=:]"?(http://127\.0\.0\.1:\d+)`)

// probe asks one of a worker's endpoints, at the address in its log.
func (p *process) probe(path string) (status int, body string) {
	p.t.Helper()
	p.until("the address of the endpoints", func() bool { return endpointsURL.MatchString(p.stderr.String()) })
	response, err := http.Get(endpointsURL.FindStringSubmatch(p.stderr.String())[1] + path)
	must(p.t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(p.t, err)
	return response.StatusCode, string(data)
}

// metric sums the series of one name that have all these labels, each as name="value".
func (p *process) metric(name string, labels ...string) (sum float64) {
	p.t.Helper()
	_, body := p.probe("/metrics")
	for _, series := range regexp.MustCompile(`(?m)^`+name+`(\{.*\})? (\S+)$`).FindAllStringSubmatch(body, -1) {
		if !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(series[1], label) }) {
			number, err := strconv.ParseFloat(series[2], 64)
			must(p.t, err)
			sum += number
		}
	}
	return sum
}

func (p *process) awaitMetric(want float64, name string, labels ...string) {
	p.t.Helper()
	p.until(fmt.Sprint(name, labels, " to be ", want), func() bool { return p.metric(name, labels...) == want })
}

func startOnQueue(t *testing.T, server client.Client, id, agent, text string) {
	t.Helper()
	_, err := server.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: "orchard"}, agent, text, contract.Options{})
	must(t, err)
}

func TestOperationsBadFlags(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	for _, flag := range []string{
		"--max-activities=0", "--max-workflow-tasks=1", "--rate-limit=openai", "--rate-limit=openai=0", "--rate-limit=opnai=5",
		"--rate-limit=mock=1,mock=2", "--listen=nowhere", "--log-format=xml", "--log-level=loud",
	} {
		name, _, _ := strings.Cut(flag, "=")
		p.orch("worker", flag).wantError(2, name)
	}
	p.wantNoHome()
}

func TestOperationsLimitCallsAndDrainThem(t *testing.T) {
	t.Parallel()
	p, g := counterProject(t)
	worker, server := p.workerAndClient("--agents", ".", "--max-activities", "2", "--log-format", "json")
	worker.until("readiness", func() bool { status, _ := worker.probe("/readyz"); return status == http.StatusOK })
	for i := range int32(2) {
		startOnQueue(t, server, fmt.Sprint("held-", i), "Counter", "slow")
		g.await(worker, i+1)
	}
	startOnQueue(t, server, "queued", "Counter", "slow")
	worker.awaitMetric(0, "temporal_worker_task_slots_available", `worker_type="ActivityWorker"`, `task_queue="orchard"`)

	worker.signal(syscall.SIGTERM).says("draining")
	ready, _ := worker.probe("/readyz")
	if alive, _ := worker.probe("/healthz"); alive != http.StatusOK || ready != http.StatusServiceUnavailable || g.arrived.Load() != 2 {
		t.Errorf("while draining: /healthz %d, /readyz %d, %d calls", alive, ready, g.arrived.Load())
	}
	g.open()
	for line := range strings.Lines(worker.wait().wantCode(0).stderr) {
		if !json.Valid([]byte(line)) {
			t.Errorf("the log has %q", line)
		}
	}
	p.start("worker")
	for _, id := range []string{"held-0", "held-1", "queued"} {
		wantOutcome(t, server, id, "1 slow")
	}
	if sent := g.arrived.Load(); sent != 3 {
		t.Errorf("three calls were sent %d times", sent)
	}
}

func TestOperationsRetryACallThatOutlastsTheDrain(t *testing.T) {
	t.Parallel()
	var sent atomic.Int32
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = io.WriteString(w, `data: {"choices":[{"index":0,"delta":{"content":"half"}}]}`+"\n\n")
		_ = http.NewResponseController(w).Flush()
		if sent.Add(1) == 1 {
			<-r.Context().Done()
			return
		}
		_, _ = io.WriteString(w, `data: {"choices":[{"index":0,"delta":{"content":" and half"},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	}))
	t.Cleanup(model.Close)
	p := newProject(t, files{"main.orch": "agent Teller {\n" + modelBlock(&modeltest.Server{URL: model.URL}) + "\non message(text: str) -> str { return gen text }\n}\n"})
	first, server := p.workerAndClient("--agents", ".", "--drain", "200ms")
	startOnQueue(t, server, "cut", "Teller", "go")
	first.until("the call", func() bool { return sent.Load() == 1 })
	first.signal(syscall.SIGTERM).wait().wantCode(0)
	p.start("worker")
	wantOutcome(t, server, "cut", "half and half")
	if usage := p.status("cut").Usage; sent.Load() != 2 || usage.Steps != 1 || usage.Unconfirmed == 0 {
		t.Errorf("%d requests, and the usage is %+v", sent.Load(), usage)
	}
}

func TestOperationsRateLimitHoldsNoSlotAndBillsNothing(t *testing.T) {
	t.Parallel()
	p, g := counterProject(t)
	g.open()
	p.write(files{"greeter.orch": greeter})
	began := time.Now()
	slow, server := p.workerAndClient("--agents", ".", "--rate-limit", "openai=1", "--max-activities", "1")
	startOnQueue(t, server, "first", "Counter", "slow")
	wantOutcome(t, server, "first", "1 slow")
	startOnQueue(t, server, "second", "Counter", "slow")
	slow.says("rate limit for openai")
	startOnQueue(t, server, "other", "Greeter", "you")
	wantOutcome(t, server, "other", "Hello, you!")
	if sent := g.arrived.Load(); sent > 1+int32(time.Since(began)/time.Minute) || slow.metric("orchard_rate_limited_total") == 0 {
		t.Errorf("%d calls were sent", sent)
	}
	slow.signal(syscall.SIGTERM).wait().wantCode(0)

	began = time.Now()
	p.start("worker", "--rate-limit", "openai=60")
	startOnQueue(t, server, "third", "Counter", "slow")
	startOnQueue(t, server, "fourth", "Counter", "slow")
	for _, id := range []string{"second", "third", "fourth"} {
		wantOutcome(t, server, id, "1 slow")
	}
	if took := time.Since(began); took < 2*time.Second || g.arrived.Load() != 4 {
		t.Errorf("%d calls in all, the last three in %s", g.arrived.Load(), took)
	}
	if waited, direct := p.status("second").Usage, p.status("first").Usage; waited != direct {
		t.Errorf("waiting changed the usage from %+v to %+v", direct, waited)
	}
}

func TestOperationsParkedRunsHoldNoSlots(t *testing.T) {
	t.Parallel()
	parked := sized(t, 40, 1000)
	p := newProject(t, files{"greeter.orch": greeter, "asker.orch": `agent Asker {
    model { provider: mock, name: "echo" }
    on message(text: str) -> str {
        approve("go on with {text}")
        return text
    }
}
`})
	worker, server := p.workerAndClient("--agents", ".", "--max-activities", "2")
	measure := func(label string) {
		var took []time.Duration
		for i := range 5 {
			id, began := fmt.Sprint(label, i), time.Now()
			startOnQueue(t, server, id, "Greeter", id)
			wantOutcome(t, server, id, "Hello, "+id+"!")
			took = append(took, time.Since(began))
		}
		slices.Sort(took)
		worker.awaitMetric(0, "temporal_worker_task_slots_used", `worker_type="ActivityWorker"`)
		t.Logf("%s: a new run takes %s (median of 5); the worker has %.0f MiB resident",
			label, took[2], worker.metric("process_resident_memory_bytes")/(1<<20))
	}
	measure("idle")
	for i := range parked {
		startOnQueue(t, server, fmt.Sprint("asking-", i), "Asker", strconv.Itoa(i))
	}
	for i := range parked {
		awaitApproval(worker, server, fmt.Sprint("asking-", i))
	}
	measure("parked")
	for _, i := range []int{0, parked - 1} {
		signalApproval(worker, server, fmt.Sprint("asking-", i))
		wantOutcome(t, server, fmt.Sprint("asking-", i), strconv.Itoa(i))
	}
}
