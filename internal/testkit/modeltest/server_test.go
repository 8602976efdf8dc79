package modeltest

import (
	"net/http"
	"strings"
	"testing"
)

func TestInvalidRequestsNeverReachTheCallback(t *testing.T) {
	const user = `{"role":"user","content":"hi"}`
	call := func(args string) string {
		return `{"role":"assistant","tool_calls":[{"id":"x","function":{"name":"a","arguments":"` + args + `"}}]}`
	}
	const result = `{"role":"tool","tool_call_id":"x","content":""}`
	format := func(schema string) string {
		return `[` + user + `],"response_format":{"json_schema":{"name":"n","strict":true,"schema":` + schema + `}}`
	}
	server := New(t, func(Request) Reply { return Reply{Text: "ok"} })
	for rest, want := range map[string]string{
		`[]`:                                 "must not be empty",
		`[` + call("{}") + `,` + user + `]`:  "no result",
		`[` + user + `,` + result + `]`:      "not a call that waits",
		`[` + call("{") + `,` + result + `]`: "not a JSON object",
		`[{"role":"user"}]`:                  "must be a string",
		`[` + user + `],"tools":[]`:          "from 1 to 128",
		`[` + user + `],"max_tokens":0`:      "at least 1",
		format(`{"type":"array"}`):           "root of the schema",
		format(`{"type":"object"}`):          "additionalProperties",
		`[` + call("{}") + `,` + result + `,` + call("{}") + `,` + result + `]`: "repeated call ID",
	} {
		resp, err := http.Post(server.URL+"/chat/completions", "application/json", strings.NewReader(`{"model":"m","messages":`+rest+`}`))
		if err != nil {
			t.Fatal(err)
		}
		_ = resp.Body.Close()
		reasons := server.Rejected()
		if resp.StatusCode != http.StatusBadRequest || !strings.Contains(reasons[len(reasons)-1], want) {
			t.Errorf("%s: got %d, %q", rest, resp.StatusCode, reasons)
		}
	}
	if got := server.Requests(); len(got) > 0 {
		t.Errorf("the callback saw %s", got[0].Body)
	}
}
