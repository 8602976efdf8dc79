package embedded

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// inherited lists the only variables that the server gets. It outlives the
// command that started it and serves others, so it must hold nobody's keys.
var inherited = []string{
	"TMPDIR", "TMP", "TEMP", "SQLITE_TMPDIR", "TZ", "ZONEINFO", "SYSTEMROOT",
	"LD_LIBRARY_PATH", "GOMAXPROCS", "GOMEMLIMIT", "GOCOVERDIR",
}

// child is a server process that this process started.
type child struct {
	done   chan struct{}
	stderr firstBytes // read only after done
	err    error      // read only after done
}

func spawn(home string) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c := &child{done: make(chan struct{})}
	cmd := exec.Command(self, ServeCommand, home)
	cmd.Dir = filepath.VolumeName(home) + string(filepath.Separator) // keeps no folder busy
	cmd.SysProcAttr = detached()
	cmd.Stderr = &c.stderr // a pipe carries the reason even when the disk is full
	cmd.Env = []string{}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		c.err = cmd.Wait()
		close(c.done)
	}()
	return c, nil
}

func (c *child) exited() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *child) worthRetrying() bool {
	return c.err == nil || strings.Contains(string(c.stderr), PortTaken)
}

func (c *child) reason() string {
	if text := strings.TrimSpace(string(c.stderr)); text != "" {
		return text
	}
	if c.err != nil {
		return c.err.Error()
	}
	return "it exited without serving"
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	const limit = 4096
	*b = append(*b, p[:min(len(p), limit-len(*b))]...)
	return len(p), nil
}
