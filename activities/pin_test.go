package activities

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"go.temporal.io/sdk/temporal"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/provider/sight"
)

func (h *harness) pin(req effect.PinRequest) (pinned effect.Pinned) {
	h.Helper()
	encoded, err := h.worker().ExecuteActivity(effect.PinActivity, req)
	must(h.T, err)
	must(h.T, encoded.Get(&pinned))
	return pinned
}

func TestPin(t *testing.T) {
	h, agent := newHarness(t, desk()), desk()
	agent.Models = append(agent.Models,
		ir.Model{Provider: "openai", Name: value.Str("<unheard-of>")},
		ir.Model{Provider: "mock", Pricing: &ir.Pricing{Input: value.Float(0.15), Output: value.Int(2)}})
	encoded := encode(t, agent)
	_, _, err := h.cfg.Store.Deploy(t.Context(), "Desk", encoded)
	must(t, err)

	pinned := h.pin(effect.PinRequest{Agent: "Desk"})
	if pinned.Program != ir.Hash(encoded) || !bytes.Equal(pinned.IR, encoded) || pinned.Store != h.run.Store {
		t.Fatalf("pinned %+v", pinned)
	}
	priced := &policy.Price{Rates: policy.Rates{Input: 150_000, Cached: 150_000, CacheWrite: 150_000, Output: 2_000_000}}
	mock, unknown := effect.Sight{PDFs: true}, sight.Of("openai", "", effect.ModelInfo{})
	if want := [][]effect.ModelInfo{{{Price: &policy.Price{}, Sight: mock}, {Sight: unknown}, {Price: priced, Sight: mock}}}; !reflect.DeepEqual(pinned.Models, want) {
		t.Errorf("models = %+v, with %+v", pinned.Models, pinned.Models[0][2].Price)
	}
	if len(pinned.Unreadable) != 1 || !strings.Contains(pinned.Unreadable["T_UNSET"], "T_UNSET is not set") {
		t.Errorf("unreadable = %v", pinned.Unreadable)
	}
	if got := h.pin(effect.PinRequest{Agent: "Desk", Program: h.run.Program}).Program; got != h.run.Program {
		t.Errorf("asked for a hash, and got %s", got)
	}
}

func TestPinRefuses(t *testing.T) {
	h, exotic := newHarness(t, desk()), desk()
	exotic.Packs = []ir.PackUse{{Pack: ir.Pack{Name: "crm", Tools: []ir.Tool{{Name: "find_lead"}}}}}
	wantFailure(t, h.pin(effect.PinRequest{Agent: "Desk"}).Error, contract.BadInput, "no agent is deployed")
	deploy := func(name string, encoded []byte) effect.PinRequest {
		_, _, err := h.cfg.Store.Deploy(t.Context(), name, encoded)
		must(t, err)
		return effect.PinRequest{Agent: name}
	}
	for want, req := range map[string]effect.PinRequest{
		`pack "crm"`:       deploy("Desk", encode(t, exotic)),
		"library":          deploy("Lib", encode(t)),
		"Desk, Lib":        {Agent: "Dsek"},
		"agent is Desk":    {Agent: "Other", Program: h.run.Program},
		"not in the store": {Agent: "Desk", Program: "nonsense"},
	} {
		wantFailure(t, h.pin(req).Error, contract.BadInput, want)
	}
}

func TestAWorkerHandsBackWhatItIsTooOldFor(t *testing.T) {
	h := newHarness(t, desk())
	wantHandedBack := func(what, errorType string, err error) {
		t.Helper()
		failure, ok := errors.AsType[*temporal.ApplicationError](err)
		if !ok || failure.NonRetryable() || failure.Type() != errorType || !strings.Contains(failure.Message(), "upgrade orch") {
			t.Errorf("%s gave %v", what, err)
		}
	}
	run, err := json.Marshal(h.run)
	must(t, err)
	for what, fields := range map[string]string{
		"an unknown effect": `"dream": {}`,
		"an unknown field":  `"model": {"max_tokens": 9, "messages": [{"role": "user", "text": "hi", "hologram": 1}]}`,
	} {
		_, err := h.worker().ExecuteActivity("new", json.RawMessage(`{"step": 1, "run": `+string(run)+`, `+fields+`}`))
		wantHandedBack(what, effect.NotStarted, err)
	}

	h.run.Program, err = h.cfg.Store.PutProgram(t.Context(), []byte(`{"version":999}`))
	must(t, err)
	_, err = h.try(effect.Effect{Model: &effect.ModelCall{}})
	wantHandedBack("an effect of newer IR", effect.NotStarted, err)
	_, err = h.worker().ExecuteActivity(effect.PinActivity, effect.PinRequest{Program: h.run.Program})
	wantHandedBack("pinning newer IR", "", err)
}
