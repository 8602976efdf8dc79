package e2e

import (
	"strings"
	"testing"
)

func TestRunStreamsOnATerminal(t *testing.T) {
	t.Parallel()
	p, proceed := streamingProject(t)
	term := p.with("TERM=xterm", "NO_COLOR=1").inTerminal("run", "main.orch", "-t", "go")
	term.shows(`false \u001b[2Jstart`)
	term.shows("model: gen")
	proceed <- struct{}{}
	term.shows("key «LIVE_KEY» and")
	proceed <- struct{}{}
	term.wait().wantCode(0)
	term.shows(liveReply)
	if screen := term.screen.String(); strings.Contains(screen, "\x1b[2m") || strings.Contains(screen, "\x1b[2J") || strings.Contains(screen, "sk-live") {
		t.Errorf("the terminal got %q", screen)
	}
}
