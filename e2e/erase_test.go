//go:build unix

package e2e

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/proto"

	"github.com/orchard/orchard/internal/core/contract"
	"github.com/orchard/orchard/internal/service"
	"github.com/orchard/orchard/internal/testkit/filetest"
)

const keeperAgent = `agent Keeper {
    model { provider: mock, name: "echo" }
    memory {
        conversation { window: 2 }
        semantic { enabled: true, embeddings { provider: ollama, base_url: "EMBEDDER" } }
    }
    knowledge { text: "Refunds take five days." }
    use workspace { from: "template", scope: session }
    state last: str = ""
    state scans: list<file> = []

    skill scan(document: file) { scans = [document] }
    skill asks(text: str) -> str {
        let answer = ask as str "What else?"
        return delegate "{text} {answer}"
    }
    skill fails(text: str) -> str {
        let said = gen text
        approve("go on")
        return said
    }
    on message(text: str) -> str {
        last = text
        remember "kept" = text
        remember "dropped" = "dropped {text}"
        forget "dropped"
        write_file("notes.txt", text)
        let said = delegate text
        let _again = gen "once more"
        return "done"
    }
}`

// customers is a fleet that serves keeperAgent, seen from the store and from Temporal.
type customers struct {
	*project
	server client.Client
	db     *sql.DB
}

func newCustomers(t *testing.T) customers {
	embedder := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		_ = json.NewDecoder(r.Body).Decode(&request)
		_ = json.NewEncoder(w).Encode(map[string][][]float32{"embeddings": slices.Repeat([][]float32{{1, 2}}, len(request.Input))})
	}))
	t.Cleanup(embedder.Close)
	p := newProject(t, files{"fleet/main.orch": strings.Replace(keeperAgent, "EMBEDDER", embedder.URL, 1), "fleet/template/shared.txt": "for everybody"})
	worker, server := p.workerAndClient("--agents", "fleet")
	worker.says("worker started")
	return watchCustomers(p, server)
}

func watchCustomers(p *project, server client.Client) customers {
	db, err := sql.Open("sqlite", filepath.Join(p.home, "store.db")+"?_pragma=busy_timeout(30000)")
	must(p.t, err)
	p.t.Cleanup(func() { _ = db.Close() })
	return customers{p, server, db}
}

func (c customers) count(query string, args ...any) (n int) {
	c.t.Helper()
	must(c.t, c.db.QueryRow(query, args...).Scan(&n))
	return n
}

// tablesWith names the tables in which any column holds some text. The store compresses and encodes nothing.
func (c customers) tablesWith(text string) (tables []string) {
	c.t.Helper()
	var columns string
	must(c.t, c.db.QueryRow(`SELECT group_concat(t.name || '.' || c.name, ' ') FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'`).Scan(&columns))
	for name := range strings.FieldsSeq(columns) {
		table, _, _ := strings.Cut(name, ".")
		if c.count(`SELECT count(*) FROM `+table+` WHERE instr(CAST(`+name+` AS BLOB), ?) > 0`, []byte(text)) > 0 {
			tables = append(tables, table)
		}
	}
	slices.Sort(tables)
	return slices.Compact(tables)
}

// listed gives the executions that Temporal lists, once it has the newest of each of some runs.
func (c customers) listed(ids ...string) (all []*commonpb.WorkflowExecution, entries []byte) {
	c.t.Helper()
	eventually(c.t, "the list of executions", func() bool {
		page, err := c.server.ListWorkflow(c.t.Context(), &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1000})
		must(c.t, err)
		all = nil
		for _, info := range page.GetExecutions() {
			all = append(all, info.GetExecution())
		}
		entries, err = proto.Marshal(page)
		must(c.t, err)
		return !slices.ContainsFunc(ids, func(id string) bool {
			return !bytes.Contains(entries, []byte(c.server.GetWorkflow(c.t.Context(), id, "").GetRunID()))
		})
	})
	return all, entries
}

// historiesWith counts those of some executions whose history Temporal returns with a text in it.
func (c customers) historiesWith(text string, executions []*commonpb.WorkflowExecution) (n int) {
	for _, execution := range executions {
		page, _ := c.server.WorkflowService().GetWorkflowExecutionHistory(c.t.Context(),
			&workflowservice.GetWorkflowExecutionHistoryRequest{Namespace: client.DefaultNamespace, Execution: execution})
		data, err := proto.Marshal(page)
		must(c.t, err)
		if bytes.Contains(data, []byte(text)) {
			n++
		}
	}
	return n
}

