package workflows_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"go.temporal.io/sdk/temporal"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/machine"
)

// resumeWith starts a run with four inputs, as a rollover does, and gives its error.
func resumeWith(t *testing.T, change func(deployed string, pinned *effect.Pinned, saved *contract.Fork)) error {
	const model = `{ provider: mock, name: "echo" }`
	s := newSkipping(t, agent(model, "", `"deployed"`))
	code := compile(t, agent(model, "", `"brought along"`))
	encoded, err := ir.Encode(code)
	must(t, err)
	pinned := effect.Pinned{Program: ir.Hash(encoded), IR: encoded, Machine: machine.Version, Models: [][]effect.ModelInfo{{{}}}}
	program, err := machine.Load(code, pinned)
	must(t, err)
	m, err := machine.New(program, machine.Start{Version: machine.Version, Input: json.RawMessage(`"hi"`)})
	must(t, err)
	var saved contract.Fork
	saved.Machine, err = m.Save()
	must(t, err)
	change(s.program, &pinned, &saved)
	s.ExecuteWorkflow("A", nil, contract.Options{}, pinned, saved)
	return s.GetWorkflowError()
}

func TestAResumedRunCannotBringIRUnderAnotherHash(t *testing.T) {
	must(t, resumeWith(t, func(string, *effect.Pinned, *contract.Fork) {}))
	err := resumeWith(t, func(deployed string, pinned *effect.Pinned, saved *contract.Fork) {
		saved.Machine = json.RawMessage(strings.Replace(string(saved.Machine), pinned.Program, deployed, 1))
		pinned.Program = deployed
	})
	if refusal, ok := errors.AsType[*temporal.ApplicationError](err); !ok || refusal.Type() != contract.BadInput || !strings.Contains(refusal.Message(), "hash") {
		t.Errorf("got %v", err)
	}
}

// A panic fails only the workflow task, which a newer worker can then take.
func TestARunOfALaterReleaseIsLeftToANewerWorker(t *testing.T) {
	for name, change := range map[string]func(string, *effect.Pinned, *contract.Fork){
		"machine": func(_ string, pinned *effect.Pinned, _ *contract.Fork) { pinned.Machine = 999 },
		"snapshot": func(_ string, _ *effect.Pinned, saved *contract.Fork) {
			saved.Machine = json.RawMessage(`{"version":999}`)
		},
		"IR": func(_ string, pinned *effect.Pinned, _ *contract.Fork) {
			pinned.IR = json.RawMessage(`{"version":999}`)
			pinned.Program = ir.Hash(pinned.IR)
		},
	} {
		if err := resumeWith(t, change); !temporal.IsPanicError(err) || !strings.Contains(err.Error(), "upgrade orch") {
			t.Errorf("a newer %s gave %v", name, err)
		}
	}
}
