package embedded

import "syscall"

// detached gives the child no console and its own group, out of reach of Ctrl-C.
func detached() *syscall.SysProcAttr {
	const detachedProcess = 0x8
	return &syscall.SysProcAttr{CreationFlags: detachedProcess | syscall.CREATE_NEW_PROCESS_GROUP}
}
