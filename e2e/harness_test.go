//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/node/embedded"
)

// patience bounds every wait. It only ends a test that hangs, and measures nothing.
const patience = 90 * time.Second

// files gives the text of each file by its slash path.
type files map[string]string

// project is a folder in which a user runs orch. It leaves no process behind.
type project struct {
	t       testing.TB
	dir     string
	home    string
	program string   // the orch that it runs
	env     []string // none of the developer's keys or Temporal settings
}

func newProject(t testing.TB, content files) *project {
	t.Helper()
	must(t, noteSources())
	dir := t.TempDir()
	p := &project{t: t, dir: dir, home: filepath.Join(dir, ".orchard"), program: binary}
	p.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + os.TempDir()}
	t.Cleanup(p.killServer)
	p.write(content)
	return p
}

// neighbour makes another folder that shares p's data folder, and so its server.
func (p *project) neighbour(t testing.TB, content files) *project {
	t.Helper()
	other := p.with("ORCH_HOME=" + p.home)
	other.t, other.dir = t, t.TempDir()
	other.write(content)
	return other
}

// with gives the same project with more variables, each as NAME=value.
func (p *project) with(env ...string) *project {
	other := *p
	other.env = slices.Concat(p.env, env)
	return &other
}

// using gives the same project with another build of orch.
func (p *project) using(program string) *project {
	other := *p
	other.program = program
	return &other
}

func (p *project) path(name string) string { return filepath.Join(p.dir, filepath.FromSlash(name)) }

func (p *project) write(content files) {
	p.t.Helper()
	for name, text := range content {
		must(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
		must(p.t, os.WriteFile(p.path(name), []byte(text), 0o644))
	}
}

func (p *project) read(name string) string {
	p.t.Helper()
	data, err := os.ReadFile(p.path(name))
	must(p.t, err)
	return string(data)
}

// killServer kills the embedded server, if there is one, and waits until it is gone.
func (p *project) killServer() {
	pid, serving := embedded.PID(p.home)
	if !serving {
		return
	}
	_ = syscall.Kill(pid, syscall.SIGKILL) // it may be retiring
	eventually(p.t, "the server's death", func() bool {
		now, serving := embedded.PID(p.home)
		return !serving || now != pid
	})
}

func (p *project) wantNoHome() {
	p.t.Helper()
	if _, err := os.Stat(p.home); err == nil {
		p.t.Errorf("%s was made", p.home)
	}
}

// command prepares any program to run in the project.
func (p *project) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = p.dir, p.env
	return cmd
}

// orch runs the binary to its end.
func (p *project) orch(args ...string) result {
	p.t.Helper()
	return p.start(args...).wait()
}

// pipe is orch with text on standard input.
func (p *project) pipe(input string, args ...string) result {
	p.t.Helper()
	cmd := p.command(p.program, args...)
	cmd.Stdin = strings.NewReader(input)
	return p.launch(cmd).wait()
}

// start runs the binary in the background.
func (p *project) start(args ...string) *process {
	p.t.Helper()
	return p.launch(p.command(p.program, args...))
}

func (p *project) launch(cmd *exec.Cmd) *process {
	p.t.Helper()
	started := &process{t: p.t, cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout, cmd.Stderr = &started.stdout, &started.stderr
	}
	cmd.WaitDelay = time.Second
	must(p.t, cmd.Start())
	go func() {
		defer close(started.done)
		_ = cmd.Wait() // the exit code tells all
	}()
	p.t.Cleanup(started.kill)
	return started
}

// report is the JSON of run, resume, status and each of runs.
type report struct {
	ID, Agent, Status string
	Interrupted       bool
	Result            json.RawMessage
	Error             string
	StoppedBy         string `json:"stopped_by"`
	Usage             policy.Usage
	Budgets           []contract.Budget
	Pending           []string
	Holder            string
	Stale             string
}

func (p *project) status(id string) report {
	p.t.Helper()
	got := decode[report](p.orch("status", id, "--json").wantCode(0))
	if got.Stale != "" {
		p.t.Fatalf("status could not replay %s: %s", id, got.Stale)
	}
	return got
}

// runs waits until the server, whose list lags behind, lists this many runs.
func (p *project) runs(count int) (listed []report) {
	p.t.Helper()
	eventually(p.t, "the list of runs", func() bool {
		listed = decode[[]report](p.orch("runs", "--json").wantCode(0))
		return len(listed) >= count
	})
	if len(listed) != count {
		p.t.Fatalf("got %d runs, want %d: %+v", len(listed), count, listed)
	}
	return listed
}

// process is a program that a test has started.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr transcript
	done           chan struct{}
}

func (p *process) signal(s syscall.Signal) *process {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(s))
	return p
}

// kill is kill -9.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.done
}

func (p *process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *process) wait() result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.kill()
		p.t.Fatalf("it hung: %s", p.result())
	}
	return p.result()
}

func (p *process) result() result {
	return result{p.t, p.cmd.String(), p.cmd.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
}

// until waits for something that should happen while the process runs.
func (p *process) until(what string, happened func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		over := p.ended() || time.Now().After(deadline)
		if happened() {
			return
		}
		if over {
			p.kill()
			p.t.Fatalf("waited in vain for %s: %s", what, p.result())
		}
	}
}

// says waits until the process has written text to either stream.
func (p *process) says(text string) {
	p.t.Helper()
	p.until(text, func() bool { return strings.Contains(p.stdout.String()+p.stderr.String(), text) })
}

// transcript is output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

// need gives the path of a program, without which the test skips or, in CI, fails.
func need(t testing.TB, program, howToInstall string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("%s is missing: %s", program, howToInstall)
	}
	if err != nil {
		t.Skipf("%s is missing: %s", program, howToInstall)
	}
	return path
}

// freeAddress gives a loopback address at which nothing listens.
func freeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return listener.Addr().String()
}
