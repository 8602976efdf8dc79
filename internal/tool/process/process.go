// Package process runs programs so that neither they nor their children outlive their use, or the worker.
package process

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// drainPatience bounds the wait for output that a process which left the group holds open.
const drainPatience = 2 * time.Second

var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "LANG", "TZ", "TMPDIR",
	// Windows
	"SYSTEMROOT", "COMSPEC", "PATHEXT", "TEMP", "TMP", "USERPROFILE", "APPDATA", "LOCALAPPDATA",
}

// Environment gives the few of the worker's variables that programs need to run, and then extra, each as NAME=value.
func Environment(extra ...string) []string {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(inherited, strings.ToUpper(name)) && !strings.HasPrefix(name, "LC_")
	})
	return append(env, extra...)
}

// Starter stands in for cmd.Start. It must keep the SysProcAttr that it finds.
type Starter func(cmd *exec.Cmd) error

// Start starts cmd in a new Group. The caller waits for cmd, and must call Kill even if it has exited.
func Start(cmd *exec.Cmd) (*Group, error) { return startBy(cmd, (*exec.Cmd).Start) }

// Run runs cmd in a Group, which it kills when cmd exits or ctx is done. The code of a
// process that a signal ended is 128 and the signal's number. The error is ctx's cause if that stopped it.
func Run(ctx context.Context, cmd *exec.Cmd, stdout, stderr io.Writer) (code int, err error) {
	return RunBy(ctx, cmd, stdout, stderr, (*exec.Cmd).Start)
}

// RunBy is Run with another way to start the command.
func RunBy(ctx context.Context, cmd *exec.Cmd, stdout, stderr io.Writer, start Starter) (code int, err error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	// With pipes of its own making, exec would wait for every background child to close them.
	out, finishOut, err := pipeTo(stdout)
	if err != nil {
		return 0, err
	}
	defer finishOut()
	errOut, finishErr, err := pipeTo(stderr)
	if err != nil {
		return 0, err
	}
	defer finishErr()
	cmd.Stdout, cmd.Stderr = out, errOut
	group, err := startBy(cmd, start)
	if err != nil {
		return 0, err
	}
	defer group.Kill()
	stop := context.AfterFunc(ctx, group.Kill)
	err = cmd.Wait()
	if !stop() {
		return 0, context.Cause(ctx)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exitCode(exit.ProcessState), nil
	}
	return 0, err
}

// pipeTo gives a file that is copied to w until finish returns.
func pipeTo(w io.Writer) (input *os.File, finish func(), err error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	copied := make(chan struct{})
	go func() {
		defer close(copied)
		_, _ = io.Copy(w, output) // it ends with an error when finish loses patience
	}()
	return input, func() {
		_ = input.Close()
		select {
		case <-copied:
		case <-time.After(drainPatience):
		}
		_ = output.Close()
		<-copied
	}, nil
}
