package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// terminal is a process whose three streams are a pseudo-terminal.
type terminal struct {
	*process
	keyboard *os.File
	screen   transcript
}

func (p *project) inTerminal(args ...string) *terminal {
	p.t.Helper()
	outer, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(p.t, err)
	p.t.Cleanup(func() { _ = outer.Close() })
	must(p.t, unix.IoctlSetPointerInt(int(outer.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(outer.Fd()), unix.TIOCGPTN)
	must(p.t, err)
	inner, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(p.t, err)
	defer inner.Close()

	cmd := p.command(binary, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = inner, inner, inner
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	term := &terminal{process: p.launch(cmd), keyboard: outer}
	go func() { _, _ = io.Copy(&term.screen, outer) }() // until the process ends
	return term
}

func (t *terminal) press(keys string) {
	t.t.Helper()
	_, err := t.keyboard.WriteString(keys)
	must(t.t, err)
}

func (t *terminal) shows(text string) {
	t.t.Helper()
	eventually(t.t, text+" on the screen", func() bool { return strings.Contains(t.screen.String(), text) })
}

func TestModelCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{
		"script.yaml": `- text: "\e]0;owned\a\e[2J"`,
		"main.orch": `agent Loud {
    model { provider: mock, name: "script.yaml" }
    on message(text: str) -> str { return gen text }
}
`})
	chat := p.inTerminal("run", "main.orch")
	chat.shows("> ")
	chat.press("hi\n")
	chat.shows(`\u001b]0;owned\u0007\u001b[2J`)
	chat.press("\x04")
	chat.wait().wantCode(0)
	if screen := chat.screen.String(); strings.ContainsAny(screen, "\x1b\a") {
		t.Errorf("the terminal got %q", screen)
	}

	idle := p.inTerminal("run", "main.orch")
	idle.shows("> ")
	idle.press("\x03")
	idle.wait().wantCode(130)
}
