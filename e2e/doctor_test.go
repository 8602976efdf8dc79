//go:build unix

package e2e

import (
	"slices"
	"strings"
	"testing"
)

type check struct {
	Name, Status, Detail string
	Fix                  []string
}

type diagnosis struct {
	result
	checks []check
}

func (p *project) doctor(code int, args ...string) diagnosis {
	p.t.Helper()
	got := p.orch(append([]string{"doctor", "--json"}, args...)...).wantCode(code)
	return diagnosis{got, decode[struct{ Checks []check }](got).Checks}
}

func (d diagnosis) find(name string) check {
	d.t.Helper()
	at := slices.IndexFunc(d.checks, func(c check) bool { return c.Name == name })
	if at < 0 {
		d.t.Fatalf("want the check %q from %s", name, d.result)
	}
	return d.checks[at]
}

func (d diagnosis) want(name, status string, parts ...string) diagnosis {
	d.t.Helper()
	got := d.find(name)
	if got.Status != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(got.Detail, part) }) {
		d.t.Fatalf("want %s with %q, got %+v", status, parts, got)
	}
	return d
}

func TestDoctorFindsWhatIsMissing(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"broken.orch": "agent {", "plain": "", "main.orch": `agent Needy {
    model { provider: openai, name: "gpt-5-mini" }
    on message(text: str) -> str { return gen "{text} {env.TOKEN}" }
}
`, "tools.orch": `agent Tools {
    model { provider: mock, name: "echo" }
    policy { allow_mcp: true }
    use browser
    use mcp("./absent-server") as notes
    on message(text: str) -> str { return text }
}
`})
	p.doctor(0).want("data folder", "ok").want("store", "ok").want("temporal", "ok", "embedded")
	p.doctor(1, "broken.orch").want("program", "fault", "broken.orch:1:")
	p.doctor(1, "main.orch").want("model keys", "fault", "OPENAI_API_KEY")

	const key = "sk-never-shown"
	keyed := p.with("OPENAI_API_KEY=" + key)
	keyed.doctor(0, "main.orch").want("provider keys", "ok", "set: OPENAI_API_KEY;").want("env.TOKEN", "warning")
	if got := keyed.orch("doctor", "main.orch").wantCode(0); strings.Contains(got.stdout+got.stderr, key) || !strings.Contains(got.stdout, "✓ model keys") {
		t.Errorf("want a report without the key from %s", got)
	}

	browserless := p.with("ORCH_CHROME=" + p.path("absent"))
	browserless.doctor(0).want("chromium", "warning")
	browserless.doctor(1, "tools.orch").want("browser pack", "fault").want("mcp notes", "fault", "line 5")
	p.doctor(1, "--home", "plain/data").want("data folder", "fault", "a file is in the way")
	p.doctor(1, "--address", freeAddress(t)).want("temporal", "fault", "cannot reach")
	p.wantNoHome()

	p.orch("run", repositoryPath(t, "examples/hello.orch"), "-t", "hi").wantCode(0)
	p.doctor(0).want("store", "ok").want("search attributes", "ok").want("workers", "warning")
}

func TestRunsWorkWithoutOurSearchAttributes(t *testing.T) {
	t.Parallel()
	p := withDevServer(t, newProject(t, files{"desk.orch": refundDesk, "desk.yaml": refundScript}))
	p.doctor(1, "--namespace", "absent").want("namespace", "fault", "does not exist")
	p.doctor(0).want("workers", "warning")

	p.start("worker", "--agents", ".")
	running := execute(t, p, "Desk", `"Please refund order 17"`, "-w", "refund")
	var open []openRequest
	running.until("a request for approval", func() bool { open = p.openRequests(); return len(open) > 0 })
	p.orch("approve", "refund", open[0].ID).wantCode(0)
	wantResult(running.wait(), `"Order 17 is refunded."`)

	fix := p.doctor(0).want("workers", "ok").want("search attributes", "warning", "Runs work").find("search attributes").Fix
	p.launch(p.command("sh", "-ec", strings.Join(fix, "\n"))).wait().wantCode(0)
	eventually(t, "the attributes", func() bool { return p.doctor(0).find("search attributes").Status == "ok" })
}
