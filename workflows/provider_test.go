package workflows_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/orchard/orchard/activities"
	"github.com/orchard/orchard/compiler"
	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/store/storetest"
	"github.com/orchard/orchard/internal/testkit/modeltest"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/packs"
	"github.com/orchard/orchard/workflows"
)

// skipping runs the real workflow and activities in the SDK's test environment,
// whose clock jumps ahead only while no activity is running.
type skipping struct {
	*testsuite.TestWorkflowEnvironment
	t        *testing.T
	program  string
	progress contract.Progress
	started  map[string]int // activities, by type
}

func compile(t *testing.T, source string) *ir.Program {
	program, problems := compiler.Compile("main.orch", compiler.Options{Packs: packs.Catalog(), ReadFile: func(string) ([]byte, error) { return []byte(source), nil }})
	if compiler.HasErrors(problems) {
		t.Fatal(problems)
	}
	return program
}

func newSkipping(t *testing.T, source string) *skipping {
	tools, err := registry.New(packs.All()...)
	must(t, err)
	encoded, err := ir.Encode(compile(t, source))
	must(t, err)
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	s, store := &skipping{TestWorkflowEnvironment: suite.NewTestWorkflowEnvironment(), t: t, started: map[string]int{}}, storetest.New(t)
	s.program, err = store.PutProgram(t.Context(), encoded)
	must(t, err)
	s.SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute})
	s.SetTestTimeout(5 * time.Minute)
	s.SetOnActivityStartedListener(func(info *activity.Info, _ context.Context, _ converter.EncodedValues) {
		s.started[info.ActivityType.Name]++
	})
	workflows.Register(s, contract.Hooks{Paused: func(_ string, progress contract.Progress) { s.progress = progress }})
	activities.Register(s, activities.Config{Store: store, Registry: tools, Workdir: t.TempDir()})
	return s
}

// run gives the reply of an unattended run, or its error's text, and how long it took.
func (s *skipping) run() (string, time.Duration) {
	began := s.Now()
	s.ExecuteWorkflow("A", "the goal", contract.Options{Program: s.program})
	var result json.RawMessage
	if err := s.GetWorkflowResult(&result); err != nil {
		return err.Error(), s.Now().Sub(began)
	}
	return contract.ResultText(result), s.Now().Sub(began)
}

func modelAt(server *modeltest.Server, name, more string) string {
	return fmt.Sprintf(`{ provider: openai, name: %q, base_url: %q, api_key: "test-key"%s }`, name, server.URL, more)
}

func agent(model, members, body string) string {
	return fmt.Sprintf("agent A {\nmodel %s\n%s\non message(text: str) { %s }\n}", model, members, body)
}

func TestALongDelegationFitsASmallWindow(t *testing.T) {
	const window = 8000
	for _, c := range []struct {
		name, settings, refusal string
		steps, resultBytes      int
		countsReply             bool
	}{
		{"told the window", "", "This model's maximum context length is 8000 tokens. However, you requested more.", 500, 1000, true},
		{"told only that it is over", "", "Your input exceeds the context window of this model.", 300, 1000, false},
		{"declared", ", context_window: 8000", "", 300, 1000, true},
		{"one result is larger than the window", "", "Your input exceeds the context window of this model.", 6, 45_000, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var steps, refusals, summaries atomic.Int64
			server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
				tokens := r.Size / 4
				if c.countsReply {
					tokens += r.MaxTokens
				}
				switch {
				case tokens > window:
					refusals.Add(1)
					return modeltest.Error(http.StatusBadRequest, c.refusal)
				case len(r.Tools) == 0:
					summaries.Add(1)
					return modeltest.Reply{Text: fmt.Sprintf("%d pages are read.", steps.Load())}
				case r.Messages[1].Text != "the goal":
					return modeltest.Reply{Text: "the goal was lost"}
				case steps.Load() > 0 && !strings.HasPrefix(r.Last().Text, fmt.Sprint(steps.Load(), " ")):
					return modeltest.Reply{Text: "the last result was lost"}
				case steps.Add(1) == int64(c.steps):
					return modeltest.Reply{Text: "done"}
				}
				return modeltest.Reply{Calls: []modeltest.Call{{Name: "page", Args: fmt.Sprintf(`{"n": %d}`, steps.Load())}}}
			})
			members := fmt.Sprintf("policy { max_steps: %d, max_tool_calls: 1000 }\ntool page(n: int) -> str { \"{n} %s\" }", c.steps, strings.Repeat("word ", c.resultBytes/5))
			s := newSkipping(t, agent(modelAt(server, "gpt-5-mini", c.settings), members, "delegate text"))
			reply, _ := s.run()
			t.Logf("%d refusals, %d compactions, %d summaries", refusals.Load(), s.started["compact"], summaries.Load())
			if reply != "done" || len(server.Rejected()) > 0 || s.progress.Usage.OutputTokens != server.Bill().Output {
				t.Fatalf("got %q after %d steps with %+v; rejected: %v", reply, steps.Load(), s.progress.Usage, server.Rejected())
			}
			if c.steps > 100 && (summaries.Load() == 0 || summaries.Load() > int64(c.steps/10)) || refusals.Load() > 12 || c.refusal == "" && refusals.Load() > 0 {
				t.Error("it compacts too seldom or too often")
			}
		})
	}
}

