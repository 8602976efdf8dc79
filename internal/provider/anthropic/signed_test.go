package anthropic

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

// signer signs each reply's thinking with all that came before it, and refuses a block that comes back after anything else.
func signer(r modeltest.Request) modeltest.Reply {
	var sent struct {
		System, Tools json.RawMessage
		Messages      []json.RawMessage
	}
	_ = json.Unmarshal([]byte(strings.ReplaceAll(string(r.Body), `,"cache_control":{"type":"ephemeral"}`, "")), &sent) // the server has read it
	signature := func(messages int) string {
		return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s%s%s", sent.System, sent.Tools, sent.Messages[:messages])))
	}
	for i, m := range sent.Messages {
		if strings.Contains(string(m), `"signature"`) && !strings.Contains(string(m), signature(i)) {
			return modeltest.AnthropicError(400, "invalid_request_error", "Invalid `signature` in `thinking` block.")
		}
	}
	return stream(begun, start(0, fmt.Sprintf(`{"type":"thinking","thinking":"so","signature":%q}`, signature(len(sent.Messages)))),
		start(1, fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":"look","input":{}}`, r.Index)), stopped("tool_use"))
}

func TestThinkingIsDroppedFromTheFirstChangeAndNoFurther(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*provider.Request)
		kept   int // of three blocks
	}{
		"nothing":          {func(*provider.Request) {}, 3},
		"a dropped result": {func(r *provider.Request) { r.Messages[4].Text = "[dropped]" }, 2},
		"a summary":        {func(r *provider.Request) { r.Messages = slices.Delete(r.Messages, 1, 5) }, 0},
		"the prompt":       {func(r *provider.Request) { r.System = "Be kind." }, 0},
		"the tools":        {func(r *provider.Request) { r.Tools = []effect.ToolDef{{Name: "look"}} }, 0},
		"a redaction": {func(r *provider.Request) {
			r.Messages[3].Opaque.Data = strings.Replace(r.Messages[3].Opaque.Data, `"so"`, `"x"`, 1)
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			server, req := modeltest.NewAnthropic(t, signer), hello()
			for range 3 {
				req = answered(t, req, complete(t, server.URL, req))
			}
			c.change(&req)
			for since := range 3 {
				req = answered(t, req, complete(t, server.URL, req))
				if got := strings.Count(lastBody(server), `"signature"`); got != c.kept+since {
					t.Fatalf("%d steps later, sent %d blocks", since, got)
				}
			}
		})
	}
}

func TestAGatewayThatWantsABearerTokenGetsOnlyThat(t *testing.T) {
	server := modeltest.NewAnthropic(t, func(r modeltest.Request) modeltest.Reply {
		if r.Header.Get("Authorization") != "Bearer test-key" || r.Header.Get("X-Api-Key") != "" {
			return modeltest.Error(401, "Missing Bearer token")
		}
		return modeltest.Reply{Text: "ok"}
	})
	req := hello()
	_, fault := connect(t, server.URL).Complete(t.Context(), req)
	if fault == nil {
		t.Fatal("the first request had a bearer token")
	}
	req.Quirks = []string{fault.Quirk}
	complete(t, server.URL, req)
}

func TestSplicedAndBlankStreamsAreTriedAgain(t *testing.T) {
	named := func(id string) string { return `{"type":"message_start","message":{"id":"` + id + `"}}` }
	call := start(0, `{"type":"tool_use","id":"toolu_1","name":"pay","input":{}}`)
	for name, sent := range map[string]modeltest.Reply{
		"another ID":  stream(named("a"), call, named("b"), call, stopped("tool_use")),
		"the same ID": stream(begun, call, begun, call, stopped("tool_use")),
		"blank":       stream(named("a"), stopped("end_turn")),
	} {
		if _, fault := connect(t, always(t, sent).URL).Complete(t.Context(), hello()); fault == nil || !fault.Retryable || !fault.MaybeBilled {
			t.Errorf("%s: %+v", name, fault)
		}
	}
	if got := complete(t, always(t, stream(named("a"), call, named("a"), stopped("tool_use"))).URL, hello()); len(got.Calls) != 1 {
		t.Errorf("with a repeated start: %+v", got)
	}
}
