package command

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

func TestSince(t *testing.T) {
	now := time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("east", 2*60*60))
	for text, want := range map[string]string{
		"90m":                  "2026-03-10T10:30:00+02:00",
		"3d":                   "2026-03-07T12:00:00+02:00",
		"1d12h":                "2026-03-09T00:00:00+02:00",
		"0.5d":                 "2026-03-10T00:00:00+02:00",
		"2026-03-01":           "2026-03-01T00:00:00+02:00",
		"2026-03-01 14:30":     "2026-03-01T14:30:00+02:00",
		"2026-03-01T14:30:00Z": "2026-03-01T14:30:00Z",
		"09:15":                "2026-03-10T09:15:00+02:00",
	} {
		if got, err := parseSince(text, now); err != nil || got.Format(time.RFC3339) != want {
			t.Errorf("%s: got %v (%v), want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"-2h", "3", "d", "1d2", "yesterday", "2026-13-01", "99999999999d"} {
		if got, err := parseSince(text, now); err == nil {
			t.Errorf("%s was read as %v", text, got)
		}
	}
}

func TestBadSelections(t *testing.T) {
	for flag, want := range map[string]string{"--status=done": "running, waiting", "--agent=": "--agent is empty", "--since=soon": "such as 2h"} {
		cmd := &cobra.Command{}
		chosen := bindSelection(cmd)
		if err := cmd.ParseFlags([]string{flag}); err != nil || !chosen.given() {
			t.Fatalf("%s was not taken: %v", flag, err)
		}
		if _, err := chosen.filter(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flag, err, want)
		}
	}
}
