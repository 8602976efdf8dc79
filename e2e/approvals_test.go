//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// gatedNotes has a tool that needs approval, and leaves its word in notes.txt.
const gatedNotes = `use files
    @unsafe
    tool note(word: str) -> str {
        append_file(path: "notes.txt", content: "{word};")
        emit "finished {word}"
        return word
    }
    skill attempt(word: str) -> str {
        try { return note(word) } catch e { return e.message }
    }`

func notesProject(t *testing.T, members, body string) *project {
	t.Helper()
	return newProject(t, files{"main.orch": `agent Gated {
    model { provider: mock, name: "echo" }
    ` + gatedNotes + "\n    " + members + `
    on message(text: str) -> str {
        ` + body + `
    }
}
`})
}

func (p *project) wantNotes(want string) {
	p.t.Helper()
	got, err := os.ReadFile(p.path("notes.txt"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) || string(got) != want {
		p.t.Fatalf("the notes are %q (%v), want %q", got, err, want)
	}
}

type openRequest struct{ Run, ID, Kind, Summary string }

func (p *project) openRequests(run ...string) []openRequest {
	p.t.Helper()
	return decode[[]openRequest](p.orch(append([]string{"approvals", "--json"}, run...)...).wantCode(0))
}

// announced waits until a run without a terminal has printed this many requests, and gives those that are open.
func (p *project) announced(running *process, count int) []openRequest {
	p.t.Helper()
	running.until("a request for approval", func() bool { return strings.Count(running.stderr.String(), "orch deny ") >= count })
	return p.openRequests()
}

func (p *project) temporal(t *testing.T, args ...string) result {
	t.Helper()
	return p.launch(p.command(temporalCLI(t), args...)).wait().wantCode(0)
}

func TestParallelApprovalsSurviveCrashesAndRollovers(t *testing.T) {
	t.Parallel()
	p := notesProject(t, "", `let all = parallel { a: attempt("ash"), b: attempt("birch"), c: attempt("cedar") }
        return "{all.a}|{all.b}|{all.c}"`).with("ORCH_ROLLOVER_EVENTS=5")
	running := p.start("run", "main.orch", "-t", "go", "--id", "trio")
	asked := p.announced(running, 3)
	if len(asked) != 3 || asked[0].Run != "trio" || asked[0].Kind != "unsafe" || !strings.Contains(asked[2].Summary, "cedar") {
		t.Fatalf("the requests are %+v", asked)
	}
	ash, birch, cedar := asked[0].ID, asked[1].ID, asked[2].ID
	p.wantNotes("")
	p.orch("approve", "trio", cedar, "--by", "ops").wantReply("request " + cedar + " of run trio is approved")
	running.says("finished cedar")
	eventually(t, "the call's end to be saved", func() bool { return len(p.status("trio").Pending) == 2 })
	running.kill()
	p.killServer()
	if said := running.stderr.String(); strings.Count(said, "orch approve trio "+ash+"\n") != 1 {
		t.Errorf("each request should be printed once: %s", said)
	}

	if left := p.openRequests("trio"); !slices.Equal(left, asked[:2]) {
		t.Fatalf("after the crash the requests are %+v", left)
	}
	p.orch("deny", "trio", cedar).wantReply("request " + cedar + " of run trio was already approved by ops; nothing has changed")
	p.orch("deny", "trio", birch, "--by", "legal").wantCode(0).wantStderr("orch resume trio")
	p.orch("approve", "trio", birch).wantReply("request " + birch + " of run trio was already denied by legal; nothing has changed")
	if left := p.openRequests(); !slices.Equal(left, asked[:1]) {
		t.Fatalf("with an answer that no worker has seen, the requests are %+v", left)
	}
	p.orch("approve", "trio", "a999").wantError(1, `no open request "a999"`)
	p.orch("approve", "nobody", ash).wantError(1, `no run with the ID "nobody"`)

	resumed := p.start("resume")
	p.announced(resumed, 1)
	p.wantNotes("cedar;")
	p.orch("approve", "trio", ash).wantCode(0)
	got := resumed.wait().wantCode(0)
	if !strings.HasPrefix(got.stdout, "ash|denied by legal: ") || strings.Contains(got.stderr, "birch") {
		t.Errorf("got %s", got)
	}
	p.wantNotes("cedar;ash;")
	p.orch("approve", "trio", cedar).wantReply("request " + cedar + " of run trio was already approved by ops; nothing has changed")
}

func TestApprovalsShowsEveryRequestWhole(t *testing.T) {
	t.Parallel()
	const count = 25 // more than the memo holds
	p := notesProject(t, "", fmt.Sprintf(`var numbers = []
        for i in 0..%d { numbers = numbers + [i] }
        numbers.map((i) => attempt("{i} {text}"), concurrency: %[1]d)
        return "done"`, count))
	p.orch("approvals", "--json").wantReply("[]")
	p.wantNoHome()
	long := strings.Repeat("leaf ", 1000) + "end"
	running := p.start("run", "main.orch", "-t", long, "--id", "many")
	asked := p.announced(running, count)
	running.kill()
	if len(asked) != count || !strings.Contains(asked[count-1].Summary, long) {
		t.Fatalf("got %d requests: %.300v", len(asked), asked)
	}
	p.orch("deny", "many", asked[count-1].ID).wantCode(0)
	if shown := p.orch("approvals").wantCode(0).stdout; strings.Count(shown, long) != count-1 {
		t.Errorf("approvals printed %.500s", shown)
	}
}

func TestPipedYesApprovesNothingAndTheRequestTimesOut(t *testing.T) {
	t.Parallel()
	p := notesProject(t, "policy { approval_timeout: 1s }", "return note(text)")
	p.pipe("y\nyes\n", "run", "main.orch", "-t", "oak", "--id", "late").wantError(1, "(denied)", "nobody answered within 1s")
	p.wantNotes("")
	if left := p.openRequests(); len(left) != 0 {
		t.Errorf("the requests are %+v", left)
	}
}

func TestFinishedSiblingIsNotRepeatedAfterAnApproval(t *testing.T) {
	t.Parallel()
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.Last().Role == "tool" {
			return modeltest.Reply{Text: "sent"}
		}
		return modeltest.Reply{Calls: []modeltest.Call{
			{Name: "append_file", Args: `{"path":"notes.txt","content":"send;"}`},
			{Name: "note", Args: `{"word":"denied"}`},
			{Name: "note", Args: `{"word":"approved"}`},
		}}
	})
	p := newProject(t, files{"main.orch": "agent Sender {\n" + modelBlock(server) + "\n" + gatedNotes + `
    on message(text: str) -> str { return delegate text with { tools: [append_file, note] } }
}`})
	running := p.start("run", "main.orch", "-t", "go", "--id", "batch")
	first := p.announced(running, 1)[0]
	running.kill()
	resumed := p.start("resume")
	resumed.says("orch deny batch " + first.ID)
	p.orch("deny", "batch", first.ID).wantCode(0)
	p.orch("approve", "batch", p.announced(resumed, 2)[0].ID).wantCode(0)
	resumed.wait().wantReply("sent")
	p.wantNotes("send;approved;")
	sent := server.Requests()
	if len(sent) != 2 || len(server.Rejected()) != 0 {
		t.Fatalf("%d requests, and these rejected: %v", len(sent), server.Rejected())
	}
	if denial := sent[1].Messages[len(sent[1].Messages)-2]; !strings.Contains(denial.Text, "denied by") {
		t.Errorf("the model was told %+v", denial)
	}
}

