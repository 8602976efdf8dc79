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
		name, rollover   string
		approve, cancels bool
		code             int
	}{
		{name: "routines", rollover: "1", approve: true},
		{name: "asked", rollover: "1", approve: true},
		{name: "served", rollover: "1", approve: true},
		{name: "faults", rollover: "2000", code: 1},
		{name: "canceled", rollover: "2000", cancels: true, code: 1},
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
			_, server := p.workerAndClient()
			running := p.start("run", "main.orch", "-t", "go", "--id", c.name)
			if c.approve {
				signalApproval(running, server, c.name)
			}
			if c.cancels {
				awaitApproval(running, server, c.name)
				p.orch("cancel", c.name).wantCode(0)
			}
			t.Log(running.wait().wantCode(c.code))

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
