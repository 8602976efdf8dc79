package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"go.temporal.io/sdk/client"
	"go.yaml.in/yaml/v3"

	"github.com/orchard/orchard/internal/node/embedded"
	"github.com/orchard/orchard/internal/testkit/modeltest"
	"github.com/orchard/orchard/internal/testkit/pgtest"
)

// scriptedTurn is a turn of the example's mock script, whose calls have one level of arguments.
type scriptedTurn struct {
	Text  string
	Calls []struct {
		Name string
		Args map[string]any
	} `yaml:"tool_calls"`
}

// stallOnAsh goes after a command. On the worker ash it never ends, though the command has done its work.
const stallOnAsh = `; code=$?; case $PWD in */ash/*) touch "$TMPDIR/stalled"; sleep 300;; esac; exit $code`

// mendingModel plays the script. The message "turn N" waits at the gate
// before that turn, and "command N" stalls in that turn's command.
func mendingModel(t *testing.T, script []scriptedTurn, g *gate, failed *atomic.Value) *modeltest.Server {
	return modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		turn, message := 0, ""
		for _, m := range r.Messages {
			switch {
			case m.Role == "assistant":
				turn++
			case m.Role == "user":
				message += m.Text
			case m.Role == "tool" && strings.Contains(strings.ToLower(m.Text), "error"):
				failed.Store(m.Text)
			}
		}
		if strings.Contains(message, fmt.Sprint("turn ", turn)) {
			g.hold(r)
		}
		reply := modeltest.Reply{Text: script[turn].Text}
		for _, call := range script[turn].Calls {
			args := maps.Clone(call.Args)
			if strings.Contains(message, fmt.Sprint("command ", turn)) {
				args["command"] = fmt.Sprint(args["command"], stallOnAsh)
			}
			encoded, _ := json.Marshal(args) // they are strings, numbers and booleans
			reply.Calls = append(reply.Calls, modeltest.Call{Name: call.Name, Args: string(encoded)})
		}
		return reply
	})
}

// Each run waits at a place of its own on the worker ash, which is then killed and loses its disk.
func TestExampleMenderLeavesTheSameTreeWhereverItsWorkerDies(t *testing.T) {
	p := examplesProject(t)
	needConfinement(t)
	var script []scriptedTurn
	must(t, yaml.Unmarshal([]byte(p.read("mender.yaml")), &script))
	var failed atomic.Value
	g := newGate()
	program := strings.Replace(p.read("mender.orch"), `model { provider: mock, name: "mender.yaml" }`, modelBlock(mendingModel(t, script, g, &failed)), 1)

	_, server := p.workerAndClient("--task-queue", "orchard-idle") // it only starts the server
	lease, err := embedded.Attach(t.Context(), p.home)
	must(t, err)
	defer lease.Close()
	fleet := p.with("TEMPORAL_ADDRESS="+lease.Address(), "ORCH_STORE="+pgtest.New(t).NewDatabase(t))
	startWorker := func(name string) *process {
		fleet.write(files{name + "/mender.orch": program})
		must(t, os.CopyFS(p.path(name+"/slug"), os.DirFS(p.path("slug"))))
		must(t, os.Mkdir(p.path(name+"/tmp"), 0o700))
		inside := fleet.with("TMPDIR=" + p.path(name+"/tmp")) // where a worker without a data folder keeps its copies
		inside.dir = p.path(name)
		worker := inside.start("worker", "--agents", ".", "--allow-shell")
		worker.says("worker started")
		return worker
	}
	var ids []string
	startRun := func(id string) {
		_, err := server.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{ID: id, TaskQueue: "orchard"}, "Mender", id)
		must(t, err)
		ids = append(ids, id)
	}
	const reply = "slug kept capital letters, and now lowers them. The test says ok."

	ash := startWorker("ash")
	startRun("undisturbed")
	wantOutcome(t, server, "undisturbed", reply)
	commands := 0
	for i, turn := range script {
		startRun(fmt.Sprint("turn ", i))
		if len(turn.Calls) > 0 && turn.Calls[0].Name == "run_command" {
			startRun(fmt.Sprint("command ", i))
			commands++
		}
	}
	g.await(ash, int32(len(script)))
	ash.until("the commands", func() bool {
		stalled, _ := filepath.Glob(p.path("ash/tmp/*/*/tmp/tmp/stalled"))
		return len(stalled) == commands
	})
	if len(processesIn(p.path("ash/tmp"))) < commands {
		t.Fatal("the stalled commands cannot be seen")
	}
	ash.kill()
	eventually(t, "the end of the dead worker's commands", func() bool { return len(processesIn(p.path("ash/tmp"))) == 0 })
	must(t, os.RemoveAll(p.path("ash")))
	g.open()
	startWorker("birch")

	want := fleet.treeOf("undisturbed")
	for _, id := range ids {
		wantOutcome(t, server, id, reply)
		if got := fleet.treeOf(id); got != want {
			t.Errorf("killed at %s, it left\n%s\nand not\n%s", id, fleet.orch("files", id).stdout, fleet.orch("files", "undisturbed").stdout)
		}
	}
	if text := failed.Load(); text != nil {
		t.Errorf("a tool failed: %s", text)
	}
	fleet.orch("files", ids[len(ids)-2], "--out", "mended").wantCode(0)
	p.launch(p.command("git", "-C", "mended", "log", "--format=%s")).wait().wantReply("Lower the case of slugs\nAdd slug")
}

// processesIn gives the processes whose current folder lies in the given one.
func processesIn(folder string) (found []string) {
	links, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, link := range links {
		if current, _ := os.Readlink(link); strings.HasPrefix(current, folder) {
			found = append(found, link)
		}
	}
	return found
}
