package term

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestSafe(t *testing.T) {
	for text, want := range map[string]string{
		"plain\ttext\nשלום 👩‍🌾": "plain\ttext\nשלום 👩‍🌾",
		"\x1b]52;c;aGk=\a":      `\u001b]52;c;aGk=\u0007`,
		"paid\rowed\r\n":        `paid\u000dowed` + "\n",
		"\u009b2J\x7f\x00":      `\u009b2J\u007f\u0000`,
		"\x9b2J":                "\ufffd2J",
		"a\u202etxt.exe":        `a\u202etxt.exe`,
	} {
		if got := Safe(text); got != want {
			t.Errorf("Safe(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestLineHasNoBreaks(t *testing.T) {
	if got, want := Line("a\nb\tc\x1b"), `a\nb\tc\u001b`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestGuardedJSONKeepsItsMeaning(t *testing.T) {
	const text = "\x1b[2J\u009b\x7f\r\n\u202e"
	var out strings.Builder
	if err := json.NewEncoder(Guard(&out)).Encode(text); err != nil {
		t.Fatal(err)
	}
	var got string
	if err := json.Unmarshal([]byte(out.String()), &got); err != nil || got != text || strings.ContainsFunc(out.String(), obeyed) {
		t.Errorf("wrote %q, which reads as %q (%v)", out.String(), got, err)
	}
}
