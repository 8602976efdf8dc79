package toolfit

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/rules"
	"github.com/orchard/orchard/internal/core/typejson"
	"github.com/orchard/orchard/internal/provider"
)

func withProperty(schema string) string { return `{"type":"object","properties":{"a":` + schema + `}}` }

// properties has schemas of one property, and the form in which each is offered to OpenAI and to Gemini.
var properties = []struct{ own, openAI, gemini string }{
	{`{"type":"array"}`, `{"type":"array","items":{}}`, `{"type":"array","items":{"anyOf":` + anything + `}}`},
	{
		`{"type":"string","pattern":"^(?!-)\\w+"}`,
		`{"type":"string","description":"(pattern: ^(?!-)\\w+)"}`, `{"type":"string","description":"(pattern: ^(?!-)\\w+)"}`,
	},
	{
		`{"type":"integer","minimum":0,"exclusiveMinimum":true,"exclusiveMaximum":false}`,
		`{"type":"integer","exclusiveMinimum":0}`, `{"type":"integer","description":"(exclusiveMinimum: 0)"}`,
	},
	{`{"type":"object","properties":[],"required":null}`, `{"type":"object","properties":{}}`, `{"type":"object","properties":{}}`},
	{`{"type":"str","nullable":true,"description":7}`, `{"type":["string","null"]}`, `{"type":"string","nullable":true}`},
	{`{"const":"x"}`, `{"const":"x"}`, `{"type":"string","enum":["x"]}`},
	{`{"type":"integer","enum":[1,2]}`, `{"type":"integer","enum":[1,2]}`, `{"type":"integer","description":"(enum: [1,2])"}`},
	{`{"type":"string","$ref":"other.json#/x"}`, `{"type":"string"}`, `{"type":"string"}`},
	{
		`{"description":"d","oneOf":[{"type":"string"},{"type":"number"}]}`,
		`{"description":"d","oneOf":[{"type":"string"},{"type":"number"}]}`, `{"anyOf":[{"type":"string","description":"d"},{"type":"number"}]}`,
	},
	{
		`{"type":"array","items":[{"type":"string"}],"additionalItems":{"type":"number"}}`,
		`{"type":"array","prefixItems":[{"type":"string"}],"items":{"type":"number"}}`,
		`{"type":"array","items":{"type":"number"},"description":"(prefixItems: [{\"type\":\"string\"}])"}`,
	},
}

func TestProperties(t *testing.T) {
	for _, c := range properties {
		for want, maker := range map[string]Rules{c.openAI: OpenAI, c.gemini: Gemini} {
			if got, _ := Fit(json.RawMessage(withProperty(c.own)), maker); string(got) != withProperty(want) {
				t.Errorf("%s\n got %s\nwant %s", c.own, got, withProperty(want))
			}
		}
	}
}

const tree = `{"$schema":"http://json-schema.org/draft-04/schema#","$ref":"#/definitions/N",` +
	`"definitions":{"N":{"type":"object","additionalProperties":false,"properties":{"next":{"$ref":"#/definitions/N"}}}}}`

func TestRoots(t *testing.T) {
	for _, c := range []struct {
		maker     Rules
		own, want string
	}{
		{OpenAI, ``, `{"type":"object","properties":{}}`},
		{
			OpenAI, `{"anyOf":[{"properties":{"k":{"const":"a"},"x":{}},"required":["x"]},{"properties":{"k":{"const":"b"}},"required":["k"]}]}`,
			`{"properties":{"k":{"anyOf":[{"const":"a"},{"const":"b"}]},"x":{}},"description":"Give the arguments of one of these sets: {x} or {k}.","type":"object"}`,
		},
		{
			Anthropic, `{"allOf":[{"properties":{"x":{}},"required":["x"]},{"properties":{"y":{"required":true}}}]}`,
			`{"properties":{"x":{},"y":{}},"required":["x","y"],"type":"object"}`,
		},
		{
			OpenAI, `{"properties":{"x":{"type":"string"},"y":{"$ref":"#/properties/x"}}}`,
			`{"properties":{"x":{"type":"string"},"y":{"$ref":"#/$defs/x"}},"type":"object","$defs":{"x":{"type":"string"}}}`,
		},
		{Gemini, tree, `{"type":"object","properties":{"next":{"type":"object","properties":{"next":{"type":"object","description":"(another N)"}}}}}`},
	} {
		if got, _ := Fit(json.RawMessage(c.own), c.maker); string(got) != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.own, got, c.want)
		}
	}
}

func TestReferencesToReferencesStaySmall(t *testing.T) {
	var defs []string
	for i := range 40 {
		defs = append(defs, fmt.Sprintf(`"d%d":{"type":"object","properties":{"l":{"$ref":"#/$defs/d%d"},"r":{"$ref":"#/$defs/d%[2]d"}}}`, i, i+1))
	}
	own := `{"$ref":"#/$defs/d0","$defs":{` + strings.Join(defs, ",") + `}}`
	if got, _ := Fit(json.RawMessage(own), Gemini); len(got) > 4*len(own) || strings.Contains(string(got), "$ref") {
		t.Errorf("%d bytes became %d", len(own), len(got))
	}
}

