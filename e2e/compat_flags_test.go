//go:build unix

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// flagHelp is what a command's help says of one flag.
type flagHelp struct {
	shorthand, preset string
	takesValue        bool
}

// commandHelp is what a command's help lists.
type commandHelp struct {
	subcommands []string
	flags       map[string]flagHelp
}

var (
	subcommandLine = regexp.MustCompile(`(?m)^  ([a-z]+) +[A-Z][a-z]`)
	flagLine       = regexp.MustCompile(`(?m)^  (?:-(\w), |    )--([\w-]+)( \S+)?  +(.*)$`)
	// Cobra writes "(default 5s)", and a setting's own text "(ORCH_HOME, default .orchard)".
	flagPreset = regexp.MustCompile(`\(((?:\w+, )?default .*|[A-Z_]+)\)$`)
)

func helpOf(p *project, command []string) commandHelp {
	p.t.Helper()
	text := p.orch(append(slices.Clone(command), "--help")...).wantCode(0).stdout
	help := commandHelp{flags: map[string]flagHelp{}}
	for _, parts := range subcommandLine.FindAllStringSubmatch(text, -1) {
		help.subcommands = append(help.subcommands, parts[1])
	}
	for _, parts := range flagLine.FindAllStringSubmatch(text, -1) {
		shorthand, name, value, usage := parts[1], parts[2], parts[3], parts[4]
		help.flags[name] = flagHelp{shorthand: shorthand, preset: flagPreset.FindString(usage), takesValue: value != ""}
	}
	if len(help.flags) == 0 {
		p.t.Fatalf("found no flags in %s", text)
	}
	return help
}

func TestCommandsAndFlagsAreCompatible(t *testing.T) {
	t.Parallel()
	forEachRelease(t, func(t *testing.T, r *pastRelease) {
		current := newProject(t, nil)
		commands, flags := compareCommand(current.using(r.binary(t)), current, nil)
		if commands == 1 {
			t.Error("found no commands in the help")
		}
		t.Logf("compared %d commands and %d flags", commands, flags)
	})
}

// compareCommand compares a command and all below it, and counts what it has compared.
func compareCommand(old, current *project, command []string) (commands, flags int) {
	before, now := helpOf(old, command), helpOf(current, command)
	title := strings.Join(append([]string{"orch"}, command...), " ")
	for name, want := range before.flags {
		got, found := now.flags[name]
		if want.shorthand == "" {
			got.shorthand = "" // A new shorthand breaks nothing.
		}
		if !found {
			current.t.Errorf("%s has lost --%s", title, name)
		} else if got != want {
			current.t.Errorf("%s --%s was %+v, and is %+v", title, name, want, got)
		}
	}
	commands, flags = 1, len(before.flags)
	for _, name := range before.subcommands {
		if !slices.Contains(now.subcommands, name) {
			current.t.Errorf("%s has lost the command %s", title, name)
			continue
		}
		moreCommands, moreFlags := compareCommand(old, current, append(slices.Clone(command), name))
		commands += moreCommands
		flags += moreFlags
	}
	return commands, flags
}
