// Package confine runs a command that can reach only its workspace, a private temporary folder and the
// system's programs. On Linux, Landlock guards files, signals and Unix sockets, and seccomp guards the rest.
package confine

import (
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/orchard/orchard/internal/tool/process"
)

// MaxFileBytes is the size of the largest file that a confined command can write.
const MaxFileBytes = 1 << 30

// Box is what a command may reach.
type Box struct {
	Dir, Temp string // the folders that it may change, which exist
	Network   bool
	// Hidden are paths that it may not read even if they lie among the system's
	// programs. This process's home, current folder and temporary folder always are.
	Hidden []string
}

// Available tells why this system cannot confine commands, or is nil.
func Available() error { return probeOnce() }

var probeOnce = sync.OnceValue(probe)

// Run is process.Run for a command that is confined to the box. It fails where the system cannot do that.
func (b Box) Run(ctx context.Context, cmd *exec.Cmd, stdout, stderr io.Writer) (code int, err error) {
	if err := Available(); err != nil {
		return 0, err
	}
	return b.run(ctx, cmd, stdout, stderr)
}

// Environment gives a command's variables, and then extra. It makes the folders that they name.
func (b Box) Environment(extra ...string) ([]string, error) {
	private, err := os.OpenRoot(b.Temp)
	if err != nil {
		return nil, err
	}
	defer private.Close()
	for _, name := range []string{"home", "tmp"} {
		if info, err := private.Lstat(name); err == nil && !info.IsDir() {
			_ = private.Remove(name) // an earlier command put it there, and MkdirAll reports it if it stays
		}
		if err := private.MkdirAll(name, 0o700); err != nil {
			return nil, err
		}
	}
	ceilings := []string{filepath.Dir(RealPath(b.Dir)), filepath.Dir(RealPath(b.Temp))}
	own := []string{
		"HOME=" + filepath.Join(b.Temp, "home"),
		"TMPDIR=" + filepath.Join(b.Temp, "tmp"),
		"GIT_CEILING_DIRECTORIES=" + strings.Join(ceilings, string(filepath.ListSeparator)),
		"GIT_CONFIG_NOSYSTEM=1", // git fails if /etc/gitconfig is there but cannot be read
	}
	if Available() == nil {
		own = append(own, "PATH="+b.searchPath())
	}
	return process.Environment(append(own, extra...)...), nil // exec keeps the last value of a name
}

// searchPath is the part of this process's PATH that a command can read, and then the usual folders.
func (b Box) searchPath() string {
	readable := b.readable()
	var kept []string
	for _, folder := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/local/bin", "/usr/bin", "/bin") {
		if filepath.IsAbs(folder) && !slices.Contains(kept, folder) && withinAny(RealPath(folder), readable) {
			kept = append(kept, folder)
		}
	}
	return strings.Join(kept, string(filepath.ListSeparator))
}
