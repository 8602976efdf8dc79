package activities

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/temporal"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
)

func wantErrorType(t *testing.T, err error, want string) {
	t.Helper()
	if refusal, ok := errors.AsType[*temporal.ApplicationError](err); !ok || refusal.Type() != want {
		t.Errorf("got %v, want an error of the type %s", err, want)
	}
}

func TestHeartbeatsThatFailForAMomentCancelNothing(t *testing.T) {
	beaten := make(chan struct{})
	h := withProbe(t, func(ctx context.Context, _ string) (string, error) {
		select {
		case <-beaten:
			return "alive", nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})
	var beats atomic.Int64
	h.cfg.Heartbeat = func(context.Context, []byte) error {
		switch beats.Add(1) {
		case 1, 2:
			return serviceerror.NewUnavailable("connection refused")
		case 3:
			close(beaten)
		}
		return nil
	}
	if result := h.do(probe("")); string(result.Value) != `"alive"` {
		t.Errorf("got %+v", result)
	}
}

func TestAnAttemptThatIsOverWritesNothing(t *testing.T) {
	var calls atomic.Int64
	h := withProbe(t, func(context.Context, string) (string, error) {
		calls.Add(1)
		return "done", nil
	})
	h.cfg.Heartbeat = func(context.Context, []byte) error { return serviceerror.NewNotFound("the activity timed out") }
	write, neverAgain := probe(""), probe("")
	write.Tool.Writes, neverAgain.Tool.NeverAgain = true, true
	for _, e := range []effect.Effect{write, neverAgain, {Commit: &effect.Commit{}}} {
		_, err := h.try(e)
		wantErrorType(t, err, effect.NotStarted)
	}
	h.do(probe(""))
	if calls.Load() != 1 {
		t.Errorf("the tool ran %d times, and only the read should have", calls.Load())
	}
}

func TestAWorkerPassesOnWhatItLacksWhileTheRunIsPatient(t *testing.T) {
	agent := desk()
	agent.Models = []ir.Model{{Provider: "openai", Name: value.Str("gpt"), APIKey: value.Env("T_UNSET")}}
	h := newHarness(t, agent)
	h.cfg.HostQueue, h.cfg.Ceiling.NoShell = "queue@worker", true
	for _, e := range []effect.Effect{
		{Model: &effect.ModelCall{}},
		{Secret: &effect.SecretUse{Reveal: true, Left: value.Env("T_UNSET")}},
		{Tool: &effect.ToolCall{Pack: effect.BuiltinPack, Tool: "shell", Resource: "shell"}},
		{Tool: &effect.ToolCall{Pack: "crm", Tool: "find_lead"}},
	} {
		h.run.Patient = true
		_, err := h.try(e)
		wantErrorType(t, err, effect.Unable)
		h.run.Patient = false
		if result := h.do(e); result.Error == nil && result.Fault == nil {
			t.Errorf("its last offer gave %+v", result)
		}
	}
}
