//go:build unix

package embedded

import "syscall"

// detached gives the child its own session, out of reach of Ctrl-C and hang-ups.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
