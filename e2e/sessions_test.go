//go:build unix

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/testkit/modeltest"
	"github.com/orchard/orchard/internal/testkit/pgtest"
)

// tallyFleet is workers on a PostgreSQL store, which serve the agent Doer. Its model repeats all that the user has said.
func tallyFleet(t *testing.T, workers int) (p *project, server client.Client, storeURL string) {
	storeURL = pgtest.New(t).NewDatabase(t)
	model := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		var heard []string
		for _, m := range r.Messages {
			if m.Role == "user" {
				heard = append(heard, m.Text)
			}
		}
		return modeltest.Reply{Text: strings.Join(heard, ",")}
	})
	p = newProject(t, files{"main.orch": "agent Doer {\n" + modelBlock(model) + `
    memory { conversation { enabled: true } }
    state turns: int = 0
    skill count() -> int { turns }
    skill tell(word: str) -> str {
        turns += 1
        let before = recall_one("word") ?? "nothing"
        remember "word" = word
        return "{turns} {before} {delegate word}"
    }
    on message(text: str) -> str {
        let seen = turns
        gen text
        turns = seen + 1
        return "{turns}"
    }
}`}).with("ORCH_STORE=" + storeURL)
	_, server = p.workerAndClient("--agents", ".")
	for range workers - 1 {
		p.start("worker").says("worker started")
	}
	return p, server, storeURL
}

func tell(t *testing.T, server client.Client, session, word, want string) {
	t.Helper()
	args := map[string]string{"word": word}
	_, err := server.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: word, TaskQueue: "orchard"}, "Doer.tell", args, contract.Options{Session: session})
	must(t, err)
	wantOutcome(t, server, word, want)
}

func TestFiftyConcurrentTurnsOfOneSession(t *testing.T) {
	t.Parallel()
	const turns = 50
	p, server, _ := tallyFleet(t, 3)
	var got, want []string
	for i := range turns {
		startDoer(t, server, fmt.Sprint("turn-", i), contract.Options{Session: "shared"})
		want = append(want, fmt.Sprint(i+1))
	}
	ctx, cancel := context.WithTimeout(t.Context(), 6*patience) // any turn may be the last to get the session
	defer cancel()
	for i := range turns {
		var reply string
		must(t, server.GetWorkflow(ctx, fmt.Sprint("turn-", i), "").Get(ctx, &reply))
		got = append(got, reply)
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("the turns counted %v", got)
	}
	p.orch("run", "main.orch", "--skill", "count", "--session", "shared").wantReply(fmt.Sprint(turns))
}

func TestSessionsOfAFleetShareNothing(t *testing.T) {
	t.Parallel()
	_, server, _ := tallyFleet(t, 3)
	tell(t, server, "north", "oak", "1 nothing oak")
	tell(t, server, "North", "elm", "1 nothing elm")
	tell(t, server, "", "fir", "1 nothing fir")
	tell(t, server, "", "yew", "1 nothing yew")
	tell(t, server, "north", "ash", "2 oak oak,ash")
	tell(t, server, "North", "box", "2 elm elm,box")
}

func TestGCTakesOnlyWhatGoneRunsLeft(t *testing.T) {
	t.Parallel()
	p, server, storeURL := tallyFleet(t, 1)
	tell(t, server, "", "gone", "1 nothing gone")
	tell(t, server, "", "retained", "1 nothing retained")
	tell(t, server, "named", "oak", "1 nothing oak")
	for _, id := range []string{"gone", "oak"} {
		_, err := server.WorkflowService().DeleteWorkflowExecution(t.Context(),
			&workflowservice.DeleteWorkflowExecutionRequest{Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: id}})
		must(t, err)
		eventually(t, "the deletion", func() bool { _, err := server.DescribeWorkflowExecution(t.Context(), id, ""); return err != nil })
	}
	type garbage struct{ Runs, Sessions, Blobs int }
	collects := func(want garbage, flags ...string) {
		t.Helper()
		if got := decode[garbage](p.orch(append([]string{"gc", "--json"}, flags...)...).wantCode(0)); got != want {
			t.Fatalf("gc %v: got %+v, want %+v", flags, got, want)
		}
	}
	collects(garbage{})
	for _, table := range []string{"blob_uses", "commits", "runs", "members", "scopes"} {
		pgtest.Exec(t, storeURL, "UPDATE "+table+" SET written = written - 25 * 3600 * 1000")
	}

	p.orch("gc", "--address", freeAddress(t)).wantError(1, "nothing was deleted", "cannot reach Temporal")
	stranger := newProject(t, files{"main.orch": greeter})
	stranger.orch("gc", "--store", storeURL).wantError(1, "nothing was deleted", "no server")
	stranger.wantNoHome()
	stranger.orch("run", "main.orch", "-t", "hi").wantCode(0)
	stranger.orch("gc", "--store", storeURL).wantError(1, "nothing was deleted", "another Temporal server")

	collects(garbage{Runs: 2, Sessions: 1, Blobs: 2}, "--dry-run")
	collects(garbage{Runs: 2, Sessions: 1, Blobs: 2})
	collects(garbage{})
	p.orch("audit", "retained").wantCode(0)
	tell(t, server, "named", "ash", "2 oak oak,ash")
}
