package anthropic

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/dialect"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

const (
	begun = `{"type":"message_start","message":{"content":[],"usage":{"input_tokens":7,"cache_read_input_tokens":20,"output_tokens":1}}}`
	hi    = `{"type":"text","text":"hi"}`
)

func start(index int, block string) string {
	return fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, block)
}

func delta(index int, kind, field, text string) string {
	return fmt.Sprintf(`{"type":"content_block_delta","index":%d,"delta":{"type":"%s_delta",%q:%q}}`, index, kind, field, text)
}

func stopped(reason string) string {
	return fmt.Sprintf(`{"type":"message_delta","delta":{"stop_reason":%q},"usage":{"output_tokens":9}}`, reason)
}

func failed(kind, message string) string { return modeltest.AnthropicError(0, kind, message).Body }

func whole(body string) modeltest.Reply { return modeltest.Reply{Status: http.StatusOK, Body: body} }

func stream(events ...string) modeltest.Reply {
	var body strings.Builder
	for _, e := range events {
		fields, _ := dialect.Parse([]byte(e))
		fmt.Fprintf(&body, "event: %s\ndata: %s\n\n", fields.Text("type"), e)
	}
	return whole(body.String())
}

func always(t *testing.T, reply modeltest.Reply) *modeltest.Server {
	return modeltest.NewAnthropic(t, func(modeltest.Request) modeltest.Reply { return reply })
}

