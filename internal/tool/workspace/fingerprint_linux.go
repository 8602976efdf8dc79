package workspace

import (
	"io/fs"
	"syscall"
)

func fingerprintOf(info fs.FileInfo) fingerprint {
	stat := info.Sys().(*syscall.Stat_t)
	return fingerprint{size: info.Size(), modified: info.ModTime().UnixNano(), changed: stat.Ctim.Nano(), inode: stat.Ino}
}

func ownerOf(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Uid) }
