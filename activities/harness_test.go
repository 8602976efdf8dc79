package activities

import (
	"log/slog"
	"strings"
	"testing"

	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/store/storetest"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/packs"
	"github.com/orchard/orchard/packs/skill"
)

const token = "tok-3141592653"

// harness is a worker with one program, whose env.T_TOKEN is set.
type harness struct {
	*testing.T
	cfg Config
	run effect.Run
}

func desk() ir.Agent {
	return ir.Agent{
		Name: "Desk", Dir: ".", Models: []ir.Model{{Provider: "mock", Name: value.Str("echo")}},
		Memory: ir.Memory{Name: "Desk", Facts: true, Conversation: true, Window: 4},
	}
}

func encode(t *testing.T, agents ...ir.Agent) []byte {
	t.Helper()
	encoded, err := ir.Encode(&ir.Program{Version: ir.Version, Files: []string{"desk.orch"}, Agents: agents, Env: []string{"T_TOKEN", "T_UNSET"}})
	must(t, err)
	return encoded
}

func newHarness(t *testing.T, agent ir.Agent, extra ...skill.Pack) *harness {
	t.Setenv("T_TOKEN", token)
	tools, err := registry.New(append(packs.All(), extra...)...)
	must(t, err)
	s := storetest.New(t)
	hash, err := s.PutProgram(t.Context(), encode(t, agent))
	must(t, err)
	return &harness{t, Config{Store: s, Registry: tools, Workdir: t.TempDir()}, effect.Run{Program: hash, Store: s.ID(), Session: "s", Key: "run-a-1"}}
}

// worker starts with cold caches.
func (h *harness) worker() *testsuite.TestActivityEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestActivityEnvironment()
	Register(env, h.cfg)
	return env
}

func (h *harness) tryOn(env *testsuite.TestActivityEnvironment, e effect.Effect) (result effect.Result, err error) {
	encoded, err := env.ExecuteActivity("any name", effect.Request{Effect: e, Run: h.run})
	if err != nil {
		return result, err
	}
	err = encoded.Get(&result)
	return result, err
}

func (h *harness) try(e effect.Effect) (effect.Result, error) { return h.tryOn(h.worker(), e) }

func (h *harness) do(e effect.Effect) effect.Result {
	h.Helper()
	result, err := h.try(e)
	must(h.T, err)
	return result
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantFailure(t *testing.T, got *effect.Failure, kind, text string) {
	t.Helper()
	if got == nil {
		t.Fatalf("no failure, want %s with %q", kind, text)
	}
	if got.Kind != kind || !strings.Contains(got.Message, text) {
		t.Errorf("failure = %s %.300q, want %s with %q", got.Kind, got.Message, kind, text)
	}
}
