package command

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/orchard/orchard/cmd/cli/internal/term"
)

const newAgent = `#!orchard 3.0
agent %s {
    // The mock runs offline. For a real model, set OPENAI_API_KEY and write:
    //     model { provider: openai, name: "gpt-5-mini" }
    model { provider: mock, name: "echo" }
    persona { tone: "friendly", instructions: "Keep answers short." }
    policy { max_spend: $0.50 }

    use calculator

    @description("Count the words in a text.")
    tool count_words(text: str) -> int {
        return text.split().length
    }

    on message(text: str) -> str {
        return delegate text
    }
}
`

const newCases = `# Run with: orch test
- name: counts words
  message: How many words are in "to be or not"?
  model:
    - tool_calls: [{name: count_words, args: {text: to be or not}}]
    - text: Four.
  expect:
    calls: [count_words]
    reply: Four.
`

func (a *app) newCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "new NAME",
		Short:   "Write an agent that runs offline, with a test",
		Long:    "Write NAME.orch and NAME.test.yaml. No file is ever overwritten.",
		Example: "  orch new desk\n  orch run desk.orch -t hello",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.scaffold(strings.TrimSuffix(args[0], ".orch")) },
	}
	a.bindJSON(cmd)
	return cmd
}

var nameParts = regexp.MustCompile(`[A-Za-z0-9]+`)

// agentName makes a name that the language allows from that of a file.
func agentName(file string) (name string) {
	for _, part := range nameParts.FindAllString(file, -1) {
		name += strings.ToUpper(part[:1]) + part[1:]
	}
	if name == "" || name[0] <= '9' {
		name = "Agent" + name
	}
	return name
}

func (a *app) scaffold(stem string) error {
	if _, base := filepath.Split(stem); strings.Trim(base, ". ") == "" {
		return usagef("give the agent a name, as in 'orch new desk'")
	}
	contents := [][2]string{{stem + ".orch", fmt.Sprintf(newAgent, agentName(filepath.Base(stem)))}, {stem + casesSuffix, newCases}}
	for _, file := range contents {
		if _, err := os.Lstat(file[0]); err == nil {
			return usagef("%s exists already", file[0])
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(stem), 0o777); err != nil {
		return err
	}
	for _, file := range contents {
		if err := os.WriteFile(file[0], []byte(file[1]), 0o666); err != nil {
			return err
		}
	}
	a.say("Try it:\n    orch run %s -t hello\n    orch test %[1]s", term.ShellWord(contents[0][0]))
	return a.printResult(struct {
		File  string `json:"file"`
		Cases string `json:"cases"`
	}{contents[0][0], contents[1][0]}, contents[0][0])
}
