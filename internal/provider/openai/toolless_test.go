package openai

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

func TestAModelWithoutToolCallingUsesTools(t *testing.T) {
	for complaint, status := range map[string]int{
		"library/phi3 does not support tools":                                                    400,
		`"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set`: 400,
		"tools param requires --jinja flag":                                                      500,
		"Unsupported param: tools":                                                               500,
		"No endpoints found that support tool use":                                               404,
	} {
		server := modeltest.New(t, func(req modeltest.Request) modeltest.Reply {
			switch {
			case len(req.Tools) > 0 || req.Schema != nil:
				return modeltest.Error(status, complaint)
			case len(req.Messages) == 2:
				return modeltest.Reply{Text: `[{"name":"a.b","args":{"n":1}},{"name":"a.b"}]`}
			}
			return modeltest.Reply{Text: `{"name":"Ada"}`}
		})
		m, req, shown := connect(t, server.URL), hello(), ""
		req.Tools, req.OnText = []effect.ToolDef{{Name: "a.b", Description: "adds", Schema: json.RawMessage(`{"type":"object"}`)}}, func(d string) { shown += d }
		req.Schema = json.RawMessage(`{"type":"object"}`)
		reply := adapt(t, m, &req)
		if len(reply.Calls) != 2 || reply.Calls[0].ID == reply.Calls[1].ID || reply.Text+shown != "" || len(req.Quirks) != 1 {
			t.Fatalf("%s: got %+v, shown as %q", complaint, reply, shown)
		}
		if reply = complete(t, m, answered(t, req, reply)); reply.Text != `{"name":"Ada"}` || shown != reply.Text {
			t.Errorf("%s: got %+v, shown as %q", complaint, reply, shown)
		}
		last := server.Requests()[2]
		if !strings.Contains(last.System(), `{"name":"a.b","description":"adds","args_schema":{"type":"object"}}`) || len(last.Messages) != 4 ||
			last.Messages[2].Text != `[{"name":"a.b","args":{"n":1}},{"name":"a.b","args":{}}]` || last.Last().Role != "user" || strings.Count(last.Last().Text, "Result of a.b") != 2 {
			t.Errorf("%s: sent %s", complaint, last.Body)
		}
	}
}