func connect(t *testing.T, url string) provider.Provider {
	t.Helper()
	m, err := New(provider.Config{Provider: "anthropic", Name: "claude", APIKey: "test-key", BaseURL: url})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func complete(t *testing.T, url string, req provider.Request) provider.Reply {
	t.Helper()
	reply, fault := connect(t, url).Complete(t.Context(), req)
	if fault != nil {
		t.Fatalf("%+v", fault)
	}
	return reply
}

func conversation(messages ...effect.Message) provider.Request {
	req := provider.Request{MaxTokens: 100}
	for _, m := range messages {
		req.Messages = append(req.Messages, provider.Message{Message: m})
	}
	return req
}

func hello() provider.Request { return conversation(effect.Message{Role: effect.User, Text: "hello"}) }

// answered continues a conversation with a reply that has been stored and read back.
func answered(t *testing.T, req provider.Request, reply provider.Reply) provider.Request {
	t.Helper()
	var stored provider.Message
	if data, err := json.Marshal(reply.Message); err != nil || json.Unmarshal(data, &stored) != nil {
		t.Fatalf("cannot store %+v", reply.Message)
	}
	req.Messages = append(req.Messages, stored)
	for _, call := range reply.Calls {
		req.Messages = append(req.Messages, provider.Message{Message: effect.Message{Role: effect.Tool, CallID: call.ID, Text: "done"}})
	}
	return req
}

func lastBody(server *modeltest.Server) string {
	requests := server.Requests()
	return string(requests[len(requests)-1].Body)
}

func TestThinkingGoesBackUnchangedToItsMakerOnly(t *testing.T) {
	thinks := stream(begun,
		start(0, `{"type":"thinking","thinking":"","signature":""}`), delta(0, "signature", "signature", "c2ln+/="),
		start(1, `{"type":"text","text":""}`), delta(1, "text", "text", "Один."),
		start(2, `{"type":"redacted_thinking","data":"c2VhbGVk"}`),
		start(3, `{"type":"tool_use","id":"toolu_1","name":"look","input":{}}`), delta(3, "input_json", "partial_json", ""),
		start(4, `{"type":"thinking","thinking":""}`), delta(4, "thinking", "thinking", " so\n"), delta(4, "signature", "signature", "Mg=="),
		start(5, `{"type":"text","text":"Two."}`),
		start(6, `{"type":"tool_use","id":"toolu_2","name":"look","input":{}}`), delta(6, "input_json", "partial_json", `{"z":1,"a":2}`),
		stopped("tool_use"))
	maker, other := always(t, thinks), always(t, thinks)
	next := answered(t, hello(), complete(t, maker.URL, hello()))
	want := `[{"type":"thinking","thinking":"","signature":"c2ln+/="},{"type":"text","text":"Один."},{"type":"redacted_thinking","data":"c2VhbGVk"},` +
		`{"type":"tool_use","id":"toolu_1","name":"look","input":{}},{"type":"thinking","thinking":" so\n","signature":"Mg=="},` +
		`{"type":"text","text":"Two."},{"type":"tool_use","id":"toolu_2","name":"look","input":{"z":1,"a":2}}]`
	if complete(t, maker.URL, next); !strings.Contains(lastBody(maker), want) {
		t.Errorf("sent %s", lastBody(maker))
	}
	if complete(t, other.URL, next); strings.Contains(lastBody(other), "thinking") {
		t.Errorf("another server got %s", lastBody(other))
	}
}

func TestAnyConversationIsMadeValid(t *testing.T) {
	server := always(t, modeltest.Reply{Text: "ok"})
	calls := []effect.Call{{ID: "functions.a:0", Name: "a.b", Args: "[1"}, {ID: "b", Name: "b", Args: "{}"}}
	for _, req := range []provider.Request{
		conversation(),
		conversation(effect.Message{Role: effect.User, Text: " \n"}),
		conversation(effect.Message{Role: effect.Assistant, Text: "first and last"}),
		conversation(effect.Message{Role: effect.User, Text: "a"}, effect.Message{Role: effect.Assistant}, effect.Message{Role: effect.User, Text: "b"}),
		conversation(effect.Message{Role: effect.Assistant, Text: "\n", Calls: calls}, effect.Message{Role: effect.Tool, CallID: "stray", Text: "x"},
			effect.Message{Role: effect.Tool, CallID: "b", IsError: true}, effect.Message{Role: effect.User, Text: "go on"}),
	} {
		req.System, req.Temperature = " ", new(1.7)
		req.Tools = []effect.ToolDef{{Name: "a.b"}, {Name: "b", Schema: json.RawMessage(`{"anyOf":[{"required":["x"]}]}`)}}
		complete(t, server.URL, req)
	}
}

func TestBreakpoints(t *testing.T) {
	server := always(t, modeltest.Reply{Calls: []modeltest.Call{{Name: "look"}}})
	req := hello()
	req.System = "Be brief."
	for range 6 {
		req = answered(t, req, complete(t, server.URL, req))
	}
	const mark = `,"cache_control":{"type":"ephemeral"}}`
	if body := lastBody(server); strings.Count(body, mark) != 3 || !strings.Contains(body, `"Be brief."`+mark) || !strings.HasSuffix(body, mark+"]}]}") {
		t.Errorf("sent %s", body)
	}
}

func TestAddressAndKeyComeFromTheProgramOnly(t *testing.T) {
	server, elsewhere := always(t, modeltest.Reply{Text: "ok"}), always(t, modeltest.Reply{})
	t.Setenv("ANTHROPIC_BASE_URL", elsewhere.URL)
	t.Setenv("ANTHROPIC_API_KEY", "ambient")
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "ambient")
	t.Setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Extra: ambient")
	suffixes := []string{"", "/", "/v1", "/v1/messages", "?team=a"}
	for _, suffix := range suffixes {
		complete(t, server.URL+suffix, hello())
	}
	for i := range suffixes {
		h := server.Requests()[i].Header
		if h.Get("X-Api-Key") != "test-key" || h.Get("Anthropic-Version") != "2023-06-01" || strings.Contains(fmt.Sprint(h), "ambient") {
			t.Errorf("sent %v", h)
		}
	}
}

func TestSchemasAreFittedOrPutInThePrompt(t *testing.T) {
	const node = `{"type":"object","properties":{"next":{"anyOf":[{"$ref":"#/$defs/N"},{"type":"null"}]}}}`
	for raw, native := range map[string]bool{
		`{"type":"array","maxItems":3,"items":{"type":"integer","minimum":0}}`:                                            true,
		`{"type":"object","properties":{"a":{"$ref":"#/$defs/N"},"b":{"$ref":"#/$defs/N"}},"$defs":{"N":{"enum":["x"]}}}`: true,
		`{"$ref":"#/$defs/N","$defs":{"N":` + node + `}}`:                                                                 false,
		`{"type":"array","items":{"$ref":"#"}}`:                                                                           false,
		`{"type":"object","additionalProperties":{"type":"string"}}`:                                                      false,
		`{}`: false,
	} {
		server, req := always(t, modeltest.Reply{Text: "{}"}), hello()
		req.Schema = json.RawMessage(raw)
		complete(t, server.URL, req)
		if got := server.Requests()[0]; (got.Schema != nil) != native || strings.Contains(got.System(), raw) == native {
			t.Errorf("%s: sent %s", raw, got.Body)
		}
	}
}

