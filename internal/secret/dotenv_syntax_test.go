package secret

import (
	"strings"
	"testing"
)

func TestDotenvValuesArriveWhole(t *testing.T) {
	for source, want := range map[string]string{
		`V=wren$42Kite`:                  `wren$42Kite`,
		`V="$2b$10$N9qo${UNSET}$"`:       `$2b$10$N9qo${UNSET}$`,
		"K=1\nV=a$Kite$$":                `a$Kite$$`,
		"H=h\nV=\"${H}/$H \\$H\"":        `h/h $H`,
		"H=h\nV='$H\\n' # note":          `$H\n`,
		"V=a#b # one # two":              `a#b`,
		"V=#fff":                         `#fff`,
		"V= # none":                      ``,
		`V="C:\data\\new \"x\""`:         `C:\data\new "x"`,
		"V='C:\\dir\\'\nW='x'":           `C:\dir\`,
		"V=\"one\r\nW=two\\nthree\"\r\n": "one\nW=two\nthree",
		"export W='1' V='2'":             `2`,
		"V: a=b":                         `a=b`,
		"node-version=22\n[tool]\nset -a\nexport W\n\nDEBUG\n//host/:_token=x\n@a/b:c=d\nV = voilà ": `voilà`,
	} {
		variables, err := parseDotenv(source)
		if got, set := variables["V"]; got != want || !set || err != nil {
			t.Errorf("%q sets %q, %v; want %q", source, got, err, want)
		}
	}
	for _, source := range []string{"\nV=\"a\" b", "\nV='a'b", "V=a\nrest"} {
		_, err := parseDotenv(source)
		wantError(t, err, "line 2")
	}
}

func FuzzDotenv(f *testing.F) {
	f.Add("a$B \\\"#\n")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = parseDotenv(text) // any text may be refused, but none may panic
		written := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "\r", `\r`).Replace(text)
		if variables, err := parseDotenv("B=b\nV=\"" + written + `"`); variables["V"] != text || err != nil {
			t.Errorf("%q came back as %q, %v", text, variables["V"], err)
		}
	})
}
