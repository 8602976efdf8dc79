package providers

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/core/policy"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/testkit/modeltest"
)

const testKey = "key-of-the-test"

// subject is a provider, and the local server that stands for it.
type subject struct {
	label, provider, model string
	start                  func(testing.TB, func(modeltest.Request) modeltest.Reply) *modeltest.Server
	quirks                 []string // those that a run would have learnt of this server
}

var subjects = []subject{
	{"openai", "openai", "gpt-5-mini", modeltest.New, nil},
	{"openai responses", "openai", "gpt-5-pro", modeltest.NewResponses, []string{"use_responses"}},
	{"groq", "groq", "llama", modeltest.New, nil},
	{"together", "together", "llama", modeltest.New, nil},
	{"openrouter", "openrouter", "llama", modeltest.New, nil},
	{"gemini", "gemini", "gemini-2.5-flash", modeltest.New, nil},
	{"azure", "azure", "my-deployment", modeltest.New, nil},
	{"ollama", "ollama", "llama", modeltest.New, nil},
	{"anthropic", "anthropic", "claude", modeltest.NewAnthropic, nil},
}

// hasOnlyItsKey tells whether the key is in the provider's header, and in no other.
func (s subject) hasOnlyItsKey(header http.Header) bool {
	name, value := "Authorization", "Bearer "+testKey
	if own, found := map[string]string{"anthropic": "X-Api-Key", "azure": "Api-Key"}[s.provider]; found {
		name, value = own, testKey
	}
	return header.Get(name) == value && strings.Count(fmt.Sprint(header), testKey) == 1
}

func forEachSubject(t *testing.T, test func(*testing.T, subject)) {
	for _, s := range subjects {
		t.Run(s.label, func(t *testing.T) { test(t, s) })
	}
}

// counted fails the test unless each call makes exactly one request, and a valid one.
type counted struct {
	t      *testing.T
	model  provider.Provider
	server *modeltest.Server
	quirks []string
}

func (c counted) Complete(ctx context.Context, req provider.Request) (provider.Reply, *effect.ModelFault) {
	req.Quirks = slices.Concat(c.quirks, req.Quirks)
	before := len(c.server.Requests())
	reply, fault := c.model.Complete(ctx, req)
	if made := len(c.server.Requests()) - before; made != 1 || len(c.server.Rejected()) > 0 {
		c.t.Fatalf("%d requests were accepted; rejected: %q; fault: %+v", made, c.server.Rejected(), fault)
	}
	return reply, fault
}

// scripted answers with the replies in turn, and then repeats the last.
func (s subject) scripted(t *testing.T, replies ...modeltest.Reply) counted {
	return s.answering(t, func(r modeltest.Request) modeltest.Reply { return replies[min(r.Index, len(replies)-1)] })
}

func (s subject) answering(t *testing.T, answer func(modeltest.Request) modeltest.Reply) counted {
	t.Helper()
	server := s.start(t, answer)
	base := server.URL
	if s.provider == "ollama" {
		base = strings.TrimSuffix(base, "/v1")
	}
	model, err := New(provider.Config{Provider: s.provider, Name: s.model, APIKey: testKey, BaseURL: base})
	if err != nil {
		t.Fatal(err)
	}
	return counted{t, model, server, s.quirks}
}

func ask(text string) provider.Request {
	return provider.Request{System: "Be brief.", MaxTokens: 2000, Messages: []provider.Message{{Message: effect.Message{Role: effect.User, Text: text}}}}
}

func complete(t *testing.T, model provider.Provider, req provider.Request) provider.Reply {
	t.Helper()
	reply, fault := model.Complete(t.Context(), req)
	if fault != nil {
		t.Fatalf("%+v", fault)
	}
	return reply
}

// continued adds a reply that has been stored and read back, and this result for each of its calls.
func continued(t *testing.T, req provider.Request, reply provider.Reply, result string) provider.Request {
	t.Helper()
	var stored provider.Message
	if data, err := json.Marshal(reply.Message); err != nil || json.Unmarshal(data, &stored) != nil {
		t.Fatalf("cannot store %+v", reply.Message)
	}
	req.Messages = append(slices.Clone(req.Messages), stored)
	for _, call := range reply.Calls {
		req.Messages = append(req.Messages, provider.Message{Message: effect.Message{Role: effect.Tool, CallID: call.ID, Text: result}})
	}
	return req
}

var lookUp = effect.ToolDef{
	Name: "look_up", Description: "Gives the code word of a city.",
	Schema: json.RawMessage(`{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`),
}

