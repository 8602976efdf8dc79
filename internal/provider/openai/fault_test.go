package openai

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

func expectFault(t *testing.T, got *effect.ModelFault, want effect.ModelFault) {
	t.Helper()
	if got == nil {
		t.Fatalf("no fault, want %+v", want)
	}
	if strings.Contains(got.Message, want.Message) && !strings.Contains(got.Message, testKey) && len(got.Message) < 2200 {
		want.Message = got.Message
	}
	if *got != want {
		t.Errorf("got  %+v\nwant %+v", *got, want)
	}
}

func TestErrorStatuses(t *testing.T) {
	after := func(value string) http.Header {
		return http.Header{"Retry-After": {value}, "Date": {"Mon, 01 Jan 2024 00:00:00 GMT"}}
	}
	for name, c := range map[string]struct {
		header http.Header
		body   string
		want   effect.ModelFault
	}{
		"string":        {nil, `{"error":"busy"}`, effect.ModelFault{Status: 500, Message: ": busy", Retryable: true}},
		"array":         {nil, `[{"error":{"message":"bad"}}]`, effect.ModelFault{Status: 400, Message: ": bad"}},
		"unknown shape": {nil, `{"why":"odd"}`, effect.ModelFault{Status: 403, Message: "odd"}},
		"HTML":          {nil, "<html><h1>Tea\x1b</h1>\n<p>time</p>", effect.ModelFault{Status: 502, Message: ": Tea time", Retryable: true}},
		"empty":         {nil, "", effect.ModelFault{Status: 529, Message: "529", Retryable: true}},
		"huge":          {nil, strings.Repeat("word ", 1<<16), effect.ModelFault{Status: 400, Message: "word …"}},
		"bad key":       {nil, `{"error":{"message":"wrong key ` + testKey + `"}}`, effect.ModelFault{Status: 401, Message: "OPENAI_API_KEY"}},
		"seconds":       {after("20"), "", effect.ModelFault{Status: 429, Retryable: true, RetryAfterMS: 20_000}},
		"date":          {after("Mon, 01 Jan 2024 00:01:00 GMT"), "", effect.ModelFault{Status: 503, Retryable: true, RetryAfterMS: 60_000}},
		"nonsense wait": {after("NaN"), "", effect.ModelFault{Status: 429, Retryable: true}},
		"days":          {after("172800"), "", effect.ModelFault{Status: 429, Message: "48h", RetryAfterMS: 172_800_000}},
		"quota":         {nil, `{"error":{"message":"pay","code":"insufficient_quota"}}`, effect.ModelFault{Status: 429, Message: "pay"}},
		"spend limit":   {nil, `{"error":{"message":"x","code":"project_spend_limit_exceeded"}}`, effect.ModelFault{Status: 429}},
		"no credit":     {nil, `{"error":{"message":"x","code":"credit_balance_exhausted"}}`, effect.ModelFault{Status: 429}},
		"never fits":    {nil, `{"error":{"message":"Request too large for model m on tokens per minute"}}`, effect.ModelFault{Status: 429, Overflow: true}},
		"overflow":      {nil, `{"error":"Invalid parameter max_tokens: use max_tokens below the maximum context length of 4096"}`, effect.ModelFault{Status: 400, Overflow: true, Window: 4096}},
		"minute quota":  {nil, `{"error":{"message":"You exceeded your current quota. Please retry in 1.5s."}}`, effect.ModelFault{Status: 429, Retryable: true, RetryAfterMS: 1500}},
		"bad tool call": {nil, `{"error":{"message":"x","code":"tool_use_failed"}}`, effect.ModelFault{Status: 400, Retryable: true, MaybeBilled: true}},
		"limit too big": {nil, `{"error":"max_tokens is too large: this model supports at most 50"}`, effect.ModelFault{Status: 400}},
	} {
		t.Run(name, func(t *testing.T) {
			server := always(t, modeltest.Reply{Status: c.want.Status, Header: c.header, Body: c.body})
			_, fault := connect(t, server.URL).Complete(t.Context(), hello())
			expectFault(t, fault, c.want)
			if sent := len(server.Requests()); sent != 1 {
				t.Errorf("sent %d requests", sent)
			}
		})
	}
}

