package confine

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unsafe"

	"github.com/elastic/go-seccomp-bpf/arch"
	"golang.org/x/sys/unix"
)

// attributeCalls change a file's mode or times. Landlock lets them reach any file of the user's, and a filter cannot
// read a path. So the kernel hands them to us, as seccomp_unotify(2) describes, and we make those that stay inside.
var attributeCalls = []string{"chmod", "fchmod", "fchmodat", "fchmodat2", "utimensat"}

// request is the kernel's struct seccomp_notif.
type request struct {
	id     uint64
	thread uint32
	_      uint32
	call   int32
	_      uint32
	_      uint64
	args   [6]uint64
}

// response is the kernel's struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32 // negated
	_     uint32
}

// serveAttributes answers requests until the file is closed.
func serveAttributes(requests *os.File, writable []string) {
	conn, err := requests.SyscallConn()
	if err != nil {
		return
	}
	for err == nil {
		err = conn.Read(func(listener uintptr) bool { return answerOne(listener, writable) })
	}
}

// answerOne reports false if no request is waiting.
func answerOne(listener uintptr, writable []string) bool {
	state := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
	if _, err := unix.Poll(state, 0); errors.Is(err, unix.EINTR) || state[0].Revents&unix.POLLERR != 0 {
		return true // a signal came to this thread, so look again
	}
	if state[0].Revents&unix.POLLIN == 0 {
		return false
	}
	var r request
	if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&r)) != 0 {
		return true // its sender was interrupted
	}
	answer := response{id: r.id}
	if err := r.perform(writable); err != nil {
		errno := unix.EPERM
		errors.As(err, &errno)
		answer.errno = -int32(errno)
	}
	for ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer)) == unix.EINTR {
		continue // any other error means that its sender has died
	}
	return true
}

func ioctl(fd, operation uintptr, argument unsafe.Pointer) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, operation, uintptr(argument))
	return errno
}

// target names a file as the calls that end in "at" do.
type target struct {
	folder int32  // a descriptor of the sender's, or AT_FDCWD
	path   uint64 // an address in the sender, or 0 for the descriptor itself
	flags  uint64
}

func (r request) perform(writable []string) error {
	native, err := arch.GetInfo("")
	if err != nil {
		return err
	}
	first, second, third, fourth := r.args[0], r.args[1], r.args[2], r.args[3]
	var file target
	var change func(path string) error
	switch native.SyscallNumbers[int(r.call)] {
	case "chmod":
		file, change = target{unix.AT_FDCWD, first, 0}, setMode(second)
	case "fchmod":
		file, change = target{int32(first), 0, 0}, setMode(second)
	case "fchmodat":
		file, change = target{int32(first), second, 0}, setMode(third)
	case "fchmodat2":
		file, change = target{int32(first), second, fourth}, setMode(third)
	case "utimensat":
		file, change = target{int32(first), second, fourth}, r.setTimes(third)
	default:
		return unix.ENOSYS
	}
	opened, err := r.open(file)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(opened) }()
	// The check and the change both go through our descriptor, so the sender cannot swap the file between them.
	pinned := fmt.Sprintf("/proc/self/fd/%d", opened)
	if place, err := os.Readlink(pinned); err != nil || !withinAny(place, writable) {
		return unix.EPERM
	}
	return change(pinned)
}

// setMode leaves out the bits that would run a program as the worker's user.
func setMode(mode uint64) func(string) error {
	return func(path string) error { return unix.Chmod(path, uint32(mode)&(0o777|unix.S_ISVTX)) }
}

func (r request) setTimes(address uint64) func(string) error {
	return func(path string) error {
		if address == 0 {
			return unix.UtimesNanoAt(unix.AT_FDCWD, path, nil, 0)
		}
		times := make([]unix.Timespec, 2)
		data, err := r.read(address, binary.Size(times))
		if err != nil {
			return err
		}
		if _, err := binary.Decode(data, binary.NativeEndian, times); err != nil {
			return unix.EFAULT
		}
		return unix.UtimesNanoAt(unix.AT_FDCWD, path, times, 0)
	}
}

// open finds the file as the sender would, without opening it for reading or writing.
func (r request) open(file target) (int, error) {
	const flags = unix.O_PATH | unix.O_CLOEXEC
	sender := fmt.Sprintf("/proc/%d/", r.thread)
	start := fmt.Sprintf("%sfd/%d", sender, file.folder)
	if file.folder == unix.AT_FDCWD {
		start = sender + "cwd"
	}
	if file.path == 0 {
		return unix.Open(start, flags, 0)
	}
	data, err := r.read(file.path, unix.PathMax)
	if err != nil {
		return 0, err
	}
	name, _, ended := bytes.Cut(data, []byte{0})
	path := string(name)
	switch {
	case !ended:
		return 0, unix.ENAMETOOLONG
	case path == "" && file.flags&unix.AT_EMPTY_PATH != 0:
		return unix.Open(start, flags, 0)
	case path == "":
		return 0, unix.ENOENT
	case strings.HasPrefix(path, "/proc/self/"): // the C library names a descriptor so
		path = sender + strings.TrimPrefix(path, "/proc/self/")
	case path[0] != '/':
		path = start + "/" + path
	}
	if file.flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		return unix.Open(path, flags|unix.O_NOFOLLOW, 0)
	}
	return unix.Open(path, flags, 0)
}

// read gives up to size bytes of the sender's memory.
func (r request) read(address uint64, size int) ([]byte, error) {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", r.thread))
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	data, _ := io.ReadAll(io.NewSectionReader(memory, int64(address), int64(size))) // it stops where the memory does
	if len(data) == 0 {
		return nil, unix.EFAULT
	}
	return data, nil
}