func (c customers) wantNowhere(before []*commonpb.WorkflowExecution, texts ...string) {
	c.t.Helper()
	now, entries := c.listed()
	for _, text := range texts {
		tables, histories := c.tablesWith(text), c.historiesWith(text, slices.Concat(before, now))
		if listed := bytes.Contains(entries, []byte(text)); len(tables) > 0 || histories > 0 || listed {
			c.t.Errorf("%.20q is in the tables %v, in %d histories, and in the list: %t", text, tables, histories, listed)
		}
	}
}

// expire deletes a run's history, as Temporal does at the end of its retention.
func (c customers) expire(id string) {
	c.t.Helper()
	c.listed(id)
	_, err := c.server.WorkflowService().DeleteWorkflowExecution(c.t.Context(), &workflowservice.DeleteWorkflowExecutionRequest{
		Namespace: client.DefaultNamespace, WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: id},
	})
	must(c.t, err)
	eventually(c.t, "the deletion of "+id, func() bool {
		all, _ := c.listed()
		return !slices.ContainsFunc(all, func(e *commonpb.WorkflowExecution) bool { return e.GetWorkflowId() == id })
	})
}

func (c customers) forkAtLastGen(id string, more ...string) report {
	c.t.Helper()
	return decode[report](c.orch(append([]string{"fork", id, "--at", fmt.Sprint(c.stepOf(id, "gen").Step), "--json"}, more...)...).wantCode(0))
}

func TestEraseLeavesNothingOfATenant(t *testing.T) {
	t.Parallel()
	const marker = "zqmarker"
	c, large := newCustomers(t), prose(1, 90_000)
	picture := filetest.PNG(40, 40, marker)
	c.write(files{"scan.pdf": string(filetest.PDF(marker)), "scan.png": string(picture)})
	start := func(p *project, tenant, id string, args ...string) {
		p.orch(append([]string{"start", "Keeper", "--tenant", tenant, "--id", id}, args...)...).wantCode(0)
	}
	start(c.project, "other", "large", "--session", "s", "-t", large+" theirs", "--wait")
	othersVectors := c.count(`SELECT count(*) FROM vectors`)
	start(c.project, "acme", "expired", "-t", marker+" long ago", "--wait")
	start(c.project, "acme", "large", "--session", "s", "-t", large+marker, "--wait")
	start(c.with("ORCH_ROLLOVER_EVENTS=20"), "acme", "rolls", "--session", "s", "-t", marker, "--wait")
	start(c.project, "acme", "pdf", "--session", "s", "--skill", "scan", "--file", "scan.pdf", "--wait")
	start(c.project, "acme", "png", "--session", "t", "--skill", "scan", "--file", "scan.png", "--wait")
	fork := c.forkAtLastGen("@acme:rolls", "--same-queue", "--result", `"`+marker+` forked"`)
	if again := c.forkAtLastGen(fork.ID, "--same-queue", "--id", "again"); contract.TenantOf(fork.ID) != "acme" || again.ID != "@acme:again" {
		t.Fatalf("the forks are %s and %s", fork.ID, again.ID)
	}

	start(c.project, "acme", "retried", "--skill", "fails", "text="+marker)
	c.orch("deny", "@acme:retried", c.awaitRequest("@acme:retried"), "--reason", marker).wantCode(0)
	eventually(t, "the failure", func() bool { return c.status("@acme:retried").Status == "failed" })
	retrying := c.start("retry", "@acme:retried")
	retrying.until("the retry", func() bool { all, _ := c.listed(); return countOf(all, "@acme:retried") == 2 })

	// This one is started as Temporal's UI would, with no memo and no prefix.
	_, err := c.server.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: "by-hand", TaskQueue: "orchard"},
		"Keeper.asks", map[string]string{"text": marker}, contract.Options{Session: "@acme:s"})
	must(t, err)
	request := c.awaitRequest("by-hand")
	c.orch("steer", "by-hand", marker+" steered")
	c.orch("answer", "by-hand", request, marker+" answered").wantCode(0)
	must(t, c.server.GetWorkflow(t.Context(), "by-hand", "").Get(t.Context(), nil))
	_, err = c.server.ResetWorkflowExecution(t.Context(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: client.DefaultNamespace, WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: "by-hand"}, WorkflowTaskFinishEventId: 4, RequestId: "once",
	})
	must(t, err)
	c.expire("@acme:expired")

	before, _ := c.listed("by-hand")
	planned := decode[service.Erased](c.orch("erase", "--tenant", "acme", "--dry-run", "--json").wantCode(0))
	if got := fmt.Sprint(c.tablesWith(marker)); got != "[blobs facts messages pieces state]" || countOf(before, "@acme:rolls") < 2 || c.historiesWith(marker, before) < 8 {
		t.Fatalf("after a dry run the marker is in %s, and in %d histories of %v", got, c.historiesWith(marker, before), before)
	}
	c.orch("erase", "--session", "s").wantError(1, "only tenants", "acme, other")
	c.orch("erase", "--tenant", "acme", "--session", "").wantError(2, "--session is empty")
	c.orch("erase").wantError(2, "say what to erase")

	killed := c.start("erase", "--tenant", "acme")
	killed.until("the bars", func() bool { return c.count(`SELECT count(*) FROM bars`) > 0 })
	killed.kill()
	erased := decode[service.Erased](c.orch("erase", "--tenant", "acme", "--json").wantCode(0))
	if len(erased.Runs) != 9 || !slices.Equal(erased.Runs, planned.Runs) || erased.Vectors == 0 || erased.Vectors != planned.Vectors {
		t.Errorf("erased %+v, after planning %+v", erased, planned)
	}
	c.wantNowhere(before, marker, string(picture), "@acme:", "by-hand", "retried")
	if left := c.count(`SELECT count(*) FROM vectors`); left != othersVectors {
		t.Errorf("%d vectors are left, and not the %d of the knowledge and of the other tenant", left, othersVectors)
	}
	// Closing a file drops this process's locks on it, so the store's are read by another.
	c.launch(c.command("grep", "-rl", marker, filepath.Join(c.home, "store.db"), filepath.Join(c.home, "store.db-wal"))).wait().wantStdout("")
	eventually(t, "the worker to remove its copies", func() bool {
		return c.launch(c.command("grep", "-rq", marker, filepath.Join(c.home, "workspaces"))).wait().code == 1
	})
	c.orch("erase", "--tenant", "acme").wantError(1, "has no runs and no sessions")

	c.orch("audit", "@other:large").wantCode(0)
	c.orch("files", "@other:large", "--out", "out").wantCode(0)
	if c.read("out/shared.txt") != "for everybody" || c.read("out/notes.txt") != large+" theirs" {
		t.Error("the other tenant's workspace has changed")
	}
	start(c.project, "acme", "large", "--session", "s", "-t", large, "--wait")
}