func TestAProviderThatIsDownCostsOnlyTime(t *testing.T) {
	var up atomic.Bool
	server := modeltest.New(t, func(modeltest.Request) modeltest.Reply {
		if !up.Load() {
			return modeltest.Error(http.StatusServiceUnavailable, "down")
		}
		return modeltest.Reply{Text: "back", Usage: policy.Tokens{Input: 1000, Output: 1000}}
	})
	s := newSkipping(t, agent(modelAt(server, "gpt-5-mini", ""), "policy { provider_wait: 3h, max_steps: 1 }", "gen text"))
	s.RegisterDelayedCallback(func() { up.Store(true) }, 2*time.Hour)
	reply, took := s.run()
	if usage := s.progress.Usage; reply != "back" || usage.Steps != 1 || usage.Spend.String() != "0.00225" || usage.Unconfirmed != 0 {
		t.Errorf("got %q with %+v", reply, usage)
	}
	if requests := len(server.Requests()); took > 2*time.Hour+2*time.Minute || requests != s.started["gen"] || requests > 130 {
		t.Errorf("it took %s, with %d requests in %d attempts", took, requests, s.started["gen"])
	}
}

func TestFaultsAreRetriedOnceOver(t *testing.T) {
	limited := func(seconds string) modeltest.Reply {
		reply := modeltest.Error(http.StatusTooManyRequests, "slow down")
		reply.Header = http.Header{"Retry-After": {seconds}}
		return reply
	}
	for _, c := range []struct {
		name   string
		fault  modeltest.Reply
		always bool
		want   string
		took   time.Duration
	}{
		{"a lasting 500", modeltest.Error(http.StatusInternalServerError, "broken"), true, "broken", time.Hour},
		{"Retry-After", limited("20"), false, "fine", 20 * time.Second},
		{"a wait of days", limited("259200"), false, "slow down", 0},
		{"a bad key", modeltest.Error(http.StatusUnauthorized, "bad key"), false, "bad key", 0},
		{"a cut stream", modeltest.Reply{Text: "half", Cut: true}, false, "fine", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
				if r.Index == 0 || c.always {
					return c.fault
				}
				return modeltest.Reply{Text: "fine"}
			})
			s := newSkipping(t, agent(modelAt(server, "gpt-5-mini", ""), "", "gen text"))
			reply, took := s.run()
			if !strings.Contains(reply, c.want) || (took-c.took).Abs() > 5*time.Second || len(server.Requests()) != s.started["gen"] {
				t.Errorf("got %q after %s, with %d requests in %d attempts", reply, took, len(server.Requests()), s.started["gen"])
			}
		})
	}
}

func TestSpendEqualsTheBill(t *testing.T) {
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		switch {
		case r.Last().Text == "cached":
			return modeltest.Reply{Text: "a", Usage: policy.Tokens{Input: 1001, Cached: 20_003, CacheWrite: 3007, Output: 509}}
		case r.Last().Text == "long":
			return modeltest.Reply{Text: "b", Usage: policy.Tokens{Input: 72_001, Cached: 200_000, Output: 13}}
		case r.Model == "gpt-5.6-luna":
			return modeltest.Error(http.StatusServiceUnavailable, "down")
		}
		return modeltest.Reply{Text: "c", Usage: policy.Tokens{Input: 777, Output: 333}}
	})
	s := newSkipping(t, agent(modelAt(server, "gpt-5.6-luna", ", fallback: ["+modelAt(server, "gpt-5.5", "")+"]"), "", `[gen "cached", gen "long", gen "dear"].join()`))
	reply, took := s.run()
	// In millionths of a dollar, from the published rates:
	// 1001*0.20 + 20003*0.02 + 3007*0.25 + 509*1.20 = 1962.81
	// 72001*0.40 + 200000*0.04 + 13*1.80 = 36823.80
	// 777*5 + 333*30 = 13875
	if usage := s.progress.Usage; reply != "abc" || usage.Spend.String() != "0.05266161" || usage.Unconfirmed != 0 || took > 5*time.Second {
		t.Errorf("got %q after %s with %+v", reply, took, usage)
	}
}
