//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/testkit/modeltest"
)

func eventStream(events ...string) modeltest.Reply {
	return modeltest.Reply{
		Status: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}},
		Body: strings.Join(events, "\n\n") + "\n\n",
	}
}

func anthropicEvent(kind, fields string) string {
	return fmt.Sprintf("event: %s\ndata: {\"type\":%q%s}", kind, kind, fields)
}

// Both turns give their call the same ID, and the run is killed while each call waits for its approval.
func TestSignedDataAndRepeatedCallIDsSurviveACrash(t *testing.T) {
	t.Parallel()
	for provider, c := range map[string]struct {
		serve  func(testing.TB, func(modeltest.Request) modeltest.Reply) *modeltest.Server
		call   func(n int) modeltest.Reply
		signed string // as it must come back
	}{
		"openai": {modeltest.New, func(n int) modeltest.Reply {
			return eventStream(fmt.Sprintf(`data: {"choices":[{"delta":{"tool_calls":[{"id":"same","function":{"name":"send","arguments":"{\"n\":%d}"},`+
				`"extra_content":{"google":{"thought_signature":"c2ln+%[1]d=="}}}]},"finish_reason":"stop"}]}`, n), "data: [DONE]")
		}, `"extra_content":{"google":{"thought_signature":"c2ln+%d=="}}`},
		"anthropic": {modeltest.NewAnthropic, func(n int) modeltest.Reply {
			return eventStream(
				anthropicEvent("message_start", `,"message":{"content":[]}`),
				anthropicEvent("content_block_start", `,"index":0,"content_block":{"type":"thinking","thinking":""}`),
				anthropicEvent("content_block_delta", fmt.Sprintf(`,"index":0,"delta":{"type":"signature_delta","signature":"c2ln+%d=="}`, n)),
				anthropicEvent("content_block_start", `,"index":1,"content_block":{"type":"tool_use","id":"same","name":"send","input":{}}`),
				anthropicEvent("content_block_delta", fmt.Sprintf(`,"index":1,"delta":{"type":"input_json_delta","partial_json":"{\"n\":%d}"}`, n)),
				anthropicEvent("message_delta", `,"delta":{"stop_reason":"tool_use"}`),
				anthropicEvent("message_stop", ""))
		}, `"signature":"c2ln+%d=="`},
	} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			server := c.serve(t, func(r modeltest.Request) modeltest.Reply {
				if r.Index < 2 {
					return c.call(r.Index)
				}
				return modeltest.Reply{Text: "sent"}
			})
			p := newProject(t, files{"main.orch": fmt.Sprintf(`agent Sender {
    model { provider: %s, name: "scripted", base_url: %q, api_key: "test-key" }
    @unsafe
    tool send(n: int) -> str { "parcel {n}" }
    on message(text: str) -> str { delegate text }
}`, provider, server.URL)}).with("ORCH_ROLLOVER_EVENTS=15")

			running := p.start("run", "main.orch", "-t", "go", "--id", "signed")
			for n := range 2 {
				var asked []struct{ ID, Summary string }
				running.says("orch approve")
				running.until("the request", func() bool {
					asked = decode[[]struct{ ID, Summary string }](p.orch("approvals", "--json").wantCode(0))
					return len(asked) == 1 && strings.Contains(asked[0].Summary, fmt.Sprint(n))
				})
				running.kill()
				p.orch("approve", "signed", asked[0].ID).wantCode(0)
				running = p.start("resume", "signed")
			}
			running.wait().wantReply("sent")

			sent := server.Requests()
			if len(sent) != 3 || len(server.Rejected()) > 0 {
				t.Fatalf("%d requests were accepted, and these were not: %q", len(sent), server.Rejected())
			}
			for n := range 2 {
				for _, part := range []string{fmt.Sprintf(c.signed, n), fmt.Sprint("parcel ", n)} {
					if !strings.Contains(string(sent[2].Body), part) {
						t.Errorf("the last request lacks %s: %s", part, sent[2].Body)
					}
				}
			}
		})
	}
}
