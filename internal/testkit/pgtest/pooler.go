//go:build unix

package pgtest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// Pooler starts PgBouncer in transaction mode before the server, and gives its address.
// Where PgBouncer is missing the test skips or, in CI, fails.
func (s *Server) Pooler(t testing.TB) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer")
	}
	if err != nil {
		missing(t, "PgBouncer is missing: install Debian's pgbouncer, or put it on the PATH")
	}
	address := s.freeAddress()
	_, port, _ := net.SplitHostPort(address)
	_, serverPort, _ := net.SplitHostPort(s.Address)
	// Few sessions, taken in turn, make sure that a client does not keep one.
	settings := fmt.Sprintf(`[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
max_client_conn = 500
`, serverPort, port)
	s.must(os.WriteFile(filepath.Join(s.dir, "pgbouncer.ini"), []byte(settings), 0o644))
	s.must(os.WriteFile(filepath.Join(s.dir, "users"), fmt.Appendf(nil, "%q %q\n", User, Password), 0o644))
	log, err := os.Create(filepath.Join(s.dir, "pgbouncer.log"))
	s.must(err)
	defer func() { _ = log.Close() }()
	cmd := exec.Command(program, "pgbouncer.ini")
	cmd.Dir, cmd.Stderr, cmd.SysProcAttr = s.dir, log, &syscall.SysProcAttr{Credential: s.account}
	s.must(cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
	})
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(25 * time.Millisecond) {
		if err = execute(s.Via(address, s.URL("postgres")), "SELECT 1"); err == nil {
			return address
		}
	}
	said, _ := os.ReadFile(log.Name())
	t.Fatalf("PgBouncer did not start: %v\n%s", err, said)
	return ""
}