func TestFaultsInsideA200(t *testing.T) {
	half := calls(`{"index":0,"id":"x","function":{"name":"a","arguments":"{\"n\":"}}`)
	passing := func(message string) effect.ModelFault {
		return effect.ModelFault{Message: message, Retryable: true, MaybeBilled: true}
	}
	for name, c := range map[string]struct {
		body string
		want effect.ModelFault
	}{
		"bare close":        {sse(half), passing("ended early")},
		"cut in an event":   {sse(textChunk("hi")) + `data: {"choi`, passing("ended early")},
		"cut JSON":          {`{"choices":[{"mess`, passing("ended early")},
		"nothing":           {"", passing("ended early")},
		"only the marker":   {sse(done), passing("empty")},
		"marker mid-call":   {sse(half, done), passing("inside a tool call")},
		"garbage":           {sse(textChunk("hi"), "{oops", stop), passing("malformed")},
		"error first":       {": wait\n\n" + sse(half, `{"error":"upstream died"}`), passing("upstream died")},
		"error event":       {sse(half) + "event: error\ndata: overloaded\n\n", passing("overloaded")},
		"error finish":      {sse(half, `{"choices":[{"finish_reason":"error"}]}`, done), passing(`"error"`)},
		"error with a code": {sse(half, `{"id":"1","error":{"code":502,"message":"gone"}}`, done), effect.ModelFault{Message: "gone", Status: 502, Retryable: true, MaybeBilled: true}},
		"lasting error":     {`{"error":{"type":"invalid_request_error","message":"no"}}`, effect.ModelFault{Message: ": no", MaybeBilled: true}},
		"a web page":        {"<html>\n<p>Welcome</p>", effect.ModelFault{Message: "check base_url): Welcome"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, fault := connect(t, always(t, raw(c.body)).URL).Complete(t.Context(), hello())
			expectFault(t, fault, c.want)
		})
	}
}

// stalling sends a body and then holds the connection open.
func stalling(t *testing.T, body string) *model {
	return connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, body)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
}

func TestSilenceIsBounded(t *testing.T) {
	m := stalling(t, sse(textChunk("hi")))
	m.limits.Silence = 50 * time.Millisecond
	if _, fault := m.Complete(t.Context(), hello()); fault == nil || !fault.Retryable || !strings.Contains(fault.Message, "nothing arrived") {
		t.Errorf("got %+v", fault)
	}
}

func TestAFinishedReplyDoesNotWaitForTheConnection(t *testing.T) {
	m := stalling(t, sse(textChunk("hi"), stop))
	m.usageWait = time.Millisecond
	if reply := complete(t, m, hello()); reply.Text != "hi" || !reply.Estimated {
		t.Errorf("got %+v", reply)
	}
}

func TestPartialTextIsNeverAReply(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	req := hello()
	req.OnText = func(string) { cancel() }
	_, fault := stalling(t, sse(textChunk("hi"))).Complete(ctx, req)
	expectFault(t, fault, effect.ModelFault{Message: "canceled", Retryable: true, MaybeBilled: true})
}

func TestSizeIsBounded(t *testing.T) {
	tooLarge := effect.ModelFault{Message: "too large", MaybeBilled: true}
	m := stalling(t, strings.Repeat(": wait\n", 1<<18))
	m.limits.Bytes = 1 << 20
	_, fault := m.Complete(t.Context(), hello())
	expectFault(t, fault, tooLarge)

	_, fault = stalling(t, strings.Repeat(sse(textChunk(strings.Repeat("x", 1<<20))), 17)).Complete(t.Context(), hello())
	expectFault(t, fault, tooLarge)
}

func TestAnUntrustedCertificateIsNeitherRetriedNorBilled(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	_, fault := connect(t, server.URL).Complete(t.Context(), hello())
	expectFault(t, fault, effect.ModelFault{Message: "certificate"})
}

func TestAStoppedServerIsRetriedAndNotBilled(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	server.Close()
	_, fault := connect(t, server.URL).Complete(t.Context(), hello())
	expectFault(t, fault, effect.ModelFault{Message: "cannot connect", Retryable: true})
}
