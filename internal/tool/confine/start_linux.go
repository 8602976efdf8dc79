package confine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/orchard/orchard/internal/tool/process"
)

// The versions of Landlock that matter here.
const (
	guardsSignals     = 6 // Linux 6.12
	guardsUnixSockets = 9
)

// gateScript holds a command back until a line comes on descriptor 3.
const gateScript = `read -r line <&3 && exec "$@" 3<&-`

// landlockVersion is a variable so that tests can try what an older kernel gets.
var landlockVersion = kernelsLandlockVersion

func probe() error {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return fmt.Errorf("commands can be confined on amd64 and arm64, and this is %s", runtime.GOARCH)
	}
	version, err := landlockVersion()
	switch {
	case err != nil:
		return fmt.Errorf("the kernel has no Landlock, or it is turned off: %w", err)
	case version < guardsSignals:
		return fmt.Errorf("the kernel has version %d of Landlock, and confining needs %d, from Linux 6.12", version, guardsSignals)
	}
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		return fmt.Errorf("confining needs /proc: %w", err)
	}
	return onThrowawayThread(func() error {
		requests, err := restrictThread(nil, Box{}, 0)
		if err != nil {
			return err
		}
		return requests.Close()
	})
}

func (b Box) run(ctx context.Context, cmd *exec.Cmd, stdout, stderr io.Writer) (int, error) {
	var requests *os.File
	defer func() { _ = requests.Close() }() // a nil file only gives an error
	return process.RunBy(ctx, cmd, stdout, stderr, func(cmd *exec.Cmd) (err error) {
		if requests, err = b.start(cmd); err != nil {
			return fmt.Errorf("starting a confined command: %w", err)
		}
		go serveAttributes(requests, []string{RealPath(b.Dir), RealPath(b.Temp)})
		return nil
	})
}

// start starts cmd from a restricted thread, whose restrictions it inherits. Landlock lets a process signal and
// trace whatever shares its restrictions, so the command waits at a gate until that thread of ours is gone.
func (b Box) start(cmd *exec.Cmd) (requests *os.File, err error) {
	gate, opener, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer gate.Close()
	defer opener.Close()
	cmd.Args = append([]string{process.Shell, "-c", gateScript, process.Shell, cmd.Path}, cmd.Args[1:]...)
	cmd.Path, cmd.ExtraFiles = process.Shell, []*os.File{gate}
	rules := b.rules()
	err = onThrowawayThread(func() (err error) {
		if requests, err = restrictThread(rules, b, cmd.SysProcAttr.Pgid); err != nil {
			return err
		}
		return cmd.Start()
	})
	if err != nil {
		return requests, err
	}
	if err = errors.Join(lower(cmd.Process.Pid, unix.RLIMIT_FSIZE, MaxFileBytes), lower(cmd.Process.Pid, unix.RLIMIT_CORE, 0)); err == nil {
		_, err = opener.WriteString("\n")
	}
	if err != nil {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
	}
	return requests, err
}

// lower brings a process's limit down, for good.
func lower(pid, resource int, most uint64) error {
	var limit unix.Rlimit
	if err := unix.Prlimit(pid, resource, nil, &limit); err != nil {
		return err
	}
	return unix.Prlimit(pid, resource, &unix.Rlimit{Cur: min(limit.Cur, most), Max: min(limit.Max, most)}, nil)
}

// onThrowawayThread runs work on a thread that nothing else will use, and returns when that thread has ended.
func onThrowawayThread(work func() error) error {
	var thread int
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // Go ends a thread whose goroutine returns while it is locked
		if unix.Gettid() == unix.Getpid() {
			// The main thread never ends. While it is held here, the next goroutine gets another.
			defer runtime.UnlockOSThread()
			done <- onThrowawayThread(work)
			return
		}
		thread = unix.Gettid()
		done <- work()
	}()
	err := <-done
	for thread != 0 && unix.Tgkill(unix.Getpid(), thread, 0) == nil {
		time.Sleep(100 * time.Microsecond)
	}
	return err
}
