//go:build unix

package shell

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/tool/confine"
	"github.com/orchard/orchard/internal/tool/toolenv"
)

func inWorkspace(t *testing.T, unconfined bool) (context.Context, string) {
	env := toolenv.From(setUp(t))
	env.Workspace, env.Ceiling.Unconfined = &toolenv.Workspace{Temp: t.TempDir()}, unconfined
	return toolenv.With(t.Context(), env), env.Dir
}

func TestLongOutputIsKeptInTheWorkspace(t *testing.T) {
	var names []string
	for range 2 {
		ctx, dir := inWorkspace(t, true)
		got, err := runCommand(ctx, commandArgs{"git init -q 2>/dev/null; seq 20000; echo sk-0123456789; echo short >&2", new(60.0)})
		kept, _ := os.ReadFile(filepath.Join(dir, got.StdoutFile))
		if err != nil || len(got.Stdout) > maxStream || got.Stderr != "short\n" || got.StderrFile != "" || !strings.Contains(string(kept), "\n20000\n«OPENAI") {
			t.Fatalf("%d bytes given and %d kept in %q, %q, %v", len(got.Stdout), len(kept), got.StdoutFile, got.Stderr, err)
		}
		if status, err := runWhole(ctx, wholeArgs{"git status --short"}); err != nil || status != (outcome{}) {
			t.Errorf("git status: %v, %v", status, err)
		}
		names = append(names, got.StdoutFile)
	}
	if names[0] != names[1] {
		t.Errorf("two workers named it %q", names)
	}
}

func TestALinkDoesNotLeadOutputOutside(t *testing.T) {
	ctx, _ := inWorkspace(t, true)
	outside := t.TempDir()
	got, err := runCommand(ctx, commandArgs{"ln -s " + outside + " " + toolenv.OutputFolder + "; seq 20000", new(60.0)})
	if written, _ := os.ReadDir(outside); err != nil || len(written) > 0 || got.StdoutFile != "" || got.Note == "" {
		t.Errorf("wrote %v, and gave %q, %q, %v", written, got.StdoutFile, got.Note, err)
	}
}

func TestTheFlagMattersOnlyWhereCommandsCannotBeConfined(t *testing.T) {
	escape := wholeArgs{"echo x > " + filepath.Join(t.TempDir(), "outside")}
	accepting, _ := inWorkspace(t, true)
	if got, err := runWhole(accepting, escape); confine.Available() == nil && (err != nil || got.ExitCode == 0) {
		t.Errorf("where they can be: %v, %v", got, err)
	}
	whyUnconfined = func() error { return errors.New("the kernel is old") }
	defer func() { whyUnconfined = confine.Available }()
	if got, err := runWhole(accepting, escape); err != nil || got.ExitCode != 0 {
		t.Errorf("with the flag: %v, %v", got, err)
	}
	strict, _ := inWorkspace(t, false)
	if _, err := runWhole(strict, escape); !toolenv.IsUnable(err) || !strings.Contains(err.Error(), "the kernel is old") {
		t.Errorf("without the flag: %v", err)
	}
}
