//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
)

func TestUpgradeKeepsTheRequestAndChangesThePersona(t *testing.T) {
	t.Parallel()
	c := newClerk(t)
	worker, server := c.serveFleet()
	c.with("ORCH_ROLLOVER_EVENTS=25").orch(clerkCall("start", "ship", "oak", "steps=16")...).wantCode(0)
	request := awaitApproval(worker, server, "oak")
	if executions := len(exportChain(t, server, "oak")); executions < 4 {
		t.Fatalf("the run has only %d executions", executions)
	}
	c.orch("upgrade", "oak", "--to", "unpaid.orch").wantError(1, "cannot move", "http.post", "--force")
	plan := c.orch("upgrade", "oak", "--to", "mended.orch", "--dry-run").wantCode(0)
	if !strings.Contains(plan.stdout, "keeps 17 of 17 steps") || !strings.Contains(plan.stdout, "mended.orch:") {
		t.Errorf("the plan is %s", plan)
	}
	c.orch("upgrade", "oak", "--to", "mended.orch").wantReply("run oak has moved")
	if after := awaitApproval(worker, server, "oak"); after != request {
		t.Errorf("the request %s has become %s", request, after)
	}
	c.orch("approve", "oak", request).wantCode(0)
	c.orch("resume", "oak").wantReply("1 pirate")
	c.wantWork(17, "oak")
	c.wantBilledOnce("oak", c.model)
}

func TestDeployPreviewsAndUpgradesOpenRuns(t *testing.T) {
	t.Parallel()
	c := newClerk(t)
	worker, server := c.serveFleet()
	c.orch("start", "Clerk", "--skill", "count", "--session", "counted", "--wait").wantReply("1")
	for _, name := range []string{"ash", "oak"} {
		c.orch(clerkCall("start", "ship", name)...).wantCode(0)
		awaitApproval(worker, server, name)
	}
	c.awaitListed(2, "waiting")
	c.write(files{
		"retyped.orch": "agent Clerk {\n" + echoingModel + "\nstate turns: list<str> = []\non message(text: str) { turns += [text] }\n}\n",
		"picky.orch":   strings.Replace(c.read("mended.orch"), "  pay(name)\n", "  if name == \"oak\" { pay(name) }\n", 1),
	})
	type preview struct {
		Runs  []moved
		State []struct{ Sessions []string }
	}
	retyped := decode[[]preview](c.orch("deploy", "--dry-run", "retyped.orch", "--json").wantCode(0).wantStderr("warning: state turns", `"counted"`))[0]
	wantMoves(t, retyped.Runs, "ash refused, oak refused")
	picky := decode[[]preview](c.orch("deploy", "--dry-run", "picky.orch", "--json").wantCode(0))[0]
	wantMoves(t, picky.Runs, "ash refused, oak possible")
	if len(retyped.State) != 1 || len(picky.State) != 0 {
		t.Errorf("the misfits are %+v and %+v", retyped.State, picky.State)
	}

	deployed := c.orch("deploy", "--upgrade", "picky.orch").wantCode(0)
	if !strings.HasPrefix(deployed.stdout, "deployed Clerk version 2\nrun ash cannot move") {
		t.Errorf("got %s", deployed)
	}
	awaitMove(worker, server, "oak")
	wantMoves(t, decode[[]moved](c.orch("upgrade", "--session", "ash", "--to", "latest", "--json").wantCode(1)), "ash refused")
	for name, reply := range map[string]string{"ash": "1 butler", "oak": "1 pirate"} {
		signalApproval(worker, server, name)
		c.orch("resume", name).wantReply(reply)
	}
	c.wantWork(6, "ash", "oak")
}

