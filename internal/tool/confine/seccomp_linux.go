package confine

import (
	"maps"
	"os"
	"slices"
	"unsafe"

	seccomp "github.com/elastic/go-seccomp-bpf"
	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// What a filter answers to a system call.
const (
	pretend     = unix.SECCOMP_RET_ERRNO // it succeeds, and does nothing
	forbid      = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	absent      = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS) // so that a program falls back on an older call
	unsupported = unix.SECCOMP_RET_ERRNO | uint32(unix.EOPNOTSUPP)
	askUs       = unix.SECCOMP_RET_USER_NOTIF
)

// removed are the calls that go around the filters, or reach what all of a user's processes share.
var removed = []string{
	"io_uring_setup", "io_uring_enter", "io_uring_register", "clone3", "unshare", "setns",
	"bpf", "perf_event_open", "userfaultfd", "syslog", "fanotify_init", "ioprio_set",
	"add_key", "request_key", "keyctl", "mq_open", "mq_unlink",
	"shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl", "msgget", "msgsnd", "msgrcv", "msgctl",
	"utime", "utimes", "futimesat",
}

// filter gives one answer to some calls, if their arguments meet all the conditions. Each is
// loaded by itself, since the library loses the call's number once it has looked at an argument.
type filter struct {
	answer uint32
	calls  []string
	when   []seccomp.Condition
}

func on(answer uint32, call string, when ...seccomp.Condition) filter {
	return filter{answer, []string{call}, when}
}

// isNot also holds if the upper half of the argument is set, which the kernel may ignore. So it errs towards refusing.
func isNot(argument uint32, value int) seccomp.Condition {
	return seccomp.Condition{Argument: argument, Operation: seccomp.NotEqual, Value: uint64(value)}
}

func hasBits(argument uint32, bits uint64) seccomp.Condition {
	return seccomp.Condition{Argument: argument, Operation: seccomp.BitsSet, Value: bits}
}

func processFilters(group int) []filter {
	filters := []filter{
		// Nothing leaves the process group, which is killed when the call ends or the worker dies.
		on(pretend, "setsid"),
		on(pretend, "setpgid", isNot(1, group)),
		// timeout(1) signals the group that it thinks it has made, which would end the whole command.
		on(pretend, "kill", seccomp.Condition{Argument: 0, Operation: seccomp.Equal}),
		on(forbid, "clone", hasBits(0, unix.CLONE_NEWUSER)),
		on(forbid, "setpriority", isNot(0, unix.PRIO_PROCESS)),
		on(forbid, "setpriority", isNot(1, 0)),
	}
	for _, call := range []string{"prlimit64", "sched_setaffinity", "sched_setscheduler", "sched_setparam", "sched_setattr"} {
		filters = append(filters, on(forbid, call, isNot(0, 0))) // 0 is the caller itself
	}
	return filters
}

func socketFilters(network, unixGuarded bool) []filter {
	filters := []filter{on(forbid, "socketpair", isNot(0, unix.AF_UNIX))}
	var otherFamily []seccomp.Condition
	if network {
		otherFamily = append(otherFamily, isNot(0, unix.AF_INET), isNot(0, unix.AF_INET6))
	}
	if unixGuarded {
		otherFamily = append(otherFamily, isNot(0, unix.AF_UNIX))
	} else {
		filters = append(filters, on(forbid, "socketpair", hasBits(1, unix.SOCK_DGRAM))) // such a pair can send to any path
	}
	return append(filters, on(forbid, "socket", otherFamily...))
}

// Landlock does not guard a file's attributes. A workspace keeps neither owners nor extended attributes.
var attributeFilters = []filter{
	{answer: pretend, calls: []string{"chown", "fchown", "lchown", "fchownat"}},
	{answer: unsupported, calls: []string{"setxattr", "lsetxattr", "fsetxattr", "setxattrat", "removexattr", "lremovexattr", "fremovexattr", "removexattrat"}},
}

// filterThread loads all the filters, and gives the file for serveAttributes.
func filterThread(network, unixGuarded bool, group int) (*os.File, error) {
	native, err := arch.GetInfo("")
	if err != nil {
		return nil, err
	}
	// This one lists what is allowed, so that it also stops the calls of another architecture or a newer kernel.
	known := slices.DeleteFunc(slices.Sorted(maps.Keys(native.SyscallNames)), func(call string) bool { return slices.Contains(removed, call) })
	if _, err := load(seccomp.SyscallGroup{Names: known}, unix.SECCOMP_RET_ALLOW, absent, 0); err != nil {
		return nil, err
	}
	for _, f := range slices.Concat(processFilters(group), socketFilters(network, unixGuarded), attributeFilters) {
		if _, err := load(f.group(native), f.answer, unix.SECCOMP_RET_ALLOW, 0); err != nil {
			return nil, err
		}
	}
	const listen = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	listener, err := load(filter{calls: attributeCalls}.group(native), askUs, unix.SECCOMP_RET_ALLOW, listen)
	if err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(listener, true); err != nil { // so that closing the file ends a wait on it
		_ = unix.Close(listener)
		return nil, err
	}
	return os.NewFile(uintptr(listener), "seccomp"), nil
}

func (f filter) group(native *arch.Info) (group seccomp.SyscallGroup) {
	for _, call := range f.calls {
		_, exists := native.SyscallNames[call]
		switch {
		case !exists: // arm64 lacks the older calls
		case len(f.when) == 0:
			group.Names = append(group.Names, call)
		default:
			group.NamesWithCondtions = append(group.NamesWithCondtions, seccomp.NameWithConditions{Name: call, Conditions: f.when})
		}
	}
	return group
}

// load adds a filter to the calling thread. The library's own loader can neither choose an
// error number nor give a listener, so the policy is assembled with two stand-ins for the answers.
func load(group seccomp.SyscallGroup, matched, otherwise uint32, flags uintptr) (listener int, err error) {
	group.Action = seccomp.ActionTrace
	policy := seccomp.Policy{DefaultAction: seccomp.ActionTrap, Syscalls: []seccomp.SyscallGroup{group}}
	instructions, err := policy.Assemble()
	if err != nil {
		return 0, err
	}
	code := make([]unix.SockFilter, len(instructions))
	for i, instruction := range instructions {
		switch instruction {
		case bpf.RetConstant{Val: uint32(seccomp.ActionTrace)}:
			instruction = bpf.RetConstant{Val: matched}
		case bpf.RetConstant{Val: uint32(seccomp.ActionTrap)}:
			instruction = bpf.RetConstant{Val: otherwise}
		}
		raw, err := instruction.Assemble()
		if err != nil {
			return 0, err
		}
		code[i] = unix.SockFilter{Code: raw.Op, Jt: raw.Jt, Jf: raw.Jf, K: raw.K}
	}
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	result, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}
