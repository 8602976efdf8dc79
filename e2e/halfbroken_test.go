//go:build unix

package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/testkit/faultproxy"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// Not parallel: these cases wait out real timeouts, all at once, and a worker starved of time would meet them.
func TestHalfBrokenFleet(t *testing.T) {
	c := newCluster(t)
	subtests := map[string]func(*testing.T){}
	for name, test := range map[string]func(*testing.T, *cluster){
		"a stall of Temporal costs nothing":     hiccupCostsNothing((*faultproxy.Proxy).Stall),
		"a cut of Temporal costs nothing":       hiccupCostsNothing((*faultproxy.Proxy).Cut),
		"a long call makes few heartbeats":      longCallMakesFewHeartbeats,
		"a store outage loses no large result":  storeOutageLosesNoLargeResult,
		"a paused worker starts no late write":  pausedWorkerStartsNoLateWrite,
		"a busy worker is not taken for dead":   busyWorkerIsNotTakenForDead,
		"an unequal worker fails no run":        unequalWorkerFailsNoRun,
		"an unequal worker alone gives up":      unequalWorkerAloneGivesUp,
		"history decides if an answer was late": historyDecidesIfAnAnswerWasLate,
		"a reset keeps the earlier spend":       resetKeepsTheEarlierSpend,
		"a reset still asks after a rollover":   resetStillAsksAfterARollover,
	} {
		subtests[name] = func(t *testing.T) { test(t, c) }
	}
	allAtOnce(t, subtests)
}

// outside is a model and an API. It knows each call by a name: its prompt, or its path.
type outside struct {
	reply string // to every call

	mu      sync.Mutex
	arrived []string
	held    map[string]chan struct{}
}

// hold keeps the replies to the calls of these names back until release.
func (o *outside) hold(names ...string) (release func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	released := make(chan struct{})
	for _, name := range names {
		o.held[name] = released
	}
	return func() { close(released) }
}

func (o *outside) receive(ctx context.Context, name string) {
	o.mu.Lock()
	o.arrived = append(o.arrived, name)
	released, held := o.held[name]
	o.mu.Unlock()
	if held {
		select {
		case <-released:
		case <-ctx.Done():
		}
	}
}

func (o *outside) calls() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Sorted(slices.Values(o.arrived))
}

// scene is a tenant whose agent, Probe, has an outside to call.
type scene struct {
	tenant
	*outside
}

// newScene gives Probe these members, in which API stands for the outside's address. Each model call costs $0.0002.
func newScene(t *testing.T, c *cluster, reply, settings, members string) scene {
	o := &outside{reply: reply, held: map[string]chan struct{}{}}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		o.receive(r.Context(), r.URL.Path)
		_, _ = io.WriteString(w, o.reply)
	}))
	t.Cleanup(api.Close)
	model := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		o.receive(r.Context, r.Last().Text)
		return modeltest.Reply{Text: o.reply, Usage: policy.Tokens{Input: 10, Output: int64(r.MaxTokens)}}
	})
	program := fmt.Sprintf(`agent Probe {
    model {
        provider: openai, name: "scripted", base_url: %q, api_key: env.PROBE_KEY, max_tokens: 200
        pricing { input_per_mtok: 0, output_per_mtok: 1 }
    }
    policy { allow_local_http: true, allow_unsafe_tools: true, %s }
    @unsafe
    tool pay(order: str) -> str { http.post("API/pay/{order}", body: order) }
    %s
}
`, model.URL, settings, members)
	return scene{c.newTenant(t, strings.ReplaceAll(program, "API/", api.URL+"/")), o}
}

// equippedWorker starts a worker that has all that Probe needs.
func equippedWorker(p *project, flags ...string) *process {
	p.t.Helper()
	args := slices.Concat([]string{"worker", "--agents", ".", "--allow-local-http", "--allow-env", "PROBE_KEY,PROBE_REGION"}, flags)
	worker := p.with("PROBE_KEY=key-of-the-probe", "PROBE_REGION=north").start(args...)
	worker.says("worker started")
	return worker
}

// begin runs a skill of Probe that takes one text, and gives the run's ID.
func (s scene) begin(skill, text string) (id string) {
	s.t.Helper()
	return s.beginWith(skill, text, contract.Options{})
}

func (s scene) beginWith(skill, text string, options contract.Options) (id string) {
	s.t.Helper()
	id = fmt.Sprintf("%s-%s-%s", s.queue, skill, text)
	start := client.StartWorkflowOptions{ID: id, TaskQueue: s.queue}
	_, err := s.server.ExecuteWorkflow(s.t.Context(), start, "Probe."+skill, map[string]string{"text": text}, options)
	must(s.t, err)
	return id
}

func (s scene) describe(id string) *workflowservice.DescribeWorkflowExecutionResponse {
	s.t.Helper()
	described, err := s.server.DescribeWorkflowExecution(s.t.Context(), id, "")
	must(s.t, err)
	return described
}

// await is eventually, for a condition that asks the server and so should not be tried too often.
func (s scene) await(what string, happened func() bool) {
	s.t.Helper()
	eventually(s.t, what, func() bool {
		time.Sleep(200 * time.Millisecond)
		return happened()
	})
}

// awaitRequest gives the first request for approval of a run that is not to end without one.
func (s scene) awaitRequest(id string) effect.Approval {
	s.t.Helper()
	var requests []effect.Approval
	s.await("a request for approval", func() bool {
		info := s.describe(id).GetWorkflowExecutionInfo()
		if info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED {
			s.t.Fatalf("%s completed without asking, after the calls %q", id, s.calls())
		}
		requests = requestsIn(info)
		return len(requests) > 0
	})
	return requests[0]
}

func (s scene) signalAnswer(id string, request effect.Approval, approve bool) {
	s.t.Helper()
	must(s.t, s.server.SignalWorkflow(s.t.Context(), id, "", contract.ApprovalSignal, effect.Answer{ID: request.ID, Approve: approve}))
}

func (s scene) awaitCalls(worker *process, count int) {
	s.t.Helper()
	worker.until(fmt.Sprint(count, " calls"), func() bool { return len(s.calls()) >= count })
}

func (s scene) wantCalls(sorted ...string) {
	s.t.Helper()
	if got := s.calls(); !slices.Equal(got, sorted) {
		s.t.Errorf("the outside got the calls %q, want %q", got, sorted)
	}
}
