package text

import "testing"

func TestDecode(t *testing.T) {
	for _, c := range []struct{ data, declared, want string }{
		{"", "", ""},
		{"é€", "", "é€"},
		{"é€", "no-such-charset", "é€"},
		{"\xe9\x80", "ISO-8859-1", "é€"},
		{"\x93\xfa\x96\x7b", "shift_jis", "日本"},
		{"\uFEFFé€", "windows-1252", "é€"},
		{"\xff\xfe\xe9\x00\xac\x20", "utf-8", "é€"},
		{"\xfe\xff\x00\xe9\x20\xac", "", "é€"},
		{"a\xffb", "", "a\uFFFDb"},
		{"\uFEFFa\xff", "", "a\uFFFD"},
		{"\xff\xfea\x00b", "", "a\uFFFD"},
		{"a\x93", "shift_jis", "a\uFFFD"},
	} {
		if got := Decode([]byte(c.data), c.declared); got != c.want {
			t.Errorf("%q declared as %q is %q, want %q", c.data, c.declared, got, c.want)
		}
	}
}

func TestTrimBOM(t *testing.T) {
	for input, want := range map[string]string{"": "", "a": "a", "\uFEFF": "", "\uFEFFa\xff": "a\xff", "a\uFEFF": "a\uFEFF"} {
		if TrimBOM(input) != want || string(TrimBOM([]byte(input))) != want {
			t.Errorf("%q became %q, want %q", input, TrimBOM(input), want)
		}
	}
}
