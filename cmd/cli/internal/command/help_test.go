package command

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// allCommands gives the commands that the help lists, with the two that cobra adds.
func allCommands() []*cobra.Command {
	root := new(app).rootCommand()
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	return root.Commands()
}

func TestEveryCommandIsInAGroup(t *testing.T) {
	for _, command := range allCommands() {
		if !command.Parent().ContainsGroup(command.GroupID) {
			t.Errorf("%s is in no group of the help", command.Name())
		}
	}
}

func TestTheHelpListsCommandsByJobWithin80Columns(t *testing.T) {
	inFolder(t, nil)
	_, help, _ := orch(t, "--help")
	commands, _, _ := strings.Cut(help, "\nFlags:")
	if !strings.Contains(commands, "\nTalk to a run:\n  answer ") {
		t.Errorf("the help has no groups:\n%s", help)
	}
	for line := range strings.SplitSeq(commands, "\n") {
		if len(line) > 80 {
			t.Errorf("this line is too long: %s", line)
		}
	}
}

func TestTheManualListsEveryCommand(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, command := range allCommands() {
		if !strings.Contains(string(page), "`"+command.Name()+"`") {
			t.Errorf("docs/cli.md does not list %s", command.Name())
		}
	}
}
