//go:build unix

package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/testkit/filetest"
)

const tenantAgent = `agent Shop {
    model { provider: mock }
    state said: list<str> = []

    skill keep(picture: file) -> file { return picture }
    skill look(picture: file) -> str { return gen "What is this?" with { files: [picture] } }
    @expose(false)
    skill wipe() -> str { return "wiped" }

    on message(text: str) -> str {
        said = said + [text]
        return said.join(",")
    }
}`

func TestTenantsOfTheCommandLineNeverMeet(t *testing.T) {
	p := newProject(t, files{"main.orch": tenantAgent})
	p.orch("run", "main.orch", "-t", "one", "--tenant", "acme", "--id", "first").wantReply("one")
	p.orch("run", "main.orch", "-t", "two", "--tenant", "acme", "--id", "second").wantReply("one,two")
	p.orch("run", "main.orch", "-t", "other", "--tenant", "Acme", "--id", "first").wantReply("other")
	p.orch("run", "main.orch", "-t", "own").wantReply("own")

	if got := p.status("second").ID; got != "@acme:second" {
		t.Errorf("the short ID led to %q", got)
	}
	p.orch("status", "first").wantError(1, "@acme:first", "@Acme:first")
	p.runs(4)
	if listed := decode[[]report](p.orch("runs", "--tenant", "Acme", "--json")); len(listed) != 1 || listed[0].ID != "@Acme:first" {
		t.Errorf("Acme's runs are %+v", listed)
	}
	p.orch("memory", "main.orch", "--tenant", "acme").wantPrinted("two")
	p.orch("run", "main.orch", "-t", "x", "--tenant", "").wantError(2, "a tenant's name")
	p.orch("run", "main.orch", "-t", "x", "--tenant", "acme", "--session", "@Acme:default").wantError(2, "@NAME:")
}

func TestTenantsOfTheAPINeverMeet(t *testing.T) {
	p := newProject(t, files{"main.orch": tenantAgent})
	server, _ := p.serveAPI()
	acme, other, operator := server.as("acme", "run", "acme"), server.as("other", "run", "other"), server.as("operator", "run", "")
	finish := func(c apiClient, id, fields string) report {
		t.Helper()
		if started := c.post("/v1/agents/Shop/runs", fmt.Sprintf(`{"id": %q, %s}`, id, fields)); started.status >= http.StatusMultipleChoices {
			t.Fatal(started)
		}
		return decodeReply[report](c.get("/v1/runs/" + id + "?wait=30s").want(http.StatusOK))
	}

	picture := base64.StdEncoding.EncodeToString(filetest.PNG(8, 8, "private"))
	kept := finish(acme, "keep", fmt.Sprintf(`"skill": "keep", "files": [{"name": "a.png", "data": %q}]`, picture))
	look := fmt.Sprintf(`"skill": "look", "args": {"picture": %s}`, kept.Result)
	if own := finish(acme, "look", look); own.Status != "completed" {
		t.Errorf("with its own file: %+v", own)
	}
	if stolen := finish(other, "look", look); !strings.Contains(stolen.Error, "not a file in the store") {
		t.Errorf("with another tenant's file: %+v", stolen)
	}

	want := []string{"keep", "look"}
	for i := range 5 {
		want = append(want, fmt.Sprint("turn-", i))
		finish(acme, want[len(want)-1], `"message": "a", "session": "s"`)
	}
	if got := finish(other, "turn-0", `"message": "b", "session": "s"`); string(got.Result) != `"b"` {
		t.Errorf("a session of the same name gave %+v", got)
	}
	p.runs(len(want) + 2)
	eventually(t, "each run on just one page", func() bool { return slices.Equal(pagedIDs(acme), want) })
	acme.get("/v1/runs?after=nonsense").want(http.StatusUnprocessableEntity, "cursor")

	operator.post("/v1/agents/Shop/runs", `{"message": "c", "session": "@acme:s"}`).want(http.StatusUnprocessableEntity, "tenant")
	other.post("/v1/agents/Shop/runs", `{"message": "c", "tenant": "acme"}`).want(http.StatusForbidden)
	acme.post("/v1/agents/Shop/runs", `{"skill": "wipe"}`).want(http.StatusUnprocessableEntity, "no skill")
	acme.post("/v1/agents/Shop/runs", `{"id": "keep", "message": "c"}`).want(http.StatusConflict)
}

// pagedIDs gives a client's runs, read two at a time, in the order of their IDs.
func pagedIDs(c apiClient) (ids []string) {
	type page struct {
		Runs []report
		Next string
	}
	for after := ""; ; {
		got := decodeReply[page](c.get("/v1/runs?limit=2&after=" + url.QueryEscape(after)).want(http.StatusOK))
		for _, run := range got.Runs {
			ids = append(ids, run.ID)
		}
		if after = got.Next; after == "" {
			slices.Sort(ids)
			return ids
		}
	}
}

func TestTokensAreShownOnce(t *testing.T) {
	p := newProject(t, nil)
	p.orch("token", "list", "--json").wantStdout("[]\n")
	p.orch("token", "create", "shop", "--role", "root").wantError(2, "run, approve or admin")
	p.wantNoHome()

	secret := p.createToken("shop", "approve", "acme")
	p.orch("token", "create", "shop", "--role", "run").wantError(1, "already")
	if listed := p.orch("token", "list").wantPrinted("shop", "approve", "acme"); len(secret) < 30 || strings.Contains(listed.stdout, secret) {
		t.Errorf("the secret is %q, and the list is %s", secret, listed)
	}
	p.orch("token", "revoke", "shop").wantCode(0)
	p.orch("token", "revoke", "shop").wantError(1, "no token")
}
