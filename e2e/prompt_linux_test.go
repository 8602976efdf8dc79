package e2e

import (
	"strings"
	"testing"
)

// asks waits for the terminal's question with this number, counted from 1.
func (t *terminal) asks(number int) {
	t.t.Helper()
	t.until("a question", func() bool { return strings.Count(t.screen.String(), "[y/N] ") >= number })
}

func TestPromptAsksOneAtATime(t *testing.T) {
	t.Parallel()
	p := notesProject(t, "", `let all = parallel { a: attempt("ash"), b: attempt("birch"), c: attempt("cedar"), d: attempt("fir") }
        approve("rm\u{1b}[2K\r\nls\u{200b}")
        return all.a`)
	term := p.inTerminal("run", "main.orch", "-t", "go", "--id", "asked")
	term.press("y\ny\ny") // typed ahead
	term.asks(1)
	if screen := term.screen.String(); strings.Contains(screen, "birch") {
		t.Errorf("the screen shows a second request: %s", screen)
	}
	term.press("\n")
	term.asks(2)
	p.orch("deny", "asked", p.openRequests()[0].ID).wantCode(0)
	term.shows("no longer waits")
	term.asks(3)
	term.press("Yes\n")
	term.shows("finished cedar")
	term.asks(4)
	term.press("\x04")
	term.asks(5)
	term.shows(`rm\u001b[2K\u000d` + "\r\n  | " + `ls\u200b`)
	term.press("\x03")
	term.wait().wantCode(130)

	resumed := p.inTerminal("resume")
	resumed.asks(1)
	resumed.press("y\n")
	resumed.wait().wantCode(0)
	resumed.shows("denied by ")
	p.wantNotes("cedar;")
}

func TestPromptSharesTheTerminalWithChat(t *testing.T) {
	t.Parallel()
	p := notesProject(t, "", `return "reply: {attempt(text)}"`)
	chat := p.inTerminal("run", "main.orch")
	chat.shows("> ")
	chat.press("ash\nbirch\n")
	chat.asks(1)
	chat.press("y\n")
	chat.asks(2)
	elsewhere := p.openRequests()[0]
	p.orch("approve", elsewhere.Run, elsewhere.ID).wantCode(0)
	chat.shows("reply: birch")
	chat.press("cedar\n")
	chat.asks(3)
	chat.press("n\n")
	chat.shows("reply: denied")
	chat.press("\x04")
	chat.wait().wantCode(0)
	p.wantNotes("ash;birch;")
}

func TestPromptTakesValuesEditsAndReasons(t *testing.T) {
	t.Parallel()
	p := notesProject(t, "", `let count = ask as int "How many?"
        return "reply: {count}|{note(text)}|{attempt(text)}"`)
	term := p.inTerminal("run", "main.orch", "-t", "oak")
	for i, typed := range []string{"many\n", "3\n"} {
		term.until("the question", func() bool { return strings.Count(term.screen.String(), "(Ctrl-D denies): ") > i })
		term.press(typed)
	}
	for i, typed := range []string{"y wrod=ash\n", "y word='red ash'\n", "n not oak\n"} {
		term.asks(i + 1)
		term.press(typed)
	}
	term.wait().wantCode(0)
	term.shows("reply: 3|red ash|denied by ")
	term.shows("(not oak)")
	p.wantNotes("red ash;")
}
