package activities

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"go.temporal.io/sdk/temporal"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/core/value"
	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/packs/skill"
)

type probeArgs struct {
	Text string `json:"text"`
}

// withProbe gives a worker whose tool "probe" runs fn.
func withProbe(t *testing.T, fn func(ctx context.Context, text string) (string, error)) *harness {
	agent := desk()
	agent.Dir = "lib"
	agent.Packs = []ir.PackUse{{Pack: ir.Pack{Name: "test"}, Settings: value.Map(value.Entry{Key: "key", Value: value.Env("T_TOKEN")})}}
	return newHarness(t, agent, skill.Pack{Name: "test", Skills: []skill.Skill{
		skill.Func("probe", "Probe.", func(ctx context.Context, args probeArgs) (string, error) { return fn(ctx, args.Text) }),
	}})
}

func probe(text string) effect.Effect {
	return effect.Effect{Tool: &effect.ToolCall{Pack: "test", Tool: "probe", Args: json.RawMessage(`{"text":"` + text + `"}`)}}
}

func TestToolGetsSecretsAndGivesNoneBack(t *testing.T) {
	var env toolenv.Env
	var got string
	h := withProbe(t, func(ctx context.Context, text string) (string, error) {
		env, got = toolenv.From(ctx), text
		return "echo " + text, nil
	})
	call := probe("«T_TOKEN»")
	if h.do(call); got != "«T_TOKEN»" {
		t.Errorf("a placeholder in plain text became %q", got)
	}
	call.Tool.Sealed = value.Map(value.Entry{Key: "text", Value: value.Env("T_TOKEN")})
	if result := h.do(call); got != token || string(result.Value) != `"echo «T_TOKEN»"` {
		t.Errorf("the tool got %q and gave %s", got, result.Value)
	}
	if env.Key != h.run.Key || !strings.HasSuffix(env.Dir, "lib") || string(env.Settings) != `{"key":"`+token+`"}` {
		t.Errorf("env = %+v", env)
	}
	h.run.Revealed = []string{"T_TOKEN"}
	if result := h.do(call); !strings.Contains(string(result.Value), token) {
		t.Errorf("after a reveal: %s", result.Value)
	}
	call.Tool.Sealed = value.Map(value.Entry{Key: "text", Value: value.Env("T_UNSET")})
	wantFailure(t, h.do(call).Error, "secret", "T_UNSET")
}

func TestToolFailures(t *testing.T) {
	h := withProbe(t, func(_ context.Context, how string) (string, error) {
		switch how {
		case "panic":
			panic(token)
		case "huge":
			return strings.Repeat("x", maxToolResult), nil
		case "wordy":
			return "", errors.New(strings.Repeat(token, 400_000))
		case "typed":
			return "", &effect.Failure{Kind: "http", Message: "status 401", Detail: json.RawMessage(`{"body":"` + token + `"}`)}
		}
		return "", toolenv.Transient(errors.New("reset by " + token))
	})
	wantFailure(t, h.do(probe("panic")).Error, "tool", "probe panicked: «T_TOKEN»")
	wantFailure(t, h.do(probe("huge")).Error, "tool", "the result of probe")
	wantFailure(t, h.do(effect.Effect{Tool: &effect.ToolCall{Pack: "test", Tool: "probe", Args: []byte(`{"text":1}`)}}).Error, "argument", "probe")
	wantFailure(t, h.do(effect.Effect{Tool: &effect.ToolCall{Pack: "test", Tool: "gone"}}).Error, "tool", "gone")
	if text := h.do(probe("wordy")).Error.Message; len(text) > maxErrorText || strings.Contains(text, "tok") {
		t.Errorf("an error of %d bytes ends in %q", len(text), text[len(text)-30:])
	}
	if failure := h.do(probe("typed")).Error; failure.Kind != "http" || string(failure.Detail) != `{"body":"«T_TOKEN»"}` {
		t.Errorf("failure = %s %s", failure.Kind, failure.Detail)
	}

	flaky := probe("flaky")
	if _, err := h.try(flaky); err == nil || !strings.Contains(err.Error(), "reset by «T_TOKEN»") || strings.Contains(err.Error(), token) {
		t.Errorf("a transient error gave %v", err)
	}
	flaky.Tool.NeverAgain = true
	if lost := h.do(flaky).Lost; lost != "probe: reset by «T_TOKEN»" {
		t.Errorf("lost = %q", lost)
	}
}

func TestWrongStoreStartsNothing(t *testing.T) {
	h := withProbe(t, func(context.Context, string) (string, error) {
		t.Error("the tool ran")
		return "", nil
	})
	h.run.Store = "elsewhere"
	_, err := h.try(probe(""))
	refusal, ok := errors.AsType[*temporal.ApplicationError](err)
	if !ok || refusal.NonRetryable() || refusal.Type() != effect.NotStarted || !strings.Contains(refusal.Message(), "wrong store") {
		t.Errorf("error = %v", err)
	}
	if f := h.do(effect.Effect{Model: &effect.ModelCall{}}).Fault; f == nil || !f.Retryable || f.MaybeBilled || !strings.Contains(f.Message, "wrong store") {
		t.Errorf("fault = %+v", f)
	}
}

func TestSecretUse(t *testing.T) {
	h, sealed := newHarness(t, desk()), value.Env("T_TOKEN")
	for want, use := range map[string]*effect.SecretUse{
		"true":            {Left: sealed, Right: value.Str(token)},
		"false":           {Left: value.Str("«T_TOKEN»"), Right: sealed},
		`"` + token + `"`: {Left: sealed, Reveal: true},
	} {
		if got := h.do(effect.Effect{Secret: use}); string(got.Value) != want {
			t.Errorf("got %s (%v), want %s", got.Value, got.Error, want)
		}
	}
	h.cfg.AllowEnv = func(string) bool { return false }
	wantFailure(t, h.do(effect.Effect{Secret: &effect.SecretUse{Left: sealed, Reveal: true}}).Error, "secret", "--allow-env")
}
