//go:build unix

package e2e

import (
	"fmt"
	"testing"

	"github.com/orchard/orchard/internal/service"
)

func TestEraseTakesARunWithNoSession(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"fleet/main.orch": noteAgent})
	worker, server := p.workerAndClient("--agents", "fleet")
	worker.says("worker started")
	c := watchCustomers(p, server)
	c.orch("start", "Notes", "--id", "one", "-t", "zqplain", "--wait").wantCode(0)
	c.orch("start", "Notes", "--id", "one", "--tenant", "acme", "-t", "zqtenant", "--wait").wantCode(0)
	c.orch("start", "Notes", "--id", "other", "--tenant", "acme", "-t", "hello", "--wait").wantCode(0)
	c.orch("start", "Notes", "--id", "named", "--session", "s", "-t", "hello", "--wait").wantCode(0)
	c.forkAtLastGen("@acme:one", "--same-queue", "--id", "two")
	before, _ := c.listed("one", "@acme:two")

	c.orch("erase", "--run", "named").wantError(2, `in the session "s"`)
	c.orch("erase", "--run", "other").wantError(1, "no run with the full ID")
	erased := decode[service.Erased](c.orch("erase", "--tenant", "acme", "--run", "one", "--json").wantCode(0))
	if fmt.Sprint(erased.Runs) != "[@acme:one @acme:two]" || len(erased.Sessions) != 1 {
		t.Errorf("erased %+v", erased)
	}
	c.wantNowhere(before, "zqtenant")
	c.orch("audit", "one").wantCode(0)
	c.orch("erase", "--run", "one").wantCode(0)
	c.wantNowhere(before, "zqplain")
	c.orch("audit", "@acme:other").wantCode(0)
	c.orch("audit", "named").wantCode(0)

	worker.kill()
	c.orch("start", "Notes", "--id", "unbegun", "-t", "zqwaiting").wantCode(0)
	c.orch("erase", "--run", "unbegun").wantCode(0)
	c.orch("status", "unbegun").wantError(1, "there is no run")
}

func TestEraseClearsTheEmbeddedServersFiles(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": noteAgent})
	p.orch("run", "main.orch", "--session", "s", "-t", "zqmarker").wantCode(0)
	p.launch(p.command("grep", "-rl", "zqmarker", p.home)).wait().wantCode(0)
	p.orch("erase", "--session", "s").wantCode(0)
	p.launch(p.command("grep", "-rl", "zqmarker", p.home)).wait().wantStdout("")
}

func TestRetryTakesAnIDWithItsTenant(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": `agent Paid {
    model { provider: mock, name: "echo", pricing { input_per_mtok: 1.0, output_per_mtok: 4.0 } }
    on message(text: str) -> str { return gen text }
}`})
	for _, tenant := range []string{"acme", "other"} {
		p.orch("budget", "set", "--tenant", tenant, "--max", "0", "--per", "day").wantCode(0)
		p.orch("run", "main.orch", "--tenant", tenant, "--id", "one", "-t", "hello").wantCode(1)
	}
	p.orch("budget", "remove", "--tenant", "acme").wantCode(0)
	p.orch("retry", "one", "--tenant", "acme").wantCode(0)
	p.orch("retry", "one", "--tenant", "other").wantCode(1).wantStderr("for tenant other")
}