func TestMovesNeedOnlyTemporalsClient(t *testing.T) {
	t.Parallel()
	c := newClerk(t)
	worker, server := c.serveFleet()
	start := func(id, workflowType, input, options string) {
		_, err := server.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{
			ID: id, TaskQueue: "orchard", WorkflowIDReusePolicy: enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY,
		}, workflowType, json.RawMessage(input), json.RawMessage(options))
		must(t, err)
	}
	start("ash", "Clerk.order", `{"name": "ash"}`, `{}`)
	start("oak", "Clerk.ship", `{"name": "oak"}`, `{}`)
	awaitApproval(worker, server, "oak")
	if _, err := outcomeOf(t, server, "ash"); err == nil {
		t.Fatal("the order did not fail")
	}
	start("ash", "Clerk.order", `null`, `{"retry": {}}`)
	if _, err := outcomeOf(t, server, "ash"); err == nil || !strings.Contains(err.Error(), "type: refused") {
		t.Fatalf("a retry that must fail again gave %v", err)
	}

	c.orch("deploy", "mended.orch").wantCode(0)
	start("ash", "Clerk.order", `null`, `{"retry": {"to": "latest"}}`)
	wantOutcome(t, server, "ash", "1 paid")
	must(t, server.SignalWorkflow(t.Context(), "oak", "", "upgrade", json.RawMessage(`{"to": "latest", "id": "mine"}`)))
	if outcome := awaitMove(worker, server, "oak"); !outcome.Moved || outcome.ID != "mine" {
		t.Fatalf("the outcome is %+v", outcome)
	}
	signalApproval(worker, server, "oak")
	wantOutcome(t, server, "oak", "1 pirate")
	c.wantWork(5, "ash", "oak")
}

func TestMovesOfAPastReleasesRuns(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, r *pastRelease) {
		c := newClerk(t)
		old := c.using(r.binary(t)).with("ORCH_ROLLOVER_EVENTS=25")
		old.orch(clerkCall("run", "order", "ash", "steps=6")...).wantCode(1)
		waiting := old.start(clerkCall("run", "ship", "oak", "steps=6")...)
		request := old.announced(waiting, 1)[0]
		waiting.kill()
		old.killServer()

		worker, server := c.workerAndClient() // It keeps the server alive, and serves neither run.
		c.orch("retry", "ash", "--to", "mended.orch").wantReply("1 paid")
		pending := c.orch("upgrade", "oak", "--to", "mended.orch", "--json").wantCode(0).wantStderr("orch resume oak")
		wantMoves(t, []moved{decode[moved](pending)}, "oak pending")
		resumed := c.start("resume", "oak")
		if outcome := awaitMove(worker, server, "oak"); !outcome.Moved {
			t.Fatalf("the outcome is %+v", outcome)
		}
		c.orch("approve", "oak", request.ID).wantCode(0)
		resumed.wait().wantReply("1 pirate")
		c.wantWork(13, "ash", "oak")
		for _, id := range []string{"ash", "oak"} {
			c.orch("audit", id).wantCode(0)
		}
	})
}

// killDelays spread a kill over a move, from the moment at which its plan is printed. Any moment must do.
var killDelays = []time.Duration{0, 15 * time.Millisecond, 40 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond}

func TestKilledRetryLeavesOneRun(t *testing.T) {
	t.Parallel()
	c := newClerk(t)
	c.workerAndClient() // It keeps the server alive.
	var names []string
	for round, delay := range killDelays {
		name := fmt.Sprint("round", round)
		names = append(names, name)
		c.orch(clerkCall("run", "order", name)...).wantCode(1)
		retry := c.start("retry", name, "--to", "mended.orch")
		retry.says("keeps")
		time.Sleep(delay)
		retry.kill()
		// This starts the retry if the killed process had not, and is refused if it had.
		t.Logf("killed after %s, and a second retry exits with %d", delay, c.orch("retry", name, "--to", "mended.orch").code)
		c.orch("resume", name).wantReply("1 paid")
		c.orch("run", "main.orch", "--skill", "count", "--session", name).wantReply("2")
	}
	c.wantWork(2*len(names), names...)
}

func TestKilledUpgradeLeavesOneRun(t *testing.T) {
	t.Parallel()
	c := newClerk(t)
	c.workerAndClient() // It keeps the server alive.
	var names []string
	for round, delay := range killDelays {
		name := fmt.Sprint("round", round)
		names = append(names, name)
		running := c.start(clerkCall("run", "ship", name)...)
		request := c.announced(running, 1)[0]
		upgrade := c.start("upgrade", name, "--to", "mended.orch")
		upgrade.says("keeps")
		time.Sleep(delay)
		running.kill()
		upgrade.kill()
		c.orch("approve", name, request.ID).wantCode(0)
		reply := c.orch("resume", name).wantCode(0).stdout
		t.Logf("killed after %s, and the reply is %q", delay, reply)
		hadMoved := strings.Contains(upgrade.stdout.String(), "has moved")
		if reply != "1 pirate\n" && (reply != "1 butler\n" || hadMoved) {
			t.Errorf("the reply is %q after %s", reply, upgrade.result())
		}
		c.orch("audit", name).wantCode(0)
	}
	c.wantWork(3*len(names), names...)
}
