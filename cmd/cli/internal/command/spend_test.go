package command

import (
	"strings"
	"testing"
)

func TestBudgetAndSpendRefuseBadInput(t *testing.T) {
	inFolder(t, nil)
	for _, c := range []struct {
		line string
		code int
		says string
	}{
		{"budget", 2, "set, list or remove"},
		{"budget set --max 1 --per day", 2, "either --tenant or --agent"},
		{"budget set --tenant acme --agent Desk --max 1 --per day", 2, "either --tenant or --agent"},
		{"budget set --tenant a:b --max 1 --per day", 2, "a tenant's name"},
		{"budget set --agent= --max 1 --per day", 2, "name is empty"},
		{"budget set --agent desk.orch --max 1 --per day", 2, "an agent's name"},
		{"budget set --tenant acme --per day", 2, "--max"},
		{"budget set --tenant acme --max 1", 2, "--per"},
		{"budget set --tenant acme --max 1 --per week", 2, `not per "week"`},
		{"budget set --tenant acme --max=-$1 --per day", 2, "$0 or more"},
		{"budget set --tenant acme --max .50 --per day", 2, "'$20'"},
		{"budget set --tenant acme --max 99999999999 --per day", 2, "to $1000000.00"},
		{"budget remove --tenant acme --per=", 2, "--per is empty"},
		{"budget remove --tenant acme", 1, "no such budget"},
		{"erase --tenant acme --run=", 2, "--run is empty"},
		{"erase --session s --run r", 2, "not both"},
		{"spend --by run", 2, `not by "run"`},
		{"spend --by=", 2, "at least one"},
		{"spend --by day,day", 2, "twice"},
		{"spend --agent=", 2, "--agent is empty"},
		{"spend --since 2h", 2, "whole days"},
		{"spend --since 2026-03-02 --until 2026-03-01", 2, "before the first"},
	} {
		if code, stdout, stderr := orch(t, c.line); code != c.code || stdout != "" || !strings.Contains(stderr, c.says) {
			t.Errorf("orch %s: exit %d, %q, %q; want exit %d and %q", c.line, code, stdout, stderr, c.code, c.says)
		}
	}
}

func TestNoStoreIsNoBudgetAndNoSpend(t *testing.T) {
	inFolder(t, nil)
	for line, want := range map[string]string{"budget list --json": "[]\n", "spend --since 7d --json": `{"by":["agent"],"rows":[],"total":{"calls":0,`} {
		if code, stdout, stderr := orch(t, line); code != 0 || !strings.HasPrefix(stdout, want) {
			t.Errorf("orch %s: exit %d, %q, %q", line, code, stdout, stderr)
		}
	}
}

func TestSpendWarnsOfANameThatItLacks(t *testing.T) {
	inFolder(t, nil)
	for line, warns := range map[string]bool{"spend": false, "spend --tenant ACME": true, "spend --agent desk --json": true} {
		if code, _, stderr := orch(t, line); code != 0 || strings.Contains(stderr, "nothing under that name") != warns {
			t.Errorf("orch %s: exit %d, %q", line, code, stderr)
		}
	}
}