func TestApprovalThroughTemporalsCLI(t *testing.T) {
	t.Parallel()
	p := withDevServer(t, notesProject(t, "", "return note(text)"))
	signal := func(run, input string) {
		p.temporal(t, "workflow", "signal", "-w", run, "--name", "approval", "-i", input)
	}
	answer := func(id string, approve bool) string { return fmt.Sprintf(`{"id": %q, "approve": %t}`, id, approve) }

	plain := p.start("run", "main.orch", "-t", "ash", "--id", "unindexed")
	id := p.announced(plain, 1)[0].ID
	for _, malformed := range []string{`"yes"`, `null`, `{"approve": true}`, `{"id": "` + id + `"}`, `{"id": "` + id + `", "approve": "true"}`, answer("a999", true)} {
		signal("unindexed", malformed)
	}
	plain.kill()
	if left := p.openRequests(); len(left) != 1 {
		t.Fatalf("after malformed signals the requests are %+v", left)
	}
	signal("unindexed", answer(id, false))
	signal("unindexed", answer(id, true))
	p.orch("resume").wantError(1, "(denied)")
	p.wantNotes("")

	for _, name := range []string{"OrchardAgent", "OrchardSession", "OrchardWaiting"} {
		p.temporal(t, "operator", "search-attribute", "create", "--name", name, "--type", "Keyword")
	}
	listed := func() bool {
		return strings.Contains(p.temporal(t, "workflow", "list", "-q", "OrchardWaiting = 'approval' AND OrchardAgent = 'Gated'").stdout, "findable")
	}
	indexed := p.start("run", "main.orch", "-t", "oak", "--id", "findable")
	id = p.announced(indexed, 1)[0].ID
	eventually(t, "the search to find the run", listed)
	signal("findable", answer(id, true))
	indexed.wait().wantReply("oak")
	eventually(t, "the search to drop the run", func() bool { return !listed() })
	p.wantNotes("oak;")
}

func TestResetAsksBeforeANeverAgainEffect(t *testing.T) {
	t.Parallel()
	p := withDevServer(t, notesProject(t, "", `append_file(path: "notes.txt", content: "{text};")
        return "written"`))
	worker := p.start("worker", "--agents", ".")
	wantResult(execute(t, p, "Gated", `"oak"`, "-w", "again").wait(), `"written"`)
	p.temporal(t, "workflow", "reset", "-w", "again", "--type", "FirstWorkflowTask", "--reason", "once more")
	var asked []openRequest
	worker.until("a request for approval", func() bool { asked = p.openRequests("again"); return len(asked) > 0 })
	if asked[0].Kind != "repeat" || !strings.Contains(asked[0].Summary, "append_file") {
		t.Errorf("the request is %+v", asked[0])
	}
	p.wantNotes("oak;")
	watcher := p.start("resume", "again")
	p.announced(watcher, 1)
	p.orch("approve", "again", asked[0].ID).wantCode(0)
	watcher.wait().wantReply("written")
	p.wantNotes("oak;oak;")
}
