package confine

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Landlock's three calls are made here directly, since go-landlock brings in a package that is built with cgo wherever there is a C compiler.

const (
	readFile   = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE
	readFolder = readFile | unix.LANDLOCK_ACCESS_FS_READ_DIR
	useDevice  = unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	// everything is each right to files that version 9 has, of which this is the last.
	everything = unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX<<1 - 1
	own        = everything &^ (unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV)
)

// rule allows access to a path and all beneath it.
type rule struct {
	path   string
	access uint64
}

func (b Box) rules() []rule {
	rules := []rule{{b.Dir, own}, {b.Temp, own}}
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"} {
		rules = append(rules, rule{device, useDevice})
	}
	for _, path := range b.readable() {
		info, err := os.Stat(path)
		switch {
		case err != nil: // what we cannot reach, the command cannot
		case info.IsDir():
			rules = append(rules, rule{path, readFolder})
		default:
			rules = append(rules, rule{path, readFile})
		}
	}
	return rules
}

func resultOf(result, _ uintptr, errno unix.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}

func kernelsLandlockVersion() (int, error) {
	return resultOf(unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION))
}

// newRuleset gives the descriptor of one that forbids all but the rules, and signals and abstract sockets to outside.
func newRuleset(rules []rule, version int) (int, error) {
	attributes := unix.LandlockRulesetAttr{Handled_access_fs: everything, Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL}
	if version < guardsUnixSockets { // The filters make up for it.
		attributes.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX
	}
	ruleset, err := resultOf(unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes), 0))
	if err != nil {
		return 0, fmt.Errorf("making Landlock's rules: %w", err)
	}
	for _, r := range rules {
		if err := addRule(ruleset, r.path, r.access&attributes.Handled_access_fs); err != nil && !os.IsNotExist(err) {
			_ = unix.Close(ruleset)
			return 0, fmt.Errorf("allowing %s: %w", r.path, err)
		}
	}
	return ruleset, nil
}

func addRule(ruleset int, path string, access uint64) error {
	opened, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(opened) }()
	beneath := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(opened)}
	_, err = resultOf(unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, uintptr(ruleset), unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&beneath)), 0, 0, 0))
	return err
}

// restrictThread restricts the calling thread and its future children, who must stay
// in the given process group. It gives the file on which they ask to change attributes.
func restrictThread(rules []rule, b Box, group int) (requests *os.File, err error) {
	version, err := landlockVersion()
	if err != nil {
		return nil, err
	}
	ruleset, err := newRuleset(rules, version)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(ruleset) }()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("giving up new privileges: %w", err)
	}
	// After the call above, not even root gets its capabilities back by starting a program.
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return nil, fmt.Errorf("giving up capabilities: %w", err)
	}
	if _, err := resultOf(unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset), 0, 0)); err != nil {
		return nil, fmt.Errorf("applying Landlock: %w", err)
	}
	if requests, err = filterThread(b.Network, version >= guardsUnixSockets, group); err != nil {
		return nil, fmt.Errorf("applying a seccomp filter: %w", err)
	}
	return requests, nil
}
