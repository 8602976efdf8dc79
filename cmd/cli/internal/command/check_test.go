package command

import (
	"context"
	"strings"
	"testing"

	"github.com/orchard/orchard/packs/skill"
)

func TestStrictCheckFailsOnWarnings(t *testing.T) {
	inFolder(t, map[string]string{"shop.orch": shop, "sum.orch": `fn f(n: int) -> str { "n: " + n }`})
	for _, c := range []struct {
		line           string
		code           int
		stdout, stderr string
	}{
		{"check sum.orch", 0, "is a valid", "warning: cannot apply +"},
		{"check --strict sum.orch", 2, "", "warning: cannot apply +"},
		{"check --strict shop.orch", 0, "is a valid", ""},
		{"check --strict --json sum.orch", 2, `"ok":false`, ""},
	} {
		code, stdout, stderr := orch(t, c.line)
		stdout = strings.ReplaceAll(stdout, `": `, `":`)
		if code != c.code || !strings.Contains(stdout, c.stdout) || !strings.Contains(stderr, c.stderr) || code != 0 && strings.Contains(stdout, "is a valid") {
			t.Errorf("orch %s: code %d\n%s%s", c.line, code, stdout, stderr)
		}
	}
}

type dated struct {
	Year int `json:"year"`
}

type book struct {
	dated
	Title  string `json:"title"`
	Hidden string `json:"-"`
	Pages  int    `json:"pages,string"`
	Sequel *book  `json:"sequel,omitempty"`
	Price  float64
}

func TestCheckKnowsTheResultsOfGoSkills(t *testing.T) {
	find := skill.Func("books", "Lists the books.", func(context.Context, struct{}) ([]book, error) { return nil, nil })
	for use, want := range map[string]string{
		`b.title.upper() + b.pages + b.sequel.title`: "",
		`b.year + b.Price`:                           "",
		`b.titel`:                                    `did you mean "title"?`,
		`b.Hidden`:                                   `unknown field "Hidden"`,
		`b.year.upper()`:                             `unknown method "upper" of int`,
	} {
		inFolder(t, map[string]string{"a.orch": "agent A {\nuse shelf\ntool t() { books().map((b) => " + use + ") }\n}"})
		code, _, stderr := orch(t, "check --strict a.orch", skill.Pack{Name: "shelf", Skills: []skill.Skill{find}})
		if (code == 0) != (want == "") || !strings.Contains(stderr, want) {
			t.Errorf("%s: code %d, want %q in:\n%s", use, code, want, stderr)
		}
	}
}
