package pattern

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func matchesOf(t *testing.T, source, text string) (all [][]int, steps int, err error) {
	p, err := Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	for s := p.In(text); ; {
		found, err := s.Next()
		if found == nil {
			return all, s.Steps(), err
		}
		all = append(all, found)
	}
}

// TestWhatReplaysRelyOn fails if a new Go matches or reads differently. The old behaviour then needs a rule.
func TestWhatReplaysRelyOn(t *testing.T) {
	if unicode.Version != "15.0.0" {
		t.Errorf(`Unicode is now %s, which changes \pL, (?i) and the like`, unicode.Version)
	}
	for _, c := range []struct {
		source, text string
		want         []int
		steps        int
	}{
		{`a|ab`, "abab", []int{0, 1, 2, 3}, 30},
		{`a*`, "baé", []int{0, 0, 1, 2, 4, 4}, 15},
		{`(?m)^\w|\b\d$`, "ab\nc 1", []int{0, 1, 3, 4, 5, 6}, 126},
		{`(?i)(é)(x)?`, "É", []int{0, 2, 0, 2, -1, -1}, 52},
		{`a*b|a`, strings.Repeat("a", 40), nil, 648},
	} {
		all, steps, err := matchesOf(t, c.source, c.text)
		if got := slices.Concat(all...); c.want != nil && !slices.Equal(got, c.want) || steps != c.steps || err != nil {
			t.Errorf("%s in %q gave %v in %d steps, %v", c.source, c.text, got, steps, err)
		}
	}
}

func TestWorkIsBounded(t *testing.T) {
	// Each match of this pattern reads to the end of the text.
	if _, _, err := matchesOf(t, `a*b{999}c{999}d{999}|a`, strings.Repeat("a", 1000)); err == nil || !strings.Contains(err.Error(), "steps") {
		t.Errorf("got %v", err)
	}
	for _, source := range []string{`(abcdefghijk){1000}`, `((abcdefghijk){100}){10}`, `(abcdefghijk)(?i){1000}`, strings.Repeat("a", MaxWeight+1)} {
		if _, err := Compile(source); err == nil || !strings.Contains(err.Error(), "at most") {
			t.Errorf("%.40s gave %v", source, err)
		}
	}
}

// FuzzSearch holds the search, which counts its work, to Go's own.
func FuzzSearch(f *testing.F) {
	for _, source := range []string{`a*`, `\b`, `^a|b$`, `(?m)^(?P<n>\w)(b)?`, `\Qa)`, `[]a]{2,}`, `(?U)a+`, `a)(b`, ``} {
		f.Add(source, "ab a)\nbaé", "$1${n}$$")
	}
	f.Fuzz(func(t *testing.T, source, text, template string) {
		p, err := Compile(source)
		theirs, theirErr := regexp.Compile(source)
		if err == nil && theirErr != nil || err != nil && theirErr == nil && weigh(source) < 500 {
			t.Fatalf("we say %v, and Go %v", err, theirErr)
		}
		if err != nil || !utf8.ValidString(text) {
			return
		}
		got, _, err := matchesOf(t, source, text)
		if want := theirs.FindAllStringSubmatchIndex(text, -1); err == nil && !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("got %v, want %v", got, want)
		}
		replaced, err := p.In(text).Replace(template)
		if err == nil && !strings.Contains(template, "$") && replaced != theirs.ReplaceAllLiteralString(text, template) {
			t.Fatalf("replaced to %q", replaced)
		}
	})
}
