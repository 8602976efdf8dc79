package service

import (
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
)

func TestTypedTextIsReadByItsSchema(t *testing.T) {
	const (
		text         = `{"type": "string"}`
		optionalText = `{"anyOf": [{"type": "string"}, {"type": "null"}]}`
	)
	for _, c := range []struct{ schema, typed, want string }{
		{text, `007`, `"007"`},
		{text, `true`, `"true"`},
		{text, `"hi"`, `"\"hi\""`},
		{text, `null`, `"null"`},
		{optionalText, `null`, `null`},
		{optionalText, `17`, `"17"`},
		{`{"type": "integer"}`, `-9007199254740993`, `-9007199254740993`},
		{`{"type": ["string", "number"]}`, `$4.50`, `"$4.50"`},
		{`{"type": ["string", "number"]}`, `4.50`, `4.50`},
		{`{}`, `{"a": 1}`, `{"a":1}`},
		{``, `[1`, `"[1"`},
		{``, ``, `""`},
	} {
		if got := parseSchema(effect.JSON(c.schema)).read(c.typed); string(got) != c.want {
			t.Errorf("%s for the schema %s is %s, want %s", c.typed, c.schema, got, c.want)
		}
	}
}
