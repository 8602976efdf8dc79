package openai

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

func TestFramings(t *testing.T) {
	for name, body := range map[string]string{
		"no end marker":     sse(textChunk("hi"), stop),
		"no finish reason":  sse(textChunk("hi"), done),
		"BOM and CRLF":      "\ufeff" + strings.ReplaceAll(sse(textChunk("hi"), stop, done), "\n", "\r\n"),
		"no blank lines":    "data:" + textChunk("hi") + "\ndata:" + stop,
		"many comments":     strings.Repeat(": waiting\n\n", 1000) + sse(textChunk("hi"), stop, done),
		"data on two lines": "event: message\ndata: {\"choices\":\ndata: [{\"delta\":{\"content\":\"hi\"}}]}\n\n" + sse(stop),
		"null error":        sse(`{"error":null,"choices":[{"delta":{"content":"hi"}}]}`, stop),
		"content in parts":  sse(`{"choices":[{"delta":{"content":[{"type":"thinking","thinking":[{"type":"text","text":"no"}]},{"type":"text","text":"hi"}]}}]}`, stop),
		"plain JSON":        `{"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}]}`,
		"indented JSON":     "\n\n{\n  \"id\": \"x\",\n\n  \"choices\": [\n{\"message\": {\"content\": \"hi\"}}\n]\n}\n",
	} {
		t.Run(name, func(t *testing.T) {
			reply := complete(t, connect(t, always(t, raw(body)).URL), hello())
			if reply.Text != "hi" || reply.Finish != "" || !reply.Estimated || reply.Tokens.Input == 0 || reply.Tokens.Output == 0 {
				t.Errorf("got %+v", reply)
			}
		})
	}
}

func TestUsage(t *testing.T) {
	for last, want := range map[string]policy.Tokens{
		`{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":12,"total_tokens":21,"completion_tokens_details":{"reasoning_tokens":7}}}`: {Input: 9, Output: 12},
		`{"usage":{"prompt_tokens":30,"completion_tokens":2,"total_tokens":50,"prompt_tokens_details":{"cached_tokens":25}}}`:                    {Input: 5, Cached: 25, Output: 20},
		`{"usage":{"prompt_tokens":30,"completion_tokens":2,"prompt_cache_hit_tokens":99}}`:                                                      {Cached: 30, Output: 2},
		`{"x_groq":{"usage":{"prompt_tokens":3,"completion_tokens":4.0,"total_tokens":-1}}}`:                                                     {Input: 3, Output: 4},
	} {
		reply := complete(t, connect(t, always(t, raw(sse(textChunk("hi"), stop, last, done))).URL), hello())
		if reply.Tokens != want || reply.Estimated {
			t.Errorf("%s: got %+v", last, reply)
		}
	}
}

func TestToolCallFragments(t *testing.T) {
	const a1, b2 = `"function":{"name":"a","arguments":"{\"n\":1}"}`, `"function":{"name":"b","arguments":"{\"n\":2}"}`
	open := func(head, name string) string {
		return `{` + head + `"function":{"name":"` + name + `","arguments":"{\"n\":"}}`
	}
	end := func(head, digit string) string { return `{` + head + `"function":{"arguments":"` + digit + `}"}}` }
	one, two := []string{`a{"n":1}`}, []string{`a{"n":1}`, `b{"n":2}`}
	for name, c := range map[string]struct{ deltas, want []string }{
		"interleaved by index": {[]string{open(`"index":0,"id":"x",`, "a"), open(`"index":1,"id":"y",`, "b"), end(`"index":0,`, "1"), end(`"index":1,"id":"",`, "2")}, two},
		"interleaved by ID":    {[]string{open(`"id":"x",`, "a"), open(`"id":"y",`, "b"), end(`"id":"x",`, "1"), end(`"id":"y",`, "2")}, two},
		"all at index 0":       {[]string{`{"index":0,"id":"x",` + a1 + `}`, open(`"index":0,"id":"y",`, "b"), end(`"index":0,`, "2")}, two},
		"one tool at index 0":  {[]string{`{"index":0,"id":"x",` + a1 + `}`, `{"index":0,"id":"y",` + a1 + `}`}, []string{one[0], one[0]}},
		"no index or ID":       {[]string{`{` + a1 + `},{` + b2 + `}`}, two},
		"the same call twice":  {[]string{`{"id":"x",` + a1 + `}`, `{"id":"x",` + a1 + `}`}, []string{one[0], one[0]}},
		"an ID each fragment":  {[]string{open(`"index":0,"id":"x",`, "a"), end(`"index":0,"id":"y",`, "1")}, one},
		"header each fragment": {[]string{open(`"id":"x",`, "a"), `{"id":"x","function":{"name":"a","arguments":"1}"}}`, `{"id":"x","function":{"name":"a"}}`}, one},
	} {
		var stream []string
		for _, delta := range c.deltas {
			stream = append(stream, calls(delta))
		}
		var got []string
		for _, call := range complete(t, connect(t, always(t, raw(sse(append(stream, stop, done)...))).URL), hello()).Calls {
			got = append(got, call.Name+call.Args)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestIncompleteRepliesAreMarkedAndCallNothing(t *testing.T) {
	for _, c := range []struct {
		reply modeltest.Reply
		want  effect.Finish
	}{
		{modeltest.Reply{Text: "words", Finish: "length", Calls: []modeltest.Call{{Name: "a"}}}, effect.CutOff},
		{modeltest.Reply{Text: "words", Finish: "content_filter"}, effect.Refused},
		{modeltest.Reply{Refusal: "words"}, effect.Refused},
	} {
		reply := complete(t, connect(t, always(t, c.reply).URL), hello())
		if reply.Finish != c.want || reply.Text != "words" || len(reply.Calls)+len(reply.Message.Calls) > 0 {
			t.Errorf("%+v: got %+v", c.reply, reply)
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
		if !strings.Contains(string(recording), `"choices"`) {
			continue // another protocol
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			m := connect(t, always(t, raw(sse(append(strings.Split(strings.TrimSpace(string(recording)), "\n"), done)...))).URL)
			reply := complete(t, m, hello())
			t.Logf("%+v", reply.ModelReply)
			if called := strings.Contains(string(recording), `"function"`); reply.Estimated || called != (len(reply.Calls) > 0) || (!called && reply.Text == "") {
				t.Error("text, calls or usage were lost")
			}
			complete(t, m, answered(t, hello(), reply))
		})
	}
}

func FuzzReply(f *testing.F) {
	f.Add(sse(textChunk("hi"), calls(`{"index":0,"id":"x","function":{"name":"a","arguments":"{}"}}`), stop, done))
	f.Add("event: error\ndata: {\"message\":\"x\"}\n\n{\"choices\":[{\"message\":{\"reasoning_details\":[{\"type\":\"reasoning.text\"}]}}]}")
	f.Fuzz(func(t *testing.T, body string) {
		events := newEvents(strings.NewReader(body))
		var got assembly
		for {
			event, err := events.next()
			if err != nil {
				break
			}
			if got.add(event) != nil {
				return
			}
		}
		reply := got.reply(hello(), true, 1, "maker")
		back := messages("", []provider.Message{reply.Message}, provider.Config{Provider: "maker"})
		if reply.Tokens.Prompt() <= 0 || back[0].Role != sdk.ChatMessageRoleAssistant || len(back) != 1+len(reply.Calls) {
			t.Fatalf("got %+v", reply)
		}
	})
}
