package e2e

import "testing"

func TestChatListsAndCallsSkills(t *testing.T) {
	t.Parallel()
	p := newProject(t, files{"main.orch": mockAgent(`@description("Tip someone.")
skill tip(who: str, amount: money) -> str { "{who} gets {amount * 2}" }`, `"heard {text}"`)})
	chat := p.with("TERM=xterm").inTerminal("run", "main.orch")
	for _, step := range [][2]string{
		{"", "> "}, {"/\r", "Tip someone."}, {"/t\twho='a b' amount=$1.50\r", "a b gets $3.00"},
		{"/nothing\r", `no skill "nothing"`}, {"//etc\r", "heard /etc"}, {"\x1b[A!\r", "heard /etc!"},
	} {
		chat.press(step[0])
		chat.shows(step[1])
		eventually(t, "the prompt", chat.prompts)
	}
	chat.press("\x03")
	chat.wait().wantCode(130)
	p.pipe("/tip\n", "run", "main.orch").wantCode(0).wantStdout("heard /tip\n")
}

func (t *terminal) prompts() bool {
	screen := t.screen.String()
	return len(screen) >= 2 && screen[len(screen)-2:] == "> "
}
