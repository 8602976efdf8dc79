//go:build unix

// Package pgtest runs a throwaway PostgreSQL server on loopback, for tests.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// The server's one account.
const (
	User     = "orchard"
	Password = "throwaway-password"
)

const patience = 90 * time.Second

// Server lasts as long as its test.
type Server struct {
	Address string // host:port, the same after a restart

	t         testing.TB
	bin, dir  string
	fsync     string              // on or off
	account   *syscall.Credential // PostgreSQL refuses to run as root
	process   *os.Process
	exited    chan struct{}
	databases atomic.Int64
}

// New starts a server. Where PostgreSQL is missing the test skips or, in CI, fails.
// It does not flush its disk: tests end processes, never the machine, so nothing is lost.
func New(t testing.TB) *Server {
	t.Helper()
	return start(t, "off")
}

// NewDurable is New for a benchmark, which must pay for each flush as a real server does.
func NewDurable(t testing.TB) *Server {
	t.Helper()
	return start(t, "on")
}

// PID is that of the parent of all the server's processes.
func (s *Server) PID() int { return s.process.Pid }

func start(t testing.TB, fsync string) *Server {
	t.Helper()
	s := &Server{t: t, bin: programs(t), fsync: fsync}
	var err error
	s.dir, err = os.MkdirTemp("", "orch-pg-") // another user cannot enter t.TempDir
	s.must(err)
	t.Cleanup(func() {
		s.Stop()
		s.must(os.RemoveAll(s.dir))
	})
	s.must(os.WriteFile(filepath.Join(s.dir, "password"), []byte(Password), 0o600))
	if os.Geteuid() == 0 {
		s.handToNobody()
	}
	initdb := s.command("initdb", "-D", "data", "-U", User, "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.Address = s.freeAddress()
	s.Start()
	return s
}

func (s *Server) freeAddress() string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.must(free.Close())
	return free.Addr().String()
}

func missing(t testing.TB, advice string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(advice)
	}
	t.Skip(advice)
}

func programs(t testing.TB) string {
	t.Helper()
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		return filepath.Dir(debian[len(debian)-1])
	}
	path, err := exec.LookPath("initdb")
	if err != nil {
		missing(t, "PostgreSQL is missing: install Debian's postgresql, or put initdb on the PATH")
	}
	return filepath.Dir(path)
}

func (s *Server) handToNobody() {
	nobody, err := user.Lookup("nobody")
	s.must(err)
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	s.must(errors.Join(uidErr, gidErr))
	s.must(errors.Join(os.Chown(s.dir, uid, gid), os.Chown(filepath.Join(s.dir, "password"), uid, gid)))
	s.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.dir, []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: s.account}
	return cmd
}

// Start starts a server that was stopped, and waits until it answers.
func (s *Server) Start() {
	s.t.Helper()
	host, port, err := net.SplitHostPort(s.Address)
	s.must(err)
	log, err := os.Create(filepath.Join(s.dir, "log"))
	s.must(err)
	defer func() { _ = log.Close() }()
	cmd := s.command("postgres", "-D", "data", "-h", host, "-p", port, "-k", "", "-c", "fsync="+s.fsync, "-c", "max_connections=600")
	cmd.Stderr = log
	s.must(cmd.Start())
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // its log tells why
	}()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if err = execute(s.URL("postgres"), "SELECT 1"); err == nil {
			return
		}
		select {
		case <-exited:
			deadline = time.Time{}
		case <-time.After(25 * time.Millisecond):
		}
	}
	said, _ := os.ReadFile(log.Name())
	s.t.Fatalf("PostgreSQL did not start: %v\n%s", err, said)
}

// Stop ends the server as a crash would: connections break, and the next start recovers from the log.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Signal(syscall.SIGQUIT) // it may have ended
		<-s.exited
	}
}

// URL is that of a database on the server.
func (s *Server) URL(database string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", User, Password, s.Address, database)
}

// Via gives one of the server's URLs with the address of a pooler or a proxy.
func (s *Server) Via(address, url string) string { return strings.Replace(url, s.Address, address, 1) }

// NewDatabase makes an empty database, and gives its URL.
func (s *Server) NewDatabase(t testing.TB) string {
	t.Helper()
	name := fmt.Sprint("test", s.databases.Add(1))
	Exec(t, s.URL("postgres"), "CREATE DATABASE "+name)
	return s.URL(name)
}

// Exec runs statements in a database.
func Exec(t testing.TB, url, statements string) {
	t.Helper()
	if err := execute(url, statements); err != nil {
		t.Fatal(err)
	}
}

func execute(url, statements string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statements)
	return errors.Join(err, conn.Close(ctx))
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
