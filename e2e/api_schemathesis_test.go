//go:build unix

package e2e

import (
	"net/http"
	"testing"
)

// Every check is on but positive_data_acceptance: a request can fit its schema and not fit the agent, which is a 422.
func TestSchemathesisFindsNoFault(t *testing.T) {
	t.Parallel()
	schemathesis := need(t, "schemathesis", "put on the PATH a Python that has e2e/testdata/python/requirements.txt")
	p := newProject(t, files{
		"main.orch":   greeter,
		"random.toml": "",
		// Names that exist lead past 404, to the answers whose schemas matter most.
		"known.toml": "[parameters]\n\"path.agent\" = \"Greeter\"\n\"path.id\" = \"known\"\n",
	})
	server, _ := p.serveAPI()
	c := server.as("fuzzer", "admin", "acme")
	c.post("/v1/agents/Greeter/runs?wait=1m", `{"id": "known", "message": "you"}`).want(http.StatusCreated, "Hello, you!")
	for settings, phases := range map[string]string{"random.toml": "fuzzing", "known.toml": "coverage,fuzzing"} {
		command := p.with("SCHEMATHESIS_TELEMETRY=false").command(schemathesis, "--config-file", settings, "run", server.url+"/v1/openapi.json",
			"--header", "Authorization: Bearer "+c.token, "--checks", "all", "--exclude-checks", "positive_data_acceptance", "--phases", phases,
			"--seed", "1", "--max-examples", "10", "--generation-database", "none", "--suppress-health-check", "all", "--no-shrink", "--no-color")
		if got := p.launch(command).wait(); got.code != 0 {
			t.Errorf("with %s:\n%s%s", settings, got.stdout, got.stderr)
		} else {
			t.Log(got.stdout)
		}
	}
}
