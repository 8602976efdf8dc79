package process

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Shell is the POSIX shell, which must be on the PATH.
const Shell = "sh"

// Group is a job object, whose processes Windows kills when its handle is closed or the worker dies.
type Group struct {
	job  windows.Handle
	once sync.Once
}

func startBy(cmd *exec.Cmd, start Starter) (*Group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("starting a process group: %w", err)
	}
	g := &Group{job: job}
	if err := start(cmd); err != nil {
		g.Kill()
		return nil, err
	}
	if err := g.adopt(cmd.Process.Pid); err != nil {
		g.Kill()
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
		return nil, fmt.Errorf("starting a process group: %w", err)
	}
	return g, nil
}

func (g *Group) adopt(pid int) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return err
	}
	handle, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, uint32(pid))
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(handle) }()
	return windows.AssignProcessToJobObject(g.job, handle)
}

// Kill kills the whole group. It may be called again, and from any goroutine.
func (g *Group) Kill() { g.once.Do(func() { _ = windows.CloseHandle(g.job) }) }

func exitCode(state *os.ProcessState) int { return state.ExitCode() }
