package e2e

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/orchard/orchard/internal/node/embedded"
)

func TestDiskFillingDuringARunInterruptsIt(t *testing.T) {
	t.Parallel()
	p, g := counterProject(t)
	running := startSlow(p, g, "squeezed")
	server, serving := embedded.PID(p.home)
	if !serving {
		t.Fatal("there is no server")
	}
	for _, pid := range []int{server, running.cmd.Process.Pid} {
		must(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil))
	}
	g.open()
	running.wait().wantError(1, p.home, "orch resume squeezed")
	p.killServer()
	p.orch("resume").wantReply("1 slow")
}
