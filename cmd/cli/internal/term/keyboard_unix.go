//go:build unix

package term

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// readable reports whether a read would not block. It uses select, as macOS cannot poll a terminal.
func readable(f *os.File) bool {
	for {
		var set unix.FdSet
		set.Set(int(f.Fd()))
		if n, err := unix.Select(int(f.Fd())+1, &set, nil, nil, &unix.Timeval{}); !errors.Is(err, unix.EINTR) {
			return err == nil && n > 0
		}
	}
}

func inForeground(f *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	if err != nil {
		return true // it is not the controlling terminal, so job control does not apply
	}
	own, err := unix.Getpgid(0)
	return err == nil && own == foreground
}
