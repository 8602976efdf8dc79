package mcpserver

import (
	"cmp"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/orchard/orchard/internal/core/effect"
)

func TestToolNamesAreAcceptedAndNeverClash(t *testing.T) {
	long := strings.Repeat("a", 64)
	accepted := regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	taken := map[string]bool{getRunTool: true, listRunsTool: true, answerTool: true}
	for _, of := range [][2]string{
		{"a_b", ""}, {"a", "b"}, {"a_b", "c"}, {"a", "b_c"}, {"orch", "get_run"},
		{long, ""}, {long, "x"}, {long, "y"}, {"Café", ""}, {"Cafè", ""}, {"Caf_", ""},
	} {
		name := toolName(of[0], of[1])
		if taken[name] || !accepted.MatchString(name) {
			t.Errorf("%q is named %q", of, name)
		}
		taken[name] = true
	}
}

func TestAFormIsFlatAndGivesBackTheTypedValue(t *testing.T) {
	const (
		record = `{"type":"object","required":["name","tags"],"properties":{"name":{"type":"string"},"tags":{"type":"array"},
			"approve":{"anyOf":[{"type":"boolean"},{"type":"null"}]},"note":{"type":"string","default":"none"}}}`
		optional = `{"anyOf":[{"type":"integer"},{"type":"null"}]}`
	)
	for _, c := range []struct {
		kind, schema string
		content      filled
		want         string // the value, the edits or the complaint
	}{
		{"ask", `{"type":"string"}`, filled{"answer": "17"}, `"17"`},
		{"ask", `{"type":"string"}`, filled{"answer": ""}, `""`},
		{"ask", `{"type":"string"}`, nil, "answer is missing"},
		{"ask", `{"type":"boolean"}`, filled{"answer": false}, "false"},
		{"ask", optional, nil, "null"},
		{"ask", optional, filled{"answer": 1e15}, "1000000000000000"},
		{"ask", optional, filled{"answer": 9007199254740993.0}, "answer is too large for a form to carry exactly"},
		{"ask", `{}`, filled{"answer": "[9007199254740993]"}, "[9007199254740993]"},
		{"ask", `{}`, filled{"answer": "words"}, "answer is not valid JSON; put text in double quotes"},
		{"ask", record, filled{"name": "a", "tags": `["b"]`, "note": ""}, `{"name":"a","tags":["b"]}`},
		{"unsafe", record, filled{"approve": true, "set.name": ""}, ""},
		{"unsafe", record, filled{"approve": true, "set.approve": false}, `{"approve":false}`},
		{"unsafe", record, filled{"set.approve": true}, "say whether you approve"},
		{"shell", "", filled{"approve": "true"}, "say whether you approve"},
		{"shell", "", filled{"approve": true, "set.command": "ls"}, ""},
	} {
		f := formOf(effect.Approval{ID: "a1", Kind: c.kind, Schema: effect.JSON(c.schema)})
		for _, part := range f.fields {
			if !strings.Contains("string integer number boolean", cmp.Or(part.schema.Type, "none")) {
				t.Errorf("%s: the field %s has the type %q", c.schema, part.name, part.schema.Type)
			}
		}
		letter, err := f.letter(c.content)
		got := string(letter.Value + letter.Set)
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s with %v: got %s, want %s", c.schema, c.content, got, c.want)
		}
	}
}

func TestAFormShowsWhatWouldHideText(t *testing.T) {
	got := formOf(effect.Approval{Kind: "shell", Summary: "rm x\r\u202els\n"}).params("r1", "").Message
	if want := "Run r1 asks for your approval:\n\nrm x\\u000d\\u202els\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnArgumentOfTheWrongTypeIsNamed(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"answer": 17}`:  `the argument "answer" must be a string, so put it in double quotes`,
		`{"wait": "30s"}`: `the argument "wait" does not fit its schema`,
		`[]`:              "the arguments must be an object",
	} {
		var into struct {
			Answer *string `json:"answer"`
			Wait   float64 `json:"wait"`
		}
		c := &call{request: &mcp.CallToolRequest{Params: &mcp.CallToolParamsRaw{Arguments: []byte(arguments)}}}
		if err := readArguments(c, &into); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", arguments, err, want)
		}
	}
}

type testSession struct {
	id     string
	closed chan struct{}
}

func (s testSession) ID() string   { return s.id }
func (s testSession) Wait() error  { <-s.closed; return nil }
func (s testSession) Close() error { close(s.closed); return nil }

func TestANewSessionClosesTheLeastUsedOfTheTokenWithTheMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := newSessions(4, 3)
		var all []testSession
		add := func(id string) {
			all = append(all, testSession{id, make(chan struct{})})
			table.add(all[len(all)-1], id[:1])
		}
		add("b1")
		add("a1")
		add("a2")
		add("a3")
		table.use("a1", "a")   // It stays busy.
		table.use("a2", "a")() // It was used after a3.
		add("a4")              // The token is full.
		add("c1")              // The table is full.
		synctest.Wait()

		var closed []string
		for _, session := range all {
			select {
			case <-session.closed:
				closed = append(closed, session.id)
			default:
				close(session.closed)
			}
		}
		synctest.Wait()
		if got := strings.Join(closed, " "); got != "a2 a3" || table.count != 0 || len(table.byToken) != 0 {
			t.Errorf("closed %q, and %d are still counted", got, table.count)
		}
	})
}
