// Package shell is the shell pack, and the tool behind shell(...).
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/tool/process"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/internal/tool/toolenv"
	"github.com/orchard/orchard/packs/skill"
)

const (
	maxStream  = 24 << 10
	maxTimeout = 10 * time.Minute
	// maxCommand is the longest single argument that Linux passes to a program.
	maxCommand = 128<<10 - 1
)

var errTooMuch = fmt.Errorf("the command wrote more than %d MiB, and was stopped", toolenv.MaxResult>>20)

// Pack gives the shell pack.
func Pack() skill.Pack {
	const description = "Run a command with sh. Gives its exit code, and the first 24 KiB of its stdout and stderr. " +
		"It has no input, and whatever it leaves running is stopped when it ends."
	return skill.Pack{Name: "shell", Skills: registry.Mark(ir.ShellHost, ir.Traits{Shell: true}, skill.Func("run_command", description, runCommand, skill.Unsafe, skill.External))}
}

// Builtin gives the tool that the language calls.
func Builtin() skill.Skill {
	return registry.Mark(ir.ShellHost, ir.Traits{Shell: true}, skill.Func("shell", "Run a command with sh.", runWhole, skill.Writes, skill.External))[0]
}

type commandArgs struct {
	Command string   `json:"command" jsonschema:"The command line."`
	Timeout *float64 `json:"timeout" jsonschema:"Seconds after which it is stopped, 600 at most." default:"60"`
}

type wholeArgs struct {
	Command string `json:"command"`
}

type outcome struct {
	ExitCode int    `json:"exit_code"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
}

func runCommand(ctx context.Context, args commandArgs) (commandResult, error) {
	if *args.Timeout <= 0 || *args.Timeout > maxTimeout.Seconds() {
		return commandResult{}, &effect.Failure{Kind: "argument", Message: fmt.Sprintf("timeout must be above 0 and at most %g seconds", maxTimeout.Seconds())}
	}
	env, timeout := toolenv.From(ctx), time.Duration(*args.Timeout*float64(time.Second))
	if env.Workspace == nil {
		start, err := run(ctx, args.Command, timeout, maxStream, func() {})
		return commandResult{outcome: start}, err
	}
	whole, err := run(ctx, args.Command, timeout, toolenv.MaxResult, func() {})
	return keepLong(env.Dir, whole), err
}

// runWhole fails rather than cut the output, which code is going to compute with.
func runWhole(ctx context.Context, args wholeArgs) (outcome, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	result, err := run(ctx, args.Command, maxTimeout, toolenv.MaxResult, func() { cancel(errTooMuch) })
	if errors.Is(context.Cause(ctx), errTooMuch) {
		return outcome{}, toolenv.Interrupted(errTooMuch)
	}
	return result, err
}

func run(ctx context.Context, command string, timeout time.Duration, limit int, overflow func()) (outcome, error) {
	switch {
	case len(command) > maxCommand:
		return outcome{}, fmt.Errorf("a command must be shorter than 128 KiB, and this has %d bytes: pass large text in a file", len(command))
	case strings.ContainsRune(command, 0):
		return outcome{}, errors.New("a command cannot hold a NUL character")
	}
	late := &effect.Failure{Kind: "timeout", Message: fmt.Sprintf("the command did not finish in %g s, and was stopped", timeout.Seconds())}
	limited, cancel := context.WithTimeoutCause(ctx, timeout, toolenv.Interrupted(late))
	defer cancel()
	cmd := exec.Command(process.Shell, "-c", "--", command)
	stdout, stderr := newCapture(ctx, limit, overflow), newCapture(ctx, limit, overflow)
	defer stdout.kept.Close()
	defer stderr.kept.Close()
	code, err := execute(limited, cmd, stdout, stderr)
	if err != nil {
		return outcome{}, err
	}
	out, outErr := stdout.finish()
	diagnostics, diagnosticsErr := stderr.finish()
	if err := cmp.Or(outErr, diagnosticsErr); err != nil {
		return outcome{}, toolenv.Interrupted(err) // the command has run
	}
	return outcome{code, out, diagnostics}, nil
}
