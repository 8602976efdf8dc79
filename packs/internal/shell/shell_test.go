//go:build unix

package shell

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/secret"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

func setUp(t *testing.T) context.Context {
	t.Setenv("OPENAI_API_KEY", "sk-0123456789")
	redactor := secret.Load(&ir.Program{}, secret.Source{}).Redactor(nil)
	return toolenv.With(t.Context(), toolenv.Env{Dir: t.TempDir(), Key: "k-1", Redactor: redactor})
}

func TestOutcomes(t *testing.T) {
	ctx := setUp(t)
	for command, want := range map[string]outcome{
		`cat; ls; echo "$ORCH_IDEMPOTENCY_KEY:$OPENAI_API_KEY"; echo no >&2; exit 3`: {3, "k-1:\n", "no\n"},
		`kill 0`:                              {143, "", ""},
		`printf 'a\0\377'`:                    {0, "a\x00\uFFFD", ""},
		`printf '%1000000s' '' >&2; echo on`:  {0, "on\n", strings.Repeat(" ", maxStream-3) + "…"},
		`printf '%24566s%s' '' sk-0123456789`: {0, strings.Repeat(" ", 24566) + "«OPENA…", ""},
	} {
		if got, err := runCommand(ctx, commandArgs{command, new(60.0)}); got.outcome != want || err != nil {
			t.Errorf("%s: exit %d, %q, %q, %v", command, got.ExitCode, strings.TrimSpace(got.Stdout), strings.TrimSpace(got.Stderr), err)
		}
	}
}

func TestLimits(t *testing.T) {
	ctx := setUp(t)
	if _, err := runCommand(ctx, commandArgs{"sleep 100", new(0.05)}); !toolenv.IsInterrupted(err) || toolenv.Failure(err).Kind != "timeout" {
		t.Errorf("a timeout: %v", err)
	}
	if got, err := runWhole(ctx, wholeArgs{"printf '%1000000s' ''"}); len(got.Stdout) != 1_000_000 {
		t.Errorf("kept %d bytes: %v", len(got.Stdout), err)
	}
	for command, want := range map[string]string{"yes": "16 MiB", "a\x00": "NUL", strings.Repeat(" ", maxCommand+1): "128 KiB"} {
		if _, err := runWhole(ctx, wholeArgs{command}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNoChildIsLeft(t *testing.T) {
	for last, want := range map[string]error{"true": nil, "wait": context.Canceled} {
		ctx, cancel := context.WithCancel(setUp(t))
		defer cancel()
		fifo := filepath.Join(toolenv.From(ctx).Dir, "alive")
		if err := syscall.Mkfifo(fifo, 0o600); err != nil {
			t.Fatal(err)
		}
		ended := make(chan error)
		go func() {
			_, err := runWhole(ctx, wholeArgs{"exec 3>alive; (sleep 60; echo survived >&3) & " + last})
			ended <- err
		}()
		alive, err := os.Open(fifo)
		if err != nil {
			t.Fatal(err)
		}
		if want != nil {
			cancel()
		}
		if err := <-ended; !errors.Is(err, want) {
			t.Errorf("%s: %v", last, err)
		}
		if said, err := io.ReadAll(alive); len(said) > 0 || errors.Join(err, alive.Close()) != nil {
			t.Errorf("%s: the child said %q, %v", last, said, err)
		}
	}
}
