//go:build unix

package process

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// Shell is the POSIX shell.
const Shell = "/bin/sh"

// watchdogScript says when it is ready, and kills its own group when its input
// ends, which the kernel sees to however the worker dies.
const watchdogScript = `trap '' HUP INT QUIT TERM USR1 USR2 TSTP TTIN TTOU; echo; read -r line; kill -s KILL 0`

// Group is a process and all its descendants, but for those that move to another process group.
type Group struct {
	watchdog *exec.Cmd // the leader, so the group's ID is ours until it is waited for
	once     sync.Once
}

func startBy(cmd *exec.Cmd, start Starter) (*Group, error) {
	watchdog, err := startWatchdog()
	if err != nil {
		return nil, fmt.Errorf("starting a process group: %w", err)
	}
	g := &Group{watchdog: watchdog}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
	if err := start(cmd); err != nil {
		g.Kill()
		return nil, err
	}
	return g, nil
}

func startWatchdog() (*exec.Cmd, error) {
	watchdog := exec.Command(Shell, "-c", watchdogScript)
	watchdog.Dir, watchdog.Env, watchdog.SysProcAttr = "/", []string{}, &syscall.SysProcAttr{Setpgid: true}
	ready, err := watchdog.StdoutPipe()
	if err != nil {
		return nil, err
	}
	// The command holds our end open until Wait.
	if _, err := watchdog.StdinPipe(); err != nil {
		return nil, err
	}
	if err := watchdog.Start(); err != nil {
		return nil, err
	}
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		(&Group{watchdog: watchdog}).Kill()
		return nil, err
	}
	return watchdog, nil
}

// Kill kills the whole group. It may be called again, and from any goroutine.
func (g *Group) Kill() {
	g.once.Do(func() {
		_ = syscall.Kill(-g.watchdog.Process.Pid, syscall.SIGKILL) // they may all be dead
		_ = g.watchdog.Wait()                                      // it reports that it was killed
	})
}

func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
