// Package request is the http pack, and the tool behind http.METHOD(...).
package request

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/orchard/orchard/internal/core/ir"
	"github.com/orchard/orchard/internal/tool/egress"
	"github.com/orchard/orchard/internal/tool/registry"
	"github.com/orchard/orchard/packs/skill"
)

const description = "Send an HTTP request. Gives the status, the headers, and the body, parsed if it is JSON."

// Pack gives the http pack. The machine decides by the method whether a call writes, and whether it may be repeated.
func Pack() skill.Pack {
	return skill.Pack{Name: "http", Skills: registry.Mark("", ir.Traits{HTTP: true}, skill.Func("http_request", description, send, skill.External))}
}

// Builtin gives the tool that the language calls.
func Builtin() skill.Skill { return skill.Func("http", description, sendForCode, skill.External) }

type arguments struct {
	Method  string            `json:"method" jsonschema:"GET, POST, PUT, PATCH, DELETE, HEAD or OPTIONS."`
	URL     string            `json:"url" jsonschema:"An http or https URL."`
	Headers map[string]string `json:"headers,omitempty" jsonschema:"Request headers, by name."`
	Body    json.RawMessage   `json:"body,omitempty" jsonschema:"A string is sent as it is, and anything else as JSON, or as a form if the Content-Type says so."`
}

// builtinArguments are those of the language's own call.
type builtinArguments struct {
	arguments
	Full bool `json:"full,omitempty" jsonschema:"Whether to give the response's headers too."`
}

func send(ctx context.Context, args arguments) (answer, error) {
	return sendForCode(ctx, builtinArguments{arguments: args})
}

func sendForCode(ctx context.Context, args builtinArguments) (answer, error) {
	header := http.Header{}
	body, contentType := encodeBody(args.Body)
	if contentType != "" {
		header.Set("Content-Type", contentType)
	}
	if key := skill.Key(ctx); key != "" {
		header.Set("Idempotency-Key", key)
	}
	for _, name := range slices.Sorted(maps.Keys(args.Headers)) {
		// A key read from a file often ends in a line break.
		header.Set(name, strings.TrimSpace(args.Headers[name]))
	}
	form, formType, err := encodeForm(args.Body, header.Get("Content-Type"))
	if err != nil {
		return answer{}, err
	}
	if formType != "" {
		body = form
		header.Set("Content-Type", formType)
	}
	response, err := egress.For(ctx).Do(ctx, egress.Request{Method: strings.ToUpper(args.Method), URL: args.URL, Header: header, Body: body})
	if err != nil {
		return answer{}, err
	}
	return answerOf(ctx, response, args.Full), nil
}

func encodeBody(raw json.RawMessage) (body []byte, contentType string) {
	var text *string
	switch {
	case len(raw) > 0 && json.Unmarshal(raw, &text) != nil:
		return raw, "application/json"
	case text == nil:
		return nil, ""
	case json.Valid([]byte(*text)) && strings.ContainsAny(strings.TrimSpace(*text)[:1], "{["):
		// Models often write JSON inside a string.
		return []byte(*text), "application/json"
	}
	return []byte(*text), "text/plain; charset=utf-8"
}
