package browser

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/orchard/orchard/internal/tool/process"
)

const (
	profilePrefix = "orch-browser-"
	lockName      = "worker.lock"
	// janitorScript removes a folder if its input ends without a line, which means that the worker has died.
	janitorScript = `trap '' HUP INT QUIT TERM; read -r line || { sleep 1; rm -rf -- "$0"; }`
)

// profile is the folder for all that one Chromium writes. It is locked for as long as its worker lives.
type profile struct {
	dir     string
	lock    *flock.Flock
	janitor *exec.Cmd
	dismiss io.Writer
}

func newProfile() (*profile, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	sweep(parent)
	dir, err := os.MkdirTemp(parent, profilePrefix)
	if err != nil {
		return nil, err
	}
	// The lock gets its name once it is held, so that no sweep finds it free.
	p := &profile{dir: dir, lock: flock.New(filepath.Join(dir, lockName+".new"))}
	if err = p.lock.Lock(); err == nil {
		err = os.Rename(p.lock.Path(), filepath.Join(dir, lockName))
	}
	if err == nil {
		err = p.startJanitor()
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *profile) startJanitor() (err error) {
	janitor := exec.Command(process.Shell, "-c", janitorScript, p.dir)
	janitor.Dir, janitor.Env = filepath.Dir(p.dir), process.Environment()
	if p.dismiss, err = janitor.StdinPipe(); err != nil {
		return err
	}
	if err = janitor.Start(); err == nil {
		p.janitor = janitor
	}
	return err
}

// sweep removes the profiles of workers that died together with their janitors, as in a power cut.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent) // making the new profile reports what is wrong with it
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), profilePrefix) {
			continue
		}
		dir := filepath.Join(parent, entry.Name())
		lock := flock.New(filepath.Join(dir, lockName), flock.SetFlag(os.O_RDWR))
		if free, _ := lock.TryLock(); free {
			_ = errors.Join(os.RemoveAll(dir), lock.Close()) // the next sweep tries again
		}
	}
}

func (p *profile) Close() error {
	err := os.RemoveAll(p.dir)
	for tries := 0; err != nil && tries < 40; tries++ { // a process that is being killed may still add a file
		time.Sleep(50 * time.Millisecond)
		err = os.RemoveAll(p.dir)
	}
	if p.janitor != nil {
		_, _ = io.WriteString(p.dismiss, "\n") // Wait tells if it is gone
		err = errors.Join(err, p.janitor.Wait())
	}
	return errors.Join(err, p.lock.Close())
}
