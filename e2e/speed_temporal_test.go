//go:build unix

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/node"
	"github.com/orchard/orchard/internal/runs/history"
)

// The baselines are what one would write by hand on Temporal's SDK, with its default options.

func bareStep(_ context.Context, prompt string) (string, error) { return "You said: " + prompt, nil }

func bareLoop(ctx workflow.Context, steps int) error {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	for range steps {
		if err := workflow.ExecuteActivity(ctx, bareStep, "x").Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

func handModel(_ context.Context, conversation []string) (string, error) {
	return fmt.Sprintf(`page {"n": %d}`, len(conversation)/2), nil
}

var fiveKB = prose(1, 5<<10)

// handDelegation makes each result in the workflow, as a declared tool does, so both sides run one activity a step.
func handDelegation(ctx workflow.Context, steps int) error {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	conversation := []string{"read every page"}
	for range steps {
		var call string
		if err := workflow.ExecuteActivity(ctx, handModel, conversation).Get(ctx, &call); err != nil {
			return err
		}
		conversation = append(conversation, call, call+fiveKB)
	}
	return nil
}

// track is one server with an orch worker and a baseline worker.
type track struct {
	*project
	client client.Client
	worker int // the process ID of the orch worker
}

func newTrack(b *testing.B) track {
	var script strings.Builder
	for i := range 99 {
		fmt.Fprintf(&script, "- tool_calls: [{name: page, args: {n: %d}}]\n", i)
	}
	p := newProject(b, files{"script.yaml": script.String() + "- text: done", "steps.orch": `agent Steps {
    model { provider: mock, name: "echo" }
    policy { max_steps: 100000 }
    skill go(steps: int) { repeat steps { gen "x" } }
}`, "reader.orch": `agent Reader {
    model { provider: mock, name: "script.yaml" }
    policy { max_steps: 100 }
    tool page(n: int) -> str { "{n} ` + fiveKB + `" }
    on message(text: str) -> str { delegate text with { tools: [page] } }
}`})
	running, c := p.workerAndClient("--agents", ".")
	running.says("worker started")
	baseline := worker.New(c, "baseline", worker.Options{})
	baseline.RegisterWorkflow(bareLoop)
	baseline.RegisterWorkflow(handDelegation)
	baseline.RegisterActivity(bareStep)
	baseline.RegisterActivity(handModel)
	must(b, baseline.Start())
	b.Cleanup(baseline.Stop)
	return track{p, c, running.cmd.Process.Pid}
}

type stepCount struct {
	Steps int `json:"steps"`
}

// timed runs a workflow this many times at once, and gives how long they took and the ID of one.
func timed[Input any](t track, together int, queue, name string, input Input) (took time.Duration, id string) {
	var runs sync.WaitGroup
	began := time.Now()
	id = fmt.Sprint(name, "-", began.UnixNano())
	for i := range together {
		runs.Go(func() {
			run, err := t.client.ExecuteWorkflow(t.t.Context(), client.StartWorkflowOptions{ID: fmt.Sprint(id, "-", i), TaskQueue: queue}, name, input)
			if err == nil {
				err = run.Get(t.t.Context(), nil)
			}
			if err != nil {
				t.t.Error(err)
			}
		})
	}
	runs.Wait()
	return time.Since(began), id + "-0"
}

// medianRatio takes turns between the two sides, so that a change in the machine's load falls on both.
func medianRatio(b *testing.B, rounds int, ours, theirs func() time.Duration) float64 {
	var ratios []float64
	for range rounds {
		a, z := ours(), theirs()
		b.Logf("%s against %s", a, z)
		ratios = append(ratios, float64(a)/float64(z))
	}
	slices.Sort(ratios)
	return ratios[rounds/2]
}

func (t track) stepsRatio(b *testing.B, rounds, together, steps int) float64 {
	return medianRatio(b, rounds,
		func() time.Duration {
			took, _ := timed(t, together, "orchard", "Steps.go", stepCount{steps})
			return took
		},
		func() time.Duration { took, _ := timed(t, together, "baseline", "bareLoop", steps); return took })
}

func BenchmarkSpeedStep(b *testing.B) {
	t := newTrack(b)
	for b.Loop() {
		b.ReportMetric(t.stepsRatio(b, 5, 1, 150), "x-bare-latency")
	}
}

func BenchmarkSpeedConcurrent(b *testing.B) {
	t := newTrack(b)
	for b.Loop() {
		b.ReportMetric(1/t.stepsRatio(b, 5, 100, 20), "x-bare-throughput")
	}
}

func BenchmarkSpeedDelegation(b *testing.B) {
	t := newTrack(b)
	size := func(id string) float64 {
		described, err := t.client.DescribeWorkflowExecution(b.Context(), id, "")
		must(b, err)
		return float64(described.GetWorkflowExecutionInfo().GetHistorySizeBytes())
	}
	for b.Loop() {
		var ours, theirs string
		b.ReportMetric(medianRatio(b, 3,
			func() (took time.Duration) {
				took, ours = timed(t, 1, "orchard", "Reader", "read every page")
				return took
			},
			func() (took time.Duration) {
				took, theirs = timed(t, 1, "baseline", "handDelegation", 100)
				return took
			}), "x-by-hand-time")
		b.ReportMetric(size(theirs)/size(ours), "x-less-history")
	}
}

// BenchmarkSpeedTakeUp times what a cold worker must do at the worst moment, the
// end of each execution: fetch its history and payloads, and replay it.
func BenchmarkSpeedTakeUp(b *testing.B) {
	t := newTrack(b)
	connection, err := node.Connect(b.Context(), node.Config{Home: t.home})
	must(b, err)
	defer connection.Close()
	source := history.Source{Client: connection.Client, Storage: connection.Storage}
	slowest := func(steps int) (worst time.Duration) {
		_, id := timed(t, 1, "orchard", "Steps.go", stepCount{steps})
		for execution, err := range source.Follow(b.Context(), id) {
			must(b, err)
			worst = max(worst, fastest(3, func() {
				fetched, err := source.Load(b.Context(), id, execution.RunID)
				must(b, err)
				must(b, fetched.Replay(contract.Hooks{}))
			}))
		}
		return worst
	}
	for b.Loop() {
		short, long := slowest(1000), slowest(10_000)
		b.ReportMetric(long.Seconds(), "s")
		b.ReportMetric(float64(long)/float64(short), "x-1000-steps")
	}
}
