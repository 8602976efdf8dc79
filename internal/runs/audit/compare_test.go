package audit

import (
	"strings"
	"testing"
)

func TestCompare(t *testing.T) {
	for _, c := range []struct {
		recorded, replayed string
		how                strictness
		want               string
	}{
		{`{"a": 1, "b": "<"}`, `{"b":"\u003c","a":1}`, exact, ""},
		{`{"a":[{"b":1}]}`, `{"a":[{"b":1,"new":2}]}`, mayGrow, ""},
		{`{"a":[{"b":1}]}`, `{"a":[{"b":1,"new":2}]}`, exact, `x.a[0] is {"b":1}`},
		{`{"a":null}`, `{}`, mayGrow, "x.a is not expected"},
		{`[1]`, `[1,2]`, mayGrow, "x is [1], but should be [1,2]"},
		{`9007199254740993`, `9007199254740992`, mayGrow, "x is 9007199254740993"},
		{`1`, `{"a":1}`, mayGrow, "x is 1"},
		{`{} {}`, `{}`, mayGrow, "x is"},
		{``, `{}`, mayGrow, "x is"},
	} {
		err := compare("x", []byte(c.recorded), []byte(c.replayed), c.how)
		if (err == nil) != (c.want == "") || err != nil && !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s against %s: got %v, want %q", c.recorded, c.replayed, err, c.want)
		}
	}
}