func TestRefusedPartsAreDropped(t *testing.T) {
	for part, complaint := range map[string]string{
		`"temperature"`:   "`temperature` is deprecated for this model.",
		`"output_config"`: "'claude' does not support output format.",
		`"cache_control"`: "system.0.cache_control: Extra inputs are not permitted",
		`"signature"`:     "messages.1.content.0: Invalid `signature` in `thinking` block",
	} {
		server := modeltest.NewAnthropic(t, func(r modeltest.Request) modeltest.Reply {
			if r.Index > 0 && strings.Contains(string(r.Body), part) {
				return modeltest.AnthropicError(400, "invalid_request_error", complaint)
			}
			return stream(begun, start(0, `{"type":"thinking","thinking":"","signature":"s"}`), start(1, hi), stopped("end_turn"))
		})
		req := hello()
		req.Temperature, req.Schema = new(0.0), json.RawMessage(`{"type":"string"}`)
		req = answered(t, req, complete(t, server.URL, req))
		_, fault := connect(t, server.URL).Complete(t.Context(), req)
		if fault == nil || fault.Quirk == "" {
			t.Fatalf("%s: %+v", part, fault)
		}
		req.Quirks = []string{fault.Quirk}
		complete(t, server.URL, req)
	}
}

func TestReplies(t *testing.T) {
	usual := policy.Tokens{Input: 7, Cached: 20, Output: 9}
	for name, c := range map[string]struct {
		sent   modeltest.Reply
		tokens policy.Tokens
		finish effect.Finish
	}{
		"later counts": {stream(begun, start(0, hi), `{"type":"message_delta","delta":{"stop_reason":"end_turn"},`+
			`"usage":{"input_tokens":8,"cache_read_input_tokens":null,"cache_creation_input_tokens":5,"output_tokens":2}}`),
			policy.Tokens{Input: 8, Cached: 20, CacheWrite: 5, Output: 2}, ""},
		"unknown kinds": {stream(begun, `{"type":"news","delta":1}`, start(0, `{"type":"art"}`), start(1, hi), stopped("end_turn")), usual, ""},
		"CRLF and BOM":  {whole("\ufeff" + strings.ReplaceAll(strings.TrimSpace(stream(begun, start(0, hi), stopped("end_turn")).Body), "\n", "\r\n")), usual, ""},
		"not streamed":  {whole(`{"content":[` + hi + `],"stop_reason":"end_turn","usage":{"input_tokens":7,"cache_read_input_tokens":20,"output_tokens":9}}`), usual, ""},
		"full window":   {stream(begun, start(0, hi), stopped("model_context_window_exceeded")), usual, effect.CutOff},
		"cut thinking":  {stream(begun, start(0, hi), start(1, `{"type":"thinking","thinking":"so"}`), stopped("max_tokens")), usual, effect.CutOff},
	} {
		t.Run(name, func(t *testing.T) {
			server := always(t, c.sent)
			got := complete(t, server.URL, hello())
			if got.Text != "hi" || got.Tokens != c.tokens || got.Finish != c.finish || got.Estimated {
				t.Errorf("%+v", got)
			}
			complete(t, server.URL, answered(t, hello(), got))
		})
	}
}

