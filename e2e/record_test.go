//go:build unix

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	taskqueuepb "go.temporal.io/api/taskqueue/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/orchard/orchard/internal/testkit/sqldump"
)

const savedHistories = "../testdata/histories"

// serverRow ends with a server's name, which is only for people, and has the path of its data folder.
var serverRow = regexp.MustCompile(`(INSERT INTO servers VALUES \('[^']*'), X'\w*'\);`)

// TestRecordHistories runs each saved case that a new release has not recorded. It never changes a recording.
func TestRecordHistories(t *testing.T) {
	release := os.Getenv("ORCH_RECORD_RELEASE")
	if release == "" {
		t.Skip("set ORCH_RECORD_RELEASE to the number of a new release to freeze it")
	}
	for _, c := range []struct {
		name, rollover string
		id             string // the run's, if it is not the name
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
		{name: "waits", rollover: "1", play: take.answered},
		{name: "talked", rollover: "2000", play: take.talked, code: 1},
		{name: "workspace", rollover: "2000", play: take.withPicture},
		{name: "retried", rollover: "2000", play: take.retried},
		{name: "upgraded", rollover: "2000", play: take.upgraded},
		{name: "budgeted", rollover: "2000", play: take.budgeted, code: 1, id: "@acme:budgeted"},
		{name: "queued", rollover: "2000", play: take.queued},
		{name: "reset", rollover: "2000", play: take.reset},
		{name: "lacking", rollover: "2000", play: take.lacking},
		{name: "clocks", rollover: "1", play: take.run},
		{name: "waking", rollover: "2000", play: take.waking},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			source := filepath.Join(savedHistories, c.name)
			target := filepath.Join(source, "recorded-"+release)
			if _, err := os.Stat(target); err == nil {
				t.Skip("it is recorded")
			}
			p := newProject(t, nil).with("ORCH_ROLLOVER_EVENTS="+c.rollover, "SAVED_TOKEN=a-value-that-is-never-saved")
			must(t, os.CopyFS(p.dir, os.DirFS(source)))
			worker, server := p.workerAndClient()
			id := cmp.Or(c.id, c.name)
			t.Log(c.play(take{p, id, worker, server}).wait().wantCode(c.code))

			dump, err := sqldump.Dump(filepath.Join(p.home, "store.db"))
			must(t, err)
			dump = serverRow.ReplaceAllString(dump, "$1, CAST('the embedded server' AS BLOB));")
			if strings.Contains(dump, p.dir) || strings.Contains(dump, fmt.Sprintf("%X", p.dir)) {
				t.Fatalf("the store names the folder %s", p.dir)
			}
			saved := files{"store.sql": dump}
			for i, h := range exportChain(t, server, id) {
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
