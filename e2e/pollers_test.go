//go:build unix

package e2e

import (
	"strings"
	"testing"

	sdk "go.temporal.io/sdk/worker"
)

func TestDeployAndDoctorWarnOfAWorkerOfRelease1(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": `agent Echo {
    model { provider: mock, name: "echo" }
    on message(text: str) -> str { return text }
}
`})
	_, server := p.workerAndClient()
	eventually(t, "the worker's poll", func() bool { return p.doctor(0).find("workers").Status == "ok" })
	if got := p.orch("deploy", "main.orch").wantCode(0); got.stderr != "" {
		t.Errorf("want no warning of a current worker from %s", got)
	}

	// A worker of release 1 polls under the SDK's default identity, as this one does.
	old := sdk.New(server, "orchard", sdk.Options{})
	must(t, old.Start())
	defer old.Stop()
	eventually(t, "the old worker's poll", func() bool { return p.doctor(0).find("workers").Status == "warning" })

	const warning = "warning: a worker of release 1 polled the task queue orchard"
	for _, got := range []result{
		p.doctor(0).want("workers", "warning", "2 polled", "1 of release 1").result,
		p.orch("deploy", "main.orch", "--json").wantCode(0),
	} {
		if !strings.Contains(got.stderr, warning) || strings.Contains(got.stdout, warning) {
			t.Errorf("want the warning on standard error alone from %s", got)
		}
	}
	if got := p.orch("deploy", "main.orch", "--task-queue", "other").wantCode(0); got.stderr != "" {
		t.Errorf("want no warning for another queue from %s", got)
	}
}
