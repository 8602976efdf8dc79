package providers_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/orchard/orchard/internal/core/effect"
	"github.com/orchard/orchard/internal/provider"
	"github.com/orchard/orchard/internal/provider/providers"
)

func TestEachProtocolGetsFilesInItsOwnForm(t *testing.T) {
	picture := []provider.Attachment{{File: effect.File{Name: "a.png", Type: "image/png"}, Data: []byte("png")}}
	document := []provider.Attachment{{File: effect.File{Name: "bill", Type: effect.PDF}, Data: []byte("pdf")}}
	request := provider.Request{MaxTokens: 100, Tools: []effect.ToolDef{{Name: "look", Schema: []byte("{}")}}, Messages: []provider.Message{
		{Message: effect.Message{Role: effect.User, Text: "read"}, Attachments: document},
		{Message: effect.Message{Role: effect.Assistant, Calls: []effect.Call{{ID: "a", Name: "look", Args: "{}"}, {ID: "b", Name: "look", Args: "{}"}}}},
		{Message: effect.Message{Role: effect.Tool, CallID: "a", Text: "seen"}, Attachments: picture},
		{Message: effect.Message{Role: effect.Tool, CallID: "b", Text: "nothing"}},
	}}
	for _, c := range []struct {
		provider string
		quirks   []string
		wants    []string
	}{
		{"openai", nil, []string{
			`[{"type":"file","file":{"filename":"bill.pdf","file_data":"data:application/pdf;base64,cGRm"}},{"type":"text","text":"read"}]`,
			`"tool_call_id":"b"},{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,cG5n"}}`,
		}},
		{"openai", []string{"use_responses"}, []string{
			`"content":[{"type":"input_file","filename":"bill.pdf","file_data":"data:application/pdf;base64,cGRm"},{"type":"input_text","text":"read"}]`,
			`"call_id":"a","output":[{"type":"input_image","image_url":"data:image/png;base64,cG5n","detail":"auto"},{"type":"input_text","text":"seen"}]`,
		}},
		{"anthropic", nil, []string{
			`{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"cGRm"}},{"type":"text","text":"read"`,
			`"tool_use_id":"a","content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"cG5n"}},{"type":"text","text":"seen"}]`,
		}},
	} {
		bodies := make(chan []byte, 1)
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body) // a short one fails the comparison
			bodies <- body
		}))
		model, err := providers.New(provider.Config{Provider: c.provider, Name: "any", APIKey: "key", BaseURL: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		request.Quirks = c.quirks
		model.Complete(t.Context(), request)
		server.Close()
		body := string(<-bodies)
		for _, want := range c.wants {
			if !strings.Contains(body, want) {
				t.Errorf("%s %s was sent\n%s\nwithout\n%s", c.provider, c.quirks, body, want)
			}
		}
	}
}
