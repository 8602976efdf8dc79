package dialect

import (
	"encoding/json"
	"testing"
)

func TestFit(t *testing.T) {
	wrapper := func(inner, after string) string {
		return `{"type":"object","properties":{"value":` + inner + `},"required":["value"],"additionalProperties":false` + after + `}`
	}
	const mapOfInts = `{"type":"object","additionalProperties":{"type":"integer"}}`
	const tree = `{"type":"array","items":{"$ref":"#/$defs/orchard.root"}}`
	const closed = `"type":"object","properties":{"a":{"type":"array","items":{"$ref":"#/$defs/N"}}},"required":["a"],"additionalProperties":false`
	for _, c := range []struct {
		in, want        string
		strict, wrapped bool
	}{
		{`{"type":"integer"}`, wrapper(`{"type":"integer"}`, ""), true, true},
		{`{"enum":["a"]}`, wrapper(`{"enum":["a"],"type":"string"}`, ""), true, true},
		{`{"type":"string","examples":["0s"],"default":"30m"}`, wrapper(`{"type":"string","description":"Default: \"30m\""}`, ""), true, true},
		{`{}`, wrapper(`{}`, ""), false, true},
		{mapOfInts, mapOfInts, false, false},
		{`{"type":"array","items":` + mapOfInts + `}`, wrapper(`{"type":"array","items":`+mapOfInts+`}`, ""), false, true},
		{`{"type":"array","items":{"$ref":"#"}}`, wrapper(tree, `,"$defs":{"orchard.root":`+tree+`}`), true, true},
		{
			`{"type":"object","properties":{"in":{"type":"object","properties":{"o":{"type":["string","null"]}}}}}`,
			`{"type":"object","properties":{"in":{"type":"object","properties":{"o":{"type":["string","null"]}},"required":["o"],"additionalProperties":false}},"required":["in"],"additionalProperties":false}`,
			true, false,
		},
		{`{"type":"object","properties":{"m":` + mapOfInts + `}}`, `{"type":"object","properties":{"m":` + mapOfInts + `}}`, false, false},
		{`{"$ref":"#/$defs/N","$defs":{"N":{` + closed + `}}}`, `{` + closed + `,"$defs":{"N":{` + closed + `}}}`, true, false},
		{
			`{"type":"object","properties":{"z":{"type":"integer"},"default":{"anyOf":[{"type":"string"},{"type":"null"}]}},"required":["z"]}`,
			`{"type":"object","properties":{"z":{"type":"integer"},"default":{"anyOf":[{"type":"string"},{"type":"null"}]}},"required":["z","default"],"additionalProperties":false}`,
			true, false,
		},
	} {
		got := Fit(json.RawMessage(c.in))
		if string(got.Schema) != c.want || got.Strict != c.strict || got.Wrapped != c.wrapped {
			t.Errorf("%s:\n got %s, strict %t, wrapped %t\nwant %s", c.in, got.Schema, got.Strict, got.Wrapped, c.want)
		}
	}
}

func TestUnwrap(t *testing.T) {
	for reply, want := range map[string]string{
		`{"value": [1, 2]}`: `[1, 2]`,
		`{"value":null}`:    `null`,
		"<think>{\"value\":1} {</think>```json\n{\"value\":\"</think>\"}\n```": `"</think>"`,
		`As {asked} [1]: {"value":3}`:                                          `3`,
	} {
		if got := Unwrap(reply); got != want {
			t.Errorf("%s: got %s, want %s", reply, got, want)
		}
	}
	for _, reply := range []string{"", "7", `[{"value":1}]`, `[{"value":1},`, `{"value":1,"unit":"kg"}`} {
		if got := Unwrap(reply); got != reply {
			t.Errorf("%s: got %s, want it unchanged", reply, got)
		}
	}
}
