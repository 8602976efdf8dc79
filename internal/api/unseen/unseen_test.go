package unseen

import "testing"

func TestHiddenCharactersAreReplaced(t *testing.T) {
	for text, want := range map[string]string{
		"a\tb\r\nc":                    "a\tb\r\nc",
		"a\rb\x1b\x7f":                 "a?b??",
		"pay\u202e\u200b\U000e0041":    "pay???",
		"a\u200db":                     "a?b",
		"\u2764\ufe0f\u200d\U0001f525": "\u2764\ufe0f\u200d\U0001f525",
		"\u0645\u200c\u200c":           "\u0645\u200c?",
	} {
		if got := Replace(text, func(rune) string { return "?" }); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