func TestFaults(t *testing.T) {
	bad := func(message string) modeltest.Reply {
		return modeltest.AnthropicError(400, "invalid_request_error", message)
	}
	for words, c := range map[string]struct {
		sent modeltest.Reply
		want effect.ModelFault
	}{
		"HTTP 529":     {modeltest.AnthropicError(529, "overloaded_error", "Overloaded"), effect.ModelFault{Status: 529, Retryable: true}},
		"Overloaded":   {stream(begun, start(0, hi), failed("overloaded_error", "Overloaded")), effect.ModelFault{Status: 529, Retryable: true, MaybeBilled: true}},
		"Unpaid":       {stream(failed("billing_error", "Unpaid")), effect.ModelFault{Status: 402, MaybeBilled: true}},
		"Oops":         {whole(failed("api_error", "Oops")), effect.ModelFault{Status: 500, Retryable: true, MaybeBilled: true}},
		"pause_turn":   {stream(begun, start(0, hi), stopped("pause_turn")), effect.ModelFault{Retryable: true, MaybeBilled: true}},
		"sent none":    {stream(begun, stopped("tool_use")), effect.ModelFault{Retryable: true, MaybeBilled: true}},
		"never began":  {stream(begun, delta(3, "text", "text", "a")), effect.ModelFault{Retryable: true, MaybeBilled: true}},
		"base_url":     {whole("<html>Welcome</html>"), effect.ModelFault{}},
		"credit":       {bad("Your credit balance is too low."), effect.ModelFault{Status: 400}},
		"too long":     {bad("prompt is too long: 210000 tokens > 200000 maximum"), effect.ModelFault{Status: 400, Overflow: true, Window: 200000}},
		"exceed":       {bad("input length and `max_tokens` exceed context limit: 7000 + 4096 > 8000"), effect.ModelFault{Status: 400, Overflow: true, Window: 8000}},
		"HTTP 413":     {modeltest.AnthropicError(413, "request_too_large", "Too big"), effect.ModelFault{Status: 413, Overflow: true}},
		"spend_limit_": {modeltest.AnthropicError(429, "rate_limit_error", "enforced_spend_limit_reached"), effect.ModelFault{Status: 429}},
	} {
		_, fault := connect(t, always(t, c.sent).URL).Complete(t.Context(), hello())
		if fault == nil {
			t.Fatalf("%s: no fault", words)
		}
		if c.want.Message = fault.Message; *fault != c.want || !strings.Contains(fault.Message, words) {
			t.Errorf("%s: %+v", words, fault)
		}
	}
}

func TestRecordings(t *testing.T) {
	dir := os.Getenv("ORCH_TEST_STREAMS")
	if dir == "" {
		t.Skip("set ORCH_TEST_STREAMS to a folder of recorded streams, one JSON event a line")
	}
	paths, err := filepath.Glob(filepath.Join(dir, "*.jsonl"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no recordings in %s: %v", dir, err)
	}
	for _, path := range paths {
		recording, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		has := func(text string) bool { return strings.Contains(string(recording), text) }
		if !has(`"message_start"`) {
			continue // another protocol
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			server := always(t, stream(strings.Split(strings.TrimSpace(string(recording)), "\n")...))
			reply := complete(t, server.URL, hello())
			t.Logf("%+v", reply.ModelReply)
			if reply.Estimated || !has(fmt.Sprintf(`"output_tokens":%d}`, reply.Tokens.Output)) || has(`"tool_use"`) != (len(reply.Calls) > 0) ||
				has(`"refusal"`) != (reply.Finish == effect.Refused) || (has("text_delta") && reply.Text == "") {
				t.Error("text, calls, a refusal or usage were lost")
			}
			complete(t, server.URL, answered(t, hello(), reply))
			if has("signature_delta") != strings.Contains(lastBody(server), `"signature"`) {
				t.Error("thinking was lost")
			}
		})
	}
}

func TestOutputThatIsNeverCountedIsEstimated(t *testing.T) {
	for _, usage := range []string{"", `,"usage":{"output_tokens":0}`} {
		server := always(t, stream(
			`{"type":"message_start","message":{"content":[],"usage":{"input_tokens":50,"output_tokens":1}}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
			delta(0, "text", "text", strings.Repeat("word", 20)),
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"}`+usage+`}`,
			`{"type":"message_stop"}`))
		if reply := complete(t, server.URL, hello()); reply.Tokens.Input != 50 || reply.Tokens.Output < 20 || reply.Tokens.Output > 30 || !reply.Estimated {
			t.Errorf("with %q: %+v", usage, reply.ModelReply)
		}
	}
}