func TestAMendedSchemaStillChecksArguments(t *testing.T) {
	validator, err := typejson.NewValidator(Mend(json.RawMessage(
		`{"properties":{"to":{"pattern":"^(?!-)"},"n":{"type":"integer","minimum":0,"exclusiveMinimum":true}},"required":["to"]}`)))
	if err != nil {
		t.Fatal(err)
	}
	for args, valid := range map[string]bool{`{"to":"a","n":1}`: true, `{"to":"a","n":0}`: false, `{"n":1}`: false} {
		if err := validator.Validate(json.RawMessage(args), rules.Newest); (err == nil) != valid {
			t.Errorf("%s: %v", args, err)
		}
	}
}

func TestPropertyNamesAreMappedBothWays(t *testing.T) {
	const own = `{"$skip":12345678901234567890,"rows":[{"a b":"$skip"}]}`
	safe := fmt.Sprintf(`{%q:12345678901234567890,"rows":[{%q:"$skip"}]}`, safeKey("$skip"), safeKey("a b"))
	req := provider.Request{
		Tools: []effect.ToolDef{{Name: "list", Schema: json.RawMessage(
			`{"properties":{"$skip":{},"rows":{"items":{"properties":{"a b":{}}}}},"required":["$skip"]}`)}},
		Messages: []provider.Message{{Message: effect.Message{Calls: []effect.Call{{Name: "list", Args: own}}}}},
	}
	reply, _ := Complete(t.Context(), req, Anthropic, func(_ context.Context, sent provider.Request) (provider.Reply, *effect.ModelFault) {
		if schema := string(sent.Tools[0].Schema); strings.Contains(schema, `"$skip"`) || sent.Messages[0].Calls[0].Args != safe {
			t.Errorf("sent %s and %+v", schema, sent.Messages)
		}
		return provider.NewReply(effect.ModelReply{Calls: []effect.Call{{Name: "list", Args: safe}}}, provider.Opaque{}), nil
	})
	if reply.Calls[0].Args != own || reply.Message.Calls[0].Args != own || req.Messages[0].Calls[0].Args != own {
		t.Errorf("got %+v", reply)
	}
}

func TestAToolThatIsStillRefusedIsLeftOut(t *testing.T) {
	for _, complaint := range []string{
		"Invalid schema for function 'odd': no.",
		"tools.1.custom.input_schema: JSON schema is invalid.",
		"Invalid 'tools[1].function.description': string too long.",
		"GenerateContentRequest.tools[0].function_declarations[1].parameters: no.",
		"Invalid 'tools': array too long. Expected an array with maximum length 2, but got 3.",
	} {
		req := provider.Request{Tools: []effect.ToolDef{{Name: "fine"}, {Name: "odd"}, {Name: "last"}}}
		var offered, told []string
		for range 3 {
			reply, fault := Complete(t.Context(), req, OpenAI, func(_ context.Context, sent provider.Request) (provider.Reply, *effect.ModelFault) {
				offered = nil
				for _, tool := range sent.Tools {
					offered = append(offered, tool.Name)
				}
				if slices.Contains(offered, "odd") {
					return provider.Reply{}, &effect.ModelFault{Status: 400, Message: complaint}
				}
				return provider.Reply{}, nil
			})
			told = append(told, reply.Warnings...)
			if fault != nil {
				req.Quirks, told = append(req.Quirks, fault.Quirk), append(told, strings.TrimSuffix(fault.Message, complaint))
			}
		}
		if !slices.Equal(offered, []string{"fine", "last"}) || !strings.Contains(fmt.Sprint(told), "odd") {
			t.Errorf("%s: offered %q, and warned %q", complaint, offered, told)
		}
	}
}

func FuzzFit(f *testing.F) {
	f.Add(tree)
	f.Add(`{"$ref":"#","allOf":[{"$ref":"#"}],"properties":{"a":{"$ref":"#"},"b":{"anyOf":[{"$ref":"#/properties/b"},{"type":"null"}]}}}`)
	f.Add(`{"properties":{"a":{"type":["string","integer"],"anyOf":[{"type":"null"}]},"b":false,"c":{"type":"null"}}}`)
	for _, c := range properties {
		f.Add(withProperty(c.own))
	}
	f.Fuzz(func(t *testing.T, own string) {
		for _, maker := range []Rules{OpenAI, Anthropic, Gemini} {
			var root struct{ Type string }
			if got, _ := Fit(json.RawMessage(own), maker); json.Unmarshal(got, &root) != nil || root.Type != "object" {
				t.Errorf("got %s", got)
			}
		}
	})
}