func countOf(executions []*commonpb.WorkflowExecution, id string) (n int) {
	for _, execution := range executions {
		if execution.GetWorkflowId() == id {
			n++
		}
	}
	return n
}

const noteAgent = `agent Notes {
    model { provider: mock, name: "echo" }
    state last: str = ""
    on message(text: str) -> str {
        last = text
        let said = delegate text
        return gen said
    }
}`

func TestEraseFindsWhatAPastReleaseLeft(t *testing.T) {
	t.Parallel()
	forRelease1(t, func(t *testing.T, r *pastRelease) {
		const marker = "zqmarker"
		p := newProject(t, files{"main.orch": noteAgent})
		old := customers{project: p.using(r.binary(t))}
		old.orch("run", "main.orch", "--session", "s", "--id", "expired", "-t", marker+" long ago").wantCode(0)
		old.orch("run", "main.orch", "--session", "s", "--id", "one", "-t", marker).wantCode(0)
		old.orch("run", "main.orch", "--session", "t", "--id", "other", "-t", "hello").wantCode(0)
		old.forkAtLastGen("one", "--id", "two")
		old.forkAtLastGen("two", "--id", "three")
		old.forkAtLastGen("other", "--id", "others-fork")
		p.killServer()

		_, server := p.workerAndClient()
		c := watchCustomers(p, server)
		c.expire("expired")
		before, _ := c.listed("three", "others-fork")
		erased := decode[service.Erased](c.orch("erase", "--session", "s", "--json").wantCode(0))
		if fmt.Sprint(erased.Runs) != "[one three two]" || len(erased.Sessions) != 3 || erased.ExpiredRuns != 1 || len(erased.UntracedForks) > 0 {
			t.Errorf("erased %+v", erased)
		}
		c.wantNowhere(before, marker)
		c.orch("audit", "other").wantCode(0)
		c.orch("audit", "others-fork").wantCode(0)
	})
}

func TestEraseSparesAnotherSessionsRunOfTheSameID(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"fleet/main.orch": noteAgent})
	worker, server := p.workerAndClient("--agents", "fleet")
	worker.says("worker started")
	c := watchCustomers(p, server)
	for _, session := range []string{"zqfirst", "zqsecond"} {
		run, err := server.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: "same", TaskQueue: "orchard"}, "Notes", session, contract.Options{Session: session})
		must(t, err)
		must(t, run.Get(t.Context(), nil))
	}
	before, _ := c.listed("same")
	c.orch("erase", "--session", "zqfirst").wantCode(1).wantStderr("also used in the session zqsecond")
	c.orch("audit", "same").wantCode(0)
	c.orch("erase", "--session", "zqsecond").wantCode(0)
	c.wantNowhere(before, "zqfirst", "zqsecond")
}
