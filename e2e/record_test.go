//go:build unix

package e2e

import (
	"database/sql"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	_ "modernc.org/sqlite" // to write a store as SQL
)

var recordHistories = flag.Bool("record", false, "record the saved histories that are missing")

const savedHistories = "../testdata/histories"

// TestRecordHistories runs each saved case that has no recording. It never changes one that has.
func TestRecordHistories(t *testing.T) {
	if !*recordHistories {
		t.Skip("give -record to add the missing histories")
	}
	for _, c := range []struct {
		name, rollover string
		play           func(take) *process
		code           int
	}{
		{name: "routines", rollover: "1", play: take.approved},
		{name: "asked", rollover: "1", play: take.approved},
		{name: "served", rollover: "1", play: take.approved},
		{name: "faults", rollover: "2000", play: take.run, code: 1},
		{name: "canceled", rollover: "2000", play: take.canceled, code: 1},
		{name: "computing", rollover: "2000", play: take.run},
		{name: "compacted", rollover: "2000", play: take.run},
		{name: "forked", rollover: "2000", play: take.forked},
		{name: "moved", rollover: "2000", play: take.moved},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			source := filepath.Join(savedHistories, c.name)
			target := filepath.Join(source, "recorded")
			if _, err := os.Stat(target); err == nil {
				t.Skip("it is recorded")
			}
			p := newProject(t, nil).with("ORCH_ROLLOVER_EVENTS="+c.rollover, "SAVED_TOKEN=a-value-that-is-never-saved")
			must(t, os.CopyFS(p.dir, os.DirFS(source)))
			worker, server := p.workerAndClient()
			t.Log(c.play(take{p, c.name, worker, server}).wait().wantCode(c.code))

			saved := files{"store.sql": dumpSQLite(t, filepath.Join(p.home, "store.db"))}
			for i, h := range exportChain(t, server, c.name) {
				scrub(t, h)
				if strings.Contains(h.String(), p.dir) {
					t.Fatalf("execution %d names the folder %s", i+1, p.dir)
				}
				saved[fmt.Sprintf("%02d.json", i+1)] = historyJSON(t, h) + "\n"
			}
			(&project{t: t, dir: target}).write(saved)
		})
	}
}

// take is the recording of one run. Each way to play it gives the process that ends with the run.
type take struct {
	*project
	id     string
	worker *process
	server client.Client
}

func (k take) run() *process { return k.start("run", "main.orch", "-t", "go", "--id", k.id) }

func (k take) approved() *process {
	running := k.run()
	signalApproval(running, k.server, k.id)
	return running
}

func (k take) canceled() *process {
	running := k.run()
	awaitApproval(running, k.server, k.id)
	k.orch("cancel", k.id).wantCode(0)
	return running
}

func (k take) forked() *process {
	k.orch("run", "main.orch", "-t", "go", "--id", "original").wantCode(0)
	step := k.stepOf("original", "gen as int").Step
	return k.start("fork", "original", "--at", fmt.Sprint(step), "--result", "7", "--id", k.id)
}

func (k take) moved() *process {
	k.orch("deploy", "main.orch").wantCode(0)
	running := k.start("start", "Moved", "-t", "go", "--id", k.id, "--wait")
	awaitApproval(running, k.server, k.id)
	k.worker.kill()
	k.neighbour(k.t, nil).start("worker").says("worker started")
	signalApproval(running, k.server, k.id)
	return running
}

// scrub removes what names the machine. The workflow reads none of it.
func scrub(t *testing.T, h *historypb.History) {
	delete(h.Events[0].GetWorkflowExecutionStartedEventAttributes().GetMemo().GetFields(), "origin")
	delete(h.Events[len(h.Events)-1].GetWorkflowExecutionContinuedAsNewEventAttributes().GetMemo().GetFields(), "origin")
	must(t, protorange.Range(h.ProtoReflect(), func(path protopath.Values) error {
		message, ok := path.Index(-1).Value.Interface().(protoreflect.Message)
		if !ok {
			return nil
		}
		if identity := message.Descriptor().Fields().ByName("identity"); identity != nil {
			message.Clear(identity)
		}
		if queue, ok := message.Interface().(*taskqueuepb.TaskQueue); ok && queue.GetKind() == enumspb.TASK_QUEUE_KIND_STICKY {
			queue.Name = "sticky"
		}
		return nil
	}))
}

func dumpSQLite(t *testing.T, path string) string {
	db, err := sql.Open("sqlite", path)
	must(t, err)
	defer func() { must(t, db.Close()) }()
	column := func(query string, args ...any) (texts []string) {
		rows, err := db.Query(query, args...)
		must(t, err)
		for rows.Next() {
			var text string
			must(t, rows.Scan(&text))
			texts = append(texts, text)
		}
		must(t, rows.Err())
		return texts
	}
	statements := column(`SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY rowid`)
	for _, table := range column(`SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid`) {
		values := strings.Join(column(`SELECT 'quote(' || name || ')' FROM pragma_table_info($1)`, table), ` || ', ' || `)
		statements = append(statements, column(fmt.Sprintf(`SELECT 'INSERT INTO %s VALUES (' || %s || ')' FROM %[1]s`, table, values))...)
	}
	return strings.Join(statements, ";\n") + ";\n"
}
