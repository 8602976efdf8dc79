//go:build unix

package e2e

import (
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// awaitRequest waits until a run has a request open, and gives its ID.
func (p *project) awaitRequest(run string) string {
	p.t.Helper()
	var open []openRequest
	eventually(p.t, "a request of "+run, func() bool {
		if listed := p.orch("approvals", run, "--json"); listed.code == 0 {
			open = decode[[]openRequest](listed)
		}
		return len(open) > 0
	})
	return open[0].ID
}

func (r result) wantPrinted(parts ...string) result {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(r.stdout, part) {
			r.t.Fatalf("want %q on standard output of %s", part, r)
		}
	}
	return r
}

func TestLettersAreCheckedAndReported(t *testing.T) {
	t.Parallel()
	p := notesProject(t, "", `let count = ask as int "How many?"
        let early = receive "early"
        let word = note(text)
        let refusal = attempt("elm")
        let late = receive as int "late"
        return "{count}|{early}|{word}|{refusal}|{late}"`).with("ORCH_ROLLOVER_EVENTS=5")
	running := p.start("run", "main.orch", "-t", "oak", "--id", "desk")
	question := p.awaitRequest("desk")
	running.says("orch answer desk " + question + " VALUE")
	p.orch("approvals").wantPrinted("(ask)", "How many?", `"integer"`).wantStderr("orch answer")
	p.orch("answer", "desk", question, "many").wantError(2, "nothing was sent", "int")
	p.orch("approve", "desk", question).wantError(2, "question")
	p.orch("steer", "desk", "hurry").wantError(1, "no delegation")
	p.orch("send", "desk", "late", "soon").wantError(2, "nothing was sent")
	p.orch("send", "desk", "early", `"true"`, "--id", "e1").wantCode(0)
	p.orch("send", "desk", "early", "again", "--id", "e1").wantCode(0).wantPrinted("duplicate")
	p.orch("send", "desk", "stray", "1", "--json").wantCode(0).wantPrinted(`"fate":"kept"`)
	p.orch("status", "desk", "--json").wantPrinted(`"kept":2`)
	p.orch("answer", "desk", question, "-5", "--by", "customer").wantCode(0)
	p.orch("answer", "desk", question, "6").wantCode(1).wantPrinted("already answered with -5 by customer")

	edited := p.awaitRequest("desk")
	p.orch("approve", "desk", edited, "--set", "wrod=ash").wantError(2, "wrod")
	p.orch("approve", "desk", edited, "--set", "word=$40", "--by", "manager").wantCode(0)
	p.orch("approve", "desk", edited, "--set", "word=$50").wantCode(1).wantPrinted("already approved")
	p.orch("deny", "desk", p.awaitRequest("desk"), "--reason", "not elm", "--by", "manager").wantCode(0)
	running.says("orch send desk late VALUE")
	eventually(t, "the list to show the wait", func() bool { return strings.Contains(p.orch("runs", "--status", "waiting").stdout, "desk") })
	p.orch("status", "desk").wantPrinted("waits for event  late")
	running.kill()

	p.orch("send", "desk", "late", "7").wantCode(0).wantPrinted("not yet read")
	p.orch("resume").wantCode(0).wantPrinted(`-5|"true"|$40|denied by manager (not elm)`, "|7\n")
	p.wantNotes("$40;")
	p.orch("status", "desk").wantPrinted("event stray: ")
	p.orch("send", "desk", "late", "8").wantError(1, "has ended")
	p.orch("trace", "desk").wantPrinted("ask "+question, "event late", "proposed", `"oak"`, "[denied] manager: not elm")
	steps := p.orch("trace", "desk", "--json").wantPrinted(`"by":"customer"`, `"proposed":`)
	for _, step := range decode[[]struct{ Kind, Name, Outcome, Text string }](steps) {
		if step.Kind == "event" && (step.Outcome != "ok" || step.Text == "") {
			t.Errorf("the trace has %+v", step)
		}
	}
}

func TestARefusedSignalIsNoAnswer(t *testing.T) {
	t.Parallel()
	p := withDevServer(t, notesProject(t, "", "return note(text)"))
	running := p.start("run", "main.orch", "-t", "oak", "--id", "desk")
	id := p.announced(running, 1)[0].ID
	refused := func(edit string) {
		p.temporal(t, "workflow", "signal", "-w", "desk", "--name", "approval", "-i", `{"id": "`+id+`", "approve": true, `+edit+`}`)
	}
	refused(`"set": {"wrod": "ash"}`)
	running.says("was not used")
	running.kill()
	refused(`"word": "ash"`)
	if open := p.openRequests("desk"); len(open) != 1 {
		t.Fatalf("after refused signals the requests are %+v", open)
	}
	p.orch("approve", "desk", id, "--set", "word=elm").wantCode(0).wantStderr("not yet read")
	p.orch("deny", "desk", id).wantCode(0).wantPrinted("already approved")
	p.orch("resume").wantReply("elm")
	p.orch("status", "desk", "--json").wantPrinted(`"unused":{"count":2`)
}

