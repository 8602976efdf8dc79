package compiler_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/orchard/orchard/compiler"
)

func TestATickThatTheClocksSkipOrRepeatIsWarnedOf(t *testing.T) {
	const newYork = "America/New_York"
	for _, c := range []struct{ cron, zone, want string }{
		{"30 2 * * *", newYork, "02:30 does not occur"},
		{"0 1 * * 7", newYork, "01:00 occurs twice"},
		{"0 2 * * 5-7", newYork, "02:00 does not occur"},
		{"0 2 10 3 *", newYork, "02:00 does not occur"},
		{"@daily", "America/Santiago", "00:00 does not occur"},
		{"15 2 * 10 *", "Australia/Lord_Howe", "02:15 does not occur"},
		{"0 3 * * *", newYork, ""},
		{"30 2 * * 1-6", newYork, ""},
		{"*/5 * * * *", newYork, ""},
		{"30 2 * * *", "Asia/Tokyo", ""},
	} {
		source := fmt.Sprintf("agent A {\nmodel { provider: mock, name: \"echo\" }\non schedule(cron: %q, tz: %q) { emit \"tick\" }\n}", c.cron, c.zone)
		program, said := compiler.Compile("main.orch", compiler.Options{ReadFile: func(string) ([]byte, error) { return []byte(source), nil }})
		if program == nil || (len(said) == 0) != (c.want == "") || !strings.Contains(fmt.Sprint(said), c.want) {
			t.Errorf("%s in %s: %v", c.cron, c.zone, said)
		}
	}
}