// happyPaths hold for the scripted replies, and for a real model.
var happyPaths = []struct {
	name   string
	script []modeltest.Reply
	check  func(*testing.T, provider.Provider)
}{
	{"streamed text", []modeltest.Reply{{Text: "pong 世界"}}, func(t *testing.T, model provider.Provider) {
		var pieces []string
		req := ask("Say pong, in lower case.")
		req.OnText = func(piece string) { pieces = append(pieces, piece) }
		got := complete(t, model, req)
		if !strings.Contains(got.Text, "pong") || strings.Join(pieces, "") != got.Text || got.Finish != "" || got.Estimated || got.Tokens.Output == 0 {
			t.Errorf("%+v from %q", got, pieces)
		}
	}},
	{"tools over several turns", []modeltest.Reply{
		{Text: "Looking.", Calls: []modeltest.Call{{Name: "look_up", Args: `{"city":"Oslo"}`}, {Name: "look_up", Args: `{"city":"Lima"}`}}},
		{Calls: []modeltest.Call{{Name: "look_up", Args: `{"city":"Pune"}`}}},
		{Text: "All are quince."},
	}, func(t *testing.T, model provider.Provider) {
		req := ask("Look up the code words of Oslo, Lima and Pune, and tell me them.")
		req.Tools = []effect.ToolDef{lookUp}
		var args string
		got := complete(t, model, req)
		for turn := 0; len(got.Calls) > 0 && turn < 6; turn++ {
			for _, call := range got.Calls {
				args += call.Args
			}
			req = continued(t, req, got, "quince")
			got = complete(t, model, req)
		}
		if !strings.Contains(strings.ToLower(got.Text), "quince") || !strings.Contains(args, "Lima") || !strings.Contains(args, "Pune") {
			t.Errorf("%+v after %s", got, args)
		}
	}},
	{"a typed record", []modeltest.Reply{{Text: `{"sum":5}`}}, func(t *testing.T, model provider.Provider) {
		req := ask("Add 2 and 3.")
		req.Schema = json.RawMessage(`{"type":"object","properties":{"sum":{"type":"integer","minimum":0}},"required":["sum"]}`)
		var value struct{ Sum int }
		if got := complete(t, model, req); json.Unmarshal([]byte(got.Text), &value) != nil || value.Sum != 5 {
			t.Errorf("%+v", got)
		}
	}},
	{"a typed list", []modeltest.Reply{{Text: `{"value":[1,2,3]}`}}, func(t *testing.T, model provider.Provider) {
		req := ask("Count from 1 to 3.")
		req.Schema = json.RawMessage(`{"type":"array","items":{"type":"integer"}}`)
		var value []int
		if got := complete(t, model, req); json.Unmarshal([]byte(got.Text), &value) != nil || !slices.Equal(value, []int{1, 2, 3}) {
			t.Errorf("%+v", got)
		}
	}},
}

func TestContractHappyPaths(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		for _, path := range happyPaths {
			t.Run(path.name, func(t *testing.T) { path.check(t, s.scripted(t, path.script...)) })
		}
	})
}

func TestContractRequestAndUsage(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		usage := policy.Tokens{Input: 11, Cached: 2000, CacheWrite: 300, Output: 7}
		model := s.scripted(t, modeltest.Reply{Text: "ok", Usage: usage}, modeltest.Reply{Text: "ok", NoUsage: true})
		req, pieces := ask("<a> & \"b\"\r\n世界"), 0
		req.Temperature, req.OnText = new(0.0), func(string) { pieces++ }
		if got := complete(t, model, req); got.Tokens != usage || got.Estimated || pieces != 2 {
			t.Errorf("%+v in %d pieces", got, pieces)
		}
		sent := model.server.Requests()[0]
		if sent.Model != s.model || sent.System() != req.System || sent.Last().Text != req.Messages[0].Text || sent.MaxTokens != req.MaxTokens ||
			sent.Temperature == nil || *sent.Temperature != 0 || !s.hasOnlyItsKey(sent.Header) {
			t.Errorf("sent %s with %v", sent.Body, sent.Header)
		}
		if got := complete(t, model, req); !got.Estimated || got.Tokens.Input == 0 || got.Tokens.Output == 0 {
			t.Errorf("without usage: %+v", got)
		}
	})
}

func TestContractIncompleteReplies(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		for want, sent := range map[effect.Finish]modeltest.Reply{
			effect.Refused: {Refusal: "No."},
			effect.CutOff:  {Text: "So", Calls: []modeltest.Call{{Name: "look_up", Args: `{"ci`}}, Finish: "length"},
		} {
			model := s.scripted(t, sent)
			got := complete(t, model, ask("Go."))
			if got.Finish != want || len(got.Calls) > 0 || got.Text != sent.Text+sent.Refusal || got.Tokens != model.server.Bill() {
				t.Errorf("%s: %+v", want, got)
			}
			complete(t, model, continued(t, ask("Go."), got, ""))
		}
	})
}