// waitingDesk has a delegation that leaves a note, waits for the event "go", and then repeats what the user has said.
func waitingDesk(t *testing.T) *project {
	t.Helper()
	server := modeltest.New(t, func(r modeltest.Request) modeltest.Reply {
		if r.Last().Text == "wait" {
			return modeltest.Reply{Calls: []modeltest.Call{{Name: "hold", Args: "{}"}}}
		}
		return modeltest.Reply{Text: "heard " + r.Last().Text}
	})
	return newProject(t, files{"main.orch": "agent Desk {\n" + modelBlock(server) + `
    use files
    tool hold() -> str {
        append_file(path: "notes.txt", content: "held;")
        return receive "go"
    }
    on message(text: str) -> str { return delegate text with { tools: [hold] } }
}`})
}

func TestWhenBusy(t *testing.T) {
	t.Parallel()
	p := waitingDesk(t)
	start := func(text, way string, more ...string) result {
		return p.orch(append([]string{"start", "Desk", "-t", text, "--session", "support", "--when-busy", way}, more...)...)
	}
	p.orch("deploy", "main.orch").wantCode(0)
	p.orch("start", "Desk", "-t", "wait", "--session", "support", "--id", "first").wantReply("first")
	start("no", "reject").wantError(1, "busy", "run first")
	start("wait", "reject", "--id", "first").wantReply("first")

	worker := p.start("worker")
	worker.until("the wait", func() bool { return p.status("first").Status == "waiting" })
	start("sorry", "steer").wantReply("first")
	follower := p.start("run", "main.orch", "-t", "thanks", "--session", "support", "--when-busy", "steer")
	follower.says("run first took the message")
	start("next", "queue", "--id", "second").wantReply("second")
	worker.until("the line", func() bool { return p.status("second").Holder == "first" })
	p.orch("send", "first", "go", "now").wantCode(0)
	follower.wait().wantCode(0).wantPrinted("heard ", "thanks")
	p.orch("trace", "first").wantPrinted("sorry")
	p.orch("watch", "second").wantReply("heard next")
	start("alone", "steer", "--wait").wantReply("heard alone")
}

func TestStopCommitsAndCancelLeavesANote(t *testing.T) {
	t.Parallel()
	p := waitingDesk(t)
	stopped := p.start("run", "main.orch", "-t", "wait", "--id", "stopped", "--session", "kept")
	stopped.says("orch send stopped go")
	p.orch("stop", "stopped").wantCode(0)
	stopped.wait().wantCode(0).wantPrinted("[stopped")
	if by := p.status("stopped").StoppedBy; by != "stop" {
		t.Errorf("it was stopped by %q", by)
	}

	killed := p.start("run", "main.orch", "-t", "wait", "--id", "killed", "--session", "noted")
	killed.until("the wait", func() bool { return strings.Contains(p.orch("status", "killed").stdout, "waits for event") })
	killed.kill()
	for range 2 {
		p.orch("cancel", "killed").wantReply("run killed is canceled")
	}
	if shown := p.orch("status", "killed").stdout; strings.Contains(shown, "waits") {
		t.Errorf("a terminated run is shown as waiting: %s", shown)
	}
	if memory := p.orch("memory", "main.orch", "--session", "noted").stdout; strings.Count(memory, "append_file") != 1 {
		t.Errorf("want one note in %s", memory)
	}
}

func TestStatusNamesTheCapThatStoppedARun(t *testing.T) {
	t.Parallel()
	p := waitingDesk(t)
	p.write(files{"main.orch": strings.NewReplacer("use files", "use files\n    policy { max_steps: 1 }", `receive "go"`, `"held"`).Replace(p.read("main.orch"))})
	p.orch("run", "main.orch", "-t", "wait", "--id", "capped").wantCode(0)
	p.orch("status", "capped").wantPrinted("max_steps of 1 (main.orch:")
}

func TestARunOfAPastReleaseTakesNoEdits(t *testing.T) {
	t.Parallel()
	forRelease1(t, func(t *testing.T, release *pastRelease) {
		p := notesProject(t, "", "return note(text)")
		old := p.using(release.binary(t))
		running := old.start("run", "main.orch", "-t", "oak", "--id", "old")
		id := old.announced(running, 1)[0].ID
		running.kill()
		p.orch("approve", "old", id, "--set", "word=ash").wantError(1, "nothing was sent", "orch upgrade")
		p.orch("stop", "old").wantError(1, "orch upgrade")
		p.orch("approve", "old", id).wantReply("request " + id + " of run old is approved")
		p.orch("deny", "old", id).wantPrinted("already approved")
		p.orch("resume").wantReply("oak")
	})
}
