//go:build unix

package e2e

import (
	"io"
	"net"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func temporalCLI(t *testing.T) string {
	t.Helper()
	return need(t, "temporal", "install Temporal's CLI, such as conda-forge's temporalio-cli")
}

// withDevServer starts Temporal's own development server, and gives the project set to use it.
func withDevServer(t *testing.T, p *project) *project {
	t.Helper()
	address := freeAddress(t)
	host, port, err := net.SplitHostPort(address)
	must(t, err)
	server := p.launch(p.command(temporalCLI(t), "server", "start-dev", "--headless", "--ip", host, "--port", port,
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false"))
	server.says(":" + port)
	return p.with("TEMPORAL_ADDRESS=" + address)
}

// execute runs a workflow on the shared queue with Temporal's CLI.
func execute(t *testing.T, p *project, workflowType, input string, flags ...string) *process {
	t.Helper()
	args := append([]string{"workflow", "execute", "--type", workflowType, "-t", "orchard", "-i", input}, flags...)
	return p.launch(p.command(temporalCLI(t), args...))
}

func wantResult(got result, text string) {
	got.t.Helper()
	if !regexp.MustCompile(`Result\s+` + regexp.QuoteMeta(text) + `\n`).MatchString(got.wantCode(0).stdout) {
		got.t.Fatalf("want the result %s from %s", text, got)
	}
}

func TestWorkerServesTemporalsCLI(t *testing.T) {
	t.Parallel()
	p, g := counterProject(t)
	p.write(files{"agents/greeter.orch": greeter, "agents/deeper/counter.orch": p.read("main.orch"), "agents/lib.orch": "fn one() -> int { 1 }\n"})
	p = withDevServer(t, p)

	p.launch(p.command(temporalCLI(t), "workflow", "start", "--type", "Greeter", "-t", "orchard", "-i", `"hi"`, "-w", "unserved")).wait().wantCode(0)
	p.orch("cancel", "unserved").wantReply("run unserved is canceled")

	worker := p.start("worker", "--agents", "agents")
	wantResult(execute(t, p, "Greeter", `"hi"`, "-w", "greeting").wait(), `"Hello, hi!"`)
	wantResult(execute(t, p, "Greeter.add", `{"a": 2, "b": 5}`).wait(), "7")
	if got := execute(t, p, "Nobody", `"hi"`).wait(); got.code == 0 || !strings.Contains(got.stdout, "Greeter") {
		t.Errorf("an unknown agent should fail and name those that exist: %s", got)
	}
	p.orch("resume", "greeting").wantReply("Hello, hi!")
	p.orch("run", "agents/greeter.orch", "-t", "remote").wantReply("Hello, remote!")

	slow := execute(t, p, "Counter", `"slow"`)
	g.await(slow, 1)
	worker.signal(syscall.SIGTERM).says("draining")
	g.open()
	worker.wait().wantCode(0)
	p.start("worker")
	wantResult(slow.wait(), `"1 slow"`)
	if sent := g.arrived.Load(); sent != 1 {
		t.Errorf("a drained call was sent %d times", sent)
	}
}

func TestDevServesTheUIAndRedeploys(t *testing.T) {
	t.Parallel()
	const secretive = `agent Secretive {
    model { provider: mock, name: "echo" }
    on message(text: str) -> str { return env.GREETING.reveal() }
}
`
	p := newProject(t, files{"main.orch": greeter, "inner/secretive.orch": secretive, "inner/.env.local": "GREETING=ahoy\n"})
	dev := p.start("dev", "--ui", freeAddress(t))
	dev.says("Temporal server")
	addresses := regexp.MustCompile(`Temporal UI: +(\S+)\nTemporal server: +(\S+)`).FindStringSubmatch(dev.stdout.String())
	if addresses == nil {
		t.Fatalf("dev printed %q", dev.stdout.String())
	}
	response, err := http.Get(addresses[1] + "/api/v1/namespaces/default")
	must(t, err)
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
		t.Errorf("the UI answered %s: %s", response.Status, body)
	}

	p = p.with("TEMPORAL_ADDRESS=" + addresses[2])
	wantResult(execute(t, p, "Secretive", `""`).wait(), `"ahoy"`)
	p.write(files{"main.orch": strings.Replace(greeter, "a + b", "a + c", 1)})
	dev.says("main.orch:3:")
	wantResult(execute(t, p, "Greeter", `"old"`).wait(), `"Hello, old!"`)
	p.write(files{"main.orch": strings.Replace(greeter, "Hello", "Howdy", 1)})
	dev.says("deployed Greeter version 2")
	wantResult(execute(t, p, "Greeter", `"new"`).wait(), `"Howdy, new!"`)
	dev.signal(syscall.SIGINT).wait().wantCode(0)
}