func TestContractMalformedCallsGoBackValidToEveryProvider(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		req := ask("Go.")
		req.Tools = []effect.ToolDef{lookUp}
		got := complete(t, s.scripted(t, modeltest.Reply{Calls: []modeltest.Call{
			{ID: "a.b:0", Name: "look_up", Args: `{"city": Oslo}`}, {ID: "a.b:0", Name: "no such tool", Args: "[]"},
		}}), req)
		if len(got.Calls) != 2 || got.Calls[0].Args != `{"city": Oslo}` || got.Calls[0].ID == got.Calls[1].ID {
			t.Fatalf("%+v", got)
		}
		req = continued(t, req, got, "")
		req.Messages = req.Messages[:len(req.Messages)-1] // the batch was interrupted
		for _, next := range subjects {
			complete(t, next.scripted(t, modeltest.Reply{Text: "ok"}), req)
		}
	})
}

func TestContractFaults(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		refuse, noCredit := modeltest.Error, modeltest.Error(429, "insufficient_quota")
		tooLong := refuse(400, "This model's maximum context length is 8000 tokens. However, your messages resulted in 9000 tokens.")
		if s.provider == "anthropic" {
			refuse = func(status int, message string) modeltest.Reply {
				return modeltest.AnthropicError(status, "api_error", message)
			}
			noCredit, tooLong = refuse(400, "Your credit balance is too low."), refuse(400, "prompt is too long: 9000 tokens > 8000 maximum")
		}
		limited := refuse(429, "Slow down.")
		limited.Header.Set("Retry-After", "7")
		missing := effect.ModelFault{Status: 404}
		if slices.Contains(s.quirks, "use_responses") {
			missing.Quirk = "no_reasoning" // a gateway may lack this API, so chat completions get one more try
		}
		denied := effect.ModelFault{Status: 401}
		if s.provider == "anthropic" {
			denied.Quirk = "bearer_key" // a gateway may read the other header
		}
		lost := effect.ModelFault{Retryable: true, MaybeBilled: true}
		for name, c := range map[string]struct {
			sent modeltest.Reply
			want effect.ModelFault
		}{
			"rate limit":   {limited, effect.ModelFault{Status: 429, Retryable: true, RetryAfterMS: 7000}},
			"server error": {refuse(500, "Oops."), effect.ModelFault{Status: 500, Retryable: true}},
			"overload":     {refuse(529, "Busy."), effect.ModelFault{Status: 529, Retryable: true}},
			"gateway page": {modeltest.Reply{Status: 502, Body: "<h1>Bad gateway</h1>"}, effect.ModelFault{Status: 502, Retryable: true}},
			"bad key":      {refuse(401, "Wrong key "+testKey), denied},
			"bad request":  {refuse(400, "No."), effect.ModelFault{Status: 400}},
			"no model":     {refuse(404, "No such model."), missing},
			"no credit":    {noCredit, effect.ModelFault{Status: noCredit.Status}},
			"overflow":     {tooLong, effect.ModelFault{Status: 400, Overflow: true, Window: 8000}},
			"cut stream":   {modeltest.Reply{Text: "Half", Cut: true}, lost},
			"empty stream": {modeltest.Reply{Status: http.StatusOK}, lost},
			"error in 200": {modeltest.Reply{Status: http.StatusOK, Body: "event: error\ndata: {\"type\":\"error\",\"error\":{\"message\":\"Busy.\"}}\n\n"}, lost},
		} {
			_, fault := s.scripted(t, c.sent).Complete(t.Context(), ask("Go."))
			if fault == nil {
				t.Fatalf("%s: no fault", name)
			}
			if c.want.Message = fault.Message; *fault != c.want || !strings.Contains(fault.Message, s.model) || strings.Contains(fault.Message, testKey) {
				t.Errorf("%s: %+v", name, fault)
			}
		}
	})
}

func TestContractCancellation(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		model := s.answering(t, func(r modeltest.Request) modeltest.Reply {
			cancel()
			<-r.Context.Done()
			return modeltest.Reply{}
		})
		if _, fault := model.Complete(ctx, ask("Go.")); fault == nil || !fault.Retryable || !fault.MaybeBilled {
			t.Errorf("%+v", fault)
		}
	})
}

func TestContractRefusedParameters(t *testing.T) {
	forEachSubject(t, func(t *testing.T, s subject) {
		model := s.answering(t, func(r modeltest.Request) modeltest.Reply {
			switch {
			case r.Temperature != nil:
				return modeltest.Error(400, "temperature is not supported with this model")
			case r.Schema != nil:
				return modeltest.Error(400, "structured output is not supported with this model")
			}
			return modeltest.Reply{Text: "5"}
		})
		req := ask("Add 2 and 3.")
		req.Temperature, req.Schema = new(0.5), json.RawMessage(`{"type":"integer"}`)
		for range 2 {
			_, fault := model.Complete(t.Context(), req)
			if fault == nil || fault.Quirk == "" {
				t.Fatalf("%+v", fault)
			}
			req.Quirks = append(req.Quirks, fault.Quirk)
		}
		if got := complete(t, model, req); got.Text != "5" || !strings.Contains(model.server.Requests()[2].System(), string(req.Schema)) {
			t.Errorf("%+v", got)
		}
	})
}
