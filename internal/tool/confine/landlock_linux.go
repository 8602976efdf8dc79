package confine

import (
	"fmt"
	"os"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	readFile   = ll.AccessFSExecute | ll.AccessFSReadFile
	readFolder = readFile | ll.AccessFSReadDir
	useDevice  = ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate
	// own is everything but making and controlling devices.
	own = readFolder | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSRefer |
		ll.AccessFSMakeDir | ll.AccessFSMakeReg | ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym | ll.AccessFSResolveUnix
)

func (b Box) rules() []landlock.Rule {
	rules := []landlock.Rule{
		landlock.PathAccess(own, b.Dir, b.Temp),
		landlock.PathAccess(useDevice, "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom").IgnoreIfMissing(),
	}
	for _, path := range b.readable() {
		info, err := os.Stat(path)
		switch {
		case err != nil: // what we cannot reach, the command cannot
		case info.IsDir():
			rules = append(rules, landlock.PathAccess(readFolder, path).IgnoreIfMissing())
		default:
			rules = append(rules, landlock.PathAccess(readFile, path).IgnoreIfMissing())
		}
	}
	return rules
}

// restrictThread restricts the calling thread and its future children, who must stay
// in the given process group. It gives the file on which they ask to change attributes.
func restrictThread(rules []landlock.Rule, b Box, group int) (requests *os.File, err error) {
	version, err := landlockVersion()
	if err != nil {
		return nil, err
	}
	// Best effort drops only the guard on Unix sockets, which the filters then make up for.
	config := landlock.Config{HandledAccessFS: landlock.V9.HandledAccessFS, Scoped: landlock.V9.Scoped}.BestEffort()
	ruleset, flags, err := config.NewRulesetFD(rules...)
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
	if err := ll.LandlockRestrictSelf(ruleset, flags); err != nil {
		return nil, fmt.Errorf("applying Landlock: %w", err)
	}
	if requests, err = filterThread(b.Network, version >= guardsUnixSockets, group); err != nil {
		return nil, fmt.Errorf("applying a seccomp filter: %w", err)
	}
	return requests, nil
}
