package casetest

import (
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/value"
)

func FuzzRecordedTextReadsBackTheSame(f *testing.F) {
	for _, seed := range []string{"", "\tx\ny", " a\nb", "a\n\n", "\n", "<<", "null", "1e3", "yes", "a\r\nb", "a\u2028b\n", "\x00", "# a\n- b", "\uFEFFa"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		v := value.Str(s)
		result := value.Map(value.Entry{Key: v.Str(), Value: value.Map(value.Entry{Key: "in", Value: v})})
		_, c, err := Append(nil, Case{Message: new(text(v.Str())), Args: nodeOf(result)})
		if err != nil {
			t.Fatal(err)
		}
		if back, err := valueOf(c.Args); err != nil || back.String() != result.String() || string(*c.Message) != v.Str() {
			t.Errorf("%q came back as %q and %s, %v", s, *c.Message, back, err)
		}
	})
}

func TestACaseIsAddedHoweverTheFileEnds(t *testing.T) {
	for file, before := range map[string]int{"": 0, "# none": 0, "[]\n": 0, "- name: a": 1, "- name: a\n...\n": 1, "  - name: a\n": 1, "- name: a\n---\n- name: b\r\n": 2} {
		addition, _, err := Append([]byte(file), Case{Name: "new"})
		if err != nil {
			t.Fatalf("%q: %v", file, err)
		}
		if cases, err := Parse([]byte(file + string(addition))); err != nil || len(cases) != before+1 || cases[before].Name != "new" {
			t.Errorf("%q gives %+v, %v", file, cases, err)
		}
	}
}

func TestMistakesAreToldInTheFilesOwnTerms(t *testing.T) {
	for file, want := range map[string]string{
		"name: a":                      "line 1: cannot read a map as a list of cases",
		"- model: [{delay: 1s}]":       "field delay is not a key of a model's turn",
		"- tools: {a: {lost: 1}}":      "as a list of stubs",
		"- approvals: [17]":            "write {answer: 17}",
		"- approvals: [{by: support}]": "one of answer, set and deny",
		"- approvals: [{sett: 1}]":     "field sett is not a key of a reply",
		"- send: [{at: model}]":        "field at is not a key of an item of send",
		"- send: [{during: model 0}]":  "is not a point of a run",
	} {
		if _, err := Parse([]byte(file)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", file, err, want)
		}
	}
}
